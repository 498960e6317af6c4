/*
 * Reads and replaces small files as a whole. On failure, a function sets errno, and a last error
 * that names the file.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/*
 * Reads a file or pipe. More than `limit` bytes is EFBIG. Returns the contents with a NUL added,
 * for the caller to free, or NULL. `size` may be NULL.
 */
char *file_read(const char *path, size_t limit, size_t *size);

/* The same for a file in a shared folder. It never waits, so it refuses a pipe, with EINVAL. */
char *file_read_regular(const char *path, size_t limit, size_t *size);

/* Writes all of `data`, across signals and short writes. Sets errno only. */
bool file_write_all(int fd, const void *data, size_t size);

/* Replaces the file at `path` atomically, and gives it exactly `mode`, whatever the umask. */
bool file_replace(const char *path, const void *data, size_t size, mode_t mode);
