/* The messages and replies of Weft's protocol. docs/protocol.md has their bytes. */
#pragma once

#include "fabrics/geometry.h"

enum {
    MEDIA_HEADER_SIZE = 48, /* the payload follows */
    REPLY_SIZE = 28,
};

enum message_type {
    MESSAGE_RUN = 1,     /* the source's index has gone back to `index` */
    MESSAGE_CLAIM = 2,   /* asks for a grant that covers `index` */
    MESSAGE_WRITTEN = 3, /* slices have been written into the granted slot */
    MESSAGE_SLICES = 4,  /* slices, or some of their bytes, follow */
    MESSAGE_SAMPLES = 5, /* samples follow */
};

enum {
    MESSAGE_MORE = 1,       /* the transfer goes on in the next message */
    MESSAGE_AFTER_LOSS = 2, /* transfers before this one may never come */
    MESSAGE_SILENT = 4,     /* the source has no such samples, and none follow */
};

struct message {
    uint16_t type, marks;
    uint32_t grain_flags;
    uint64_t index, source_head;
    uint16_t start, end, good_end; /* slices; those from `good_end` on are not vouched for */
    uint32_t count;                /* samples in the whole transfer */
    uint32_t offset;     /* of this part: bytes of the slices, or samples before `index` */
    uint32_t part_count; /* samples in this part */
};

enum reply_type {
    REPLY_STATE = 1, /* comes first, once */
    REPLY_GRANT = 2,
};

struct reply {
    uint16_t type;
    uint16_t reach;       /* STATE: the end of the slices that the target has of `index` */
    uint32_t epoch;       /* GRANT: the RUN messages that it has read on this link */
    uint64_t index;       /* STATE: its newest. GRANT: the last that may be written */
    uint64_t source_head; /* STATE: the last that it was told */
    uint32_t span;        /* STATE: how far back from its newest it can take media */
};

/* The decoders check the length and nothing else. */
void message_encode(const struct message *message, uint8_t bytes[MEDIA_HEADER_SIZE]);
bool message_decode(const uint8_t *bytes, size_t size, struct message *message);
void reply_encode(const struct reply *reply, uint8_t bytes[REPLY_SIZE]);
bool reply_decode(const uint8_t *bytes, size_t size, struct reply *reply);

/* The size of message that suits a flow. */
size_t message_size_for(const struct weft_ring_shape *shape);
