/*
 * Copies video frames with non-temporal stores, which keep the destination out of the CPU's cache.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The result is that of memcpy, and is visible to other threads as memcpy's would be. */
void copy_streaming(uint8_t *to, const uint8_t *from, size_t size);
