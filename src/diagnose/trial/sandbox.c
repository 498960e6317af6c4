#include "diagnose/trial/sandbox.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/error.h"

void *sandbox_share(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    return memory == MAP_FAILED ? FAIL(NULL, "cannot map %zu bytes: %m", size) : memory;
}

pid_t sandbox_fork(void)
{
    sigset_t none;

    const pid_t child = child_fork(SIGTERM);
    if (child != 0)
        return child > 0 ? child : FAIL(-1, "cannot start a process: %m");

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

int sandbox_wait(pid_t child, const _Atomic uint64_t *deadline)
{
    if (child_ends_by(child, deadline))
        return child_reap(child);
    /* SIGTERM comes first, because the shm provider removes its files on it. */
    if (child_end(child, 500 * NS_PER_MS))
        child_reap(child);
    return SANDBOX_TIMED_OUT;
}
