/* The messages and replies of Weft's protocol. docs/protocol.md has their bytes. */
#pragma once

#include "fabrics/geometry.h"

enum {
    MEDIA_HEADER_SIZE = 48, /* the payload follows */
    REPLY_SIZE = 28,        /* without an epoch */
    REPLY_SIZE_MAX = 36,
};

/* The first version of the protocol in which media names its epoch, and each claim has its grant.
 */
#define PROTOCOL_WITH_EPOCHS 2

enum message_type {
    MESSAGE_REWIND = 1,  /* the source's index has gone back to `index` */
    MESSAGE_CLAIM = 2,   /* the slot of `index` is about to be written to */
    MESSAGE_WRITTEN = 3, /* slices have been written into the claimed slot */
    MESSAGE_SLICES = 4,  /* slices, or some of their bytes, follow */
    MESSAGE_SAMPLES = 5, /* samples follow */
    MESSAGE_EVENTS = 6,  /* `count` events follow, from the one that `index` numbers in its epoch */

    /* While the link stands by. */
    MESSAGE_STOPPED = 16,   /* all its media has been sent, and its writes have landed */
    MESSAGE_HEARTBEAT = 17, /* the source has committed good media at `index` */
};

enum {
    MESSAGE_MORE = 1,       /* the transfer goes on in the next message */
    MESSAGE_AFTER_LOSS = 2, /* transfers before this one may never come */
    MESSAGE_SILENT = 4,     /* the source has no such samples, and none follow */
    MESSAGE_LOST = 8,       /* the source has lost this grain; its writer did not flag it */
};

struct message {
    uint16_t type, marks;
    uint32_t grain_flags;
    uint64_t index, source_head;
    uint16_t start, end, good_end; /* slices; those from `good_end` on are not vouched for */
    uint32_t count;  /* samples in the whole transfer, or the slices that were committed */
    uint32_t offset; /* of this part: bytes of the slices, or samples before `index` */
    uint32_t
        part_count; /* samples in this part, or the bytes of its slot that a grain leaves unused */
    uint64_t epoch; /* 0 in version 1 */
};

enum reply_type {
    REPLY_STATE = 1, /* asks for media; it or STANDBY comes first */
    REPLY_GRANT = 2,
    REPLY_STANDBY = 3, /* asks for heartbeats in place of media, until the next STATE */
    REPLY_SHARE = 4,   /* asks for only the slices [span, reach), from the grain `index` on */
};

struct reply {
    uint16_t type;
    uint16_t reach;       /* STATE: the end of the slices that the target has of `index` */
    uint32_t rewinds;     /* GRANT: the REWIND messages that it has read on this link */
    uint64_t index;       /* STATE: its newest. GRANT: the last that may be written */
    uint64_t source_head; /* STATE: the last that it was told */
    uint32_t span;        /* STATE: how far back from its newest it can take media */
    uint64_t epoch;       /* STATE: of its newest. 0 in version 1, and in a GRANT */
};

/* The decoders check the length and nothing else. */
void message_encode(const struct message *message, uint8_t bytes[MEDIA_HEADER_SIZE]);
bool message_decode(const uint8_t *bytes, size_t size, struct message *message);
size_t reply_encode(const struct reply *reply, uint8_t bytes[REPLY_SIZE_MAX]);
bool reply_decode(const uint8_t *bytes, size_t size, struct reply *reply);

/* The size of message that suits a flow. */
size_t message_size_for(const struct weft_ring_shape *shape);
