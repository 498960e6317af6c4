/* Children that call libfabric on behalf of a parent that must outlive whatever happens there. */
#ifndef WEFT_DIAGNOSE_TRIAL_SANDBOX_H
#define WEFT_DIAGNOSE_TRIAL_SANDBOX_H

#include <stdint.h>
#include <sys/types.h>

enum {
    SANDBOX_TIMED_OUT = -1
};

/* Zeroed memory that later children share, or NULL with a last error. Free it with munmap. */
void *sandbox_share(size_t size);

/*
 * Like fork, with a last error. The child ends with its parent, dumps no core, has the default
 * signal handling, and prints nothing unless FI_LOG_LEVEL is set. It must leave by _exit.
 */
pid_t sandbox_fork(void);

/* Returns the child's wait status, or ends it and returns SANDBOX_TIMED_OUT. It may move
 * `deadline`.
 */
int sandbox_wait(pid_t child, const _Atomic uint64_t *deadline);

#endif
