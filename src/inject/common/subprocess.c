/* Adds an environment, captured output and a timeout to base/child. */
#include "inject/common/subprocess.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/error.h"

enum {
    TEXT_LIMIT = 64 << 20,
    EXCERPT_LENGTH = 700,
    GRACE_S = 5, /* for a launcher to end its ranks */
};

struct subprocess_setup {
    const struct subprocess *child;
    int capture; /* the file that receives its output */
};

/* Runs in the child, before exec. */
static bool prepare(const void *context)
{
    const struct subprocess_setup *setup = context;
    const struct subprocess *child = setup->child;

    FOR_EACH (char, variable, &child->variables)
        strchr(variable, '=') ? putenv(variable) : unsetenv(variable);
    if (child->output == SUBPROCESS_TO_STDERR)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    if (child->output == SUBPROCESS_CAPTURED) {
        setpgid(0, 0); /* so that a timeout also ends the processes that it starts */
        const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
        if (nothing >= 0)
            dup2(nothing, STDIN_FILENO);
        dup2(setup->capture, STDOUT_FILENO);
        dup2(setup->capture, STDERR_FILENO);
    }
    return !child->folder || chdir(child->folder) == 0;
}

static volatile sig_atomic_t awaited;

static void pass_on(int number)
{
    kill(awaited, number);
}

/* Ctrl-C and SIGTERM end the child and not `weft`, which still has files to remove. */
static int reap(pid_t pid)
{
    awaited = pid;
    void (*const on_interrupt)(int) = signal(SIGINT, SIG_IGN);
    void (*const on_termination)(int) = signal(SIGTERM, pass_on);
    const int status = child_reap(pid);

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
    struct list argv = {0};

    child->text = "";
    if (capture < 0)
        return FAIL(false, "cannot run %s: %m", name);
    fcntl(capture, F_SETFL, O_APPEND);
    list_append(&argv, &child->words);
    list_add(&argv, NULL);

    const pid_t pid = child_exec((const char *const *)argv.items, prepare,
                                 &(struct subprocess_setup){child, capture});
    const _Atomic uint64_t deadline = clock_deadline(child->timeout_s * NS_PER_S);
    bool ran = pid > 0 || FAIL(false, "cannot run %s: %m", name);
    if (ran && child->output == SUBPROCESS_CAPTURED && !child_ends_by(pid, &deadline)) {
        child_end(-pid, GRACE_S * NS_PER_S);
        ran = FAIL(false, "%s did not end within %u s", name, child->timeout_s);
    }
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
