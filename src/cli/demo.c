/* weft demo: sends test media between two processes on this host, and checks every byte. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/error.h"
#include "cli/link_report.h"
#include "measure/demo/demo.h"

static const char help[] =
    "Usage: weft demo [OPTION]...\n"
    "\n"
    "Sends video, 16 channels of audio and ancillary data from one process to another, checks\n"
    "every byte, and prints the rate, latency and CPU use. The exit status is 1 if any media\n"
    "is wrong, or if nothing of a flow arrives. Media that a busy machine loses is counted,\n"
    "but is not a failure.\n"
    "\n"
    "  -p, --provider NAME    any libfabric provider (default: the fastest that works)\n"
    "  -n, --node ADDRESS     a local address that the provider can use (default: loopback,\n"
    "                         or for verbs that of an RDMA device)\n"
    "      --no-remote-write  transfer grains as messages, not by RMA writes\n"
    "      --no-direct        use libfabric for tcp and shm, not Weft's direct paths\n"
    "      --size WxH         the frame size (default 1920x1080)\n"
    "      --rate R           frames per second, from 1 to 1000 (default 50)\n"
    "      --seconds N        how long to run, at most 3600 (default 5)\n"
    "      --folder DIR       where to create the domains (default: /dev/shm, if it has room)\n"
    "      --json             print the result as JSON\n"
    "\n"
    "Example:\n"
    "  weft demo --provider shm --size 1280x720 --seconds 2\n";

static int parse(int argc, char **argv, struct demo_options *options, bool *json)
{
    const struct cli_flag flags[] = {
        TRANSPORT_FLAGS(options->transport),
        {"size", .width = &options->width, .height = &options->height},
        {"rate", .rate = &options->rate},
        {"seconds", .ns = &options->duration_ns},
        {"folder", .text = &options->folder},
        {"json", .given = json},
        {0},
    };
    const mxlRational *rate = &options->rate;

    if (!cli_parse(argc, argv, flags))
        return CLI_USAGE;
    if (optind < argc)
        return cli_usage("unexpected argument '%s'", argv[optind]);
    if (rate->numerator < rate->denominator || rate->numerator > 1000 * rate->denominator)
        return cli_usage("--rate must be from 1 to 1000");
    if (options->duration_ns == 0 || options->duration_ns > 3600 * NS_PER_S)
        return cli_usage("--seconds must be above 0, and at most 3600");
    options->transport.no_sdk_protocol = true;
    return CLI_OK;
}

static uint64_t lost(const struct demo_flow *flow)
{
    return flow->played - MIN(flow->played, flow->good + flow->wrong);
}

static double megabits_per_second(const struct demo_flow *flow)
{
    return (double)(flow->good * flow_unit_size(&flow->info)) * 8e3 /
           (double)MAX(flow->duration_ns, 1);
}

static double percent_of_a_core(const struct demo_flow *flow, uint64_t cpu_ns)
{
    return 100 * (double)cpu_ns / (double)MAX(flow->duration_ns, 1);
}

static double milliseconds(uint64_t ns)
{
    return (double)ns / (double)NS_PER_MS;
}

static json_t *flow_json(const struct demo_flow *flow)
{
    char description[FORMAT_TEXT_SIZE];

    return json_pack(
        "{ss ss sI sI sI sI sf sf s{sf sf sf} s{sf sf} so so}", "format",
        flow_describe(&flow->info, description), "unit", flow_unit_name(&flow->info), "played",
        (json_int_t)flow->played, "good", (json_int_t)flow->good, "lost", (json_int_t)lost(flow),
        "wrong", (json_int_t)flow->wrong, "seconds", milliseconds(flow->duration_ns) / 1000,
        "mbit_per_s", megabits_per_second(flow), "latency_ms", "median",
        milliseconds(flow->median_latency_ns), "p99", milliseconds(flow->p99_latency_ns), "worst",
        milliseconds(flow->worst_latency_ns), "cpu_percent", "sender",
        percent_of_a_core(flow, flow->sender_cpu_ns), "receiver",
        percent_of_a_core(flow, flow->receiver_cpu_ns), "sender", link_status_json(&flow->sender),
        "receiver", link_status_json(&flow->receiver));
}

static void print_json(const struct demo_result *result, bool passed)
{
    json_t *flows = json_array();

    for (size_t i = 0; i < DEMO_FLOWS; i++)
        json_array_append_new(flows, flow_json(&result->flows[i]));
    cli_print_json(json_pack("{sb so}", "passed", passed, "flows", flows));
}

static void print_table(const struct demo_result *result, bool passed)
{
    char description[FORMAT_TEXT_SIZE];
    uint64_t bytes = 0, all_lost = 0;

    link_print_choice(&result->flows[0].sender);
    printf("%-57s%-17s%s\n", "", "LATENCY, MS", "CPU, % OF A CORE");
    printf("%-22s %8s %7s %5s %8s  %7s %7s  %7s %8s\n", "FLOW", "GOOD", "LOST", "WRONG", "MBIT/S",
           "MEDIAN", "99TH", "SENDER", "RECEIVER");
    for (const struct demo_flow *flow = result->flows; flow < result->flows + DEMO_FLOWS; flow++) {
        printf("%-22s %8" PRIu64 " %7" PRIu64 " %5" PRIu64 " %8.1f  %7.2f %7.2f  %7.1f %8.1f\n",
               flow_describe(&flow->info, description), flow->good, lost(flow), flow->wrong,
               megabits_per_second(flow), milliseconds(flow->median_latency_ns),
               milliseconds(flow->p99_latency_ns), percent_of_a_core(flow, flow->sender_cpu_ns),
               percent_of_a_core(flow, flow->receiver_cpu_ns));
        bytes += flow->good * flow_unit_size(&flow->info);
        all_lost += lost(flow);
    }
    if (passed)
        printf("\nChecked %.1f MB: every byte was right.%s\n", (double)bytes / 1e6,
               all_lost ? " Some media was lost: this host did not keep up." : "");
    fflush(stdout);
}

static int run(int argc, char **argv)
{
    struct demo_options options = {.width = 1920,
                                   .height = 1080,
                                   .rate = {50, 1},
                                   .duration_ns = 5 * NS_PER_S,
                                   .stopping = cli_stopping};
    bool json = false;
    struct demo_result result;

    if (parse(argc, argv, &options, &json) != CLI_OK)
        return CLI_USAGE;
    cli_catch_signals_and_hangup();
    cli_note("sending video, audio and data from one process to another for %g s",
             milliseconds(options.duration_ns) / 1000);
    if (!demo_run(&options, &result))
        return cli_fail("%s", weft_last_error());
    const bool passed = demo_check_result(&result);
    if (json)
        print_json(&result, passed);
    else
        print_table(&result, passed);
    return passed ? CLI_OK : cli_fail("%s", weft_last_error());
}

const struct command command_demo = {
    .name = "demo",
    .summary = "send test media between two processes, and check every byte",
    .help = help,
    .run = run,
};
