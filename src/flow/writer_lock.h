/* The lock by which a writer holds its flow, from making or joining the flow until leaving it. */
#pragma once

#include "flow/create.h"

struct writer_lock {
    struct weft_ring *ring;
    int fd; /* of `data`, but never mapped: a mapping would keep the lock for as long as the ring
               lives */
    bool keeps_files;
};

/* Makes the flow, joins it, or replaces one that nobody writes and that does not fit. */
mxlStatus writer_lock_acquire(struct writer_lock *lock, const char *domain,
                              const struct flow_request *request, bool *created);

/* Removes the flow if it has no other writer, unless its files are to be kept. */
void writer_lock_release(struct writer_lock *lock);

bool writer_lock_is_sole(const struct writer_lock *lock);

/* MXL_ERR_CONFLICT, naming both formats, unless the ring has the format of `wanted`. */
mxlStatus writer_lock_check_format(const struct weft_ring *ring,
                                   const struct weft_ring_shape *wanted);
