#include "playout/ffmpeg/decoder.h"

#include "base/log.h"
#include "base/text.h"
#include "format/definition.h"

static const AVCodec *find_codec(const AVStream *stream)
{
    const enum AVCodecID id = stream->codecpar->codec_id;
    const AVDictionaryEntry *alpha = av_dict_get(stream->metadata, "alpha_mode", NULL, 0);
    const AVCodec *codec = NULL;

    /* Only libvpx decodes the alpha channel of WebM. */
    if (alpha && alpha->value[0] == '1' && (id == AV_CODEC_ID_VP8 || id == AV_CODEC_ID_VP9))
        codec = avcodec_find_decoder_by_name(id == AV_CODEC_ID_VP8 ? "libvpx" : "libvpx-vp9");
    return codec ? codec : avcodec_find_decoder(id);
}

bool decoder_open(struct decoder *decoder, struct demuxer *demuxer, const AVStream *stream)
{
    const enum AVCodecID id = stream->codecpar->codec_id;
    const AVCodec *codec = find_codec(stream);

    *decoder = (struct decoder){
        .demuxer = demuxer, .filled_ns = INT64_MIN, .queue = demuxer_add(demuxer, stream)};
    if (!codec)
        return FAIL(false, "FFmpeg has no decoder for its codec, %s",
                    id == AV_CODEC_ID_NONE ? av_fourcc2str(stream->codecpar->codec_tag)
                                           : avcodec_get_name(id));
    decoder->frame = av_frame_alloc();
    decoder->codec = avcodec_alloc_context3(codec);
    if (!decoder->frame || !decoder->codec)
        return FAIL(false, "no memory for a decoder");
    int code = avcodec_parameters_to_context(decoder->codec, stream->codecpar);
    decoder->codec->pkt_timebase = stream->time_base;
    decoder->codec->max_pixels = (int64_t)DEFINITION_MAX_SIDE * DEFINITION_MAX_SIDE;
    /* Threads delay frames, which copied packets of v210 would then overtake. */
    decoder->codec->thread_count = id == AV_CODEC_ID_V210 ? 1 : 0;
    if (code >= 0)
        code = avcodec_open2(decoder->codec, codec, NULL);
    return code >= 0 || FAIL_AV(false, code, "cannot decode %s", codec->name);
}

void decoder_close(struct decoder *decoder)
{
    av_frame_free(&decoder->frame);
    avcodec_free_context(&decoder->codec);
}

/* A live stream is joined anywhere, so what cannot be decoded before its first frame is no fault.
 */
static void note_damage(struct decoder *decoder, const char *cause)
{
    text_copy(decoder->fault, sizeof decoder->fault, cause);
    if (decoder->frames > 0 && !reader_is_stopping(&decoder->demuxer->reader) &&
        decoder->damaged++ == 0)
        weft_log(WEFT_LOG_WARNING, "%s is damaged at %.2f s: %s", decoder->demuxer->reader.name,
                 (double)(decoder->next_ns - decoder->offset_ns) / (double)NS_PER_S, cause);
}

static void set_time(struct decoder *decoder, int64_t timestamp)
{
    const AVFrame *frame = decoder->frame;

    decoder->time_ns = timestamp == AV_NOPTS_VALUE
                           ? MAX(decoder->next_ns, decoder->offset_ns)
                           : decoder->offset_ns + ffmpeg_ns(timestamp, decoder->queue->time_base);
    decoder->next_ns =
        decoder->time_ns + (frame->sample_rate > 0
                                ? ffmpeg_ns(frame->nb_samples, (AVRational){1, frame->sample_rate})
                                : decoder->period_ns);
    decoder->frames++;
}

/* Makes the frame that a decoder would, but for its format and planes. */
static void wrap_packet(struct decoder *decoder, AVPacket *packet)
{
    const AVCodecContext *codec = decoder->codec;
    AVFrame *frame = decoder->frame;

    frame->buf[0] = packet->buf;
    packet->buf = NULL;
    frame->data[0] = packet->data;
    frame->width = codec->width;
    frame->height = codec->height;
    frame->colorspace = codec->colorspace;
    frame->color_trc = codec->color_trc;
    set_time(decoder, packet->pts != AV_NOPTS_VALUE ? packet->pts : packet->dts);
}

static void feed(struct decoder *decoder, struct queued_packet *taken)
{
    AVPacket *packet = taken->packet;

    decoder->starts_pass |= taken->offset_ns != decoder->offset_ns;
    decoder->offset_ns = taken->offset_ns;
    if (!packet) {
        decoder->end_ns = taken->end_ns;
        avcodec_send_packet(decoder->codec, NULL);
        return;
    }
    if (packet->pts != AV_NOPTS_VALUE &&
        taken->offset_ns + ffmpeg_ns(packet->pts, decoder->queue->time_base) < decoder->filled_ns)
        note_damage(decoder, "a stream lies too far behind the others, so its media came too late");
    if (packet->flags & AV_PKT_FLAG_CORRUPT)
        note_damage(decoder, "a packet is incomplete");
    if ((size_t)packet->size == decoder->copy_size) {
        if (!(packet->flags & AV_PKT_FLAG_DISCARD))
            wrap_packet(decoder, packet);
    } else {
        const int code = avcodec_send_packet(decoder->codec, packet);
        if (code < 0)
            note_damage(decoder, ffmpeg_cause(code));
    }
    av_packet_free(&packet);
}

enum decode_event decoder_peek(struct decoder *decoder, int64_t wanted_ns)
{
    AVFrame *frame = decoder->frame;
    struct queued_packet taken;

    while (!frame->buf[0]) {
        const int code = avcodec_receive_frame(decoder->codec, frame);
        if (code >= 0) {
            if (frame->decode_error_flags || frame->flags & AV_FRAME_FLAG_CORRUPT)
                note_damage(decoder, "the decoder concealed errors");
            set_time(decoder, frame->best_effort_timestamp);
            break;
        }
        if (code == AVERROR_EOF) {
            avcodec_flush_buffers(decoder->codec);
        } else if (code != AVERROR(EAGAIN)) {
            note_damage(decoder, ffmpeg_cause(code));
            if (code != AVERROR(ENOMEM) && !reader_is_stopping(&decoder->demuxer->reader))
                continue;
        }
        const enum demux_event event =
            demuxer_take(decoder->demuxer, decoder->queue, wanted_ns, &taken);
        if (event == DEMUX_NOTHING)
            decoder->filled_ns = wanted_ns;
        if (event != DEMUX_PACKET)
            return event == DEMUX_NOTHING ? DECODE_NOTHING : DECODE_END;
        feed(decoder, &taken);
    }
    return DECODE_FRAME;
}
