/* A flow's rate, lag and loss for each of the last 120 seconds, which the page draws as graphs. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    HISTORY_SECONDS = 120
};

struct history_point {
    float rate;   /* grains or samples a second */
    float lag_ms; /* NAN unless the flow was live */
    float lost;
};

/* Start it zeroed. */
struct history {
    struct history_point points[HISTORY_SECONDS];
    uint64_t count;                    /* of all points ever recorded */
    uint64_t recorded_at, units, lost; /* the time and the totals of the latest point */
};

/* Takes running totals, which may restart from 0. Call it often: it keeps one point a second. */
void history_record(struct history *history, uint64_t now, uint64_t units, uint64_t lost,
                    double lag_ms);

/* Before the first point, the rate and the lag are NAN. */
struct history_point history_latest(const struct history *history);
