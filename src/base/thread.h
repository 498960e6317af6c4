/*
 * Starts a thread with signals blocked, so that the main thread receives them. SIGBUS is not: it
 * goes to the thread that faults, and if that has blocked it, no handler runs and the process dies.
 */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

#include "base/error.h"

/* `name` has at most 15 bytes. A failure sets errno and the last error. */
static inline bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
                                void *argument)
{
    sigset_t all, before;

    sigfillset(&all);
    sigdelset(&all, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    errno = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (errno != 0)
        return FAIL(false, "cannot start a thread: %m");
    pthread_setname_np(*thread, name);
    return true;
}

/* For a mutex that real-time threads share with others: its holder inherits a waiter's priority. */
static inline void thread_init_mutex(pthread_mutex_t *mutex)
{
    pthread_mutexattr_t attributes;

    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    if (pthread_mutex_init(mutex, &attributes) != 0) /* an emulator may lack such futexes */
        pthread_mutex_init(mutex, NULL);
    pthread_mutexattr_destroy(&attributes);
}
