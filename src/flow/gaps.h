/*
 * The samples of an audio flow that were skipped or lost. The ring holds silence in their place,
 * and a list in the flow's header tells that from silence that was written.
 *
 * The header has two copies of the list. The writer changes the one that is not in use and then
 * switches, so a reader never waits, even for a writer that has died.
 */
#pragma once

#include "flow/mapped.h"

/*
 * Records whether the samples [first, end) are lost. Needs the ring's lock. If the list is full,
 * the two closest gaps become one, so it can call good samples lost, but never lost ones good.
 */
void gaps_mark(struct weft_ring *ring, uint64_t first, uint64_t end, bool is_lost);

/* Returns whether sample `first` is lost, and lowers `*end` to where that changes. */
bool gaps_find(const struct weft_ring *ring, uint64_t first, uint64_t *end);
