#include "base/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/util.h"

pid_t child_fork(int death_signal)
{
    signal(SIGCHLD, SIG_DFL);

    const pid_t child = fork();
    if (child == 0)
        prctl(PR_SET_PDEATHSIG, death_signal);
    return child;
}

/* The pipe closes when exec works, and carries errno when it does not. */
pid_t child_exec(const char *const argv[], bool (*prepare)(const void *context),
                 const void *context)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    const pid_t child = child_fork(SIGTERM);
    if (child == 0) {
        if (prepare(context))
            execvp(argv[0], (char **)argv);
        _exit(write(ends[1], &(int){errno}, sizeof(int)) > 0 ? 127 : 126);
    }

    int error = child < 0 ? errno : 0;
    close(ends[1]);
    if (child > 0 && TEMP_FAILURE_RETRY(read(ends[0], &error, sizeof error)) > 0)
        child_reap(child);
    close(ends[0]);
    errno = error;
    return error ? -1 : child;
}

pid_t child_spawn(const char *const argv[], int input, int output)
{
    posix_spawn_file_actions_t actions;
    pid_t child;

    posix_spawn_file_actions_init(&actions);
    if (input != STDIN_FILENO || fcntl(input, F_GETFD) > 0) /* dup2 also clears FD_CLOEXEC */
        posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    if (output < 0)
        posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    else
        posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);

    const int error = posix_spawnp(&child, argv[0], &actions, NULL, (char **)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    errno = error;
    return error ? -1 : child;
}

bool child_ends_by(pid_t child, const _Atomic uint64_t *deadline)
{
    for (useconds_t pause = 100;; pause = MIN(2 * pause, 2000)) {
        siginfo_t info = {0};

        if (waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid)
            return true;
        if (clock_now_ns() >= *deadline)
            return false;
        usleep(pause);
    }
}

static bool ends_on(pid_t child, int number, uint64_t grace_ns)
{
    const _Atomic uint64_t deadline = clock_deadline(grace_ns);

    kill(child, number);
    return child_ends_by(abs(child), &deadline);
}

bool child_end(pid_t child, uint64_t grace_ns)
{
    ends_on(child, SIGTERM, grace_ns);
    return ends_on(child, SIGKILL, grace_ns);
}

int child_reap(pid_t child)
{
    int status = 0;

    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    return status;
}

bool child_try_reap(pid_t child, int *status)
{
    *status = 0;
    return waitpid(child, status, WNOHANG) != 0;
}
