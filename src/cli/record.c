/* weft record: writes flows to a file or to stdout. */
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/error.h"
#include "cli/start_time.h"
#include "client/kind.h"
#include "client/lookup.h"
#include "playout/container.h"
#include "playout/module.h"
#include "playout/recorder.h"

static const char help[] =
    "Usage: weft record DOMAIN [FLOW]... [OPTION]...\n"
    "\n"
    "Records flows in sync to one file or to stdout, from their next commit until they are\n"
    "removed. A FLOW is an id, the start of an id, or a label. One flow is written raw by\n"
    "default: as v210, f32le or grains of 4096 bytes. Several, or a group, go to stdout as\n"
    "Matroska. All formats but mp4 are lossless. The exit status is 1 if anything is missing.\n"
    "\n"
    "  -g, --group NAME       record the video and audio flows of this group\n"
    "  -o, --output FILE      the file to write (default: stdout)\n"
    "      --format NAME      raw, wav, mov, mkv, nut or mp4 (default: by the ending of FILE)\n"
    "      --video-codec NAME encode video with this encoder of FFmpeg, such as prores\n"
    "      --audio-codec NAME the same for audio, such as pcm_s24le\n"
    "  -c, --count N          stop after N frames, grains or samples of the first flow\n"
    "      --seconds N        stop after this much media\n"
    "      --at TIME          start with the media of this Unix time\n"
    "  -w, --wait             wait for the flows to appear, and record them from their start\n"
    "      --timeout SECONDS  fail if there is no flow, or no media, for this long\n"
    "      --buffer SECONDS   hold this much of each flow while the output is slow (default 4)\n"
    "      --wav              the same as --format wav\n"
    "      --no-key           for v210a: write only the fill, without the key\n"
    "      --gaps WHAT        what to do about invalid or missed media: 'fill' with black or\n"
    "                         silence, 'skip' (default for raw and WAV pipes), or 'stop'\n"
    "      --json             print the totals as JSON; needs --output\n"
    "\n"
    "Examples:\n"
    "  weft record /dev/shm/studio --group Cam --seconds 10 --output take.mov\n"
    "  weft record /dev/shm/studio --group Cam | ffplay -\n";

/* Weft writes the first two itself, and they hold one flow. The others are containers. */
static const char *const formats[] = {"raw", "wav", "mov", "mkv", "nut", "mp4"};
enum {
    FORMAT_RAW,
    FORMAT_WAV,
    FORMAT_MOV,
    FORMAT_MKV,
};

_Static_assert((int)LOOKUP_LIMIT <= (int)CLIP_STREAM_LIMIT, "a container can take all flows found");

struct record_call {
    struct flow_query query;
    struct record_options options;
    struct mux_request mux;
    const char *output, *format;
    const struct ffmpeg_module *ffmpeg; /* if the format is a container */
    bool wait, wav, no_key, json, gaps_given, seconds_given;
};

struct record_tracks {
    const struct found_flow *flows[LOOKUP_LIMIT];
    struct record_track tracks[LOOKUP_LIMIT]; /* one for each of those */
    size_t count;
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

/* Returns the entry of `formats`, or NULL. */
static const char *find_format(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (strcasecmp(name, formats[i]) == 0)
            return formats[i];
    return strcasecmp(name, "matroska") == 0 ? formats[FORMAT_MKV] : NULL;
}

static bool is_container(const char *format)
{
    return format != formats[FORMAT_RAW] && format != formats[FORMAT_WAV];
}

/* Replaces `call->format` by its entry of `formats`. */
static bool choose_format(struct record_call *call)
{
    const char *dot = call->output ? strrchr(call->output, '.') : NULL,
               *ending = dot ? dot + 1 : "";
    const char *given = call->wav ? "wav" : call->format;
    const bool has_codec = call->mux.video_codec || call->mux.audio_codec;
    const bool needs_container = call->query.count > 1 || call->query.group || has_codec;

    if (call->wav && call->format)
        return cli_refuse("give --wav or --format, not both");
    call->format = find_format(given ? given : ending);
    if (!call->format && given)
        return cli_refuse("--format takes raw, wav, mov, mkv, nut or mp4, not '%s'", given);
    if (!call->format && (container_has_ending(ending) || (needs_container && *ending)))
        return cli_refuse("cannot write .%s; end the name in .mov, .mkv, .nut, .mp4 or .wav, or "
                          "give --format",
                          ending);
    /* Unlike NUT, Matroska carries colour and field order, and GStreamer reads it. */
    if (!call->format)
        call->format = formats[needs_container ? FORMAT_MKV : FORMAT_RAW];
    if (has_codec && !is_container(call->format))
        return cli_refuse("a codec needs a container: mov, mkv, nut or mp4");
    return true;
}

static int parse(int argc, char **argv, struct record_call *call)
{
    const struct cli_flag flags[] = {
        {"group", 'g', .text = &call->query.group},
        {"output", 'o', .text = &call->output},
        {"format", .text = &call->format},
        {"video-codec", .text = &call->mux.video_codec},
        {"audio-codec", .text = &call->mux.audio_codec},
        {"count", 'c', .number = &call->options.count, .max = INT64_MAX},
        {"seconds", .given = &call->seconds_given, .ns = &call->options.duration_ns},
        {"at", .take = take_start_time, .target = &call->options.start_ns},
        {"wait", 'w', .given = &call->wait},
        {"timeout", .ns = &call->options.timeout_ns},
        {"buffer", .ns = &call->options.buffer_ns},
        {"wav", .given = &call->wav},
        {"no-key", .given = &call->no_key},
        {"gaps", .take = take_gaps, .target = call},
        {"json", .given = &call->json},
        {0},
    };

    if (!cli_parse(argc, argv, flags))
        return CLI_USAGE;
    if (argc - optind < (call->query.group ? 1 : 2))
        return cli_usage("give a domain, and flows or --group");
    call->query.domain = argv[optind];
    call->query.names = argv + optind + 1;
    call->query.count = (size_t)(argc - optind - 1);
    if (call->seconds_given && call->options.duration_ns == 0)
        return cli_usage("--seconds takes more than 0");
    if (call->output && strcmp(call->output, "-") == 0)
        call->output = NULL;
    if (!call->output && call->json)
        return cli_usage("--json needs --output, since the media would go to stdout too");
    if (!call->output && isatty(STDOUT_FILENO))
        return cli_usage("stdout is a terminal; give --output, or pipe the media to a player");
    return choose_format(call) ? CLI_OK : CLI_USAGE;
}

static json_t *track_json(const struct record_track *track, bool whole)
{
    const struct flow_info *info = &track->follower.flow->info;
    const struct record_totals *totals = &track->totals;
    char description[FORMAT_TEXT_SIZE];

    return json_pack("{ss ss ss sI so? sI sI sI sI sb}", "id", info->id, "format",
                     flow_describe(info, description), "unit", flow_unit_name(info), "units",
                     (json_int_t)totals->units, "first_index",
                     totals->units ? json_integer((json_int_t)totals->first_index) : NULL,
                     "missing", (json_int_t)totals->missing, "filled", (json_int_t)totals->filled,
                     "gaps", (json_int_t)totals->gaps, "new_runs",
                     (json_int_t)totals->discontinuities, "whole", whole);
}

/* Prints one flow's totals. Returns whether its recording is complete. */
static bool report_track(const struct record_track *track, enum record_end end)
{
    const char *unit = flow_unit_name(&track->follower.flow->info);
    const struct record_totals *totals = &track->totals;

    if (totals->units > 0)
        cli_note("recorded %" PRIu64 " %ss from index %" PRIu64, totals->units, unit,
                 totals->first_index);
    else if (end != RECORD_FAILED)
        cli_note("recorded nothing of flow %s", track->follower.flow->info.id);
    if (totals->missing > 0)
        cli_note("missing: %" PRIu64 " %ss in %" PRIu64 " gaps, of which %" PRIu64
                 " were filled in",
                 totals->missing, unit, totals->gaps, totals->filled);
    if (totals->lost_start)
        cli_note("the flow's start had left the ring already; 'weft play --delay' leaves time");
    return end != RECORD_FAILED && !totals->missing && !totals->discontinuities &&
           !totals->lost_start && (totals->units > 0 || end != RECORD_FLOW_ENDED);
}

/* Prints the totals. Returns whether the recording is complete. */
static bool report(const struct record_call *call, const struct record_tracks *set,
                   enum record_end end)
{
    static const char *const ends[] = {
        [RECORD_COUNT_REACHED] = "count", [RECORD_FLOW_ENDED] = "flow_ended",
        [RECORD_STOPPED] = "signal",      [RECORD_READER_LEFT] = "reader_left",
        [RECORD_FAILED] = "failure",
    };
    const struct record_options *options = &call->options;
    const bool fell_short =
        end == RECORD_FLOW_ENDED && (options->count != UINT64_MAX || options->duration_ns);
    json_t *flows = json_array();
    bool whole = !fell_short;

    for (size_t i = 0; i < set->count; i++) {
        const bool track_is_whole = report_track(&set->tracks[i], end);
        json_array_append_new(flows, track_json(&set->tracks[i], track_is_whole));
        whole &= track_is_whole;
    }
    if (fell_short && options->duration_ns)
        cli_note("a flow ended before %g s", (double)options->duration_ns / (double)NS_PER_S);
    else if (fell_short)
        cli_note("a flow ended before %" PRIu64 " %ss", options->count,
                 flow_unit_name(&set->tracks[0].follower.flow->info));
    if (call->json) {
        json_t *totals = track_json(&set->tracks[0], whole);
        json_object_update_new(totals, json_pack("{ss sO}", "end", ends[end], "flows", flows));
        cli_print_json(totals);
    }
    json_decref(flows);
    return whole;
}

static bool can_hold(const char *format, const struct flow_info *info)
{
    const bool is_whole_rate_sound =
        client_kind(info->format.kind)->fits_wav &&
        info->format.rate.numerator % info->format.rate.denominator == 0;

    return (format == formats[FORMAT_RAW] && !flow_has_events(info)) || is_whole_rate_sound ||
           (is_container(format) && info->format.kind == MXL_DATA_FORMAT_VIDEO);
}

static bool is_video(const struct found_flow *found)
{
    return found->flow.info.format.kind == MXL_DATA_FORMAT_VIDEO;
}

/* Video goes before the other tracks, so that the recording starts and ends with a whole frame. */
static void add_track(struct record_tracks *set, const struct found_flow *found)
{
    size_t at = set->count++;

    for (; at > 0 && is_video(found) && !is_video(set->flows[at - 1]); at--)
        set->flows[at] = set->flows[at - 1];
    set->flows[at] = found;
}

/* Makes a track of each flow that the format can hold. */
static bool choose_flows(const struct record_call *call, struct found_flows *found,
                         struct record_tracks *set)
{
    const char *format = call->format == formats[FORMAT_WAV] ? "WAV" : call->format;
    char description[FORMAT_TEXT_SIZE];

    for (struct found_flow *flow = found->flows; flow < found->flows + found->count; flow++) {
        struct flow_info *info = &flow->flow.info;
        info->file_lacks_key = call->no_key;
        if (can_hold(call->format, info)) {
            add_track(set, flow);
            continue;
        }
        weft_error_set("flow %s is %s, which %s cannot hold%s", info->id,
                       flow_describe(info, description), format,
                       flow_has_events(info) ? "; 'weft dump --json' records it" : "");
        if (flow->is_named)
            return false;
        cli_note("%s: leaving it out", weft_last_error());
    }
    if (set->count > 1 && !is_container(call->format))
        return FAIL(false, "%s holds one flow, and these are %zu; use mov, mkv, nut or mp4", format,
                    set->count);
    return set->count > 0 || FAIL(false, "there is nothing to record");
}

static struct media_sink *open_sink(struct record_call *call, const struct record_tracks *set,
                                    struct media_output *output)
{
    if (!call->ffmpeg)
        return raw_sink_create(output, &set->flows[0]->flow.info,
                               call->format == formats[FORMAT_WAV]);
    call->mux.output = output;
    call->mux.format = call->format;
    call->mux.count = set->count;
    for (size_t i = 0; i < set->count; i++)
        call->mux.tracks[i] = &set->flows[i]->flow.info;
    return call->ffmpeg->open_muxer(&call->mux);
}

static enum record_end note_failure(void)
{
    cli_note("%s", weft_last_error());
    return RECORD_FAILED;
}

static int record_flows(struct record_call *call, struct found_flows *found)
{
    struct record_tracks set = {0};
    struct media_output output;
    char description[FORMAT_TEXT_SIZE];

    if (!choose_flows(call, found, &set) || !output_open(&output, call->output, cli_stopping))
        return cli_fail("%s", weft_last_error());
    /* A player would take real time to play the filler, and a raw stream has no sync to keep. */
    if (!call->gaps_given)
        call->options.gaps = output.is_file || call->ffmpeg ? GAPS_FILL : GAPS_SKIP;
    struct media_sink *sink = open_sink(call, &set, &output);
    if (!sink) {
        note_failure();
        output_close(&output);
        return CLI_FAILED;
    }
    /* The followers start last, because opening an encoder can take longer than a ring lasts. */
    for (size_t i = 0; i < set.count; i++) {
        follower_start(&set.tracks[i].follower, &set.flows[i]->flow, set.flows[i]->is_new);
        cli_note("recording %s to %s", flow_describe(&set.flows[i]->flow.info, description),
                 output.name);
    }
    enum record_end end = record(set.tracks, set.count, sink, &call->options);
    if (end == RECORD_FAILED)
        note_failure();
    if (!sink->close(sink))
        end = note_failure();
    if (!output_close(&output))
        end = note_failure();
    return report(call, &set, end) ? CLI_OK : CLI_FAILED;
}

static int run(int argc, char **argv)
{
    struct record_call call = {
        .query.stopping = cli_stopping,
        .options = {.count = UINT64_MAX,
                    .timeout_ns = CLOCK_NEVER,
                    .buffer_ns = 4 * NS_PER_S,
                    .stopping = cli_stopping},
    };
    struct found_flows found;

    if (parse(argc, argv, &call) != CLI_OK)
        return CLI_USAGE;
    if (is_container(call.format) && !(call.ffmpeg = ffmpeg_module_load()))
        return cli_fail("writing %s needs FFmpeg: %s", call.format, weft_last_error());
    cli_catch_signals();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    if (call.wait) {
        call.query.deadline_ns = clock_deadline(call.options.timeout_ns);
        cli_note("waiting for %s %s in %s", call.query.group ? "group" : "flow",
                 call.query.group ? call.query.group : call.query.names[0], call.query.domain);
    }
    const int status = lookup_flows(&call.query, &found) ? record_flows(&call, &found)
                                                         : cli_fail("%s", weft_last_error());
    lookup_close(&found);
    return status;
}

const struct command command_record = {
    .name = "record",
    .summary = "record flows to a file or a pipe",
    .help = help,
    .run = run,
};
