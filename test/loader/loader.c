/* Drives the plugin through Fluent Bit's published interface for Go outputs,
 * for machines that have no Fluent Bit. Flushes block here.
 *
 *   loader PLUGIN [KEY=VALUE]... [-- CHUNK_FILE...]
 *
 * It prints each flush's result, and exits with 0 only if all are "ok". */

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { FLB_OK = 1, LOG_INFO = 3 };

static const char *get_property(const char *key, char **settings) {
    size_t size = strlen(key);
    for (; *settings && strcmp(*settings, "--") != 0; settings++) {
        if (strncasecmp(*settings, key, size) == 0 && (*settings)[size] == '=') return *settings + size + 1;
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

int main(int argc, char **argv) {
    if (argc < 2) fail("usage: loader PLUGIN [KEY=VALUE]... [-- CHUNK_FILE...]", "");
    void *library = dlopen(argv[1], RTLD_LAZY);
    if (!library) fail("", dlerror());

    /* Up to Fluent Bit 4.2.2 the definition ends after the description. */
    static const char untouched[] = "after the struct";
    struct {
        int type, proxy, flags;
        char *name, *description, beyond[sizeof untouched];
    } definition = {0};
    memcpy(definition.beyond, untouched, sizeof untouched);
    ((int (*)(void *))callback(library, "FLBPluginRegister"))(&definition);
    if (memcmp(definition.beyond, untouched, sizeof untouched) != 0) fail("the plugin wrote past its definition", "");

    void *api[] = {(void *)get_property, NULL, NULL, NULL, (void *)log_print, NULL, (void *)log_check};
    void *context[2] = {0};
    void *plugin[] = {definition.name, api, argv + 2, context};
    if (((int (*)(void *))callback(library, "FLBPluginInit"))(plugin) != FLB_OK) fail("the plugin did not start", "");

    ((int (*)(int))callback(library, "FLBPluginOutputPreRun"))(0);

    int (*flush)(void *, const void *, size_t, const char *) = callback(library, "FLBPluginFlushCtx");
    int status = 0;
    char **path = argv + 2;
    while (*path && strcmp(*path++, "--") != 0) continue;
    for (; *path; path++) {
        size_t size;
        char *chunk = read_file(*path, &size);
        int result = flush(context[0], chunk, size, "loader");
        printf("flush: %s\n", (const char *[]){"error", "ok", "retry"}[result]);
        status |= result != FLB_OK;
        free(chunk);
    }
    ((int (*)(void *))callback(library, "FLBPluginExitCtx"))(context[0]);
    ((void (*)(void *))callback(library, "FLBPluginUnregister"))(&definition);
    return status;
}
