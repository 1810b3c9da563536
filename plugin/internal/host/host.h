#ifndef DATADOG_LOGS_HOST_H
#define DATADOG_LOGS_HOST_H

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

/* The published interface for Go plugins. From Fluent Bit 3.2.3 to 5.1.1, these begin
 * flb_plugin_proxy_def (include/fluent-bit/flb_plugin_proxy.h), flb_api
 * (include/fluent-bit/flb_api.h) and flbgo_output_plugin (src/proxy/go/go.h). */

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

/* From 5.1.1 on, flb_plugin_proxy_def goes on like this. */
struct proxy_definition_with_map {
    struct proxy_definition first;
    int event_type;
    void *config_map;
};

/* Internals that the executable exports. They are weak, so the object loads
 * without them; ask host_symbol before a call. */

#define WEAK extern __attribute__((weak))

/* lib/monkey/include/monkey/mk_core/mk_list.h and mk_event.h, 3.2.3 to 5.1.1 */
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

/* include/fluent-bit/config_format/flb_cf.h, 3.2.3 to 5.1.1 */
struct flb_cf_section {
    int type;
    char *name;
    struct mk_list *properties; /* of cfl_kvpair */
    struct mk_list groups, all, siblings;
};

/* How the structs in lib/cfl/include/cfl/cfl_variant.h, cfl_kvlist.h and cfl_array.h begin, 3.2.3 to 5.1.1 */
enum { VARIANT_STRING = 7, VARIANT_ARRAY = 9 };

struct cfl_variant {
    int type;
    size_t size;
    uint8_t referenced;
    void *data;
};

struct cfl_kvpair {
    char *key;
    struct cfl_variant *value;
    struct mk_list link;
};

struct cfl_array {
    int resizable;
    struct cfl_variant **entries;
    size_t slots, count;
};

WEAK void *flb_engine_evl_get(void);
WEAK void **flb_context_get(void);
WEAK const char *flb_output_name(void *instance);
WEAK int flb_output_set_property(void *instance, const char *key, const char *value);
WEAK const char *flb_output_get_property(const char *key, void *instance);
WEAK void *flb_output_new(void *config, const char *name, void *data, int public_only);
WEAK int flb_output_instance_destroy(void *instance);
WEAK void *flb_regex_create(const char *pattern);
WEAK int flb_regex_destroy(void *regex);
WEAK int flb_config_set_property(void *config, const char *key, const char *value);
WEAK int flb_config_set_program_name(void *config, char *name);
WEAK struct flb_cf_section *flb_cf_section_get_by_name(void *document, char *name);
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
    void *coroutine, *context;
};

enum notice_kind { LOG_LINE, COUNTER, GAUGE, HISTOGRAM };

struct output {
    struct mk_event event; /* first, as the handler is given its address */
    char event_growth[64]; /* in case a later mk_event is longer */
    uintptr_t handle;      /* of the Go side */
    struct proxy_api *api;
    char *name;

    void *loop;     /* the engine's; NULL unless the event is in it */
    void *engine;   /* its libco context; NULL unless flushes park */
    pthread_t thread; /* and its thread */
    int results_fd; /* the pipe by which flushes report to the engine */
    int arrival_fd; /* wakes the Go side */

    pthread_mutex_t lock; /* guards the queues */
    struct queue arrived, settled, notices;
    pthread_mutex_t publishing; /* keeps the order where several workers publish */
};

void *host_symbol(const char *name);
size_t host_block_size(void *block);
int host_is_exiting(void);
int host_is_reloading(void);
/* The argument is unused: cgo's wrapper for a void f(void) fails under -Wextra. */
void host_restore_signals(void *unused);

void host_join_loop(struct output *output, void *instance);
void host_leave_loop(struct output *output);
void host_start_parking(struct output *output);
void host_wake(struct output *output);
struct flush *host_next_arrival(struct output *output);
void host_settle(struct output *output, struct flush *flush, int result);

int host_logs_at(struct proxy_api *api, void *instance, int level);
void *host_new_metric(struct proxy_api *api, void *instance, enum notice_kind kind, char *name,
                      char *help, char *label, double *bounds, size_t bound_count);
void host_notify(struct output *output, enum notice_kind kind, void *metric, double value, const char *text);
void host_publish(struct output *output);

#endif
