/* Opens a clip: chooses its streams, and the moment at which they all start. */
#include <inttypes.h>

#include "base/log.h"
#include "playout/ffmpeg/stream_source.h"
#include "playout/heap.h"

/* Streams whose first timestamps are this close start together: Matroska counts milliseconds. */
#define SAME_START_NS ((int64_t)NS_PER_MS)

struct open_clip {
    struct clip clip;
    struct clip_request request;
    struct demuxer demuxer;
    struct decoder decoders[CLIP_STREAM_LIMIT];
    size_t decoder_count;
    struct stream_source *sources[CLIP_STREAM_LIMIT]; /* as many as the clip has streams */
    char refusal[512];                                /* why the latest stream was left out */
};

static void leave_out(struct open_clip *open, struct decoder *decoder)
{
    if (*open->refusal)
        weft_log(WEFT_LOG_WARNING, "leaving out %s", open->refusal);
    snprintf(open->refusal, sizeof open->refusal, "stream %d of %s: %s", decoder->queue->stream,
             open->demuxer.reader.name, weft_last_error());
    demuxer_drop(&open->demuxer, decoder->queue);
}

static bool add_decoders(struct open_clip *open, enum AVMediaType type)
{
    const AVFormatContext *format = open->demuxer.reader.format;

    for (unsigned i = 0; i < format->nb_streams; i++) {
        const AVStream *stream = format->streams[i];
        /* An attached picture is an album's cover, and not video. */
        if (stream->codecpar->codec_type != type ||
            stream->disposition & AV_DISPOSITION_ATTACHED_PIC)
            continue;
        if (open->decoder_count == CLIP_STREAM_LIMIT)
            return FAIL(false, "%s has more than the limit of %d streams",
                        open->demuxer.reader.name, CLIP_STREAM_LIMIT);
        struct decoder *decoder = &open->decoders[open->decoder_count++];
        if (!decoder_open(decoder, &open->demuxer, stream))
            leave_out(open, decoder);
    }
    return true;
}

static void add_source(struct open_clip *open, struct decoder *decoder)
{
    AVStream *stream = open->demuxer.reader.format->streams[decoder->queue->stream];
    const bool leads = open->clip.count == 0 || !open->sources[0]->decoder->queue->is_video;
    struct stream_source *source =
        decoder->queue->is_video ? video_source_create(decoder, stream)
                                 : audio_source_create(decoder, open->decoder_count == 1, leads);

    if (!source) {
        leave_out(open, decoder);
        return;
    }
    open->sources[open->clip.count] = source;
    open->clip.streams[open->clip.count++] = (struct clip_stream){source->params, &source->source};
}

/*
 * The origin is a whole number of the first stream's units before that stream's first, so that its
 * frames keep their exact times. It is early enough for every other stream to be played whole.
 */
static int64_t choose_origin(const struct open_clip *open)
{
    const mxlRational rate = open->sources[0]->params.rate;
    const int64_t first = open->sources[0]->decoder->time_ns;
    int64_t lead = 0;

    for (size_t i = 1; i < open->clip.count; i++)
        lead = MAX(lead, first - open->sources[i]->decoder->time_ns);
    int64_t units = timebase_convert(lead, TIMEBASE_NS, rate);
    units += timebase_convert(units, rate, TIMEBASE_NS) < lead - SAME_START_NS;
    return first - timebase_convert(units, rate, TIMEBASE_NS);
}

static bool fail_without_streams(const struct open_clip *open)
{
    const AVFormatContext *format = open->demuxer.reader.format;
    const bool must_seek = format->iformat == av_find_input_format("mov") && !format->pb->seekable;

    return FAIL(false, "cannot play %s%s", open->refusal,
                must_seek ? ". If its index is at its end, it must be played from a file, or be "
                            "written with 'ffmpeg -movflags faststart'"
                          : "");
}

static bool open_streams(struct open_clip *open)
{
    if (!add_decoders(open, AVMEDIA_TYPE_VIDEO) || !add_decoders(open, AVMEDIA_TYPE_AUDIO))
        return false;
    for (size_t i = 0; i < open->decoder_count; i++)
        if (open->decoders[i].queue->stream >= 0)
            add_source(open, &open->decoders[i]);
    if (open->decoder_count == 0)
        return FAIL(false, "%s has no video or audio", open->demuxer.reader.name);
    if (open->clip.count == 0)
        return fail_without_streams(open);
    if (*open->refusal)
        weft_log(WEFT_LOG_WARNING, "leaving out %s", open->refusal);

    const int64_t origin = choose_origin(open);
    for (size_t i = 0; i < open->clip.count; i++)
        open->sources[i]->origin_ns = origin;
    return demuxer_start(&open->demuxer, origin, open->sources[0]->params.rate);
}

static void destroy(struct open_clip *open)
{
    for (size_t i = 0; i < open->clip.count; i++)
        open->sources[i]->destroy(open->sources[i]);
    for (size_t i = 0; i < open->decoder_count; i++)
        decoder_close(&open->decoders[i]);
    free(open);
}

enum clip_status clip_open(const struct clip_request *request, struct clip **clip)
{
    struct open_clip *open = calloc(1, sizeof *open);

    if (!open)
        return FAIL(CLIP_FAILED, "no memory to read a clip");
    heap_keep_frames();
    open->request = *request;
    enum clip_status status = demuxer_open(&open->demuxer, &open->request);
    if (status == CLIP_OPEN && !open_streams(open))
        status = CLIP_FAILED;
    if (status == CLIP_OPEN) {
        *clip = &open->clip;
    } else {
        demuxer_close(&open->demuxer);
        destroy(open);
    }
    return status;
}

bool clip_close(struct clip *clip)
{
    struct open_clip *open = CONTAINER_OF(clip, struct open_clip, clip);
    const struct demuxer *demuxer = &open->demuxer;
    uint64_t damaged = 0;

    demuxer_close(&open->demuxer);
    for (size_t i = 0; i < open->decoder_count; i++)
        damaged += open->decoders[i].damaged;
    const bool is_whole = damaged == 0 && !*demuxer->error;
    if (*demuxer->error)
        weft_error_set("%s", demuxer->error);
    else if (damaged > 0)
        weft_error_set("%s is damaged in %" PRIu64 " place%s", demuxer->reader.name, damaged,
                       damaged == 1 ? "" : "s");
    destroy(open);
    return is_whole;
}
