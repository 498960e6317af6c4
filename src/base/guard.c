#include "base/guard.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

static atomic_bool is_enabled;

/* A handler of faults may take this, since no thread touches guarded memory while it holds it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, guard) guards;

void weft_guard_enable(void)
{
    is_enabled = true;
}

bool weft_guard_add(struct guard *guard, void *base, size_t size)
{
    if (!is_enabled)
        return true;

    pthread_mutex_lock(&lock);
    struct guarded_mapping *all = reallocarray(guard->mappings, guard->count + 1, sizeof *all);
    if (all) {
        if (guard->count == 0)
            LIST_INSERT_HEAD(&guards, guard, link);
        all[guard->count++] = (struct guarded_mapping){base, size};
        guard->mappings = all;
    }
    pthread_mutex_unlock(&lock);
    return all != NULL;
}

void weft_guard_clear(struct guard *guard)
{
    if (guard->count == 0)
        return;

    pthread_mutex_lock(&lock);
    LIST_REMOVE(guard, link);
    pthread_mutex_unlock(&lock);
    free(guard->mappings);
    guard->mappings = NULL;
    guard->count = 0;
}

/* The mark comes first, so that no thread reads the zeros and then misses it. */
static bool replace_mappings(struct guard *guard)
{
    bool replaced = true;

    guard->is_damaged = true;
    for (size_t i = 0; i < guard->count; i++)
        replaced &=
            mmap(guard->mappings[i].base, guard->mappings[i].size, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0) != MAP_FAILED;
    return replaced;
}

static struct guard *guard_of(const void *address)
{
    struct guard *guard;

    LIST_FOREACH (guard, &guards, link)
        for (size_t i = 0; i < guard->count; i++)
            if ((uintptr_t)address - (uintptr_t)guard->mappings[i].base < guard->mappings[i].size)
                return guard;
    return NULL;
}

bool weft_guard_contain(const void *address)
{
    const int saved_errno = errno;

    pthread_mutex_lock(&lock);
    struct guard *guard = guard_of(address);
    const bool contained = guard && replace_mappings(guard);
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
    return contained;
}

void weft_guard_condemn(struct guard *guard)
{
    guard->is_damaged = true;
    if (guard->count == 0)
        return;

    pthread_mutex_lock(&lock);
    replace_mappings(guard);
    pthread_mutex_unlock(&lock);
}
