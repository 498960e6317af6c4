#include "stalls.h"

#include <err.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/scheduling.h"
#include "base/thread.h"

enum {
    STALLS_MAX = 1 << 20, /* later ones are left out, and so excuse nothing */
    TOP_PRIORITY = 99,
};

static struct {
    uint64_t start, length;
} stalls[STALLS_MAX];
static atomic_size_t found;
static atomic_bool is_finished;
static pthread_t threads[CPU_SETSIZE];
static size_t thread_count;
static uint64_t started_at;

static void *watch(void *unused)
{
    for (uint64_t now = clock_now_ns(); !is_finished;) {
        const uint64_t due = now + NS_PER_MS;
        const struct timespec until = clock_timespec(due);

        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
        now = clock_now_ns();
        const size_t place = now > due + NS_PER_MS ? found++ : STALLS_MAX;
        if (place < STALLS_MAX) {
            stalls[place].start = due;
            stalls[place].length = now - due;
        }
    }
    return unused;
}

bool stalls_start(void)
{
    const struct scheduling own = scheduling_get();

    started_at = clock_now_ns();
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        struct scheduling top = {.policy = SCHED_FIFO, .priority = TOP_PRIORITY};
        CPU_SET(cpu, &top.cpus);
        if (CPU_ISSET(cpu, &own.cpus) && scheduling_set(&top) &&
            !thread_start(&threads[thread_count++], "stalls", watch, NULL))
            errx(EXIT_FAILURE, "%s", weft_last_error());
    }
    scheduling_set(&own);
    return thread_count > 0;
}

void stalls_finish(void)
{
    uint64_t longest = 0, total = 0;
    size_t long_ones = 0;

    is_finished = true;
    for (size_t i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    found = MIN(found, STALLS_MAX);
    for (size_t i = 0; i < found; i++) {
        longest = MAX(longest, stalls[i].length);
        total += stalls[i].length;
        long_ones += stalls[i].length > 5 * NS_PER_MS;
    }
    printf("{\"name\":\"stalls\",\"count\":%zu,\"over_5_ms\":%zu,\"worst_ms\":%.3f,"
           "\"percent_of_time\":%.2f}\n",
           (size_t)found, long_ones, (double)longest / NS_PER_MS,
           100 * (double)total / (double)thread_count / (double)(clock_now_ns() - started_at));
}

bool stalls_touch(uint64_t from, uint64_t to)
{
    for (size_t i = 0; i < found; i++)
        if (to >= stalls[i].start && from <= stalls[i].start + 2 * stalls[i].length)
            return true;
    return false;
}
