/* What Go cannot do itself: switch stacks, call through pointers, stay off the
 * engine's thread, and run safely after a fork. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "_cgo_export.h"

WEAK void *flb_coro_get(void);
WEAK void flb_coro_set(void *coroutine);
WEAK void *co_active(void);
WEAK void co_switch(void *context);
WEAK int mk_event_add(void *loop, int fd, int type, uint32_t mask, void *event);
WEAK int mk_event_del(void *loop, struct mk_event *event);
WEAK volatile sig_atomic_t exit_signal, flb_bin_restarting; /* src/fluent-bit.c */
WEAK uint64_t cfl_time_now(void);
WEAK void *cmt_counter_create(void *, char *, char *, char *, char *, int, char **);
WEAK void *cmt_gauge_create(void *, char *, char *, char *, char *, int, char **);
WEAK void *cmt_histogram_create(void *, char *, char *, char *, char *, void *, int, char **);
WEAK void *cmt_histogram_buckets_create_size(double *, size_t);
WEAK int cmt_counter_add(void *, uint64_t, double, int, char **);
WEAK int cmt_gauge_add(void *, uint64_t, double, int, char **);
WEAK int cmt_histogram_observe(void *, uint64_t, double, int, char **);

enum { FLB_ERROR = 0, FLB_OK = 1, LOG_ERROR = 1, RELOAD_IN_PROGRESS = 1 };
enum { EVENT_NONE = 1, EVENT_REGISTERED = 2, EVENT_READ = 1, EVENT_CUSTOM = 4, EVENT_OUTPUT = 1 << 16 };

/* A finished flush writes 8 bytes to a pipe that its own thread reads, so a
 * full pipe would hang the engine. */
enum { RESULT_SIZE = 8, MOST_UNREAD_RESULTS = 64 };

void *host_symbol(const char *name) { return dlsym(RTLD_DEFAULT, name); }

/* host_block_size is 0 unless the allocator in use is the one that would answer. */
size_t host_block_size(void *block) {
    Dl_info allocator, measurer;
    size_t (*measure)(void *) = host_symbol("malloc_usable_size");
    int same = dladdr(host_symbol("malloc"), &allocator) && dladdr(measure, &measurer) && allocator.dli_fbase == measurer.dli_fbase;
    return same ? measure(block) : 0;
}

int host_is_exiting(void) { return &exit_signal != NULL && exit_signal != 0; }

int host_is_reloading(void) { return &flb_bin_restarting != NULL && flb_bin_restarting == RELOAD_IN_PROGRESS; }

/* After SIGHUP or SIGCONT, Fluent Bit installs all its handlers again. That
 * takes faults away from Go, and lets its handlers run on a goroutine's small stack. */
void host_restore_signals(void *unused) {
    (void)unused;
    static const int signals[] = {SIGSEGV, SIGFPE, SIGHUP, SIGCONT, SIGINT, SIGQUIT, SIGTERM};
    static struct sigaction saved[sizeof signals / sizeof *signals];
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        struct sigaction current;
        sigaction(signals[i], NULL, &current);
        if (current.sa_flags & SA_ONSTACK) {
            saved[i] = current;
        } else if (saved[i].sa_flags & SA_ONSTACK) {
            sigaction(signals[i], &saved[i], NULL);
        }
    }
}

/* Queues. The engine's thread never calls Go while flushes park: each such call
 * keeps Go's scheduler polling for 10 ms, and a coroutine's stack is small. */

/* push reports whether the queue was empty. */
static int push(struct output *output, struct queue *queue, struct node *node) {
    pthread_mutex_lock(&output->lock);
    int was_empty = !queue->first;
    node->next = NULL;
    *(was_empty ? &queue->first : &queue->last->next) = node;
    queue->last = node;
    pthread_mutex_unlock(&output->lock);
    return was_empty;
}

static void *pop(struct output *output, struct queue *queue) {
    pthread_mutex_lock(&output->lock);
    struct node *node = queue->first;
    if (node) queue->first = node->next;
    pthread_mutex_unlock(&output->lock);
    return node;
}

/* Logs and metrics. They wait for a thread of the host, as a line from any
 * other misses Log_File, and the metrics have no lock in older versions. */

struct notice {
    struct node node;
    enum notice_kind kind;
    void *metric;
    double value; /* for a line, its level */
    char text[];  /* the line, or the value of a label */
};

void host_notify(struct output *output, enum notice_kind kind, void *metric, double value, const char *text) {
    struct notice *notice = malloc(sizeof *notice + strlen(text) + 1);
    if (!notice) return;
    notice->kind = kind, notice->metric = metric, notice->value = value;
    strcpy(notice->text, text);
    push(output, &output->notices, &notice->node);
}

void host_publish(struct output *output) {
    pthread_mutex_lock(&output->publishing);
    for (struct notice *notice; (notice = pop(output, &output->notices)); free(notice)) {
        enum notice_kind kind = notice->kind;
        if (kind == LOG_LINE) {
            output->api->log_print((int)notice->value, NULL, 0, "[output:datadog_logs:%s] %s", output->name, notice->text);
            continue;
        }
        char *labels[] = {output->name, notice->text};
        (kind == HISTOGRAM ? cmt_histogram_observe : kind == GAUGE ? cmt_gauge_add : cmt_counter_add)(
            notice->metric, cfl_time_now(), notice->value, *notice->text ? 2 : 1, labels);
    }
    pthread_mutex_unlock(&output->publishing);
}

int host_logs_at(struct proxy_api *api, void *instance, int level) { return api->output_log_check(instance, level); }

void *host_new_metric(struct proxy_api *api, void *instance, enum notice_kind kind, char *name,
                      char *help, char *label, double *bounds, size_t bound_count) {
    void *registry = api->output_get_cmt_instance(instance);
    char *labels[] = {"name", label};
    int count = *label ? 2 : 1;
    if (kind == HISTOGRAM) {
        void *buckets = cmt_histogram_buckets_create_size(bounds, bound_count);
        return cmt_histogram_create(registry, "fluentbit", "datadog_logs", name, help, buckets, count, labels);
    }
    return (kind == GAUGE ? cmt_gauge_create : cmt_counter_create)(registry, "fluentbit", "datadog_logs", name,
                                                                   help, count, labels);
}

/* Parking */

void host_wake(struct output *output) {
    if (output->loop) eventfd_write(output->event.fd, 1);
}

struct flush *host_next_arrival(struct output *output) { return pop(output, &output->arrived); }

void host_settle(struct output *output, struct flush *flush, int result) {
    flush->result = result;
    if (push(output, &output->settled, &flush->node)) host_wake(output);
}

static int on_wake(void *event) {
    struct output *output = event;
    eventfd_t count;
    eventfd_read(output->event.fd, &count);
    int unread = 0;
    ioctl(output->results_fd, FIONREAD, &unread);
    struct flush *flush;
    for (unread /= RESULT_SIZE; unread < MOST_UNREAD_RESULTS && (flush = pop(output, &output->settled)); unread++) {
        flb_coro_set(flush->coroutine);
        co_switch(flush->context);
    }
    if (unread >= MOST_UNREAD_RESULTS) host_wake(output);
    host_publish(output);
    return 0;
}

void host_join_loop(struct output *output, void *instance) {
    /* An instance begins with the event for its results pipe (include/fluent-bit/flb_output.h, 3.2.3 to 5.1.1). */
    struct mk_event *results = instance;
    void *loop = flb_engine_evl_get();
    int unread;
    if (!loop || results->type != EVENT_OUTPUT || results->mask != EVENT_READ ||
        results->status != EVENT_REGISTERED || ioctl(results->fd, FIONREAD, &unread) != 0) {
        return;
    }
    int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (fd < 0) return;
    output->event = (struct mk_event){.status = EVENT_NONE, .handler = on_wake};
    if (mk_event_add(loop, fd, EVENT_CUSTOM, EVENT_READ, &output->event) != 0) {
        close(fd);
        return;
    }
    output->loop = loop;
    output->results_fd = results->fd;
    /* The host has just written the first and the last field. */
    if (output->event.fd != fd || output->event.priority != results->priority) {
        output->event.fd = fd;
        host_leave_loop(output);
    }
}

void host_leave_loop(struct output *output) {
    if (!output->loop) return;
    int fd = output->event.fd;
    mk_event_del(output->loop, &output->event);
    close(fd);
    output->loop = NULL;
}

/* The engine starts instances, starts flushes and runs on_wake in one context,
 * to which a finished flush returns. So the layout of its coroutines is not needed. */
void host_start_parking(struct output *output) {
    output->engine = co_active();
    output->thread = pthread_self();
}

/* The callbacks */

/* `Daemon On` forks, which leaves Go's threads behind, and then closes stderr. */
static int forked, first_stderr = -1;

static void after_fork(void) {
    forked = 1;
    first_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

// No callback tells that a reload has failed, and that the process ends with it.
static void at_exit(void) {
    if (!forked) datadogLogsAtExit();
}

__attribute__((constructor)) static void on_load(void) {
    pthread_atfork(NULL, NULL, after_fork);
    atexit(at_exit);
}

int FLBPluginInit(struct proxy_plugin *plugin) {
    static const char refusal[] = "[output:datadog_logs] a Go plugin cannot run after a fork: set `Daemon Off`, "
                                  "leave out -d, and let a service manager run Fluent Bit in the background";
    if (!forked) return datadogLogsStart(plugin);
    dprintf(first_stderr, "%s\n", refusal);
    plugin->api->log_print(LOG_ERROR, NULL, 0, "%s", refusal);
    return FLB_ERROR;
}

int FLBPluginOutputPreRun(int hot_reload) {
    (void)hot_reload;
    datadogLogsRun();
    return 0;
}

int FLBPluginFlushCtx(struct output *output, const void *data, int size, const char *tag) {
    struct flush flush = {.data = data, .size = size, .tag = tag};
    if (!output->engine || !pthread_equal(output->thread, pthread_self()) || co_active() == output->engine) {
        return datadogLogsFlushBlocking(output, &flush);
    }
    flush.coroutine = flb_coro_get();
    flush.context = co_active();
    if (push(output, &output->arrived, &flush.node)) eventfd_write(output->arrival_fd, 1);
    co_switch(output->engine);
    return flush.result;
}

void FLBPluginOutputPreExit(int hot_reloading) {
    if (!forked) datadogLogsPreExit(hot_reloading);
}

/* The host also calls this for an instance that never started, as in a dry run. */
int FLBPluginExitCtx(struct output *output) {
    if (output) {
        datadogLogsStop(output);
    } else if (!forked) {
        datadogLogsCheck();
    }
    return FLB_OK;
}

void FLBPluginUnregister(struct proxy_definition *definition) {
    free(definition->name);
    free(definition->description);
}
