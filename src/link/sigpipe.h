/* Keeps SIGPIPE from the program, around calls that write to a socket and have no MSG_NOSIGNAL. */
#pragma once

#include <errno.h>
#include <signal.h>
#include <stdbool.h>

static inline sigset_t sigpipe_alone(void)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, SIGPIPE);
    return set;
}

/* Returns the thread's earlier mask. */
static inline sigset_t sigpipe_block(void)
{
    const sigset_t broken_pipe = sigpipe_alone();
    sigset_t before;

    pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
    return before;
}

/* Discards the signal if the calls may have raised it. errno is preserved. */
static inline void sigpipe_restore(const sigset_t *before, bool may_be_raised)
{
    const sigset_t broken_pipe = sigpipe_alone();
    const int error = errno;

    if (may_be_raised && !sigismember(before, SIGPIPE))
        sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, before, NULL);
    errno = error;
}
