/* Reads a media file or pipe. The caller can peek at the next bytes, and can interrupt a read. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/stop.h"

enum {
    INPUT_PEEK_LIMIT = 20 << 10 /* FFmpeg knows AC-3 by seven frames, of up to 2,788 bytes */
};

/*
 * The buffer size for media pipes, which is the most that Linux gives an unprivileged user. With
 * the default of 64 KiB, a 1080p frame takes 85 wake-ups.
 */
enum {
    PIPE_SIZE = 1 << 20
};

struct media_input {
    int fd;
    const char *name; /* for messages */
    stop_check stopping;
    bool is_file;    /* a regular file, which has a size and can seek */
    uint64_t size;   /* of a file */
    uint64_t offset; /* of the next byte */
    uint64_t origin; /* the descriptor's offset when it was opened */
    bool ended;      /* the descriptor has no more */
    uint8_t peeked[INPUT_PEEK_LIMIT];
    size_t peeked_size; /* the bytes from `offset` on that are in `peeked` */
};

/* "-" is stdin. `path` must outlive the input. */
bool input_open(struct media_input *input, const char *path, stop_check stopping);
void input_close(struct media_input *input);

/* Makes `peeked` hold at least the next `size` bytes, unless the input ends or is stopped. */
bool input_peek(struct media_input *input, size_t size);

/* Reads fewer than `size` bytes only at the end of the input, or when it is stopped. */
bool input_read(struct media_input *input, void *buffer, size_t size, size_t *got);

/* Reads what comes within STOP_CHECK_MS, which may be nothing though the input has not `ended`. */
bool input_read_some(struct media_input *input, void *buffer, size_t size, size_t *got);

/* For files only. */
bool input_seek(struct media_input *input, uint64_t offset);
