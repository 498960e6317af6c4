/* Converts sound to floats at the flow's rate, and keeps it where its timestamps put it. */
#include <libswresample/swresample.h>
#include <string.h>

#include "playout/ffmpeg/stream_source.h"

/*
 * How far sound may be from its timestamps before it is moved, which makes a break in it. Steady
 * timestamps are believed. Those of a live capture may jitter, and those of Vorbis always do.
 */
#define PCM_TOLERANCE_NS (2 * (int64_t)NS_PER_MS)    /* Matroska rounds to milliseconds */
#define CODED_TOLERANCE_NS (15 * (int64_t)NS_PER_MS) /* less than one lost frame of AAC */
#define JITTER_TOLERANCE_NS (100 * (int64_t)NS_PER_MS)

enum {
    STEADY_FRAMES = 8, /* without jitter, after which timestamps are believed again */
    BROADCAST_RATE = 48000,
};

struct audio_source {
    struct stream_source stream;
    bool is_alone;
    bool is_placed;   /* the samples so far give the position of the next frame */
    int64_t slip_ns;  /* of a lone stream: how far gapless loops have left its timestamps behind */
    int64_t error_ns; /* how much later the latest frame's timestamp was than its place */
    unsigned unsteady_for; /* frames */
    SwrContext *resampler;
    AVFrame *model;   /* has the format that the resampler was made for, but no samples */
    AVFrame *pending; /* converted samples, of which the first belongs at `pending_at` */
    int64_t pending_at;
    uint8_t *units;
    unsigned units_size;
};

static int64_t pending_end(const struct audio_source *audio)
{
    return audio->pending_at + audio->pending->nb_samples;
}

/* Replaces the pending samples by those of `frame`, or if that is NULL by the resampler's last. */
static bool resample(struct audio_source *audio, const AVFrame *frame)
{
    const struct flow_params *params = &audio->stream.params;
    AVFrame *out = audio->pending;
    int code = 0;

    audio->pending_at = pending_end(audio);
    av_frame_unref(out);
    out->format = AV_SAMPLE_FMT_FLT;
    out->sample_rate = (int)params->rate.numerator;
    if (audio->model->ch_layout.nb_channels == (int)params->channels)
        code = av_channel_layout_copy(&out->ch_layout, &audio->model->ch_layout);
    else
        av_channel_layout_default(&out->ch_layout, (int)params->channels);
    if (code >= 0 && !swr_is_initialized(audio->resampler)) {
        code = swr_config_frame(audio->resampler, out, frame);
        code = code < 0 ? code : swr_init(audio->resampler);
    }
    out->nb_samples = swr_get_out_samples(audio->resampler, frame ? frame->nb_samples : 0) + 1;
    if (code >= 0)
        code = av_frame_get_buffer(out, 0);
    if (code >= 0)
        code = swr_convert(audio->resampler, out->data, out->nb_samples,
                           frame ? (const uint8_t **)frame->extended_data : NULL,
                           frame ? frame->nb_samples : 0);
    out->nb_samples = MAX(code, 0);
    if (!frame)
        swr_close(audio->resampler);
    return code >= 0 || FAIL_AV(false, code, "cannot convert the sound");
}

static bool is_like_model(const struct audio_source *audio, const AVFrame *frame)
{
    return frame->format == audio->model->format &&
           frame->sample_rate == audio->model->sample_rate &&
           av_channel_layout_compare(&frame->ch_layout, &audio->model->ch_layout) == 0;
}

static bool set_model(struct audio_source *audio, const AVFrame *frame)
{
    audio->model->format = frame->format;
    audio->model->sample_rate = frame->sample_rate;
    return av_channel_layout_copy(&audio->model->ch_layout, &frame->ch_layout) >= 0 ||
           FAIL(false, "no memory for the sound");
}

static int64_t tolerance_of(const struct audio_source *audio)
{
    const enum AVCodecID id = audio->stream.decoder->codec->codec_id;

    if (audio->unsteady_for > 0 || id == AV_CODEC_ID_VORBIS)
        return JITTER_TOLERANCE_NS;
    return av_get_exact_bits_per_sample(id) > 0 ? PCM_TOLERANCE_NS : CODED_TOLERANCE_NS;
}

static void watch_jitter(struct audio_source *audio, int64_t error)
{
    if (llabs(error - audio->error_ns) > PCM_TOLERANCE_NS)
        audio->unsteady_for = STEADY_FRAMES;
    else if (audio->unsteady_for > 0)
        audio->unsteady_for--;
    audio->error_ns = audio->is_placed ? error : 0;
}

/* Takes the decoder's frame. Before a break, it first takes what the resampler still holds. */
static bool take_frame(struct audio_source *audio)
{
    struct stream_source *stream = &audio->stream;
    struct decoder *decoder = stream->decoder;
    const mxlRational rate = stream->params.rate;
    const int64_t time = decoder->time_ns + audio->slip_ns - stream->origin_ns;
    const int64_t error = time - timebase_convert(pending_end(audio), rate, TIMEBASE_NS);

    if (decoder->starts_pass && audio->is_alone)
        audio->slip_ns -= error;
    else if (decoder->starts_pass || llabs(error) > tolerance_of(audio))
        audio->is_placed = false;
    decoder->starts_pass = false;
    if (swr_is_initialized(audio->resampler) &&
        (!audio->is_placed || !is_like_model(audio, decoder->frame)))
        return resample(audio, NULL);

    if (!set_model(audio, decoder->frame) || !resample(audio, decoder->frame))
        return false;
    watch_jitter(audio, error);
    if (!audio->is_placed)
        audio->pending_at = timebase_convert(time, TIMEBASE_NS, rate);
    audio->is_placed = true;
    av_frame_unref(decoder->frame);
    return true;
}

/* Adds up to `room` units at `out`, and their number to `*got`. `*ended` is set at the end. */
static bool advance(struct audio_source *audio, uint8_t *out, size_t room, size_t *got, bool *ended)
{
    struct stream_source *stream = &audio->stream;
    const size_t unit_size = stream->params.channels * sizeof(float);
    const int64_t offset = stream->position - audio->pending_at;
    size_t count = room;

    if (offset < 0) {
        count = MIN(room, (size_t)-offset);
        memset(out, 0, count * unit_size);
    } else if (offset < audio->pending->nb_samples) {
        count = MIN(room, (size_t)(audio->pending->nb_samples - offset));
        memcpy(out, audio->pending->data[0] + (size_t)offset * unit_size, count * unit_size);
    } else {
        const enum decode_event event =
            decoder_peek(stream->decoder, stream_time(stream) - audio->slip_ns);
        if (event == DECODE_FRAME)
            return take_frame(audio);
        if (swr_is_initialized(audio->resampler))
            return resample(audio, NULL);
        audio->is_placed = false;
        *ended = event == DECODE_END;
        count = *ended ? 0 : room;
        memset(out, 0, count * unit_size);
    }
    stream->position += (int64_t)count;
    *got += count;
    return true;
}

static bool audio_read(struct media_source *source, size_t wanted, const void **units, size_t *got)
{
    struct audio_source *audio = CONTAINER_OF(source, struct audio_source, stream.source);
    const size_t unit_size = audio->stream.params.channels * sizeof(float);
    bool ended = false;

    av_fast_malloc(&audio->units, &audio->units_size, wanted * unit_size);
    if (!audio->units)
        return FAIL(false, "no memory for the sound");
    *units = audio->units;
    for (*got = 0; *got < wanted && !ended;)
        if (!advance(audio, audio->units + *got * unit_size, wanted - *got, got, &ended))
            return FAIL_IN(false, "%s", audio->stream.decoder->demuxer->reader.name);
    return true;
}

static void destroy(struct stream_source *stream)
{
    struct audio_source *audio = CONTAINER_OF(stream, struct audio_source, stream);

    swr_free(&audio->resampler);
    av_frame_free(&audio->model);
    av_frame_free(&audio->pending);
    av_free(audio->units);
    free(audio);
}

/* The first frame is converted and dropped, so that sound that cannot be is refused at once. */
static bool check_conversion(struct audio_source *audio, const AVFrame *first)
{
    if (!audio->resampler || !audio->model || !audio->pending)
        return FAIL(false, "no memory for the sound");
    if (audio->stream.params.rate.denominator != 1)
        return FAIL(false, "sound can be resampled only to a whole number of samples a second");
    if (!set_model(audio, first) || !resample(audio, first))
        return false;
    swr_close(audio->resampler);
    av_frame_unref(audio->pending);
    return true;
}

struct stream_source *audio_source_create(struct decoder *decoder, bool is_alone, bool leads)
{
    const struct flow_params *wanted = &decoder->demuxer->reader.request->wanted;

    if (!stream_prime(decoder))
        return NULL;
    const AVFrame *first = decoder->frame;
    const int rate = first->sample_rate % BROADCAST_RATE ? BROADCAST_RATE : first->sample_rate;
    const struct flow_params params = {
        .kind = MXL_DATA_FORMAT_AUDIO,
        .rate = leads && wanted->rate.numerator ? wanted->rate : (mxlRational){rate, 1},
        .channels = wanted->channels ? wanted->channels : (uint32_t)first->ch_layout.nb_channels,
    };
    struct audio_source *audio = malloc(sizeof *audio);
    if (!audio)
        return FAIL(NULL, "no memory for the sound");
    *audio = (struct audio_source){
        .stream = {.source = {audio_read},
                   .destroy = destroy,
                   .decoder = decoder,
                   .params = params},
        .is_alone = is_alone,
        .resampler = swr_alloc(),
        .model = av_frame_alloc(),
        .pending = av_frame_alloc(),
    };
    if (check_conversion(audio, first))
        return &audio->stream;
    destroy(&audio->stream);
    return NULL;
}
