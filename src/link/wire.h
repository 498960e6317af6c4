/*
 * Reads and writes little-endian fields in a buffer. Going past the end of the buffer sets
 * `overrun`, and such reads give zeros. A caller therefore checks a message once, after its last
 * field.
 */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/text.h"
#include "base/util.h"

struct wire_out {
    uint8_t *data;
    size_t size, used;
    bool overrun;
};

struct wire_in {
    const uint8_t *data;
    size_t left;
    bool overrun;
};

static inline void wire_put(struct wire_out *out, const void *bytes, size_t size)
{
    if (size > out->size - out->used) {
        out->overrun = true;
        return;
    }
    memcpy(out->data + out->used, bytes, size);
    out->used += size;
}

/* The low `size` bytes of `value`. */
static inline void wire_put_number(struct wire_out *out, uint64_t value, size_t size)
{
    const uint64_t little = htole64(value);
    wire_put(out, &little, size);
}

#define wire_put_u8(out, value) wire_put_number(out, value, 1)
#define wire_put_u16(out, value) wire_put_number(out, value, 2)
#define wire_put_u32(out, value) wire_put_number(out, value, 4)
#define wire_put_u64(out, value) wire_put_number(out, value, 8)

/* A blob is a 16-bit length and that many bytes. Text is a blob, with no NUL. */
static inline void wire_put_blob(struct wire_out *out, const void *bytes, size_t size)
{
    wire_put_u16(out, size);
    wire_put(out, bytes, size);
}

static inline void wire_put_text(struct wire_out *out, const char *text)
{
    wire_put_blob(out, text, strlen(text));
}

static inline void wire_get(struct wire_in *in, void *bytes, size_t size)
{
    if (size > in->left) {
        *in = (struct wire_in){.data = in->data, .overrun = true};
        memset(bytes, 0, size);
        return;
    }
    memcpy(bytes, in->data, size);
    in->data += size;
    in->left -= size;
}

static inline uint64_t wire_get_number(struct wire_in *in, size_t size)
{
    uint64_t little = 0;
    wire_get(in, &little, size);
    return le64toh(little);
}

#define wire_get_u8(in) ((uint8_t)wire_get_number(in, 1))
#define wire_get_u16(in) ((uint16_t)wire_get_number(in, 2))
#define wire_get_u32(in) ((uint32_t)wire_get_number(in, 4))
#define wire_get_u64(in) wire_get_number(in, 8)

/* Returns the blob's length. One longer than `room` is an overrun. */
static inline uint16_t wire_get_blob(struct wire_in *in, void *bytes, size_t room)
{
    const uint16_t size = wire_get_u16(in);

    if (size > room) {
        *in = (struct wire_in){.data = in->data, .overrun = true};
        return 0;
    }
    wire_get(in, bytes, size);
    return size;
}

/* Reads text, and replaces any character that is not printable. */
static inline void wire_get_text(struct wire_in *in, char *text, size_t room)
{
    text[wire_get_blob(in, text, room - 1)] = '\0';
    text_printable(text, room, text);
}
