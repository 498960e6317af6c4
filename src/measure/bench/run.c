/* Runs one benchmark case: starts its child processes, supervises them and cleans up. */
#include <dlfcn.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/child.h"
#include "base/text.h"
#include "base/tree.h"
#include "measure/bench/run.h"

/* The time allowed for set-up and tear-down, on top of the timed part. */
#define GRACE_NS (60 * NS_PER_S)

struct bench_children {
    pid_t pids[BENCH_MAX_TARGETS + 1];
    size_t count;
};

void run_fail(const struct bench_run *run, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (!atomic_exchange(&run->shared->failed, true))
        vsnprintf(run->shared->error, sizeof run->shared->error, format, arguments);
    va_end(arguments);
    _exit(EXIT_FAILURE);
}

void run_require(const struct bench_run *run, mxlStatus status, const char *call)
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

static bool spawn(const struct bench_run *run, void (*body)(const struct bench_run *run),
                  struct bench_children *children)
{
    const pid_t child = child_fork(SIGKILL);

    if (child > 0)
        children->pids[children->count++] = child;
    if (child != 0)
        return child > 0;
    dup2(STDERR_FILENO, STDOUT_FILENO); /* a library's log must stay out of the results */
    raise_file_limit();
    body(run);
    _exit(EXIT_SUCCESS);
}

/* Without this check, the target on a server would wait for media until the deadline. */
static bool other_host_left(const struct bench_run *run)
{
    return run->is_server && !run->shared->targets[0].finished &&
           poll(&(struct pollfd){run->oob, POLLRDHUP, 0}, 1, 0) > 0;
}

/* Waits for the children, and kills them all after a problem. Returns the problem, or NULL. */
static const char *supervise(const struct bench_run *run, struct bench_children *children,
                             const char *problem)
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
            if (!child_try_reap(child, &status))
                continue;
            handles_clean_up(run, child);
            children->pids[i] = children->pids[--children->count];
            if (!problem && status != 0)
                problem = "a child died";
        }
    }
    return run->shared->error[0] ? run->shared->error : problem;
}

/* The cause may be text from another host, so control characters are removed. */
static json_t *failure(const char *cause)
{
    char safe[1200];

    return json_pack("{ss}", "error", text_printable(safe, sizeof safe, cause));
}

/* `sender` is NULL on a server, which runs only a target. */
static json_t *run_children(struct bench_run *run, size_t targets,
                            void (*sender)(const struct bench_run *run))
{
    struct bench_children children = {0};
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

static json_t *run_with_shared_memory(struct bench_run *run, size_t targets,
                                      void (*sender)(const struct bench_run *run),
                                      weft_link_status *link)
{
    const size_t size = sizeof *run->shared + targets * run->settings->flows * INFO_SIZE;

    run->shared = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (run->shared == MAP_FAILED)
        return failure("out of memory");
    json_t *result = run_children(run, targets, sender);
    if (link)
        *link = run->shared->link;
    munmap(run->shared, size);
    return result;
}

json_t *bench_run(const struct bench_case *test, const struct bench_settings *settings,
                  weft_link_status *link)
{
    struct bench_run run = {.test = test, .settings = settings, .oob = -1};

    if (test->metric == BENCH_LOCAL)
        return run_with_shared_memory(&run, 0, run_local, link);
    return run_with_shared_memory(&run, settings->targets, run_initiator, link);
}

json_t *bench_run_client(const struct bench_case *test, const struct bench_settings *settings,
                         int oob, weft_link_status *link)
{
    struct bench_run run = {.test = test, .settings = settings, .oob = oob};

    return run_with_shared_memory(&run, 0, run_initiator, link);
}

json_t *bench_run_server(const struct bench_case *test, const struct bench_settings *settings,
                         int oob)
{
    struct bench_run run = {.test = test, .settings = settings, .oob = oob, .is_server = true};

    return run_with_shared_memory(&run, 1, NULL, NULL);
}
