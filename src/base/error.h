/* Sets the message that weft_last_error() returns. Nothing here changes errno. */
#pragma once

#include <weft/diagnostics.h>

#include "base/util.h"

/* The arguments may include weft_last_error() itself, and the format %m. */
void weft_error_set(const char *format, ...) PRINTF_LIKE(1, 2);

/* `return FAIL(MXL_ERR_INVALID_ARG, "%s is empty", path);` */
#define FAIL(result, ...) (weft_error_set(__VA_ARGS__), (result))

/* Like FAIL, but puts a context before the error that is already set: "context: cause". */
#define FAIL_IN(result, format, ...) FAIL(result, format ": %s", ##__VA_ARGS__, weft_last_error())
