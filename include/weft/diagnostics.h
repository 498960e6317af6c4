/* Why a call failed, and where the libraries' log goes. Part of libmxl; covers libmxl-fabrics. */
#ifndef WEFT_DIAGNOSTICS_H
#define WEFT_DIAGNOSTICS_H

#ifdef __cplusplus
extern "C" {
#endif

/*
 * What the calling thread's latest failed call failed on, and why; "" before any failure. A call
 * that succeeds may leave any text here. Statuses that only mean "not yet", such as
 * MXL_ERR_NOT_READY, set none. The library owns the text, which lasts until the thread's next call.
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
 * Receives one line, without its newline and with no control character in it. It may run on any
 * thread, though never on two at once, and must not call back into the libraries.
 */
typedef void (*weft_log_callback)(void *context, weft_log_level level, const char *line);

/*
 * Sends the process's log lines of `level` and above to `callback`, or to stderr if that is NULL.
 * Until then they go to stderr, from the level that MXL_LOG_LEVEL names (default: warn).
 * Thread-safe; the previous callback is not running when this returns.
 */
void weft_set_log(weft_log_level level, weft_log_callback callback, void *context);

#ifdef __cplusplus
}
#endif

#endif
