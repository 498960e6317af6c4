/* Random bytes from the kernel, fit for secrets. */
#pragma once

#include <stdbool.h>
#include <unistd.h>

#include "base/error.h"

/* Fills at most 256 bytes. Sets the last error on failure. */
static inline bool random_fill(void *out, size_t size)
{
    return getentropy(out, size) == 0 || FAIL(false, "cannot get random bytes: %m");
}
