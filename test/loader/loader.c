/* Drives the plugin through Fluent Bit's published interface for Go outputs,
 * for machines that have no Fluent Bit. Flushes block here.
 *
 *   loader PLUGIN [KEY=VALUE]... [-- STEP...]
 *
 * A step is one of these:
 *   FILE       flushes the chunk in that file, and prints the result
 *   KEY=VALUE  changes a key for the next reload
 *   reload     is a hot reload
 *   wait       prints "waiting", and reads a line from standard input
 *
 * It exits with 0 only if each flush is "ok". */

#include <dlfcn.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { FLB_OK = 1, LOG_INFO = 3 };

/* The instance is the command line, of which the arguments so far count. The last of a key wins. */
struct instance {
    char **first, **end;
};

static const char *get_property(const char *key, struct instance *instance) {
    size_t size = strlen(key);
    for (char **setting = instance->end; setting-- > instance->first;) {
        if (strncasecmp(*setting, key, size) == 0 && (*setting)[size] == '=') return *setting + size + 1;
    }
    return NULL;
}

static void log_print(int level, const char *file, int line, const char *format, ...) {
    (void)file, (void)line;
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "[%s] ", (const char *[]){"off", "error", "warn", "info", "debug"}[level]);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
}

static int log_check(void *instance, int level) {
    (void)instance;
    return level <= LOG_INFO;
}

static void fail(const char *what, const char *detail) {
    fprintf(stderr, "loader: %s%s\n", what, detail);
    exit(2);
}

static void *callback(void *plugin, const char *name) {
    void *function = dlsym(plugin, name);
    if (!function) fail("the plugin lacks ", name);
    return function;
}

static char *read_file(const char *path, size_t *size) {
    FILE *file = fopen(path, "rb");
    if (!file || fseek(file, 0, SEEK_END) != 0) fail("cannot open ", path);
    *size = (size_t)ftell(file);
    rewind(file);
    char *content = malloc(*size + 1);
    if (!content || fread(content, 1, *size, file) != *size) fail("cannot read ", path);
    fclose(file);
    return content;
}

/* Up to Fluent Bit 4.2.2 the definition ends after the description. */
struct definition {
    int type, proxy, flags;
    char *name, *description;
};

static void *library, *context[2];

static struct definition *register_plugin(void) {
    enum { UNTOUCHED = 0x55 };
    unsigned char *block = malloc(sizeof(struct definition));
    if (!block) fail("out of memory", "");
    size_t size = malloc_usable_size(block);
    block = realloc(block, size);
    memset(block, UNTOUCHED, size);
    ((int (*)(void *))callback(library, "FLBPluginRegister"))(block);
    for (size_t i = sizeof(struct definition); i < size; i++) {
        if (block[i] != UNTOUCHED) fail("the plugin wrote past its definition", "");
    }
    return (struct definition *)block;
}

static void start(struct definition *definition, struct instance *instance) {
    static void *api[] = {(void *)get_property, NULL, NULL, NULL, (void *)log_print, NULL, (void *)log_check};
    void *plugin[] = {definition->name, api, instance, context};
    if (((int (*)(void *))callback(library, "FLBPluginInit"))(plugin) != FLB_OK) fail("the plugin did not start", "");
    ((int (*)(int))callback(library, "FLBPluginOutputPreRun"))(1);
}

static void stop(struct definition *definition, int hot_reloading) {
    ((void (*)(int))callback(library, "FLBPluginOutputPreExit"))(hot_reloading);
    ((int (*)(void *))callback(library, "FLBPluginExitCtx"))(context[0]);
    ((void (*)(void *))callback(library, "FLBPluginUnregister"))(definition);
    free(definition);
}

static int flush(const char *path) {
    size_t size;
    char *chunk = read_file(path, &size);
    int result = ((int (*)(void *, const void *, size_t, const char *))callback(library, "FLBPluginFlushCtx"))(context[0], chunk, size, "loader");
    printf("flush: %s\n", (const char *[]){"error", "ok", "retry"}[result]);
    free(chunk);
    return result;
}

int main(int argc, char **argv) {
    if (argc < 2) fail("usage: loader PLUGIN [KEY=VALUE]... [-- STEP...]", "");
    library = dlopen(argv[1], RTLD_LAZY);
    if (!library) fail("", dlerror());

    struct instance instance = {argv + 2, argv + 2};
    while (*instance.end && strcmp(*instance.end, "--") != 0) instance.end++;
    struct definition *definition = register_plugin();
    start(definition, &instance);

    int status = 0;
    for (char **step = instance.end + (*instance.end != NULL); *step; step++) {
        if (strcmp(*step, "reload") == 0) {
            /* Fluent Bit reads the new configuration before it stops the old one. */
            struct definition *next = register_plugin();
            stop(definition, 1);
            definition = next;
            instance.end = step;
            start(definition, &instance);
        } else if (strcmp(*step, "wait") == 0) {
            puts("waiting");
            fflush(stdout);
            for (int c = 0; c != '\n' && c != EOF;) c = getchar();
        } else if (!strchr(*step, '=')) {
            status |= flush(*step) != FLB_OK;
        }
    }
    stop(definition, 0);
    return status;
}
