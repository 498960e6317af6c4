/* Keeps a link's turn in a file beside the shm provider's segment. */
#include "link/ofi/turn.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"

/* Longer than a call that copies nothing, so that a peer who polls does not keep this end out. */
#define PATIENCE (2 * NS_PER_US)

static const char *name_for(const char *segment, char name[NAME_MAX])
{
    snprintf(name, NAME_MAX, "%s.turn", segment);
    return name;
}

static bool map(struct ofi_turn *turn, const char *segment, int flags)
{
    char name[NAME_MAX];
    const int fd = shm_open(name_for(segment, name), O_RDWR | flags, 0600);
    if (fd < 0)
        return errno == ENOENT || FAIL(false, "shm: cannot open %s: %m", name);

    errno = posix_fallocate(fd, 0, sizeof *turn->taken);
    void *taken = errno
                      ? MAP_FAILED
                      : mmap(NULL, sizeof *turn->taken, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (taken == MAP_FAILED)
        weft_error_set("shm: cannot map %s: %m", name);
    else
        turn->taken = taken;
    close(fd);
    return turn->taken != NULL;
}

bool ofi_turn_make(struct ofi_turn *turn, const char *segment)
{
    return map(turn, segment, O_CREAT | O_EXCL);
}

bool ofi_turn_find(struct ofi_turn *turn, const char *segment)
{
    return map(turn, segment, 0);
}

void ofi_turn_unlink(const char *segment)
{
    char name[NAME_MAX];

    shm_unlink(name_for(segment, name));
}

void ofi_turn_close(struct ofi_turn *turn)
{
    if (turn->taken)
        munmap(turn->taken, sizeof *turn->taken);
    turn->taken = NULL;
}

static bool try_take(struct ofi_turn *turn)
{
    return !atomic_load_explicit(turn->taken, memory_order_relaxed) &&
           !atomic_exchange_explicit(turn->taken, 1, memory_order_acquire);
}

bool ofi_turn_take(struct ofi_turn *turn)
{
    if (!turn->taken || try_take(turn))
        return true;
    for (const uint64_t deadline = clock_now_ns() + PATIENCE; clock_now_ns() < deadline;)
        if (try_take(turn))
            return true;
    return false;
}

void ofi_turn_give(struct ofi_turn *turn)
{
    if (turn->taken)
        atomic_store_explicit(turn->taken, 0, memory_order_release);
}
