/* Computes a run's results from the counts and times that its children left in shared memory. */
#include "measure/bench/payload.h"
#include "measure/percentile.h"

static double percentile_us(uint64_t *times_ns, size_t count, unsigned percent)
{
    return (double)percentile(times_ns, count, percent) / 1e3;
}

static json_t *latency_figures(const struct bench_run *run)
{
    const uint64_t lap = payload_warm_up(run), count = run->shared->total - lap;
    uint64_t *first = run->shared->latency_ns, *later = first + lap;

    return json_pack("{sf sf sf}", "p50_us", percentile_us(later, count, 50), "p99_us",
                     percentile_us(later, count, 99), "first_lap_p50_us",
                     percentile_us(first, lap, 50));
}

static double mean_size(const struct bench_run *run)
{
    size_t bytes = 0;

    for (unsigned part = 0; part < run->test->parts; part++)
        bytes += payload_size(run, part);
    return (double)bytes / run->test->parts;
}

static json_t *figures_of(const struct bench_run *run, double count)
{
    const struct bench_shared *shared = run->shared;
    const double ns = (double)(shared->ended - shared->began), bytes = count * mean_size(run);
    const double sender = (double)shared->cpu_ns;
    double receivers = 0;

    if (run->test->metric == BENCH_LATENCY)
        return latency_figures(run);
    if (run->test->metric == BENCH_LOCAL)
        return json_pack("{sf sf}", "ns_a_turn", ns / count, "cpu_ns_a_turn", sender / count);
    for (size_t i = 0; i < run->settings->targets; i++)
        receivers += (double)shared->targets[i].cpu_ns;
    return json_pack("{sf sf sf sf sf}", "gb_per_s", bytes / ns, "per_s", count / ns * 1e9,
                     "cpu_s_per_gb", (sender + receivers) / bytes, "sender_cpu_percent",
                     100 * sender / ns, "receiver_cpu_percent", 100 * receivers / ns);
}

json_t *run_figures(const struct bench_run *run)
{
    const struct bench_shared *shared = run->shared;
    const uint64_t count =
        (shared->total - payload_warm_up(run)) * run->settings->flows * run->settings->targets;

    return json_pack("{sI sI so ss*}", "messages", (json_int_t)count, "message_bytes",
                     (json_int_t)mean_size(run), "figures", figures_of(run, (double)count),
                     "libfabric", shared->libfabric[0] ? shared->libfabric : NULL);
}
