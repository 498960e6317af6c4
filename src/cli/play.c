/* weft play: writes a clip, raw media or a test pattern into flows. */
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/json_fields.h"
#include "base/text.h"
#include "cli/flow_flags.h"
#include "cli/start_time.h"
#include "client/kind.h"
#include "playout/container.h"
#include "playout/event_player.h"
#include "playout/module.h"
#include "playout/player.h"

static const char help[] =
    "Usage: weft play DOMAIN [FILE | URL | -] [OPTION]...\n"
    "\n"
    "Plays media into new flows in real time, prints their ids, and removes them at the end.\n"
    "A clip is anything that FFmpeg reads: each of its video and audio streams becomes a flow,\n"
    "and they stay in sync. The flags for size, rate and channels convert it. Raw v210, f32le\n"
    "or data grains need those flags to say what they are. Without a file, it plays a test\n"
    "pattern: moving bars, tones, data packets or numbered events.\n"
    "\n"
    "With --events, each line of the file is an event, as a JSON object. Its keys are \"type\";\n"
    "\"text\", \"json\" or \"data\" (hex) for the payload; and optionally \"at\", in seconds from "
    "the\n"
    "start. The lines of 'weft dump --json' play too.\n"
    "\n"
    "  -g, --group NAME         the group of the flows, as 'weft record --group' takes it\n"
    "  -l, --loop               repeat the file until stopped\n"
    "  -c, --count N            stop after N frames, grains, samples or events of the first flow\n"
    "      --delay SECONDS      wait this long after creating the flows, for readers to start\n"
    "      --at TIME            start at this Unix time, to keep several players in sync\n"
    "      --never-jump         if the input is late, fall behind rather than leave a gap\n"
    "      --no-key             drop a clip's alpha; raw v210a holds only the fill, and is opaque\n"
    "      --json               print JSON: a line for each flow at the start, and at the end\n"
    "\n" FLOW_FLAGS_HELP "\n"
    "Example:\n"
    "  weft play /dev/shm/studio clip.mp4 --group Cam --loop\n";

struct play_call {
    const char *domain, *file, *group;
    struct flow_flags flags;
    json_t *definition; /* from --flow, if that can be read; it may be a pipe, so it is read once */
    struct play_options options;
    bool loop, no_key, json;
};

/* The flows that one call plays into. */
struct play_flows {
    struct domain domain;
    struct written_flow flows[CLIP_STREAM_LIMIT];
    struct play_track tracks[CLIP_STREAM_LIMIT];
    size_t count;
};

static int parse(int argc, char **argv, struct play_call *call)
{
    const struct cli_flag flags[] = {
        FLOW_FLAGS(call->flags),
        {"group", 'g', .text = &call->group},
        {"loop", 'l', .given = &call->loop},
        {"count", 'c', .number = &call->options.count, .max = INT64_MAX},
        {"delay", .ns = &call->options.delay_ns},
        {"at", .take = take_start_time, .target = &call->options.start_ns},
        {"never-jump", .given = &call->options.never_jump},
        {"no-key", .given = &call->no_key},
        {"json", .given = &call->json},
        {0},
    };

    if (!cli_parse(argc, argv, flags))
        return CLI_USAGE;
    if (optind == argc || argc - optind > 2)
        return cli_usage("give a domain, and at most one file");
    if (call->group &&
        (!*call->group || strchr(call->group, ':') || !text_is_printable(call->group)))
        return cli_usage("--group takes a name in UTF-8 that has no colon");
    call->domain = argv[optind];
    call->file = argv[optind + 1];
    return CLI_OK;
}

static json_t *flow_json(const char *event, const struct flow_info *info)
{
    char description[FORMAT_TEXT_SIZE];

    return json_pack("{ss ss ss ss ss%}", "event", event, "id", info->id, "format",
                     flow_describe(info, description), "unit", flow_unit_name(info), "group",
                     info->group_hint, flow_group_length(info));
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

/* Creates one more flow, and drops the reference to its definition. */
static bool add_flow(const struct play_call *call, struct play_flows *set, json_t *definition)
{
    struct written_flow *flow = &set->flows[set->count];
    const bool created = definition && flow_flags_create(&call->flags, definition, "weft play",
                                                         call->domain, &set->domain, flow);

    json_decref(definition);
    if (created)
        set->tracks[set->count++].flow = flow;
    return created;
}

static bool play_flows(const struct play_call *call, struct play_flows *set)
{
    for (size_t i = 0; i < set->count; i++)
        report_start(call, &set->flows[i].info);
    const bool played = play_together(set->tracks, set->count, &call->options);
    for (size_t i = 0; i < set->count; i++)
        report_end(call, &set->flows[i].info, &set->tracks[i].totals);
    return played;
}

/* Reports a failure, removes the flows, and returns the exit status. */
static int finish(struct play_flows *set, bool played)
{
    const int status = played ? CLI_OK : cli_fail("%s", weft_last_error());

    for (size_t i = 0; i < set->count; i++)
        flow_release(&set->flows[i]);
    domain_close(&set->domain, !played);
    return status;
}

static json_t *define_lone_flow(const struct play_call *call)
{
    json_t *definition =
        call->definition ? json_incref(call->definition) : flow_flags_definition(&call->flags);
    const struct flow_kind *kind = kind_by_urn(text_of(definition, "format"));

    if (definition && definition_supply_id(definition) && call->flags.file)
        cli_note("%s has no id; using %s", call->flags.file, definition_id(definition));
    if (kind && call->group)
        definition_set_group_hint(definition, call->group, kind->role);
    return definition;
}

static struct media_source *create_source(const struct play_call *call, struct flow_info *info,
                                          struct media_input *input, const struct wav *wav)
{
    info->file_lacks_key = call->no_key;
    if (wav && !client_kind(info->format.kind)->fits_wav)
        return FAIL(NULL, "%s is a WAV file, but the flow is not audio", input->name);
    return input ? raw_source_create(input, wav, info, call->loop) : pattern_create(info);
}

/* Plays raw media, WAV, or if `input` is NULL a test pattern. */
static int play_lone_flow(const struct play_call *call, struct media_input *input,
                          const struct wav *wav)
{
    struct play_flows set = {0};

    if (add_flow(call, &set, define_lone_flow(call)))
        set.tracks[0].source = create_source(call, &set.flows[0].info, input, wav);
    const bool played = set.tracks[0].source && play_flows(call, &set);
    free(set.tracks[0].source);
    return finish(&set, played);
}

static bool wants_events(const struct play_call *call)
{
    return call->flags.events || kind_by_urn(text_of(call->definition, "format")) == &kind_event;
}

/* Plays JSON lines, or if `input` is NULL a test pattern. */
static int play_event_flow(struct play_call *call, struct media_input *input)
{
    struct play_flows set = {0};
    struct play_totals totals;

    if (!flow_flags_finish(&call->flags))
        return CLI_USAGE;
    if (input && call->loop && !input->is_file)
        return cli_usage("--loop needs a file");
    if ((input && input->is_file && !event_lines_check(input)) ||
        !add_flow(call, &set, define_lone_flow(call)))
        return finish(&set, false);
    report_start(call, &set.flows[0].info);
    const bool played = play_events(&set.flows[0], input, call->loop, &call->options, &totals);
    report_end(call, &set.flows[0].info, &totals);
    return finish(&set, played);
}

/* A stream's role is "Video", "Audio", "Audio 2" and so on. Its label is the clip's name and that.
 */
static json_t *define_stream(const struct play_call *call, const struct clip *clip, size_t number,
                             const char *first_id)
{
    const struct flow_params *params = &clip->streams[number].params;
    json_t *definition = definition_from_params(params);
    const char *name = call->flags.label ? call->flags.label : call->group;
    char role[32], group[64], id[FLOW_ID_SIZE];
    size_t rank = 1;

    for (size_t i = 0; i < number; i++)
        rank += clip->streams[i].params.kind == params->kind;
    snprintf(role, sizeof role, rank > 1 ? "%s %zu" : "%s", kind_by_id(params->kind)->role, rank);
    snprintf(group, sizeof group, "weft play %.8s", first_id);
    json_object_set_new(definition, "id", json_string(number == 0 ? first_id : id_make(id)));
    definition_set_group_hint(definition, call->group ? call->group : group, role);

    json_t *label = name ? json_sprintf("%s %s", name, role) : json_string(role);
    if (json_object_set_new(definition, "label", label) == 0)
        return definition;
    json_decref(definition);
    return FAIL(NULL, "the label is not UTF-8");
}

static bool play_streams(const struct play_call *call, struct play_flows *set,
                         const struct clip *clip)
{
    char first_id[FLOW_ID_SIZE];

    if (!id_read(first_id, call->flags.id))
        id_make(first_id);
    for (size_t i = 0; i < clip->count; i++) {
        if (!add_flow(call, set, define_stream(call, clip, i, first_id)))
            return false;
        set->tracks[i].source = clip->streams[i].source;
    }
    const struct flow_info *first = &set->flows[0].info;
    if (!call->group)
        cli_note("the group is '%.*s'", (int)flow_group_length(first), first->group_hint);
    return play_flows(call, set);
}

#define RAW_REMEDY                                                                                 \
    "if it is raw media, give --size, --channels, --data or --flow; for JSON lines, --events"

/* `input` is NULL for a URL. `container` is what its first bytes say that it is, or NULL. */
static int play_clip(const struct play_call *call, struct media_input *input, const char *container)
{
    const char *name = input ? input->name : call->file;
    struct clip_request request = {.input = input,
                                   .url = call->file,
                                   .wanted = call->flags.params,
                                   .loop = call->loop,
                                   .no_key = call->no_key,
                                   .stopping = cli_stopping};
    struct play_flows set = {0};
    struct clip *clip;

    if (call->flags.file || call->flags.data || (call->flags.audio && !call->flags.channels))
        return cli_fail("%s is %s, not raw media, so --flow, --audio and --data do not apply", name,
                        container ? container : "a clip");
    request.wanted.channels = (uint32_t)call->flags.channels;
    const struct ffmpeg_module *ffmpeg = ffmpeg_module_load();
    if (!ffmpeg && input && !container)
        return cli_usage("%s is not WAV; " RAW_REMEDY ". A clip needs FFmpeg: %s", name,
                         weft_last_error());
    if (!ffmpeg)
        return cli_fail("%s is %s, which needs FFmpeg: %s", name, input ? container : "a URL",
                        weft_last_error());

    const enum clip_status opened = ffmpeg->open_clip(&request, &clip);
    if (opened != CLIP_OPEN && cli_stopping())
        return CLI_OK;
    if (opened == CLIP_UNRECOGNIZED && input && !container)
        return cli_usage("%s; " RAW_REMEDY, weft_last_error());
    if (opened != CLIP_OPEN)
        return container ? cli_fail("%s is %s: %s", name, container, weft_last_error())
                         : cli_fail("%s", weft_last_error());
    const int status = finish(&set, play_streams(call, &set, clip));
    return ffmpeg->close_clip(clip) ? status : cli_fail("%s", weft_last_error());
}

/* The header supplies the parts of the format that no flag gave. */
static int play_wav(struct play_call *call, struct media_input *input)
{
    struct flow_params *params = &call->flags.params;
    struct wav wav;

    if (!wav_read_header(input, &wav))
        return cli_stopping() ? CLI_OK : cli_fail("%s", weft_last_error());
    if (!params->kind)
        params->kind = MXL_DATA_FORMAT_AUDIO;
    if (!params->channels)
        params->channels = wav.channels;
    if (!params->rate.numerator && params->kind == MXL_DATA_FORMAT_AUDIO)
        params->rate = (mxlRational){wav.rate, 1};
    return play_lone_flow(call, input, &wav);
}

/* Plays a file or stdin. It is raw media only if flags say so and its first bytes do not deny it.
 */
static int play_file(struct play_call *call, struct media_input *input)
{
    const char *container;
    bool is_foreign = false;

    if (call->loop && !input->is_file)
        return cli_usage("--loop needs a file; for a pipe, try ffmpeg -stream_loop -1");
    if (!container_recognize(input, &container) ||
        (wav_recognize(input) && !wav_peek_foreign(input, &is_foreign)))
        return cli_fail("%s", weft_last_error());
    if (cli_stopping())
        return CLI_OK;
    if (input->peeked_size == 0)
        return cli_fail("%s is empty", input->name);
    if (container || is_foreign)
        return play_clip(call, input, container ? container : "WAV that is not plain PCM");
    if (!flow_flags_finish(&call->flags))
        return CLI_USAGE;
    if (wav_recognize(input))
        return play_wav(call, input);
    if (call->flags.file || call->flags.params.kind)
        return play_lone_flow(call, input, NULL);
    return play_clip(call, input, NULL);
}

static int play_input(struct play_call *call, struct media_input *input, bool is_url)
{
    if (wants_events(call))
        return is_url ? cli_usage("events come from a file or a pipe, not from a URL")
                      : play_event_flow(call, input);
    if (is_url)
        return play_clip(call, NULL, NULL);
    return input ? play_file(call, input) : play_lone_flow(call, NULL, NULL);
}

static int run(int argc, char **argv)
{
    struct play_call call = {.options = {.count = UINT64_MAX, .stopping = cli_stopping}};
    struct media_input input = {.fd = -1};

    if (parse(argc, argv, &call) != CLI_OK || (!call.file && !flow_flags_finish(&call.flags)))
        return CLI_USAGE;
    const bool is_url = call.file && strstr(call.file, "://") && access(call.file, F_OK) != 0;
    if (call.file && !is_url && !input_open(&input, call.file, cli_stopping))
        return cli_fail("%s", weft_last_error());
    cli_catch_signals();
    signal(SIGPIPE, SIG_IGN);
    call.definition = call.flags.file ? flow_flags_definition(&call.flags) : NULL;
    const int status = play_input(&call, input.fd >= 0 ? &input : NULL, is_url);
    json_decref(call.definition);
    input_close(&input);
    return status;
}

const struct command command_play = {
    .name = "play",
    .summary = "play a clip, raw media or a test pattern into flows",
    .help = help,
    .run = run,
};
