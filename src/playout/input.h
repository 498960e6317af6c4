/* Reads a media file or pipe. The caller can peek at the first bytes, and can interrupt a read. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/stop.h"

enum {
    INPUT_MAGIC_SIZE = 12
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
    uint8_t magic[INPUT_MAGIC_SIZE];
    size_t magic_size; /* how much of `magic` input_peek() has filled */
};

/* "-" is stdin. `path` must outlive the input. */
bool input_open(struct media_input *input, const char *path, stop_check stopping);
void input_close(struct media_input *input);

/* Copies the first bytes into `magic` without consuming them. Call it before any read. */
bool input_peek(struct media_input *input);

/* After a peek, returns the name of the container format that the input is in, or NULL. */
const char *input_container(const struct media_input *input);

/* Reads fewer than `size` bytes only at the end of the input, or when it is stopped. */
bool input_read(struct media_input *input, void *buffer, size_t size, size_t *got);

/* For files only. */
bool input_seek(struct media_input *input, uint64_t offset);
