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

enum {
    LAYOUT_FLOW_VERSION = 1,
    LAYOUT_GRAIN_VERSION = 1,
};

/* The whole of the `data` file. */
struct layout_data {
    mxlFlowInfo info;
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
