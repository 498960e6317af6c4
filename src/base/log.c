/* Filters log lines by level and hands them to the callback, or to stderr. */
#include "base/log.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/text.h"

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic weft_log_level threshold = WEFT_LOG_WARNING;
static weft_log_callback sink;
static void *sink_context;

static void read_environment(void)
{
    static const struct {
        const char *name;
        weft_log_level level;
    } levels[] = {
        {"trace", WEFT_LOG_DEBUG},  {"debug", WEFT_LOG_DEBUG},     {"info", WEFT_LOG_INFO},
        {"warn", WEFT_LOG_WARNING}, {"warning", WEFT_LOG_WARNING}, {"err", WEFT_LOG_ERROR},
        {"error", WEFT_LOG_ERROR},  {"critical", WEFT_LOG_ERROR},  {"off", WEFT_LOG_OFF},
    };
    const char *wanted = getenv("MXL_LOG_LEVEL");

    for (size_t i = 0; wanted && i < COUNT_OF(levels); i++)
        if (strcasecmp(wanted, levels[i].name) == 0)
            threshold = levels[i].level;
}

void weft_set_log(weft_log_level level, weft_log_callback callback, void *context)
{
    pthread_once(&once, read_environment);
    pthread_mutex_lock(&lock);
    threshold = level;
    sink = callback;
    sink_context = context;
    pthread_mutex_unlock(&lock);
}

void weft_log(weft_log_level level, const char *format, ...)
{
    static const char *const names[] = {"debug", "info", "warning", "error"};
    const int saved_errno = errno;
    char raw[1024], line[sizeof raw];
    va_list arguments;

    pthread_once(&once, read_environment);
    if (level < threshold || level >= WEFT_LOG_OFF)
        return;

    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    text_printable(line, sizeof line, raw);

    pthread_mutex_lock(&lock);
    if (sink)
        sink(sink_context, level, line);
    else
        fprintf(stderr, "weft: %s: %s\n", names[level], line);
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
}
