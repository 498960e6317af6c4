/*
 * Lets a process outlive a mapped file that is cut short.
 *
 * A guard covers mappings that stand or fall together, such as those of one flow. When one of them
 * faults, the guard is marked as damaged, and then all of them are replaced by private pages of
 * zeros. The access that faulted goes on, and nothing more is read from the files or written to
 * them. So whoever reads guarded memory must ask guard_is_damaged() afterwards.
 *
 * The libraries install no signal handler, and guards cover nothing until a program that has one
 * calls weft_guard_enable(). All calls are thread-safe.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

struct guarded_mapping {
    uint8_t *base;
    size_t size;
};

/* It starts as zeros, and must not move. */
struct guard {
    LIST_ENTRY(guard) link;
    struct guarded_mapping *mappings;
    size_t count;
    atomic_bool is_damaged;
};

/* Call this before anything is mapped. */
void weft_guard_enable(void);

/* Covers a mapping, before its first use. Returns false if memory is short. */
bool weft_guard_add(struct guard *guard, void *base, size_t size);

/* Call this before the guard's mappings are unmapped. */
void weft_guard_clear(struct guard *guard);

/*
 * Deals with a fault at `address`: a SIGBUS, from within its handler, or the EFAULT of a system
 * call. Returns true if the access can now be tried again, and false if no guard covers it.
 */
bool weft_guard_contain(const void *address);

/* The same for damage that was found in another way. */
void weft_guard_condemn(struct guard *guard);

/* If this returns false, all that the caller has read so far came from the files. */
static inline bool guard_is_damaged(const struct guard *guard)
{
    atomic_thread_fence(memory_order_acquire);
    return atomic_load_explicit(&guard->is_damaged, memory_order_relaxed);
}

/*
 * Faults now if a mapping has lost its last page. They are numbered from 0, as they were added.
 * This finds a cut which the processor would never meet, because the kernel, a network card or
 * another process moves the media.
 */
static inline void guard_probe(const struct guard *guard, size_t number)
{
    if (number >= guard->count)
        return;

    const struct guarded_mapping *mapping = &guard->mappings[number];
    atomic_thread_fence(memory_order_acquire); /* the probe follows the reads that it vouches for */
    (void)((const volatile uint8_t *)mapping->base)[mapping->size - 1];
}
