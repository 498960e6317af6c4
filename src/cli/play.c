/* weft play: writes a file, a pipe or a test pattern into a flow. */
#include <inttypes.h>
#include <mxl/time.h>
#include <signal.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"
#include "cli/flow_flags.h"
#include "client/kind.h"
#include "playout/player.h"

static const char help[] =
    "Usage: weft play DOMAIN [FILE | -] [OPTION]...\n"
    "\n"
    "Plays a file or stdin into a new flow in real time, and prints the flow's id. Without a\n"
    "file, it plays a test pattern: moving bars, tones or data packets. A video file is raw\n"
    "v210, an audio file is WAV or raw f32le, and a data file is grains of 4096 bytes. The\n"
    "flow is removed when playing ends.\n"
    "\n"
    "  -l, --loop               repeat the file until stopped\n"
    "  -c, --count N            stop after N frames, grains or samples\n"
    "      --delay SECONDS      wait this long after creating the flow, for readers to start\n"
    "      --at TIME            start at this Unix time, to keep several players in sync\n"
    "      --never-jump         if the input is late, fall behind rather than leave a gap\n"
    "      --no-key             for v210a: the file holds only the fill; make the key opaque\n"
    "      --json               print JSON: one line at the start, and the totals at the end\n"
    "\n" FLOW_FLAGS_HELP "\n"
    "Example:\n"
    "  ffmpeg -i clip.mp4 -s 1280x720 -r 25 -c:v v210 -f rawvideo - |\n"
    "      weft play /dev/shm/studio - --size 1280x720 --rate 25\n";

struct play_call {
    const char *domain, *file;
    struct flow_flags flags;
    struct play_options options;
    bool loop, no_key, json;
};

static bool take_start_time(const struct cli_flag *flag, const char *text)
{
    uint64_t *start_ns = flag->target;
    const uint64_t now = clock_read_ns(CLOCK_REALTIME);
    const uint64_t tai_offset = (mxlGetTime() - now + NS_PER_S / 2) / NS_PER_S * NS_PER_S;

    if (!cli_seconds("--at", text, start_ns))
        return false;
    if (*start_ns <= now) {
        cli_complain_of_usage("--at %s has passed; it is now %" PRIu64, text, now / NS_PER_S);
        return false;
    }
    *start_ns += tai_offset;
    return true;
}

static int parse(int argc, char **argv, struct play_call *call)
{
    const struct cli_flag flags[] = {
        FLOW_FLAGS(call->flags),
        {"loop", 'l', .given = &call->loop},
        {"count", 'c', .number = &call->options.count, .max = INT64_MAX},
        {"delay", .ns = &call->options.delay_ns},
        {"at", .take = take_start_time, .target = &call->options.start_ns},
        {"never-jump", .given = &call->options.never_jump},
        {"no-key", .given = &call->no_key},
        {"json", .given = &call->json},
        {0},
    };

    if (!cli_parse(argc, argv, flags) || !flow_flags_finish(&call->flags))
        return CLI_USAGE;
    if (optind == argc || argc - optind > 2)
        return cli_usage("give a domain, and at most one file");
    call->domain = argv[optind];
    call->file = argv[optind + 1];
    return CLI_OK;
}

static json_t *flow_json(const char *event, const struct flow_info *info)
{
    char description[FORMAT_TEXT_SIZE];

    return json_pack("{ss ss ss ss}", "event", event, "id", info->id, "format",
                     flow_describe(info, description), "unit", flow_unit_name(info));
}

static void report_start(const struct play_call *call, const struct flow_info *info)
{
    char description[FORMAT_TEXT_SIZE];

    cli_note("playing %s into %s", flow_describe(info, description), call->domain);
    if (call->json)
        cli_print_json(flow_json("start", info));
    else
        puts(info->id);
    fflush(stdout);
}

static void report_end(const struct play_call *call, const struct flow_info *info,
                       const struct play_totals *totals)
{
    const double lateness_ms = (double)totals->worst_lateness_ns / (double)NS_PER_MS;

    if (totals->units > 0)
        cli_note("played %" PRIu64 " %ss from index %" PRIu64 ", at worst %.1f ms late",
                 totals->units, flow_unit_name(info), totals->first_index, lateness_ms);
    if (!call->json)
        return;
    json_t *report = flow_json("end", info);
    json_object_update_new(
        report, json_pack("{sI so? sI sf}", "units", (json_int_t)totals->units, "first_index",
                          totals->units ? json_integer((json_int_t)totals->first_index) : NULL,
                          "jumps", (json_int_t)totals->jumps, "worst_lateness_ms", lateness_ms));
    cli_print_json(report);
}

static bool play_into(const struct play_call *call, struct written_flow *flow,
                      struct media_input *input, const struct wav *wav)
{
    struct play_totals totals;

    flow->info.file_lacks_key = call->no_key;
    if (wav && !client_kind(flow->info.format.kind)->fits_wav)
        return FAIL(false, "%s is a WAV file, but the flow is not audio", input->name);
    struct media_source *source =
        input ? clip_create(input, wav, &flow->info, call->loop) : pattern_create(&flow->info);
    if (!source)
        return false;
    report_start(call, &flow->info);
    const bool played = play(flow, source, &call->options, &totals);
    free(source);
    report_end(call, &flow->info, &totals);
    return played;
}

/* `input` and `wav` may be NULL. */
static int play_input(const struct play_call *call, struct media_input *input,
                      const struct wav *wav)
{
    struct domain domain = {0};
    struct written_flow flow = {0};
    json_t *definition = flow_flags_definition(&call->flags);

    if (definition && definition_supply_id(definition) && call->flags.file)
        cli_note("%s has no id; using %s", call->flags.file, definition_id(definition));
    const bool played =
        definition &&
        flow_flags_create(&call->flags, definition, "weft play", call->domain, &domain, &flow) &&
        play_into(call, &flow, input, wav);
    const int status = played ? CLI_OK : cli_fail("%s", weft_last_error());

    flow_release(&flow);
    domain_close(&domain, !played);
    json_decref(definition);
    return status;
}

/* Plays a file or stdin. A WAV header supplies the parts of the format that no flag gave. */
static int play_file(struct play_call *call, struct media_input *input)
{
    struct flow_params *params = &call->flags.params;
    struct wav wav;

    if (call->loop && !input->is_file)
        return cli_usage("--loop needs a file; for a pipe, try ffmpeg -stream_loop -1");
    if (!input_peek(input))
        return cli_fail("%s", weft_last_error());
    if (cli_stopping())
        return CLI_OK;
    if (input->magic_size == 0)
        return cli_fail("%s is empty", input->name);
    if (!wav_recognize(input)) {
        const char *container = input_container(input);
        if (container)
            return cli_fail("%s is %s, not raw media or WAV; let ffmpeg decode it, as "
                            "'weft play --help' shows",
                            input->name, container);
        if (!call->flags.file && !params->kind)
            return cli_usage("%s is not WAV, so say what it holds: give --size, --channels, "
                             "--data or --flow",
                             input->name);
        return play_input(call, input, NULL);
    }
    if (!wav_read_header(input, &wav))
        return cli_stopping() ? CLI_OK : cli_fail("%s", weft_last_error());
    if (!params->kind)
        params->kind = MXL_DATA_FORMAT_AUDIO;
    if (!params->channels)
        params->channels = wav.channels;
    if (!params->rate.numerator && params->kind == MXL_DATA_FORMAT_AUDIO)
        params->rate = (mxlRational){wav.rate, 1};
    return play_input(call, input, &wav);
}

static int run(int argc, char **argv)
{
    struct play_call call = {.options = {.count = UINT64_MAX, .stopping = cli_stopping}};
    struct media_input input;

    if (parse(argc, argv, &call) != CLI_OK)
        return CLI_USAGE;
    if (call.file && !input_open(&input, call.file, cli_stopping))
        return cli_fail("%s", weft_last_error());
    cli_catch_signals();
    signal(SIGPIPE, SIG_IGN);
    if (!call.file)
        return play_input(&call, NULL, NULL);
    const int status = play_file(&call, &input);
    input_close(&input);
    return status;
}

const struct command command_play = {
    .name = "play",
    .summary = "write a file, a pipe or a test pattern into a flow",
    .help = help,
    .run = run,
};
