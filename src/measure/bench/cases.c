/* The benchmark's cases and its default settings. */
#include <string.h>

#include "base/clock.h"
#include "measure/bench/bench.h"

const struct bench_case bench_cases[] = {
    {"video_throughput", BENCH_THROUGHPUT, BENCH_VIDEO, 1, 0},
    {"video_latency", BENCH_LATENCY, BENCH_VIDEO, 1, 0},
    {"slice_throughput", BENCH_THROUGHPUT, BENCH_VIDEO, 10, 0},
    {"slice_latency", BENCH_LATENCY, BENCH_VIDEO, 10, 0},
    {"data_throughput", BENCH_THROUGHPUT, BENCH_DATA, 1, 0},
    {"data_latency", BENCH_LATENCY, BENCH_DATA, 1, 0},
    {"audio2_throughput", BENCH_THROUGHPUT, BENCH_AUDIO, 1, 2},
    {"audio2_latency", BENCH_LATENCY, BENCH_AUDIO, 1, 2},
    {"audio64_throughput", BENCH_THROUGHPUT, BENCH_AUDIO, 1, 64},
    {"audio64_latency", BENCH_LATENCY, BENCH_AUDIO, 1, 64},
    {"local_grain", BENCH_LOCAL, BENCH_DATA, 1, 0},
    {"local_audio", BENCH_LOCAL, BENCH_AUDIO, 1, 2},
    {0},
};

const struct bench_case *bench_find(const char *name)
{
    for (const struct bench_case *test = bench_cases; test->name; test++)
        if (strcmp(test->name, name) == 0)
            return test;
    return NULL;
}

struct bench_settings bench_defaults(void)
{
    return (struct bench_settings){
        .node = "127.0.0.1",
        .folder = "/dev/shm",
        .width = 1920,
        .height = 1080,
        .duration_ns = NS_PER_S,
        .depth = 1,
        .targets = 1,
        .flows = 1,
    };
}
