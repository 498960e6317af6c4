/*
 * Child processes that call libfabric for their parent, so that the parent survives a provider that
 * crashes or hangs.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

enum {
    SANDBOX_TIMED_OUT = -1
};

/* Returns zeroed memory shared with later children, to munmap; or NULL with a last error. */
void *sandbox_share(size_t size);

/*
 * Like fork, with a last error. The child ends with its parent, dumps no core, has the default
 * signal handling, and prints nothing unless FI_LOG_LEVEL is set. It must leave by _exit.
 */
pid_t sandbox_fork(void);

/*
 * Returns the child's wait status. At `deadline`, which the child may move, this ends the child and
 * returns SANDBOX_TIMED_OUT.
 */
int sandbox_wait(pid_t child, const _Atomic uint64_t *deadline);
