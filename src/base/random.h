/* Random bytes from the kernel, fit for secrets. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Fills at most 256 bytes. Sets the last error on failure. */
bool random_fill(void *out, size_t size);
