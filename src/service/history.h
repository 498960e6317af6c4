/* A flow's rate, lag and loss, second by second. */
#ifndef WEFT_SERVICE_HISTORY_H
#define WEFT_SERVICE_HISTORY_H

#include <jansson.h>
#include <stdint.h>

enum {
    HISTORY_SECONDS = 120
};

struct moment {
    float rate;   /* grains or samples a second */
    float lag_ms; /* NAN unless it was live */
    float lost;
};

/* Start it zeroed. */
struct history {
    struct moment moments[HISTORY_SECONDS];
    uint64_t count;
    uint64_t noted_at, units, lost; /* at the latest moment */
};

/* Takes running totals, which may start again from 0. Call it often; it keeps one a second. */
void history_note(struct history *history, uint64_t now, uint64_t units, uint64_t lost,
                  double lag_ms);

struct moment history_latest(const struct history *history);

/* {"rate": [...], "lag_ms": [...], "lost": [...]}, oldest first. */
json_t *history_json(const struct history *history);

#endif
