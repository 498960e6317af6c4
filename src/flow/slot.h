/*
 * The one owner of a slot's state. Nothing else reads or writes the header of a grain's file.
 *
 * A slot holds one grain, which its key (epoch, index) names. It goes through three stages:
 *
 *              slices with the key arrive,         the head reaches the index,
 *              or the writer fills it              and the slices are shown
 *     empty ----------------------------> filling ------------------------------> published
 *       ^                                                                         |   ^   |
 *       +------------------------- any other key takes the slot ------------------+   +---+
 *                                                                   slices with the key add to it
 *
 * Published bytes do not change. Whatever takes them back, such as another key, first hides them
 * and increments the slot's generation. A reader notes the generation before it reads and compares
 * it afterwards, as with a seqlock. tests/flow/slot.pml is a model of this.
 *
 * A reader on the MXL SDK trusts the head and the header's count of valid slices, and never looks
 * at the index. So that count covers only good slices, and is 0 until the head has reached the
 * grain. That Weft has lost a grain, or some of it, is recorded only in Weft's own part of the
 * header: to the SDK's readers such a gap is a grain that never completes, which they all outlast.
 */
#pragma once

#include <sys/types.h>

#include "flow/layout.h"
#include "flow/ring.h"
#include "flow/slices.h"

/* Who is filling a slot, as far as this process's writer knows. */
enum slot_filler {
    SLOT_WRITER,  /* a writer, or nobody. The shared header says all that there is to know */
    SLOT_CLAIMED, /* the network, which has brought nothing yet */
    SLOT_LANDED,  /* the network, which has brought what `arrived` says */
};

struct slot {
    struct layout_grain *shared; /* the start of the file's mapping */
    ino_t inode;

    /* The rest is a writer's, and needs the ring's lock. */
    enum slot_filler filler;
    struct weft_slot_key key; /* the network's */
    uint32_t generation;      /* if the shared one differs, another process has taken the slot */
    struct {
        struct slices received;
        struct slices unverified; /* those that were not committed when sent, or will never come */
        uint32_t flags, size;     /* as the source's writer committed them */
        uint16_t committed;
        bool is_counted; /* slot_land() has reported it as whole or flagged */
    } arrived;
};

/* What a slot shows of `index`. Returns false if it holds a later grain. Any thread may call it. */
bool slot_read(const struct slot *slot, const struct flow_format *format, uint64_t index,
               weft_flow_view *view);

/* The index in the slot's header. */
uint64_t slot_index(const struct slot *slot);

bool slot_is_concealed(const struct slot *slot, uint64_t index);

/* Returns SLOT_WRITER unless the network still has the slot. */
enum slot_filler slot_filler(struct slot *slot);

/* Takes the slot's grain from its readers, and gives the empty slot to `key`. */
void slot_reset(struct slot *slot, const struct flow_format *format, struct weft_slot_key key);

/* Shows a writer's commit. */
void slot_publish(struct slot *slot, uint32_t flags, uint32_t size, uint16_t valid_slices);

/* Shows that the head has passed the slot's grain, of which nothing has come. */
void slot_publish_gap(struct slot *slot);

/* Completes the grain `key` with the bytes of `slate`, and shows it as concealed. */
void slot_conceal(struct slot *slot, const struct flow_format *format, struct weft_slot_key key,
                  uint16_t good_slices, const uint8_t *slate);

/*
 * ---- Filling from the network ----
 *
 * `is_visible` says whether the key's index is in the ring as readers see it. If it is, a change is
 * published at once. Otherwise slot_publish_arrived() does that once the head is there.
 */

/* Gives the slot to the network for `key`. Returns whether the slot had that key already. */
bool slot_claim(struct slot *slot, const struct flow_format *format, struct weft_slot_key key,
                bool is_visible);

/* Copies bytes of the slices [start, end) to `offset` in the payload of a claimed slot. */
void slot_copy(struct slot *slot, const struct flow_format *format,
               const struct weft_slices *slices, size_t offset, const void *bytes, size_t size,
               bool is_visible);

/* Adds slices whose bytes are in place. */
enum weft_landing slot_land(struct slot *slot, const struct flow_format *format,
                            const struct weft_slices *slices, bool is_visible);

/* Notes that the slices which are missing will not come. */
enum weft_landing slot_give_up(struct slot *slot, const struct flow_format *format,
                               bool is_visible);

/* What has arrived, as a reader sees it once it is published. */
weft_flow_view slot_arrived(const struct slot *slot, const struct flow_format *format);
void slot_publish_arrived(struct slot *slot, const struct flow_format *format);
