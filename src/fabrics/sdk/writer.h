/* Turns transfers into the remote writes of the MXL SDK's protocol. */
#ifndef WEFT_FABRICS_SDK_WRITER_H
#define WEFT_FABRICS_SDK_WRITER_H

#include "fabrics/info.h"
#include "fabrics/outbox.h"
#include "link/channel.h"

struct sdk_writer {
    struct outbox *outbox;
    const struct mxlFabricsTargetInfo_t *info;
    struct channel *channel;

    /* The grain being sent, of which the target has [0, reach). */
    bool has_grain, in_doubt;
    uint64_t index;
    uint16_t reach;

    uint64_t entries_written;
};

/* Whether the target's regions fit the flow. If not, the last error names both. */
bool sdk_writer_fits(const struct weft_ring_shape *shape,
                     const struct mxlFabricsTargetInfo_t *info);

/* Gives the channel all that it has room for. Returns whether there was anything. */
bool sdk_writer_pump(struct sdk_writer *writer);

#endif
