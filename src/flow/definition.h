/* Reads a flow's NMOS IS-04 definition. A failure sets a last error that names the key. */
#ifndef WEFT_FLOW_DEFINITION_H
#define WEFT_FLOW_DEFINITION_H

#include <jansson.h>

#include "flow/ring.h"

enum {
    DEFINITION_MAX_SIDE = 16384, /* pixels */
    DEFINITION_MAX_CHANNELS = 4096,
    DEFINITION_MAX_RATE_TERM = INT32_MAX,
};

/* Fills in all of `shape` but its ring's length and its hint, which options decide. */
bool definition_parse(const char *text, struct weft_ring_shape *shape);

/* Reads `key` of `object` as a whole number from `min` to `max`, whether written 25 or 25.0. */
bool definition_number(const json_t *object, const char *key, uint64_t min, uint64_t max,
                       uint64_t *value);

/* Whether media of one shape fits the other. Ring lengths, and a width of 0, do not count. */
bool definition_same_format(const struct weft_ring_shape *a, const struct weft_ring_shape *b);

/* Words such as "1920x1080 v210 at 50/1". Returns `out`. */
const char *definition_describe(const struct weft_ring_shape *shape, char *out, size_t size);

#endif
