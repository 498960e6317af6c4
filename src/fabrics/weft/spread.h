/*
 * Divides each picture among the active paths of a selector, so that their bandwidths add up. Each
 * path carries one range of slices. A path on which a queue builds up gives some of its range to
 * the others. Audio and data are small, so every path carries all of them.
 *
 * In the other modes, each path's share is the whole grain.
 */
#pragma once

#include "fabrics/weft/selector.h"

/* Whether each active path has only a share of a grain. */
bool spread_divides(const struct selector *selector);

/* Call this when the set of active paths has changed. */
void spread_evenly(struct selector *selector);

/* Call this when an active path has brought all its share of a grain. */
void spread_balance(struct selector *selector, const struct path *heard);

/* Call this before a path that has been left behind stands by. It returns with half its share. */
void spread_drop(struct path *path);

/* Whether a path is so far behind another that its share would come too late. */
bool spread_has_left_behind(const struct selector *selector, const struct path *path);
