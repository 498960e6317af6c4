/*
 * Chooses each task's worker. Workers with the same scheduling form a group, which starts with the
 * first task that asks for that scheduling.
 */
#include "replicate/workers.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "base/error.h"
#include "replicate/limits.h"
#include "replicate/numa.h"
#include "replicate/worker.h"

enum {
    DEFAULT_THREADS_MAX = 4,
    /* Below the kernel's threaded interrupts, which have 50. Audio interrupts a frame's copy. */
    VIDEO_PRIORITY = 20,
    URGENT_PRIORITY = 21,
};

/* The load that any task adds, however little it carries, in bytes a second. */
#define BASE_LOAD 1e6

struct workers {
    struct workers_config config;
    struct scheduling usual;
    int started;
    SLIST_HEAD(, worker_thread) all;
};

/* The set of one CPU: the one at `position` among `cpus`, counting round and round. */
static cpu_set_t one_of(const cpu_set_t *cpus, int position)
{
    cpu_set_t one = {0};
    size_t cpu = 0;

    for (position %= CPU_COUNT(cpus); !CPU_ISSET(cpu, cpus) || position-- > 0;)
        cpu++;
    CPU_SET(cpu, &one);
    return one;
}

/* The kernel moves no thread between isolated CPUs, so where CPUs are named each worker gets one.
 */
static bool add_worker(struct workers *workers, const struct scheduling *group)
{
    const struct scheduling own = scheduling_get();
    struct scheduling wanted = *group;

    if (CPU_COUNT(&workers->config.cpus) > 0)
        wanted.cpus = one_of(&group->cpus, workers->started++);

    struct worker_thread *worker =
        scheduling_set(&wanted) ? worker_start() : FAIL(NULL, "cannot schedule a thread: %m");
    scheduling_set(&own);
    if (!worker)
        return false;
    worker->group = *group;
    SLIST_INSERT_HEAD(&workers->all, worker, siblings);
    return true;
}

static struct worker_thread *lightest_in(const struct workers *workers,
                                         const struct scheduling *group)
{
    struct worker_thread *worker, *lightest = NULL;

    SLIST_FOREACH(worker, &workers->all, siblings)
    if (CPU_EQUAL(&worker->group.cpus, &group->cpus) && worker->group.priority == group->priority &&
        (!lightest || worker->load <= lightest->load))
        lightest = worker;
    return lightest;
}

static bool add_group(struct workers *workers, const struct scheduling *group)
{
    const unsigned asked = workers->config.count;
    const unsigned count = group->priority > workers->usual.priority ? 1
                           : asked > 0
                               ? asked
                               : (unsigned)MIN(CPU_COUNT(&group->cpus), DEFAULT_THREADS_MAX);

    for (unsigned i = 0; i < count; i++)
        if (!add_worker(workers, group))
            return false;
    return true;
}

/* The kernel quietly leaves out a CPU that is offline, or outside the process's cpuset. */
static bool use_cpus(struct workers *workers, const cpu_set_t *cpus)
{
    const struct scheduling own = scheduling_get();

    workers->usual.cpus = *cpus;
    const cpu_set_t given =
        scheduling_set(&workers->usual) ? scheduling_get().cpus : (cpu_set_t){0};
    scheduling_set(&own);
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, cpus) && !CPU_ISSET(cpu, &given))
            return FAIL(false, "CPU %zu is not online, or not in this process's cpuset", cpu);
    return true;
}

static void use_realtime(struct workers *workers, log_function *log)
{
    const struct scheduling own = scheduling_get();

    if (scheduling_set(&(struct scheduling){own.cpus, SCHED_FIFO, URGENT_PRIORITY})) {
        workers->usual.policy = SCHED_FIFO;
        workers->usual.priority = VIDEO_PRIORITY;
    } else {
        log("warning: media moves without real-time priority, which is refused: %m; allow it with "
            "LimitRTPRIO=%d, 'ulimit -r %d' or CAP_SYS_NICE, and in a control group with a "
            "real-time budget",
            URGENT_PRIORITY, URGENT_PRIORITY);
        workers->config.is_realtime = false;
    }
    scheduling_set(&own);
}

struct workers *workers_start(const struct workers_config *config, log_function *log)
{
    struct workers *workers = malloc(sizeof *workers);

    if (!workers)
        return FAIL(NULL, "no memory for threads");
    *workers = (struct workers){.config = *config, .usual = scheduling_get()};
    if (CPU_COUNT(&config->cpus) == 0 || use_cpus(workers, &config->cpus)) {
        if (config->is_realtime)
            use_realtime(workers, log);
        if (add_group(workers, &workers->usual))
            return workers;
    }
    workers_stop(workers);
    return NULL;
}

void workers_stop(struct workers *workers)
{
    for (struct worker_thread *worker; workers && (worker = SLIST_FIRST(&workers->all));) {
        SLIST_REMOVE_HEAD(&workers->all, siblings);
        worker_stop(worker);
    }
    free(workers);
}

bool workers_are_realtime(const struct workers *workers)
{
    return workers->usual.policy == SCHED_FIFO || workers->usual.policy == SCHED_RR;
}

bool workers_have_room(const struct workers *workers, size_t descriptors)
{
    struct rlimit files = {.rlim_cur = RLIM_INFINITY};
    const struct worker_thread *worker;

    getrlimit(RLIMIT_NOFILE, &files);
    SLIST_FOREACH(worker, &workers->all, siblings)
    descriptors += worker->descriptors;
    return descriptors + DESCRIPTORS_KEPT <= files.rlim_cur ||
           FAIL(false,
                "a limit of %ju open files has room for no more flows; raise it with "
                "'ulimit -n' or LimitNOFILE",
                (uintmax_t)files.rlim_cur);
}

cpu_set_t workers_cpus_near(const struct workers *workers, const char *node, const char *peer)
{
    cpu_set_t near = numa_cpus_of_nic(node, peer);

    CPU_AND(&near, &near, &workers->usual.cpus);
    return CPU_COUNT(&near) > 0 ? near : workers->usual.cpus;
}

bool task_start(struct task *task, struct workers *workers, task_step *step, mxlFlowReader reader,
                double load)
{
    return worker_take(lightest_in(workers, &workers->usual), task, step, reader, load + BASE_LOAD,
                       load > 0 ? DESCRIPTORS_A_LINK : 0);
}

bool task_start_lane(struct task *task, struct workers *workers, task_step *step,
                     const cpu_set_t *cpus, bool is_urgent)
{
    const struct scheduling group = {
        *cpus, workers->usual.policy,
        is_urgent && workers->config.is_realtime ? URGENT_PRIORITY : workers->usual.priority};

    return (lightest_in(workers, &group) || add_group(workers, &group)) &&
           worker_take(lightest_in(workers, &group), task, step, NULL, BASE_LOAD,
                       DESCRIPTORS_A_LINK);
}

bool task_start_beside(struct task *task, const struct task *lane, task_step *step,
                       mxlFlowReader reader, double load)
{
    return worker_take(lane->worker, task, step, reader, load + BASE_LOAD, DESCRIPTORS_A_FLOW);
}
