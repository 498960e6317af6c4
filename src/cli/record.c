/* weft record: writes a flow to a file or to stdout. */
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "cli/flags.h"
#include "client/domain.h"
#include "client/kind.h"
#include "playout/recorder.h"

static const char help[] =
    "Usage: weft record DOMAIN FLOW_ID [OPTION]...\n"
    "\n"
    "Records a flow to a file or to stdout, from its next commit until the flow is removed.\n"
    "Video is written as raw v210, audio as raw f32le or WAV, and data as grains of 4096\n"
    "bytes. The exit status is 1 if anything is missing from the recording.\n"
    "\n"
    "  -o, --output FILE      the file to write (default: stdout)\n"
    "  -c, --count N          stop after N frames, grains or samples\n"
    "  -w, --wait             wait for the flow to appear, and record it from its start\n"
    "      --timeout SECONDS  fail if there is no flow, or no media, for this long\n"
    "      --wav              write audio as WAV, which is the default if FILE ends in .wav\n"
    "      --no-key           for v210a: write only the fill, without the key\n"
    "      --gaps WHAT        what to do about invalid or missed media: 'fill' with black or\n"
    "                         silence (default for files), 'skip' (default for pipes),\n"
    "                         or 'stop'\n"
    "      --json             print the totals as JSON; needs --output\n"
    "\n"
    "Example:\n"
    "  weft record /dev/shm/studio 5fbec3b1-1b0f-417d-9059-8b94a47197ed |\n"
    "      ffplay -f v210 -video_size 1920x1080 -framerate 50 -\n";

struct record_call {
    const char *domain, *id, *output;
    struct record_options options;
    bool wait, wav, no_key, json, gaps_given;
    bool from_start; /* the flow appeared while we waited */
};

static bool take_gaps(const struct cli_flag *flag, const char *text)
{
    static const char *const names[] = {
        [GAPS_FILL] = "fill", [GAPS_SKIP] = "skip", [GAPS_STOP] = "stop"};
    struct record_call *call = flag->target;

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(text, names[i]) == 0) {
            call->options.gaps = (enum gap_policy)i;
            return call->gaps_given = true;
        }
    }
    return cli_refuse("--gaps takes fill, skip or stop, not '%s'", text);
}

static int parse(int argc, char **argv, struct record_call *call)
{
    const struct cli_flag flags[] = {
        {"output", 'o', .text = &call->output},
        {"count", 'c', .number = &call->options.count, .max = INT64_MAX},
        {"wait", 'w', .given = &call->wait},
        {"timeout", .ns = &call->options.timeout_ns},
        {"wav", .given = &call->wav},
        {"no-key", .given = &call->no_key},
        {"gaps", .take = take_gaps, .target = call},
        {"json", .given = &call->json},
        {0},
    };

    if (!cli_parse(argc, argv, flags))
        return CLI_USAGE;
    if (argc - optind != 2)
        return cli_usage("give a domain and a flow's id");
    call->domain = argv[optind];
    call->id = argv[optind + 1];
    if (!cli_flow_id(call->id))
        return CLI_USAGE;
    if (call->output && strcmp(call->output, "-") == 0)
        call->output = NULL;
    if (!call->output && call->json)
        return cli_usage("--json needs --output, since the media would go to stdout too");
    if (!call->output && isatty(STDOUT_FILENO))
        return cli_usage("stdout is a terminal; give --output, or pipe the media to a player");
    const char *suffix = call->output ? strrchr(call->output, '.') : NULL;
    call->wav |= suffix && strcasecmp(suffix, ".wav") == 0;
    return CLI_OK;
}

static void print_json(const struct flow_info *info, enum record_end end,
                       const struct record_totals *totals, bool whole)
{
    static const char *const ends[] = {
        [RECORD_COUNT_REACHED] = "count", [RECORD_FLOW_ENDED] = "flow_ended",
        [RECORD_STOPPED] = "signal",      [RECORD_READER_LEFT] = "reader_left",
        [RECORD_FAILED] = "failure",
    };
    char description[FORMAT_TEXT_SIZE];

    cli_print_json(json_pack("{ss ss ss sI so? sI sI sI sI ss sb}", "id", info->id, "format",
                             flow_describe(info, description), "unit", flow_unit_name(info),
                             "units", (json_int_t)totals->units, "first_index",
                             totals->units ? json_integer((json_int_t)totals->first_index) : NULL,
                             "missing", (json_int_t)totals->missing, "filled",
                             (json_int_t)totals->filled, "gaps", (json_int_t)totals->gaps,
                             "new_runs", (json_int_t)totals->discontinuities, "end", ends[end],
                             "whole", whole));
}

/* Prints the totals. Returns whether the recording is complete. */
static bool report(const struct record_call *call, const struct flow_info *info,
                   enum record_end end, const struct record_totals *totals)
{
    const char *unit = flow_unit_name(info);
    const bool fell_short = end == RECORD_FLOW_ENDED && call->options.count != UINT64_MAX;

    if (totals->units > 0)
        cli_note("recorded %" PRIu64 " %ss from index %" PRIu64, totals->units, unit,
                 totals->first_index);
    else if (end != RECORD_FAILED)
        cli_note("recorded nothing");
    if (totals->missing > 0)
        cli_note("missing: %" PRIu64 " %ss in %" PRIu64 " gaps, of which %" PRIu64
                 " were filled in",
                 totals->missing, unit, totals->gaps, totals->filled);
    if (totals->lost_start)
        cli_note("the flow's start had left the ring already; 'weft play --delay' leaves time");
    if (fell_short)
        cli_note("the flow ended before %" PRIu64 " %ss", call->options.count, unit);

    const bool whole = end != RECORD_FAILED && !totals->missing && !totals->discontinuities &&
                       !totals->lost_start && !fell_short &&
                       (totals->units > 0 || end != RECORD_FLOW_ENDED);
    if (call->json)
        print_json(info, end, totals, whole);
    return whole;
}

static int record_flow(struct record_call *call, struct read_flow *flow)
{
    struct flow_info *info = &flow->info;
    char description[FORMAT_TEXT_SIZE];
    struct record_totals totals;
    struct media_output output;

    info->file_lacks_key = call->no_key;
    flow_describe(info, description);
    if (call->wav && (!client_kind(info->format.kind)->fits_wav ||
                      info->format.rate.numerator % info->format.rate.denominator))
        return cli_fail("flow %s is %s, which WAV cannot hold", info->id, description);
    if (!output_open(&output, call->output, info, call->wav, cli_stopping))
        return cli_fail("%s", weft_last_error());
    /* A player on a pipe would take real time to play the filler, and so miss more media. */
    if (!call->gaps_given)
        call->options.gaps = output.is_file ? GAPS_FILL : GAPS_SKIP;

    struct follower follower;
    follower_start(&follower, flow, call->from_start);
    cli_note("recording %s to %s", description, output.name);
    enum record_end end = record(&follower, &output, &call->options, &totals);
    if (end == RECORD_FAILED)
        cli_note("%s", weft_last_error());
    if (!output_close(&output)) {
        cli_note("%s", weft_last_error());
        end = RECORD_FAILED;
    }
    return report(call, info, end, &totals) ? CLI_OK : CLI_FAILED;
}

static int run(int argc, char **argv)
{
    struct record_call call = {
        .options = {.count = UINT64_MAX, .timeout_ns = CLOCK_NEVER, .stopping = cli_stopping}};
    struct domain domain = {0};
    struct read_flow flow = {0};
    int status;

    if (parse(argc, argv, &call) != CLI_OK)
        return CLI_USAGE;
    cli_catch_signals();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    const uint64_t deadline = call.wait ? clock_deadline(call.options.timeout_ns) : 0;
    if (call.wait)
        cli_note("waiting for flow %s in %s", call.id, call.domain);
    if (domain_await_flow(&domain, call.domain, call.id, deadline, cli_stopping, &flow,
                          &call.from_start))
        status = record_flow(&call, &flow);
    else
        status = cli_fail("%s", weft_last_error());
    flow_close(&flow);
    domain_close(&domain, false);
    return status;
}

const struct command command_record = {
    .name = "record",
    .summary = "write a flow to a file or a pipe",
    .help = help,
    .run = run,
};
