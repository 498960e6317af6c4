/* Bytes from a file or a pipe, with a look at the first few and reads that can be given up. */
#ifndef WEFT_PLAYOUT_INPUT_H
#define WEFT_PLAYOUT_INPUT_H

#include <stddef.h>
#include <stdint.h>

#include "base/stop.h"

enum {
    INPUT_MAGIC_SIZE = 12
};

/*
 * For pipes of media, in or out: the most that any user may ask for. The usual 64 KiB cost 85
 * wake-ups a 1080p frame.
 */
enum {
    PIPE_SIZE = 1 << 20
};

struct media_input {
    int fd;
    const char *name; /* for messages */
    stop_check stopping;
    bool is_file;    /* so it has a size, and can be read again */
    uint64_t size;   /* of a file */
    uint64_t offset; /* of the next byte */
    uint64_t origin; /* where the descriptor stood at first */
    uint8_t magic[INPUT_MAGIC_SIZE];
    size_t magic_size; /* how much of `magic` input_peek() has filled */
};

/* "-" is stdin. `path` must outlive the input. */
bool input_open(struct media_input *input, const char *path, stop_check stopping);
void input_close(struct media_input *input);

/* Fills `magic` with the first bytes, which reads still return. Call it before any read. */
bool input_peek(struct media_input *input);

/* After a peek: the name of a well-known container that the input starts like, or NULL. */
const char *input_container(const struct media_input *input);

/* Gets fewer than `size` bytes only at the end, or when stopped. */
bool input_read(struct media_input *input, void *buffer, size_t size, size_t *got);

/* For files only. */
bool input_seek(struct media_input *input, uint64_t offset);

#endif
