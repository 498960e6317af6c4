/* A callback through which long-running work learns that it should stop, as after Ctrl-C. */
#pragma once

#include <stdbool.h>

/* The work calls this after each signal, and at least every STOP_CHECK_MS. */
typedef bool (*stop_check)(void);

enum {
    STOP_CHECK_MS = 100
};
