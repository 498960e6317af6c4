/* Runs one case: starts its children, watches over them, and works out its figures. */
#include <dlfcn.h>
#include <err.h>
#include <ftw.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "payload.h"

/* For set-up and tear-down. */
#define GRACE_NS (30 * NS_PER_S)

volatile sig_atomic_t interrupted;

void fail(const struct run *run, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (!atomic_exchange(&run->board->failed, true))
        vsnprintf(run->board->error, sizeof run->board->error, format, arguments);
    va_end(arguments);
    _exit(EXIT_FAILURE);
}

void require(const struct run *run, mxlStatus status, const char *call)
{
    if (status == MXL_STATUS_OK)
        return;

    const char *(*last_error)(void) = (const char *(*)(void))dlsym(RTLD_DEFAULT, "weft_last_error");
    fail(run, "%s returned %d: %s", call, (int)status, last_error ? last_error() : "see its log");
}

static pid_t spawn(const struct run *run, void (*body)(const struct run *run))
{
    const pid_t child = fork();

    if (child < 0)
        err(EXIT_FAILURE, "fork");
    if (child > 0)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(STDERR_FILENO, STDOUT_FILENO); /* a library's log must stay out of the JSON */
    body(run);
    _exit(EXIT_SUCCESS);
}

/* Reaps the children, and kills the rest when one fails. Returns NULL, or what went wrong. */
static const char *supervise(const struct run *run, pid_t *children, size_t count)
{
    const uint64_t deadline = clock_deadline(run->settings->duration_ns + GRACE_NS);
    const char *problem = NULL;

    while (count > 0) {
        usleep(50000);
        if (!problem && (interrupted || clock_now_ns() > deadline))
            problem = interrupted ? "interrupted" : "timed out";
        for (size_t i = count; i-- > 0;) {
            int status;

            if (problem)
                kill(children[i], SIGKILL);
            if (waitpid(children[i], &status, WNOHANG) != children[i])
                continue;
            side_clean_up(children[i]);
            children[i] = children[--count];
            if (!problem && status != 0)
                problem = "a child died";
        }
    }
    return run->board->error[0] ? run->board->error : problem;
}

static int compare_times(const void *left, const void *right)
{
    const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

/* By nearest rank. */
static double percentile_us(const uint64_t *sorted_ns, uint64_t count, unsigned percent)
{
    const uint64_t rank = howmany(count * percent, 100);

    return (double)sorted_ns[rank - 1] / 1e3;
}

static json_t *figures_of(const struct run *run)
{
    struct board *board = run->board;
    const uint64_t count = board->total - payload_warm_up(run);
    const double ns = (double)(board->ended - board->began);
    const double cpu = (double)(board->cpu_ns[INITIATOR] + board->cpu_ns[TARGET]);
    const double bytes = (double)count * (double)run->test->bytes;

    if (run->test->metric == LOCAL)
        return json_pack("{sf sf}", "ns_a_turn", ns / (double)count, "cpu_ns_a_turn",
                         cpu / (double)count);
    if (run->test->metric == THROUGHPUT)
        return json_pack("{sf sf sf}", "gb_per_s", bytes / ns, "per_s", (double)count / ns * 1e9,
                         "cpu_s_per_gb", cpu / bytes);
    qsort(board->latency_ns, count, sizeof board->latency_ns[0], compare_times);
    return json_pack("{sf sf}", "p50_us", percentile_us(board->latency_ns, count, 50), "p99_us",
                     percentile_us(board->latency_ns, count, 99));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

json_t *run_case(const struct bench_case *test, const struct settings *settings)
{
    struct run run = {.test = test, .settings = settings, .folder = "/dev/shm/mxlbench.XXXXXX"};
    pid_t children[ROLES];
    size_t count = 0;

    run.board =
        mmap(NULL, sizeof *run.board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (run.board == MAP_FAILED || pipe(run.info_pipe) != 0 || !mkdtemp(run.folder))
        err(EXIT_FAILURE, "cannot set up %s", test->name);

    if (test->metric != LOCAL)
        children[count++] = spawn(&run, run_target);
    children[count++] = spawn(&run, test->metric == LOCAL ? run_local : run_initiator);
    close(run.info_pipe[0]);
    close(run.info_pipe[1]);
    const char *problem = supervise(&run, children, count);
    nftw(run.folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);

    json_t *result = problem ? json_pack("{ss}", "error", problem)
                             : json_pack("{sI so ss*}", "messages",
                                         (json_int_t)(run.board->total - payload_warm_up(&run)),
                                         "figures", figures_of(&run), "libfabric",
                                         run.board->libfabric[0] ? run.board->libfabric : NULL);
    munmap(run.board, sizeof *run.board);
    return result;
}
