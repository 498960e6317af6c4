#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

static _Thread_local char last_error[1024];

const char *weft_last_error(void)
{
    return last_error;
}

void weft_error_set(const char *format, ...)
{
    const int saved_errno = errno;
    char message[sizeof last_error];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    text_printable(last_error, sizeof last_error, message);
    errno = saved_errno;
}
