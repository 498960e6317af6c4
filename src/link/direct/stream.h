/*
 * The records of a direct stream. Each is a 16-byte header and `size` bytes of data. When the
 * receiver has read a RECORD_WRITE_AND_ANSWER, it sends one byte back.
 */
#pragma once

#include "link/direct/common.h"
#include "link/wire.h"

enum {
    RECORD_HEADER_SIZE = 16
};

enum record_type {
    RECORD_MESSAGE = 1,
    RECORD_WRITE = 2,
    RECORD_WRITE_AND_ANSWER = 3,
};

/* Puts TLS under a stream if the set-up has a key. Sets the last error. */
bool stream_encrypt(struct direct *direct, const struct channel_setup *setup, unsigned tls_flags);

struct stream_record {
    uint32_t type, size, key, offset;
};

static inline void record_encode(const struct stream_record *record,
                                 uint8_t bytes[RECORD_HEADER_SIZE])
{
    struct wire_out out = {.data = bytes, .size = RECORD_HEADER_SIZE};

    wire_put_u32(&out, record->type);
    wire_put_u32(&out, record->size);
    wire_put_u32(&out, record->key);
    wire_put_u32(&out, record->offset);
}

static inline void record_decode(const uint8_t bytes[RECORD_HEADER_SIZE],
                                 struct stream_record *record)
{
    struct wire_in in = {.data = bytes, .left = RECORD_HEADER_SIZE};

    record->type = wire_get_u32(&in);
    record->size = wire_get_u32(&in);
    record->key = wire_get_u32(&in);
    record->offset = wire_get_u32(&in);
}
