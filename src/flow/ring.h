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

#include <weft/flow.h>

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

    uint32_t span;          /* how many grains, samples or events the ring keeps for its readers */
    uint32_t grain_count;   /* discrete flows: the slots of the ring */
    uint32_t buffer_length; /* continuous flows: the samples in each channel's ring */
};

/* Epochs have 48 bits, which is the room that the protocol has for them. None is 0. */
#define WEFT_EPOCH_MAX ((UINT64_C(1) << 48) - 1)

/* What names a grain on every host. */
struct weft_slot_key {
    uint64_t epoch, index;
};

/* An entry of an event flow, but for its payload. */
struct weft_event {
    mxlEventInfo info;
    struct weft_slot_key key; /* the flow that it was first written to, and its index there */
    uint64_t committed_at;    /* to the flow that it was read from, in TAI; 0 if unknown */
};

struct weft_ring_position {
    uint64_t head, epoch;
    uint64_t generation; /* changes whenever the head goes back */
};

/* The slices [start, end) of a grain, as they come from the network. */
struct weft_slices {
    struct weft_slot_key key;
    uint16_t start, end;
    uint16_t good_end; /* those from here on had not been committed when they were read */

    /* The grain as its writer committed it. */
    uint32_t flags, size;
    uint16_t committed;

    bool follows_loss; /* slices before these, if they are missing, will not come */
    bool is_lost;      /* nor will any others: the source has lost the grain too */
    bool is_redundant; /* another path brings them too, and the first good copy is kept */
};

/* What has become of a grain. Each is reported as whole or flagged only once. */
enum weft_landing {
    WEFT_LANDED_MORE,
    WEFT_LANDED_WHOLE,
    WEFT_LANDED_FLAGGED,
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

/* ---- Reading ---- */

/* Infers the epoch if the writer is on the MXL SDK, so a consumer should ask at each look. */
struct weft_ring_position weft_ring_position(struct weft_ring *ring);

/* As weft_flow_read_begin() and weft_flow_read_validate(). */
mxlStatus weft_ring_read_begin(struct weft_ring *ring, uint64_t index, size_t count,
                               weft_flow_view *view);
bool weft_ring_read_validate(struct weft_ring *ring, const weft_flow_view *view);

/*
 * ---- Filling a writer's ring from the network ----
 *
 * Readers see what lands at once if the head has reached it, and otherwise when a commit takes the
 * head there. The caller has checked each range against the flow's format.
 */

/* Must come before the calls below. Returns false, with a last error, if memory is short. */
bool weft_ring_prepare_filling(struct weft_ring *ring);

/* An epoch for media whose source names none. */
uint64_t weft_ring_new_epoch(void);

/* The head, or where it would be if all that has landed were committed. */
uint64_t weft_ring_front(struct weft_ring *ring);

/*
 * Empties the ring and takes its head back to just before `key.index`, the first grain or sample to
 * come. What had landed and was not committed can then no longer be opened.
 */
void weft_ring_rewind(struct weft_ring *ring, struct weft_slot_key key);

/*
 * Gives a slot to the grain that is about to land, and withdraws any other grain from it. The
 * network may then write to the slices that the slot does not have. Until the claim is dropped, the
 * writer cannot open an earlier index there.
 */
void weft_ring_claim(struct weft_ring *ring, struct weft_slot_key key);

/* Ends the claims on slots where nothing has landed. Call it once the peer can no longer write. */
void weft_ring_drop_claims(struct weft_ring *ring);

/*
 * Claims the slot, and copies some bytes of the slices, all of one plane, to `offset` in its
 * payload. Returns the slot's generation: if that changes, the bytes of earlier calls may be gone.
 */
uint32_t weft_ring_copy(struct weft_ring *ring, const struct weft_slices *slices, size_t offset,
                        const void *bytes, size_t size);

/* Records that slices have been written or copied to their claimed slot. */
enum weft_landing weft_ring_land(struct weft_ring *ring, const struct weft_slices *slices);

/* Records that the rest of a grain will not come, so that its readers do not wait for it. */
enum weft_landing weft_ring_give_up(struct weft_ring *ring, uint64_t index);

/* What a slot holds, whether readers see it yet or not. */
weft_flow_view weft_ring_contents(struct weft_ring *ring, uint32_t slot);

/*
 * Puts the samples [key.index - count, key.index) in the ring, from a block in which the channels
 * follow one another; `count` is at most the ring's span. A NULL block says that they are lost, as
 * are any that this skips. Samples that readers already have are left as they are, and another
 * epoch begins only after all that the ring has. If the new ones
 * would overwrite what readers may still read, the head first moves up far enough that they do not.
 * Returns false if they lie behind the ring.
 */
bool weft_ring_land_samples(struct weft_ring *ring, struct weft_slot_key key, size_t count,
                            const uint8_t *block);

/*
 * Returns whether sample `first` has landed and is still in the ring, and lowers `*end` to where
 * that changes.
 */
bool weft_ring_landed_samples(struct weft_ring *ring, uint64_t first, uint64_t *end);
