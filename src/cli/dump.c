/* weft dump: shows what a flow carries, as it comes. */
#include "cli/dump.h"

#include "base/clock.h"
#include "base/error.h"
#include "cli/flags.h"

static const char help[] =
    "Usage: weft dump DOMAIN FLOW [OPTION]...\n"
    "\n"
    "Shows the ancillary data packets of a data flow as they come: their line, DID and SDID,\n"
    "checksum, and timecode or data. A FLOW is an id, the start of an id, or a label. The exit\n"
    "status is 1 if a grain is malformed, or a checksum or parity bit is wrong.\n"
    "\n"
    "Of an event flow it shows each entry, from the oldest that the ring has. 'weft play' takes\n"
    "the JSON back. The exit status is 1 if any event was missed.\n"
    "\n"
    "  -c, --count N          stop after N grains or events\n"
    "  -w, --wait             wait for the flow to appear, and show it from its start\n"
    "      --timeout SECONDS  fail if there is no flow, or nothing new, for this long\n"
    "      --json             print a JSON object for each grain or event, and for each gap\n"
    "\n"
    "Example:\n"
    "  weft dump /dev/shm/studio Data --count 10\n";

void dump_print_gap_json(uint64_t index, uint64_t count)
{
    cli_print_json(json_pack("{ss sI sI}", "event", "gap", "index", (json_int_t)index, "count",
                             (json_int_t)count));
}

static int dump(const struct found_flow *found, const struct dump_options *options)
{
    static dump_function *const functions[] = {
        [MXL_DATA_FORMAT_DATA] = dump_ancillary,
        [MXL_DATA_FORMAT_EVENT] = dump_events,
    };
    const struct flow_info *info = &found->flow.info;

    if (info->format.kind >= COUNT_OF(functions) || !functions[info->format.kind])
        return cli_fail("flow %s is %s, which has no packets to show; 'weft record' copies it",
                        info->id, flow_kind_name(info));
    return functions[info->format.kind](found, options);
}

static int run(int argc, char **argv)
{
    struct dump_options options = {.count = UINT64_MAX, .timeout_ns = CLOCK_NEVER};
    struct found_flows found;
    bool wait = false;
    const struct cli_flag flags[] = {
        {"count", 'c', .number = &options.count, .max = INT64_MAX},
        {"wait", 'w', .given = &wait},
        {"timeout", .ns = &options.timeout_ns},
        {"json", .given = &options.json},
        {0},
    };

    if (!cli_parse(argc, argv, flags))
        return CLI_USAGE;
    if (argc - optind != 2)
        return cli_usage("give a domain and a flow");
    const struct flow_query query = {.domain = argv[optind],
                                     .names = argv + optind + 1,
                                     .count = 1,
                                     .deadline_ns = wait ? clock_deadline(options.timeout_ns) : 0,
                                     .stopping = cli_stopping};
    cli_catch_signals();
    if (wait)
        cli_note("waiting for flow %s in %s", query.names[0], query.domain);
    const int status = lookup_flows(&query, &found) ? dump(&found.flows[0], &options)
                                                    : cli_fail("%s", weft_last_error());
    lookup_close(&found);
    return status;
}

const struct command command_dump = {
    .name = "dump",
    .summary = "show the packets of a data flow, or events",
    .help = help,
    .run = run,
};
