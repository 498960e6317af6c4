/*
 * The audio peak meters of the status page.
 *
 * A ring may hold less time than passes between two requests. So once a flow has been asked about,
 * every sample of it is measured, until nobody has asked for a few seconds.
 */
#pragma once

#include <jansson.h>
#include <mxl/flow.h>

#include "base/clock.h"

#define METERS_EVERY_NS (20 * NS_PER_MS)

/* Start it zeroed. */
struct meters {
    struct meter *first;
    size_t load; /* in channels */
};

/*
 * Returns an object with each channel's peak in dBFS, from -120 up: `peaks_dbfs` for about the last
 * 300 ms, and `held_dbfs` for 3 s. A first call sees only the newest 100 ms. Both are null unless
 * the flow is audio. `domain` may be NULL, and must otherwise last until meters_clear().
 */
json_t *meters_read(struct meters *meters, mxlInstance domain, const char *id, uint64_t now);

/* Measures what has been written since the last call. Call it at least every METERS_EVERY_NS. */
void meters_update(struct meters *meters, uint64_t now);

static inline bool meters_are_running(const struct meters *meters)
{
    return meters->first != NULL;
}

void meters_clear(struct meters *meters);
