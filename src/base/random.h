/* Random bytes from the kernel, fit for secrets. */
#ifndef WEFT_BASE_RANDOM_H
#define WEFT_BASE_RANDOM_H

#include <stdbool.h>
#include <stddef.h>

/* Fills at most 256 bytes. Sets the last error on failure. */
bool random_fill(void *out, size_t size);

#endif
