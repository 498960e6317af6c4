/* Turns transfers into the remote writes of the MXL SDK's protocol. */
#pragma once

#include "fabrics/info.h"
#include "fabrics/outbox.h"
#include "link/channel.h"

/* A grain being sent, of which the target has [0, reach). */
struct sdk_grain {
    bool begun, unverified;
    uint16_t reach;
    uint64_t epoch, index;
};

struct sdk_writer {
    struct outbox *outbox;
    const struct mxlFabricsTargetInfo_t *info;
    struct channel *channel;

    /* A slot of the target always has the same place here, so a new grain displaces the old. */
    struct sdk_grain grains[8];
    uint64_t entries_written;
};

/* Whether the target's regions fit the flow. If not, the last error names both. */
bool sdk_writer_fits(const struct weft_ring_shape *shape,
                     const struct mxlFabricsTargetInfo_t *info);

/* Gives the channel all that it has room for. Returns whether there was anything. */
bool sdk_writer_pump(struct sdk_writer *writer);
