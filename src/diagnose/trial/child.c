/* Starts children, and waits for them with a deadline. */
#include "diagnose/trial/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"

void *child_share(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    return memory == MAP_FAILED ? FAIL(NULL, "cannot map %zu bytes: %m", size) : memory;
}

pid_t child_start(void)
{
    sigset_t none;

    signal(SIGCHLD, SIG_DFL); /* if it is ignored, as a launcher may leave it, no status is kept */
    const pid_t child = fork();
    if (child != 0)
        return child > 0 ? child : FAIL(-1, "cannot start a process: %m");

    prctl(PR_SET_PDEATHSIG, SIGTERM);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    for (int number = 1; number < SIGRTMIN; number++)
        signal(number, number == SIGPIPE ? SIG_IGN : SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);

    const int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    dup2(null, STDOUT_FILENO);
    if (!getenv("FI_LOG_LEVEL"))
        dup2(null, STDERR_FILENO);
    return 0;
}

static bool ends_by(pid_t child, const _Atomic uint64_t *deadline, int *status)
{
    for (useconds_t pause = 100; waitpid(child, status, WNOHANG) == 0;
         pause = MIN(2 * pause, 2000)) {
        if (clock_now_ns() >= *deadline)
            return false;
        usleep(pause);
    }
    return true;
}

int child_wait(pid_t child, const _Atomic uint64_t *deadline)
{
    int status = 0;

    if (ends_by(child, deadline, &status))
        return status;

    /* On SIGTERM, shm removes its files. A child stuck in a driver may outlast even SIGKILL. */
    static const int signals[] = {SIGTERM, SIGKILL};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        const _Atomic uint64_t grace = clock_deadline(500 * NS_PER_MS);
        kill(child, signals[i]);
        if (ends_by(child, &grace, &status))
            break;
    }
    return CHILD_OVERDUE;
}
