/* The sentinel is the first of a flow's media files. placeholder.h says how it shows readers. */
#pragma once

#include "flow/mapped.h"
#include "flow/placeholder.h"

/* Returns a descriptor, or -1 and a last error. */
int sentinel_open(const struct weft_ring *ring, int flags);

/* Marks an open file as no sign of demand, for as long as it is open or mapped. */
void sentinel_disown(int sentinel);

/* If there are no readers, it has taken a lease, which holds up new ones until it is ended. */
enum weft_readers sentinel_lease(const struct weft_ring *ring, int sentinel);
void sentinel_end_lease(int sentinel);

/* Returns a watch that reports the next opening, or -1 and a last error. */
int sentinel_watch(const struct weft_ring *ring, int inotify);
