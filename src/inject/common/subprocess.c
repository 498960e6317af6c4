/* Starts a program with a changed environment, and waits for it. */
#include "inject/common/subprocess.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"

enum {
    TEXT_LIMIT = 64 << 20,
    EXCERPT_LENGTH = 700,
    GRACE_S = 5, /* for a launcher to end its ranks */
};

static void set_up(const struct subprocess *child, int capture)
{
    FOR_EACH (char, variable, &child->variables)
        strchr(variable, '=') ? putenv(variable) : unsetenv(variable);
    if (child->output == SUBPROCESS_TO_STDERR)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (child->output != SUBPROCESS_CAPTURED)
        return;
    setpgid(0, 0);
    const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (nothing >= 0)
        dup2(nothing, STDIN_FILENO);
    dup2(capture, STDOUT_FILENO);
    dup2(capture, STDERR_FILENO);
}

/* The pipe closes when exec works, and carries errno when it does not. */
static pid_t start(const struct subprocess *child, int capture)
{
    struct list argv = {0};
    int ends[2], error = 0;

    list_append(&argv, &child->words);
    list_add(&argv, NULL);
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    const pid_t pid = fork();
    if (pid == 0) {
        set_up(child, capture);
        if (!child->folder || chdir(child->folder) == 0)
            execvp(argv.items[0], (char **)argv.items);
        error = errno;
        _exit(file_write_all(ends[1], &error, sizeof error) ? 127 : 126);
    }
    error = pid < 0 ? errno : 0;
    close(ends[1]);
    if (pid > 0 && read(ends[0], &error, sizeof error) > 0)
        waitpid(pid, NULL, 0);
    close(ends[0]);
    errno = error;
    return error ? -1 : pid;
}

/* SIGCHLD must be blocked. Leaves the child to be reaped, so that its id stays its own. */
static bool ends_within(pid_t pid, const sigset_t *signals, unsigned seconds)
{
    const struct timespec timeout = {.tv_sec = seconds};

    for (;;) {
        siginfo_t info = {0};
        if (waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid)
            return true;
        if (sigtimedwait(signals, NULL, &timeout) < 0 && errno == EAGAIN)
            return false;
    }
}

static bool wait_in_time(pid_t pid, unsigned seconds)
{
    sigset_t signals, before;

    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &signals, &before);
    const bool in_time = ends_within(pid, &signals, seconds);
    if (!in_time) {
        kill(-pid, SIGTERM);
        ends_within(pid, &signals, GRACE_S);
        kill(-pid, SIGKILL);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    return in_time;
}

static volatile sig_atomic_t awaited;

static void pass_on(int number)
{
    kill(awaited, number);
}

/* Ctrl-C and SIGTERM end the command rather than us, so that we can tidy up after it. */
static int reap(pid_t pid)
{
    awaited = pid;
    void (*const on_interrupt)(int) = signal(SIGINT, SIG_IGN);
    void (*const on_termination)(int) = signal(SIGTERM, pass_on);
    int status = 0;

    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    signal(SIGINT, on_interrupt);
    signal(SIGTERM, on_termination);
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static const char *read_capture(int fd)
{
    struct stat status;
    const size_t size = fstat(fd, &status) == 0 ? MIN((size_t)status.st_size, TEXT_LIMIT) : 0;
    char *text = arena_alloc(size + 1);
    const ssize_t got = pread(fd, text, size, 0);

    for (ssize_t i = 0; i < got; i++)
        if (!text[i])
            text[i] = ' ';
    return text;
}

bool subprocess_run(struct subprocess *child)
{
    const char *name = child->words.items[0];
    const int capture = memfd_create("output", MFD_CLOEXEC);

    child->text = "";
    if (capture < 0)
        return FAIL(false, "cannot run %s: %m", name);
    /* A parent that ignores SIGCHLD would pass that on, and the status would be lost. */
    signal(SIGCHLD, SIG_DFL);
    fcntl(capture, F_SETFL, O_APPEND);

    const pid_t pid = start(child, capture);
    bool ran = pid > 0 || FAIL(false, "cannot run %s: %m", name);
    if (ran && child->output == SUBPROCESS_CAPTURED && !wait_in_time(pid, child->timeout_s))
        ran = FAIL(false, "%s did not end within %u s", name, child->timeout_s);
    if (pid > 0)
        child->status = reap(pid);
    child->text = read_capture(capture);
    close(capture);
    return ran;
}

const char *subprocess_excerpt(const struct subprocess *child)
{
    const struct list words = list_split(child->text, " \t\r\n");
    const char *line = "";

    FOR_EACH (const char, word, &words) {
        if (strlen(line) > EXCERPT_LENGTH)
            return arena_format("%s ...", line);
        if (strspn(word, "-=*") < strlen(word)) /* launchers draw boxes */
            line = arena_format("%s%s%.*s", line, *line ? " " : "", EXCERPT_LENGTH, word);
    }
    return *line ? line : "it printed nothing";
}
