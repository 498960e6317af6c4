/* Writes a line to the log, whose destination weft_set_log() chooses. errno is preserved. */
#pragma once

#include <weft/diagnostics.h>

#include "base/util.h"

void weft_log(weft_log_level level, const char *format, ...) PRINTF_LIKE(2, 3);
