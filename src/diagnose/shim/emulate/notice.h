/* The wire format of notices, the messages between two shims. Only the used part is sent. */
#pragma once

#include <stddef.h>
#include <stdint.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "notices are little-endian");

/* The tag is the reserved bit, and as much of this as fits below it. */
#define NOTICE_TAG_BITS UINT64_C(0x6d1b57454654d5a7)

enum {
    NOTICE_MAGIC = 0x74666577, /* "weft" */
    NOTICE_VERSION = 1,
    NOTICE_WRITES = 16,
    NOTICE_NAME_LIMIT = 224,
};

/*
 * A notice that includes its sender's name also asks whether the target has a shim. The answer is a
 * notice with no writes.
 */
struct notice_header {
    uint32_t magic;
    uint16_t version;
    uint8_t write_count;
    uint8_t name_size;
    uint64_t cookie; /* the asker's, which the answer repeats */
};

struct notice_write {
    uint64_t data;
    uint64_t length;
};

struct notice {
    struct notice_header header;
    struct notice_write writes[NOTICE_WRITES]; /* the asker's name follows the last in use */
    uint8_t room_for_name[NOTICE_NAME_LIMIT];
};

static inline size_t notice_name_offset(const struct notice_header *header)
{
    return sizeof *header + header->write_count * sizeof(struct notice_write);
}

static inline size_t notice_size(const struct notice_header *header)
{
    return notice_name_offset(header) + header->name_size;
}
