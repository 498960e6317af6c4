/*
 * stalls SECONDS: wakes every millisecond, and prints by how much it overslept. Pinned to a core at
 * the highest real-time priority, it waits only for the kernel and the hypervisor.
 */
#include "base/text.h"
#include "base/util.h"
#include "delays.h"

int main(int argc, char **argv)
{
    uint64_t seconds;

    if (argc != 2 || !text_to_u64(argv[1], 1, DELAYS_SECONDS_MAX, &seconds))
        errx(2, "usage: stalls SECONDS");

    const size_t count = seconds * 1000;
    uint64_t *delays = delays_allocate(count);
    const uint64_t start = clock_now_ns();
    for (size_t i = 0; i < count; i++) {
        const uint64_t due = start + (i + 1) * NS_PER_MS;
        const struct timespec until = clock_timespec(due);

        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
        const uint64_t now = clock_now_ns();
        delays[i] = now - MIN(now, due);
    }
    delays_print("stalls", delays, count, 0, DELAYS_LATE_AUDIO);
    return EXIT_SUCCESS;
}
