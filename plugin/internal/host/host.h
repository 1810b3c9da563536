#ifndef DATADOG_LOGS_HOST_H
#define DATADOG_LOGS_HOST_H

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

/* The published interface for Go plugins. */

struct proxy_definition {
    int type, proxy, flags;
    char *name, *description;
};

struct proxy_api {
    void *output_get_property, *input_get_property;
    void *(*output_get_cmt_instance)(void *instance);
    void *input_get_cmt_instance;
    void (*log_print)(int level, const char *file, int line, const char *format, ...);
    void *input_log_check;
    int (*output_log_check)(void *instance, int level);
};

struct proxy_plugin {
    char *name;
    struct proxy_api *api;
    void *instance;
    void **context; /* its first word is handed to each flush */
};

/* Internals that the executable exports. They are weak, so the object loads
 * without them; ask host_exports before a call. */

#define WEAK extern __attribute__((weak))

struct mk_list {
    struct mk_list *prev, *next;
};

struct mk_event {
    int fd, type;
    uint32_t mask;
    uint8_t status;
    void *data;
    int (*handler)(void *event);
    struct mk_list links[2];
    char priority;
};

struct flb_kv {
    char *key, *value;
    struct mk_list link;
};

WEAK void *flb_engine_evl_get(void);
WEAK void **flb_context_get(void);
WEAK const char *flb_output_name(void *instance);
WEAK int flb_output_set_property(void *instance, const char *key, const char *value);
WEAK int flb_config_set_property(void *config, const char *key, const char *value);
WEAK void flb_kv_item_destroy(struct flb_kv *item);
WEAK void flb_sds_destroy(char *text);

/* The plugin's own. */

/* A node begins each thing that passes between a goroutine and a thread of the host. */
struct node {
    struct node *next;
};

struct queue {
    struct node *first, *last;
};

/* A flush lives on the stack of its parked coroutine. */
struct flush {
    struct node node;
    const void *data;
    int size;
    const char *tag;
    int result;
    void **coroutine, **callee;
};

enum notice_kind { LOG_LINE, COUNTER, GAUGE, HISTOGRAM };

struct output {
    struct mk_event event; /* first, as the handler is given its address */
    char event_growth[64]; /* in case a later mk_event is longer */
    uintptr_t handle;      /* of the Go side */
    struct proxy_api *api;
    char *name;

    void *loop;     /* NULL unless flushes park */
    int results_fd; /* the pipe by which flushes report to the engine */
    int arrival_fd; /* wakes the Go side */

    pthread_mutex_t lock; /* guards the queues */
    struct queue arrived, settled, notices;
    pthread_mutex_t publishing; /* keeps the order where several workers publish */
};

int host_exports(const char *symbol);
int host_is_exiting(void);
int host_mend_signals(void);

int host_start_parking(struct output *output, void *instance);
void host_stop_parking(struct output *output);
void host_wake(struct output *output);
struct flush *host_next_arrival(struct output *output);
void host_settle(struct output *output, struct flush *flush, int result);

int host_logs_at(struct proxy_api *api, void *instance, int level);
void *host_new_metric(struct proxy_api *api, void *instance, enum notice_kind kind, char *name,
                      char *help, char *label, double *bounds, size_t bound_count);
void host_notify(struct output *output, enum notice_kind kind, void *metric, double value, const char *text);
void host_publish(struct output *output);

#endif
