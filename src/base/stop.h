/* How work that waits learns that it should give up. */
#ifndef WEFT_BASE_STOP_H
#define WEFT_BASE_STOP_H

#include <stdbool.h>

/* Asked after each signal, and at least every STOP_CHECK_MS. */
typedef bool (*stop_check)(void);

enum {
    STOP_CHECK_MS = 100
};

#endif
