/* A callback through which long-running work learns that it should stop, as after Ctrl-C. */
#ifndef WEFT_BASE_STOP_H
#define WEFT_BASE_STOP_H

#include <stdbool.h>

/* The work calls this after each signal, and at least every STOP_CHECK_MS. */
typedef bool (*stop_check)(void);

enum {
    STOP_CHECK_MS = 100
};

#endif
