/* The module's table, and the way from FFmpeg's log into Weft's. */
#include "playout/ffmpeg/av.h"

#include <string.h>

#include "base/log.h"
#include "base/text.h"

const struct ffmpeg_module weft_ffmpeg_module = {
    .version = WEFT_VERSION,
    .recognizes = reader_recognizes,
    .open_clip = clip_open,
    .close_clip = clip_close,
    .open_muxer = muxer_open,
};

static _Thread_local char logged_error[200];

PRINTF_LIKE(3, 0) static void on_log(void *context, int level, const char *format, va_list values)
{
    char line[sizeof logged_error];

    (void)context;
    if (level > AV_LOG_WARNING)
        return;
    vsnprintf(line, sizeof line, format, values);
    line[strcspn(line, "\n")] = '\0';
    text_printable(line, sizeof line, line);
    weft_log(WEFT_LOG_DEBUG, "FFmpeg: %s", line);
    if (level <= AV_LOG_ERROR && *line)
        memcpy(logged_error, line, sizeof line);
}

__attribute__((constructor)) static void take_over_log(void)
{
    av_log_set_callback(on_log);
}

const char *ffmpeg_cause(int code)
{
    static _Thread_local char cause[AV_ERROR_MAX_STRING_SIZE + sizeof logged_error + 4];

    snprintf(cause, sizeof cause, *logged_error ? "%s (%s)" : "%s", av_err2str(code), logged_error);
    *logged_error = '\0';
    return cause;
}
