/* Error messages and the log. These calls are in libmxl, and also cover libmxl-fabrics. */
#ifndef WEFT_DIAGNOSTICS_H
#define WEFT_DIAGNOSTICS_H

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Describes the calling thread's latest failure: what failed, and why. It is "" before any failure.
 * The library owns the text, which is valid until the thread's next call.
 *
 * Read it only after a call has failed, since a successful call may leave any text here. Statuses
 * that only mean "not yet", such as MXL_ERR_NOT_READY, do not set it.
 */
const char *weft_last_error(void);

typedef enum weft_log_level {
    WEFT_LOG_DEBUG,
    WEFT_LOG_INFO,
    WEFT_LOG_WARNING,
    WEFT_LOG_ERROR,
    WEFT_LOG_OFF,
} weft_log_level;

/*
 * Receives one line of the log, which has no newline or other control character. The callback may
 * run on any thread, but never on two at once. It must not call the libraries.
 */
typedef void (*weft_log_callback)(void *context, weft_log_level level, const char *line);

/*
 * Sends the process's log lines of `level` and above to `callback`, or to stderr if that is NULL.
 * By default they go to stderr, from the level that MXL_LOG_LEVEL names, or else from warn. This
 * call is thread-safe, and the previous callback is no longer running when it returns.
 */
void weft_set_log(weft_log_level level, weft_log_callback callback, void *context);

#ifdef __cplusplus
}
#endif

#endif
