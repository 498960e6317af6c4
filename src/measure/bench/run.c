/* Runs one case: starts its children, watches over them, and clears up after them. */
#include <dlfcn.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "base/tree.h"
#include "measure/bench/run.h"

/* For set-up and tear-down. */
#define GRACE_NS (60 * NS_PER_S)

struct children {
    pid_t pids[BENCH_MOST_TARGETS + 1];
    size_t count;
};

void run_fail(const struct run *run, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (!atomic_exchange(&run->board->failed, true))
        vsnprintf(run->board->error, sizeof run->board->error, format, arguments);
    va_end(arguments);
    _exit(EXIT_FAILURE);
}

void run_require(const struct run *run, mxlStatus status, const char *call)
{
    if (status == MXL_STATUS_OK)
        return;

    const char *(*last_error)(void) = (const char *(*)(void))dlsym(RTLD_DEFAULT, "weft_last_error");
    run_fail(run, "%s returned %d: %s", call, (int)status,
             last_error ? last_error() : "see its log");
}

/* Many flows need many descriptors. */
static void raise_file_limit(void)
{
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

static bool spawn(const struct run *run, void (*body)(const struct run *run),
                  struct children *children)
{
    const pid_t child = fork();

    if (child > 0)
        children->pids[children->count++] = child;
    if (child != 0)
        return child > 0;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(STDERR_FILENO, STDOUT_FILENO); /* a library's log must stay out of the results */
    raise_file_limit();
    body(run);
    _exit(EXIT_SUCCESS);
}

/* A target would otherwise wait for media until the deadline. */
static bool other_host_left(const struct run *run)
{
    return run->is_far && !run->board->posts[0].finished &&
           poll(&(struct pollfd){run->line, POLLRDHUP, 0}, 1, 0) > 0;
}

/* Reaps the children, and kills the rest once there is a problem. Returns it, or NULL. */
static const char *supervise(const struct run *run, struct children *children, const char *problem)
{
    const uint64_t deadline = clock_deadline(run->settings->duration_ns + GRACE_NS);

    while (children->count > 0) {
        usleep(20000);
        if (!problem && other_host_left(run))
            problem = "the other host left";
        if (!problem && clock_now_ns() > deadline)
            problem = "it did not end by itself; can the two ends reach each other on this fabric?";
        if (run->settings->stopping())
            problem = "stopped before the end";
        for (size_t i = children->count; i-- > 0;) {
            const pid_t child = children->pids[i];
            int status;

            if (problem)
                kill(child, SIGKILL);
            if (waitpid(child, &status, WNOHANG) != child)
                continue;
            side_clean_up(run, child);
            children->pids[i] = children->pids[--children->count];
            if (!problem && status != 0)
                problem = "a child died";
        }
    }
    return run->board->error[0] ? run->board->error : problem;
}

/* The cause may come from another host. */
static json_t *failure(const char *cause)
{
    char safe[1200];

    return json_pack("{ss}", "error", text_printable(safe, sizeof safe, cause));
}

/* `sender` is NULL on the far one of two hosts. */
static json_t *run_children(struct run *run, size_t targets, void (*sender)(const struct run *run))
{
    struct children children = {0};
    char cause[PATH_MAX];
    bool started = true;

    snprintf(run->folder, sizeof run->folder, "%s/weft-bench.XXXXXX", run->settings->folder);
    if (!mkdtemp(run->folder)) {
        snprintf(cause, sizeof cause, "cannot make a folder in %s: %m", run->settings->folder);
        return failure(cause);
    }
    fflush(NULL);
    for (; started && run->target < targets; run->target++)
        started = spawn(run, run_target, &children);
    started = started && (!sender || spawn(run, sender, &children));

    const char *problem = supervise(run, &children, started ? NULL : "cannot start a process");
    tree_remove(run->folder);
    if (problem)
        return failure(problem);
    return sender ? run_figures(run) : json_object();
}

static json_t *run_on_board(struct run *run, size_t targets, void (*sender)(const struct run *run),
                            weft_link_status *link)
{
    const size_t size = sizeof *run->board + targets * run->settings->flows * INFO_SIZE;

    run->board = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (run->board == MAP_FAILED)
        return failure("out of memory");
    json_t *result = run_children(run, targets, sender);
    if (link)
        *link = run->board->link;
    munmap(run->board, size);
    return result;
}

json_t *bench_run(const struct bench_case *test, const struct bench_settings *settings,
                  weft_link_status *link)
{
    struct run run = {.test = test, .settings = settings, .line = -1};

    if (test->metric == BENCH_LOCAL)
        return run_on_board(&run, 0, run_local, link);
    return run_on_board(&run, settings->targets, run_initiator, link);
}

json_t *bench_run_near(const struct bench_case *test, const struct bench_settings *settings,
                       int line, weft_link_status *link)
{
    struct run run = {.test = test, .settings = settings, .line = line};

    return run_on_board(&run, 0, run_initiator, link);
}

json_t *bench_run_far(const struct bench_case *test, const struct bench_settings *settings,
                      int line)
{
    struct run run = {.test = test, .settings = settings, .line = line, .is_far = true};

    return run_on_board(&run, 1, NULL, NULL);
}
