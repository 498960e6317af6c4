/* How a reader sleeps until a writer, in any process, has committed what the reader wants. */
#pragma once

#include "base/clock.h"
#include "flow/mapped.h"

/* How often a reader asks whether its flow is still there. Not every remover wakes it. */
#define WAIT_CHECK_INTERVAL_NS (100 * NS_PER_MS)

/* Notes the time of a write that readers can see. */
void wait_note_write(struct weft_ring *ring);

void wait_wake_readers(struct weft_ring *ring);

/* One wait, which may span several flows. Start it as {.timeout_ns = ...}. */
struct wait {
    uint64_t timeout_ns;
    uint64_t
        deadline; /* set at the first sleep, so that a read that need not wait reads no clock */
};

/* Looks once for what a reader wants. MXL_ERR_OUT_OF_RANGE_TOO_EARLY means "not yet". */
typedef mxlStatus wait_look(const struct weft_ring *ring, void *wanted);

/*
 * Repeats `look` until it has another answer or the time is up. If it does not succeed and the flow
 * has left its domain, returns MXL_ERR_FLOW_INVALID.
 */
mxlStatus wait_for(const struct weft_ring *ring, struct wait *wait, wait_look *look, void *wanted);

/* Returns MXL_ERR_FLOW_INVALID, and says what became of the flow. */
mxlStatus wait_fail_gone(const struct weft_ring *ring, enum ring_presence presence);
