/*
 * Whose turn it is to call the shm provider, of a link's two ends.
 *
 * Each end of that provider spins, without limit, on a lock in memory that both share. A peer that
 * is stopped or killed while it holds the lock would take this thread with it. With the turn in
 * hand, the lock is free; and a turn that does not come is only a link that makes no progress.
 */
#ifndef WEFT_LINK_OFI_TRYLOCK_H
#define WEFT_LINK_OFI_TRYLOCK_H

#include <stdatomic.h>
#include <stdbool.h>

/* Starts as {0}, with which it is always this end's turn. */
struct ofi_trylock {
    atomic_uint *taken;
};

/*
 * `segment` is the name of the receiving end's. That end makes the turn; the other finds it, unless
 * the receiver is the MXL SDK. Both set the last error.
 */
bool ofi_trylock_create(struct ofi_trylock *trylock, const char *segment);
bool ofi_trylock_open(struct ofi_trylock *trylock, const char *segment);
void ofi_trylock_unlink(const char *segment);
void ofi_trylock_close(struct ofi_trylock *trylock);

/* Waits for a few microseconds at most. */
bool ofi_trylock_acquire(struct ofi_trylock *trylock);
void ofi_trylock_release(struct ofi_trylock *trylock);

#endif
