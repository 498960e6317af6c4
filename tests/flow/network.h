/* A writer's ring that a test fills through flow/ring.h, as libmxl-fabrics does. */
#pragma once

#include "checks.h"
#include "flow/ring.h"

#define KEY(index) ((struct weft_slot_key){EPOCH, index})

enum {
    EPOCH = 7
};

static struct test_flow flow;
static struct weft_ring *ring;

static inline void begin(const char *definition)
{
    flow = test_flow_open(NULL, definition);
    assert_ok(weft_ring_of_writer(flow.writer, &ring));
    assert_true(weft_ring_prepare_filling(ring));
}

static inline void end(void)
{
    test_flow_close(&flow);
    weft_ring_release(ring);
}
