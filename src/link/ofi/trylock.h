/*
 * A try-lock that the two ends of a link take before they call libfabric's shm provider.
 *
 * That provider spins without limit on a lock in memory that both ends share. If the peer were
 * stopped or killed while it held that lock, this thread would spin for ever. While this end holds
 * the try-lock, the provider's lock is free. If the peer never releases the try-lock, the link
 * makes no progress and times out in the usual way.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

/* Starts as {0}, in which state acquiring it always succeeds. */
struct ofi_trylock {
    atomic_uint *taken;
};

/*
 * `segment` is the name of the receiving end's segment. That end creates the lock, and the sender
 * opens it. A receiver on the MXL SDK creates none, which is no error. Both set the last error.
 */
bool ofi_trylock_create(struct ofi_trylock *trylock, const char *segment);
bool ofi_trylock_open(struct ofi_trylock *trylock, const char *segment);
void ofi_trylock_unlink(const char *segment);
void ofi_trylock_close(struct ofi_trylock *trylock);

/* Spins for a few microseconds at most. Returns whether it has the lock. */
bool ofi_trylock_acquire(struct ofi_trylock *trylock);
void ofi_trylock_release(struct ofi_trylock *trylock);
