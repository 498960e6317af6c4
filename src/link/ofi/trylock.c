/* Keeps the try-lock in a file beside the shm provider's segment, named SEGMENT.turn. */
#include "link/ofi/trylock.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"

/*
 * Longer than a provider call that copies nothing, so that a polling peer cannot starve this end.
 */
#define SPIN_TIME (2 * NS_PER_US)

static const char *name_for(const char *segment, char name[NAME_MAX])
{
    snprintf(name, NAME_MAX, "%s.turn", segment);
    return name;
}

static bool map(struct ofi_trylock *trylock, const char *segment, int flags)
{
    char name[NAME_MAX];
    const int fd = shm_open(name_for(segment, name), O_RDWR | flags, 0600);
    if (fd < 0)
        return errno == ENOENT || FAIL(false, "shm: cannot open %s: %m", name);

    errno = posix_fallocate(fd, 0, sizeof *trylock->taken);
    void *taken =
        errno ? MAP_FAILED
              : mmap(NULL, sizeof *trylock->taken, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (taken == MAP_FAILED)
        weft_error_set("shm: cannot map %s: %m", name);
    else
        trylock->taken = taken;
    close(fd);
    return trylock->taken != NULL;
}

bool ofi_trylock_create(struct ofi_trylock *trylock, const char *segment)
{
    return map(trylock, segment, O_CREAT | O_EXCL);
}

bool ofi_trylock_open(struct ofi_trylock *trylock, const char *segment)
{
    return map(trylock, segment, 0);
}

void ofi_trylock_unlink(const char *segment)
{
    char name[NAME_MAX];

    shm_unlink(name_for(segment, name));
}

void ofi_trylock_close(struct ofi_trylock *trylock)
{
    if (trylock->taken)
        munmap(trylock->taken, sizeof *trylock->taken);
    trylock->taken = NULL;
}

static bool try_take(struct ofi_trylock *trylock)
{
    return !atomic_load_explicit(trylock->taken, memory_order_relaxed) &&
           !atomic_exchange_explicit(trylock->taken, 1, memory_order_acquire);
}

bool ofi_trylock_acquire(struct ofi_trylock *trylock)
{
    if (!trylock->taken || try_take(trylock))
        return true;
    for (const uint64_t deadline = clock_now_ns() + SPIN_TIME; clock_now_ns() < deadline;)
        if (try_take(trylock))
            return true;
    return false;
}

void ofi_trylock_release(struct ofi_trylock *trylock)
{
    if (trylock->taken)
        atomic_store_explicit(trylock->taken, 0, memory_order_release);
}
