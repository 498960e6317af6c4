/*
 * A scripted link for the simulation. It moves only when told to, one small step at a time, and
 * behaves as badly as link.h allows: it reads sources late and in pieces, and lets messages
 * overtake writes.
 */
#pragma once

#include "flow/ring.h"
#include "link/link.h"

/* A test that needs longer messages defines this, and compiles script.c for itself. */
#ifndef SCRIPT_MESSAGE_MAX
#define SCRIPT_MESSAGE_MAX 1024
#endif

enum {
    SCRIPT_DEPTH = 16,
};

struct script_message {
    uint8_t bytes[SCRIPT_MESSAGE_MAX];
    size_t size;
};

/* Items [taken, ready) can be read; [ready, sent) are on their way. */
struct script_queue {
    struct script_message items[4 * SCRIPT_DEPTH];
    uint64_t sent, ready, taken;
};

struct script {
    struct link_out out;
    struct link_in in;
    struct weft_ring *from, *to; /* `to` is NULL once the target has closed its keys */
    uint32_t window;
    struct script_queue messages, replies;
    struct link_write writes[SCRIPT_DEPTH]; /* each shrinks as it is copied */
    uint64_t sent_before[SCRIPT_DEPTH];     /* how many messages, for each write */
    uint64_t written, landed;
};

void script_open(struct script *script, struct weft_ring *from, struct weft_ring *to,
                 size_t message_size, size_t write_size, uint32_t window);

/*
 * Copies up to `size` bytes of one of the writes in flight, which `choice` picks unless the link
 * has `writes_in_order`. Returns false if none can land yet.
 */
bool script_copy(struct script *script, uint64_t choice, size_t size);

/* Lets the next item arrive; and takes one that has, or returns NULL. */
void script_advance(struct script_queue *queue);
const struct script_message *script_take(struct script_queue *queue);
