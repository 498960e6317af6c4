/*
 * Starts child processes, waits for them and ends them. A function that starts one returns its id,
 * or -1 with errno set. Nothing here sets the last error, so that it also works without libmxl.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/wait.h>

/*
 * Like fork, but the child gets `death_signal` when its parent ends. Gives SIGCHLD its default
 * action, because a launcher may have left it ignored, and exit statuses would then be lost.
 */
pid_t child_fork(int death_signal);

/*
 * Runs a program, found in PATH, in a child_fork(SIGTERM). The child first calls `prepare`, which
 * may change its environment, folder or descriptors, and which fails by returning false with errno
 * set. That failure, or one of exec, is reported as this call's own.
 */
pid_t child_exec(const char *const argv[], bool (*prepare)(const void *context),
                 const void *context);

/*
 * Runs a program, found in PATH, with posix_spawn. That runs no fork handlers and changes nothing
 * in the caller, so it is safe inside somebody else's program. The descriptors `input` and `output`
 * become the child's standard input and output. An `output` of -1 means /dev/null.
 */
pid_t child_spawn(const char *const argv[], int input, int output);

/*
 * Waits until the child has ended, or until `deadline` on clock_now_ns(), which another process may
 * move meanwhile. Does not reap the child, so its id cannot be reused yet.
 */
bool child_ends_by(pid_t child, const _Atomic uint64_t *deadline);

/*
 * Sends SIGTERM, and then SIGKILL once the child has ended or `grace_ns` have passed. As with kill,
 * -child means the child's whole process group. Does not reap the child. Returns false if it
 * outlives SIGKILL by another `grace_ns`, as a process that is stuck in a driver can.
 */
bool child_end(pid_t child, uint64_t grace_ns);

/* Waits for the child to end, and returns its wait status, or 0 if it was reaped elsewhere. */
int child_reap(pid_t child);

/* Like child_reap, but returns false at once if the child is still running. */
bool child_try_reap(pid_t child, int *status);
