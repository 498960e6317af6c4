/* A sink that writes its tracks into one container, with their positions as timestamps. */
#include <string.h>

#include "playout/ffmpeg/colour.h"
#include "playout/ffmpeg/encoder.h"

enum {
    IO_BUFFER_SIZE = 1 << 18
};

struct container {
    const char *name, *muxer;
    const char *video_codec, *audio_codec; /* if it cannot hold v210 and floats */
    const char *options;
    bool patches_buffer; /* it goes back in the I/O buffer to fill in sizes, even on a pipe */
};

/*
 * The options make each muxer write complete pieces as it goes, so that a recording that is killed
 * can be played, and a pipe needs no seek. Large pieces would be gathered in memory first.
 */
#define FRAGMENTS "frag_duration=250000:frag_size=1000000:movflags=empty_moov+default_base_moof"
static const struct container containers[] = {
    {"mov", "mov", .options = FRAGMENTS "+write_colr", .patches_buffer = true},
    {"mkv", "matroska",
     .options = "cluster_time_limit=250:cluster_size_limit=1000000:write_crc32=0"},
    {"nut", "nut", .options = ""},
    /* With the header delayed, it can have the edit lists that make up for the encoders' delays. */
    {"mp4", "mp4", .video_codec = "libx264", .audio_codec = "aac",
     .options = FRAGMENTS "+write_colr+delay_moov:use_editlist=1", .patches_buffer = true},
};

struct mux_track {
    const struct flow_info *info;
    AVStream *stream;
    struct encoder encoder; /* closed if units are written as they are */
};

struct muxer {
    struct media_sink sink;
    struct media_output *output;
    AVFormatContext *format;
    AVPacket *packet;
    bool has_header, has_encoder;
    char write_error[512]; /* the output's first failure, or empty */
    size_t count;
    struct mux_track tracks[];
};

static int fail_output(struct muxer *muxer)
{
    snprintf(muxer->write_error, sizeof muxer->write_error, "%s", weft_last_error());
    return AVERROR(EIO);
}

static int write_bytes(void *opaque, ffmpeg_written_byte *bytes, int size)
{
    struct muxer *muxer = opaque;

    if (*muxer->write_error)
        return AVERROR(EIO);
    return output_write(muxer->output, bytes, (size_t)size) ? size : fail_output(muxer);
}

static int64_t seek_bytes(void *opaque, int64_t offset, int whence)
{
    struct muxer *muxer = opaque;

    if (whence != SEEK_SET || offset < 0)
        return AVERROR(EINVAL);
    return output_seek(muxer->output, (uint64_t)offset) ? offset : fail_output(muxer);
}

static bool check(const struct muxer *muxer, int code)
{
    if (*muxer->write_error)
        return FAIL(false, "%s", muxer->write_error);
    return code >= 0 || FAIL_AV(false, code, "cannot write %s", muxer->output->name);
}

/* The recorder has interleaved the units. Only an encoder's delay can undo that. */
static bool write_packet(struct muxer *muxer, const struct mux_track *track)
{
    AVPacket *packet = muxer->packet;

    packet->stream_index = track->stream->index;
    av_packet_rescale_ts(packet, av_inv_q(ffmpeg_rational(timebase_of(track->info))),
                         track->stream->time_base);
    const int code = muxer->has_encoder ? av_interleaved_write_frame(muxer->format, packet)
                                        : av_write_frame(muxer->format, packet);
    av_packet_unref(packet);
    return check(muxer, code);
}

static bool encode(struct muxer *muxer, struct mux_track *track, uint64_t position,
                   const void *units, size_t count)
{
    int code;

    if (!encoder_send(&track->encoder, position, units, count))
        return false;
    while ((code = encoder_receive(&track->encoder, muxer->packet)) >= 0) {
        if (track->info->format.kind == MXL_DATA_FORMAT_VIDEO)
            muxer->packet->duration = 1;
        if (!write_packet(muxer, track))
            return false;
    }
    return code == AVERROR(EAGAIN) ||
           FAIL_AV(false, code, "cannot encode flow %s", track->info->id);
}

static bool muxer_write(struct media_sink *sink, size_t number, uint64_t position,
                        const void *units, size_t count)
{
    struct muxer *muxer = CONTAINER_OF(sink, struct muxer, sink);
    struct mux_track *track = &muxer->tracks[number];
    AVPacket *packet = muxer->packet;

    if (!muxer->has_header && !check(muxer, avformat_write_header(muxer->format, NULL)))
        return false;
    muxer->has_header = true;
    if (track->encoder.codec)
        return encode(muxer, track, position, units, count);
    packet->data = (uint8_t *)units;
    packet->size = (int)(count * flow_unit_size(track->info));
    packet->pts = packet->dts = (int64_t)position;
    packet->duration = (int64_t)count;
    packet->flags = AV_PKT_FLAG_KEY;
    return write_packet(muxer, track);
}

static bool finish(struct muxer *muxer)
{
    bool flushed = true;

    for (size_t i = 0; i < muxer->count && flushed; i++)
        flushed = !muxer->tracks[i].encoder.codec || encode(muxer, &muxer->tracks[i], 0, NULL, 0);
    return check(muxer, av_write_trailer(muxer->format)) && flushed;
}

static bool muxer_close(struct media_sink *sink)
{
    struct muxer *muxer = CONTAINER_OF(sink, struct muxer, sink);
    /* A write that failed has been reported, and a pipe's reader may leave at any time. */
    const bool finished =
        !muxer->has_header || *muxer->write_error || finish(muxer) || muxer->output->abandoned;
    AVIOContext *io = muxer->format ? muxer->format->pb : NULL;

    for (size_t i = 0; i < muxer->count; i++)
        encoder_close(&muxer->tracks[i].encoder);
    avformat_free_context(muxer->format);
    if (io)
        av_freep(&io->buffer);
    avio_context_free(&io);
    av_packet_free(&muxer->packet);
    free(muxer);
    return finished;
}

static void describe_video(const struct flow_info *info, AVStream *stream)
{
    /* Woven fields, as QuickTime and Matroska name them. */
    static const enum AVFieldOrder orders[] = {AV_FIELD_PROGRESSIVE, AV_FIELD_TB, AV_FIELD_BT};
    AVCodecParameters *media = stream->codecpar;

    media->codec_type = AVMEDIA_TYPE_VIDEO;
    media->codec_id = AV_CODEC_ID_V210;
    media->format = V210_PLANAR(false);
    media->width = (int)info->format.frame_width;
    media->height = (int)format_frame_height(&info->format);
    media->bits_per_coded_sample = 20;
    media->field_order = orders[info->format.field_order];
    colour_to_stream(info, media);
    stream->avg_frame_rate = stream->r_frame_rate = av_inv_q(stream->time_base);
}

static void describe_audio(const struct flow_info *info, AVStream *stream)
{
    const bool is_wide = info->format.sample_size == sizeof(double);
    const int channels = (int)info->format.channel_count;
    AVCodecParameters *media = stream->codecpar;

    media->codec_type = AVMEDIA_TYPE_AUDIO;
    media->codec_id = is_wide ? AV_CODEC_ID_PCM_F64LE : AV_CODEC_ID_PCM_F32LE;
    media->format = is_wide ? AV_SAMPLE_FMT_DBL : AV_SAMPLE_FMT_FLT;
    media->sample_rate = stream->time_base.den;
    media->bits_per_coded_sample = 8 * (int)info->format.sample_size;
    media->block_align = (int)flow_unit_size(info);
    /* A flow does not say which loudspeakers its channels are for. */
    media->ch_layout = (AVChannelLayout){AV_CHANNEL_ORDER_UNSPEC, .nb_channels = channels};
    if (channels <= 2)
        av_channel_layout_default(&media->ch_layout, channels);
}

/* Returns the name of the track's encoder, or NULL if its units are written as they are. */
static const char *choose_codec(const struct mux_request *request,
                                const struct container *container, const struct flow_info *info)
{
    if (info->format.kind == MXL_DATA_FORMAT_AUDIO)
        return request->audio_codec ? request->audio_codec : container->audio_codec;
    if (request->video_codec)
        return strcmp(request->video_codec, "v210") == 0 ? NULL : request->video_codec;
    if (container->video_codec)
        return container->video_codec;
    /* No container has a name for v210a. FFV1 is lossless, and has an alpha plane. */
    return v210_has_key(info) ? "ffv1" : NULL;
}

static bool add_track(struct muxer *muxer, const struct flow_info *info, const char *codec)
{
    struct mux_track *track = &muxer->tracks[muxer->count++];
    AVStream *stream = avformat_new_stream(muxer->format, NULL);

    if (!stream)
        return FAIL(false, "no memory for a track");
    *track = (struct mux_track){.info = info, .stream = stream};
    stream->time_base = av_inv_q(ffmpeg_rational(timebase_of(info)));
    av_dict_set(&stream->metadata, "title", info->label, 0);
    (info->format.kind == MXL_DATA_FORMAT_VIDEO ? describe_video : describe_audio)(info, stream);
    if (!codec && v210_has_key(info))
        return FAIL(false, "v210 cannot hold the key of flow %s; add --no-key", info->id);
    muxer->has_encoder |= codec != NULL;
    return !codec ||
           encoder_open(&track->encoder, info, codec, muxer->format->oformat, stream->codecpar);
}

static bool open_io(struct muxer *muxer, const struct container *container)
{
    uint8_t *buffer = av_malloc(IO_BUFFER_SIZE);
    AVIOContext *io = buffer
                          ? avio_alloc_context(buffer, IO_BUFFER_SIZE, 1, muxer, NULL, write_bytes,
                                               output_can_seek(muxer->output) ? seek_bytes : NULL)
                          : NULL;

    if (!io) {
        av_free(buffer);
        return FAIL(false, "no memory to write %s", muxer->output->name);
    }
    /* Where possible, a frame is written from where it lies, and not through the buffer. */
    io->direct = !container->patches_buffer;
    muxer->format->pb = io;
    muxer->format->flush_packets = true;
    muxer->format->max_interleave_delta = 2 * (int64_t)AV_TIME_BASE;
    return true;
}

static bool set_up(struct muxer *muxer, const struct mux_request *request)
{
    const struct container *container = containers;
    AVDictionary *options = NULL;

    while (strcmp(container->name, request->format) != 0)
        if (++container == containers + COUNT_OF(containers))
            return FAIL(false, "there is no container '%s'", request->format);
    int code = avformat_alloc_output_context2(&muxer->format, NULL, container->muxer, NULL);
    muxer->packet = av_packet_alloc();
    if (!check(muxer, muxer->packet ? code : AVERROR(ENOMEM)) || !open_io(muxer, container))
        return false;
    for (size_t i = 0; i < request->count; i++)
        if (!add_track(muxer, request->tracks[i],
                       choose_codec(request, container, request->tracks[i])))
            return false;
    av_dict_parse_string(&options, container->options, "=", ":", 0);
    code = avformat_init_output(muxer->format, &options);
    av_dict_free(&options);
    return check(muxer, code);
}

struct media_sink *muxer_open(const struct mux_request *request)
{
    struct muxer *muxer = calloc(1, sizeof *muxer + request->count * sizeof *muxer->tracks);

    if (!muxer)
        return FAIL(NULL, "no memory to write %s", request->output->name);
    muxer->sink = (struct media_sink){muxer_write, muxer_close, request->output};
    muxer->output = request->output;
    if (set_up(muxer, request))
        return &muxer->sink;
    muxer_close(&muxer->sink);
    return NULL;
}
