/*
 * Keeps a mirror producing on time while its media is late or missing. Only one thread at a time
 * may use a concealer and its flow's writer.
 *
 * It learns how long after its index's time the media comes, so it needs no synchronised clock, and
 * works on a link of any length. Media is made up once it is later than that by one commit and
 * CONCEAL_MARGIN_NS.
 */
#pragma once

#include "base/clock.h"
#include "client/flow.h"

#define CONCEAL_MARGIN_NS (30 * NS_PER_MS)

enum concealment {
    CONCEAL_NOTHING,
    CONCEAL_REPEAT,
    CONCEAL_BLACK,
};

/* The least delay of one path's media over the last second or two in which any came. */
struct path_delay {
    uint64_t timeline; /* the concealer's, when it was measured */
    uint64_t began_at;
    double least[2];
    uint64_t index; /* the latest that it brought */
};

struct concealer {
    const struct written_flow *flow;
    uint8_t *slate; /* a black or empty grain */
    bool repeats;
    uint64_t count; /* the grains or samples that it has made up */

    uint64_t timeline; /* changes when the flow's index steps back */
    uint64_t step;     /* the indices in one commit */
    double delay;      /* of the slowest path, in nanoseconds */
    uint64_t delay_at; /* when that was measured; 0 until media has come */
};

/* Borrows `flow`. Fails with the last error. */
bool concealer_open(struct concealer *concealer, const struct written_flow *flow,
                    enum concealment concealment);
void concealer_close(struct concealer *concealer); /* takes one that is zeroed */

/* Call this before committing a grain, so that the head passes no gap. */
void concealer_fill_before(struct concealer *concealer, uint64_t index);

/* Takes the latest index that a path has brought, even too late. `timeline` counts the steps back.
 */
void concealer_hear(struct concealer *concealer, struct path_delay *path, uint64_t index,
                    uint64_t timeline, uint64_t now);

/* Makes up what is overdue. Returns when to call it again. */
uint64_t concealer_step(struct concealer *concealer, uint64_t now);
