/* Tunes malloc for code that allocates and frees a buffer for each frame. */
#pragma once

#include <malloc.h>

/*
 * By default glibc gives such buffers back to the kernel, which must then map and zero their pages
 * for the next frame. That costs more than copying the frame does.
 */
static inline void heap_keep_frames(void)
{
    mallopt(M_MMAP_THRESHOLD, 32 << 20); /* the most that glibc allows */
    mallopt(M_TRIM_THRESHOLD, 128 << 20);
}
