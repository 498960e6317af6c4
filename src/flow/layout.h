/* A domain on disk, as the MXL SDK lays it out, and how its shared words are read and written. */
#pragma once

#include <mxl/flow.h>

#define LAYOUT_OPTIONS "options.json"
#define LAYOUT_FLOW_SUFFIX ".mxl-flow"
#define LAYOUT_DRAFT_PREFIX ".mxl-tmp-"

/* In a flow's folder. */
#define LAYOUT_DEFINITION "flow_def.json"
#define LAYOUT_DATA "data"
#define LAYOUT_ACCESS "access"
#define LAYOUT_GRAINS "grains"
#define LAYOUT_SLOT LAYOUT_GRAINS "/data.%u"
#define LAYOUT_CHANNELS "channels"
#define LAYOUT_EVENTS "events"

enum {
    LAYOUT_FLOW_VERSION = 1,
    LAYOUT_GRAIN_VERSION = 1,
    LAYOUT_EVENT_VERSION = 1, /* of the file, of a slot and of an mxlEventInfo */
    LAYOUT_GAPS_MAX = 32,
    LAYOUT_GAP = 1 << 16,
    LAYOUT_CONCEALED = 1 << 17,
};

/* The samples [first, end). */
struct layout_gap {
    uint64_t first, end;
};

struct layout_gaps {
    uint32_t count, padding;
    struct layout_gap gaps[LAYOUT_GAPS_MAX]; /* in order */
};

/* What Weft adds to a flow's header. It is all zeros in a flow that no writer of Weft's has had. */
struct layout_flow {
    uint32_t demand, padding; /* an enum weft_demand */

    /* Audio only. The good samples before `epoch_start` are of `previous_epoch`. */
    uint64_t epoch_start, previous_epoch;

    uint64_t epoch;        /* of the newest media */
    uint32_t generation;   /* increments before and after the head goes back */
    uint32_t gaps_version; /* its lowest bit says which list is in use */
    struct layout_gaps gaps[2];
};

/* What Weft adds to a grain's header. It counts only while its index is that of the mxlGrainInfo.
 */
struct layout_slot {
    uint64_t epoch, index;
    uint32_t generation;
    uint32_t gap; /* 0, LAYOUT_CONCEALED, or LAYOUT_GAP plus the slices that did arrive */
};

/* The start of a grain's file. The MXL SDK leaves the second page unused. */
struct layout_grain {
    mxlGrainInfo info;
    struct layout_slot weft;
};

/* The start of the `events` file. The slots follow. */
struct layout_events {
    uint32_t version, size;
    uint32_t count, payload_size;
    uint8_t reserved[4080];
};

/* What Weft adds to an event's slot. It counts only while `index` is that of the slot's tag. */
struct layout_event_origin {
    uint64_t index;
    uint64_t epoch, sequence; /* of the flow that it was first written to, and its index there */
    uint64_t committed_at;    /* to this flow, in TAI */
};

/* The start of an event's slot, which its payload follows. The MXL SDK only pads Weft's part. */
struct layout_event {
    uint32_t version, size;
    _Alignas(64) uint64_t tag; /* see events.h */
    struct layout_event_origin weft;
    _Alignas(64) mxlEventInfo info;
};

_Static_assert(sizeof(struct layout_events) == 4096 && sizeof(struct layout_event) == 640,
               "the SDK's sizes");

static inline size_t layout_event_stride(uint32_t payload_size)
{
    return sizeof(struct layout_event) + ((size_t)payload_size + 63) / 64 * 64;
}

static inline struct layout_event *layout_event_at(struct layout_events *file,
                                                   uint32_t payload_size, uint32_t slot)
{
    return (void *)((uint8_t *)(file + 1) + slot * layout_event_stride(payload_size));
}

/* The whole of the `data` file. Weft's part is the end of the bytes that mxlFlowInfo reserves. */
struct layout_data {
    union {
        mxlFlowInfo info;
        struct {
            uint8_t mxl[sizeof(mxlFlowInfo) - sizeof(struct layout_flow)];
            struct layout_flow weft;
        };
    };
    uint64_t inode; /* of this file; the SDK's readers notice a replaced flow by it */
    uint32_t futex; /* changes when readers should look again */
    uint32_t padding;
};

_Static_assert(sizeof(struct layout_data) == 2064, "the SDK's size");

/* Whoever loads a stored value also sees all that its writer did before storing it. */
#define SHARED_LOAD(word) __atomic_load_n(&(word), __ATOMIC_ACQUIRE)
#define SHARED_STORE(word, value) __atomic_store_n(&(word), value, __ATOMIC_RELEASE)

/* Keeps the stores that take memory from readers ahead of the media that is then written to it. */
static inline void shared_before_overwriting(void)
{
    __atomic_thread_fence(__ATOMIC_RELEASE);
}

/* Keeps reads of media ahead of the loads that check whether it was still in the ring. */
static inline void shared_after_reading(void)
{
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
}
