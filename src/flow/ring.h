/*
 * What libmxl-fabrics needs of a flow beyond the public API. The two libraries are replaced
 * together, so this interface may change in any release.
 *
 * A ring is a counted reference to the mappings of a flow's files. It outlives the reader, writer
 * and instance that it came from, and does not count as a live writer. All calls are thread-safe.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "format/format.h"

/* Where the payload starts in a grain's file. */
#define WEFT_GRAIN_PAYLOAD_OFFSET 8192u

struct weft_ring;

/* A flow's format and the length of its ring. They are checked against its files once, on opening.
 */
struct weft_ring_shape {
    uint8_t id[16];
    struct flow_format format;
    enum flow_storage storage;
    uint32_t sync_batch; /* maxSyncBatchSizeHint, which may be anything, 0 too */

    uint32_t span;          /* how many grains or samples the ring keeps for its readers */
    uint32_t grain_count;   /* discrete flows: the slots of the ring */
    uint32_t buffer_length; /* continuous flows: the samples in each channel's ring */
};

/* What a slot's header says. */
struct weft_grain_state {
    uint64_t index;
    uint32_t flags;
    uint16_t valid_slices;
};

mxlStatus weft_ring_of_reader(mxlFlowReader reader, struct weft_ring **ring);
mxlStatus weft_ring_of_writer(mxlFlowWriter writer, struct weft_ring **ring);
void weft_ring_release(struct weft_ring *ring); /* takes NULL */

const struct weft_ring_shape *weft_ring_shape(const struct weft_ring *ring);
const char *weft_ring_domain(const struct weft_ring *ring); /* an absolute path */
uint64_t weft_ring_head(const struct weft_ring *ring);

/* The shared mapping of a slot's whole file, and of the channels. A reader's are read-only. */
uint8_t *weft_ring_slot(const struct weft_ring *ring, uint32_t slot);
uint8_t *weft_ring_channels(const struct weft_ring *ring);

/* Opens the very file that the slot maps, with open(2)'s `flags`. Returns -1 and errno if not. */
int weft_ring_open_slot(const struct weft_ring *ring, uint32_t slot, int flags);

/*
 * The header of the slot that `index` maps to, read after all that the caller has read so far. A
 * writer sets a slot's index before it touches the payload, so payload read before a peek that
 * still shows `index` belongs to that grain.
 */
struct weft_grain_state weft_ring_peek(const struct weft_ring *ring, uint64_t index);

/* ---- Filling a writer's ring from the network ---- */

/*
 * Claims the slot of `index` for the network. Unless the slot holds `index` already, it is
 * withdrawn from readers: it takes the new index, with no slices and no flags. While claimed, the
 * writer cannot open or commit an earlier index there (MXL_ERR_OUT_OF_RANGE_TOO_LATE). Returns what
 * the slot has of `index`, committed or not.
 */
struct weft_grain_state weft_ring_claim(struct weft_ring *ring, uint64_t index);

/* Ends all claims. What has landed stays, and no earlier index can be opened over it. */
void weft_ring_drop_claims(struct weft_ring *ring);

/*
 * Records what has arrived of a claimed grain, for the writer's GetGrainInfo and OpenGrain to
 * return, and puts the rest of the header right from the shape. Readers see it at once, and are
 * woken, if the index is not past the head. Otherwise they see it when a commit takes the head
 * there: until then a reader on the MXL SDK would take it for the grain of the lap before.
 * Committing an info taken before a later landing never clears INVALID that the landing set, and
 * shows the landing's count.
 */
void weft_ring_land(struct weft_ring *ring, struct weft_grain_state grain);

/*
 * Returns where to put the samples [index - count, index), with count at most half the buffer.
 * Samples between those written so far and these become silence, and a later OpenSamples or commit
 * leaves these alone. If they would overwrite what readers may still read, the head first moves up
 * far enough that they do not. MXL_ERR_OUT_OF_RANGE_TOO_LATE if they lie before the readable half.
 */
mxlStatus weft_ring_land_samples(struct weft_ring *ring, uint64_t index, size_t count,
                                 mxlMutableWrappedMultiBufferSlice *window);

/* The head, or where it would be if all that has landed were committed. */
uint64_t weft_ring_front(struct weft_ring *ring);

/*
 * The source's index went back to `index` (the first grain or sample of its new epoch). Withdraws
 * every grain or silences every sample, drops all claims, and moves the head to just before it.
 * What had landed and was not committed can then no longer be opened, until the new epoch is there.
 */
void weft_ring_start_run(struct weft_ring *ring, uint64_t index);
