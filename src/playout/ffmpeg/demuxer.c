#include "playout/ffmpeg/demuxer.h"

#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"

#define MS ((int64_t)NS_PER_MS)
#define READ_AHEAD_NS (300 * MS)

/*
 * How far past a stream the demuxer looks for its next packet, before it takes the stream to have
 * a gap or to have ended. A pipe may be live, and then all streams wait for that long.
 */
#define FILE_HORIZON_NS (60000 * MS)
#define PIPE_HORIZON_NS (5000 * MS)
#define FULL_HORIZON_NS (250 * MS) /* once QUEUE_LIMIT has been reached */

/* Timestamps that step further than this have started anew, as where two recordings were joined. */
#define STEP_BACK_NS (1000 * MS)
#define STEP_FORWARD_NS (10000 * MS)

enum {
    QUEUE_LIMIT = 512 << 20, /* bytes in all queues */
    PACKET_OVERHEAD = 512,
};

static size_t size_of(const AVPacket *packet)
{
    return PACKET_OVERHEAD + (packet ? (size_t)packet->size : 0);
}

static enum clip_status open_pass(struct demuxer *demuxer)
{
    const enum clip_status status = reader_open(&demuxer->reader);

    if (status == CLIP_OPEN) {
        const int64_t start = demuxer->reader.format->start_time;
        demuxer->shift_us = start == AV_NOPTS_VALUE ? 0 : -start;
    }
    return status;
}

enum clip_status demuxer_open(struct demuxer *demuxer, const struct clip_request *request)
{
    *demuxer = (struct demuxer){
        .reader = {.request = request,
                   .name = request->input ? request->input->name : request->url},
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .progressed = PTHREAD_COND_INITIALIZER,
        .has_work = PTHREAD_COND_INITIALIZER,
    };
    return open_pass(demuxer);
}

struct packet_queue *demuxer_add(struct demuxer *demuxer, const AVStream *stream)
{
    struct packet_queue *queue = &demuxer->queues[demuxer->count++];

    *queue = (struct packet_queue){.stream = stream->index,
                                   .time_base = stream->time_base,
                                   .is_video = stream->codecpar->codec_type == AVMEDIA_TYPE_VIDEO};
    STAILQ_INIT(&queue->packets);
    return queue;
}

static struct queued_packet pop(struct demuxer *demuxer, struct packet_queue *queue)
{
    struct queued_packet *first = STAILQ_FIRST(&queue->packets);
    const struct queued_packet taken = *first;

    STAILQ_REMOVE_HEAD(&queue->packets, link);
    demuxer->size -= size_of(taken.packet);
    free(first);
    return taken;
}

void demuxer_drop(struct demuxer *demuxer, struct packet_queue *queue)
{
    while (!STAILQ_EMPTY(&queue->packets)) {
        AVPacket *packet = pop(demuxer, queue).packet;
        av_packet_free(&packet);
    }
    queue->stream = -1;
    queue->count = 0;
}

/* Takes the packet, which is NULL at the end of a pass. */
static bool push(struct demuxer *demuxer, struct packet_queue *queue, AVPacket *packet)
{
    struct queued_packet *entry = malloc(sizeof *entry);

    if (!entry) {
        av_packet_free(&packet);
        return FAIL(false, "no memory to read %s", demuxer->reader.name);
    }
    *entry = (struct queued_packet){.packet = packet,
                                    .offset_ns = demuxer->offset_ns,
                                    .end_ns = demuxer->offset_ns + queue->end_ns};
    pthread_mutex_lock(&demuxer->lock);
    STAILQ_INSERT_TAIL(&queue->packets, entry, link);
    demuxer->size += size_of(packet);
    queue->newest_ns = demuxer->offset_ns + queue->last_ns;
    demuxer->newest_ns = MAX(demuxer->newest_ns, queue->newest_ns);
    pthread_mutex_unlock(&demuxer->lock);
    pthread_cond_broadcast(&demuxer->progressed);
    return true;
}

static int64_t shifted(const struct packet_queue *queue, int64_t timestamp)
{
    if (timestamp == AV_NOPTS_VALUE)
        return timestamp;
    return av_sat_add64(timestamp, av_rescale_q(queue->shift_us, AV_TIME_BASE_Q, queue->time_base));
}

static bool follows_on(const struct demuxer *demuxer, const struct packet_queue *queue,
                       const AVPacket *packet)
{
    const bool may_step_forward = demuxer->reader.format->iformat->flags & AVFMT_TS_DISCONT;
    const int64_t time = ffmpeg_ns(shifted(queue, packet->dts), queue->time_base);

    return time >= queue->last_ns - STEP_BACK_NS &&
           (time <= queue->end_ns + STEP_FORWARD_NS || !may_step_forward);
}

/* The streams that reach a step after the first take the same shift, which keeps them in sync. */
static void follow_step(struct demuxer *demuxer, struct packet_queue *queue, const AVPacket *packet)
{
    if (queue->count == 0)
        queue->shift_us = demuxer->shift_us;
    if (queue->count == 0 || packet->dts == AV_NOPTS_VALUE || follows_on(demuxer, queue, packet))
        return;
    queue->shift_us = demuxer->shift_us;
    if (follows_on(demuxer, queue, packet))
        return;
    const int64_t shown = packet->pts == AV_NOPTS_VALUE ? packet->dts : packet->pts;
    const int64_t step = ffmpeg_ns(shifted(queue, shown), queue->time_base) - queue->end_ns;
    weft_log(WEFT_LOG_INFO, "the timestamps of %s step by %.1f s; playing on", demuxer->reader.name,
             (double)step / (double)NS_PER_S);
    queue->shift_us = demuxer->shift_us = av_sat_sub64(queue->shift_us, step / (int64_t)NS_PER_US);
}

/*
 * Ogg stamps pages and not packets, and the timestamps that FFmpeg works out between can be seconds
 * off. Its sound has no gaps, so only the first is needed, and only if the stream's start agrees.
 */
static void drop_ogg_timestamps(const AVFormatContext *format, const struct packet_queue *queue,
                                AVPacket *packet)
{
    const int64_t start = format->streams[queue->stream]->start_time;

    if (queue->is_video || strcmp(format->iformat->name, "ogg") != 0)
        return;
    if (queue->count > 0)
        packet->pts = packet->dts = AV_NOPTS_VALUE;
    else if (start != AV_NOPTS_VALUE &&
             ffmpeg_ns(av_sat_sub64(start, packet->pts), queue->time_base) > STEP_BACK_NS)
        packet->pts = packet->dts = start;
}

static void retime(struct demuxer *demuxer, struct packet_queue *queue, AVPacket *packet)
{
    drop_ogg_timestamps(demuxer->reader.format, queue, packet);
    follow_step(demuxer, queue, packet);
    packet->pts = shifted(queue, packet->pts);
    packet->dts = shifted(queue, packet->dts);

    const int64_t stated = packet->pts != AV_NOPTS_VALUE ? packet->pts : packet->dts;
    const int64_t time =
        stated != AV_NOPTS_VALUE ? ffmpeg_ns(stated, queue->time_base) : queue->end_ns;
    const int64_t end = time + ffmpeg_ns(MAX(packet->duration, 0), queue->time_base);

    queue->last_ns =
        packet->dts != AV_NOPTS_VALUE ? ffmpeg_ns(packet->dts, queue->time_base) : time;
    if (queue->count++ == 0)
        queue->first_ns = packet->pts == AV_NOPTS_VALUE ? time : INT64_MAX;
    /* An edit list keeps packets that are needed for decoding, but are not shown. */
    if (!(packet->flags & AV_PKT_FLAG_DISCARD))
        queue->end_ns = MIN(MAX(queue->end_ns, end), CLIP_TIME_LIMIT_NS);
}

static struct packet_queue *queue_of(struct demuxer *demuxer, int stream)
{
    for (size_t i = 0; i < demuxer->count; i++)
        if (demuxer->queues[i].stream == stream)
            return &demuxer->queues[i];
    return NULL;
}

static void end_pass(struct demuxer *demuxer, bool failed)
{
    for (size_t i = 0; i < demuxer->count; i++)
        if (demuxer->queues[i].stream >= 0)
            failed |= !push(demuxer, &demuxer->queues[i], NULL);
    pthread_mutex_lock(&demuxer->lock);
    if (failed && !reader_is_stopping(&demuxer->reader))
        text_copy(demuxer->error, sizeof demuxer->error, weft_last_error());
    demuxer->pass_ended = true;
    demuxer->finished = failed || !demuxer->reader.request->loop;
    pthread_mutex_unlock(&demuxer->lock);
    pthread_cond_broadcast(&demuxer->progressed);
}

static void read_packet(struct demuxer *demuxer)
{
    AVFormatContext *format = demuxer->reader.format;
    AVPacket *packet = av_packet_alloc();
    int code = packet ? av_read_frame(format, packet) : AVERROR(ENOMEM);
    struct packet_queue *queue = code >= 0 ? queue_of(demuxer, packet->stream_index) : NULL;

    /* To a decoder, an empty packet would mean the end. */
    if (queue && packet->size > 0) {
        retime(demuxer, queue, packet);
        if (!push(demuxer, queue, packet))
            end_pass(demuxer, true);
        return;
    }
    av_packet_free(&packet);
    if (code == AVERROR_EOF && format->pb && format->pb->error < 0)
        code = format->pb->error;
    if (code >= 0 || code == AVERROR(EAGAIN))
        return;
    weft_error_set("cannot read all of %s: %s", demuxer->reader.name, ffmpeg_cause(code));
    end_pass(demuxer, code != AVERROR_EOF);
}

/*
 * The length of the pass that has just been read. Sound that outlasts the picture by less than a
 * frame, as a codec's padding does, is cut, so that no frame is repeated for its sake.
 */
static int64_t units_in_pass(const struct demuxer *demuxer)
{
    const int64_t half_unit = timebase_convert(1, demuxer->rate, TIMEBASE_NS) / 2;
    int64_t units = 1;

    for (size_t i = 0; i < demuxer->count; i++) {
        const struct packet_queue *queue = &demuxer->queues[i];
        if (queue->count == 0)
            continue;
        /* A last frame that has no duration still has to be shown. */
        const int64_t end = queue->is_video
                                ? MAX(queue->end_ns, queue->last_ns + 2 * half_unit) + queue->lag_ns
                                : queue->end_ns - half_unit + MIN(half_unit, MS);
        units = MAX(units, timebase_convert(end - demuxer->origin_ns, TIMEBASE_NS, demuxer->rate));
    }
    return units;
}

/* Opening the clip again gives the same media every time, in any container. A seek does not. */
static bool start_pass(struct demuxer *demuxer)
{
    size_t packets = 0;

    demuxer->units_passed += units_in_pass(demuxer);
    demuxer->offset_ns = timebase_convert(demuxer->units_passed, demuxer->rate, TIMEBASE_NS);
    for (size_t i = 0; i < demuxer->count; i++) {
        struct packet_queue *queue = &demuxer->queues[i];
        packets += queue->count;
        queue->count = 0;
        queue->last_ns = queue->end_ns = 0;
    }
    if (packets == 0 || demuxer->offset_ns > CLIP_TIME_LIMIT_NS)
        return FAIL(false, "%s has no more media to loop", demuxer->reader.name);
    return open_pass(demuxer) == CLIP_OPEN;
}

static bool has_nothing_for(const struct demuxer *demuxer, const struct packet_queue *queue)
{
    const struct media_input *input = demuxer->reader.request->input;
    const int64_t ahead = demuxer->newest_ns - MAX(queue->wanted_ns, queue->newest_ns);

    if (demuxer->size >= QUEUE_LIMIT)
        return ahead >= FULL_HORIZON_NS || !demuxer->has_thread;
    return ahead >= (input && input->is_file ? FILE_HORIZON_NS : PIPE_HORIZON_NS);
}

static bool should_read(const struct demuxer *demuxer)
{
    for (size_t i = 0; i < demuxer->count && demuxer->size < QUEUE_LIMIT; i++) {
        const struct packet_queue *queue = &demuxer->queues[i];
        if (queue->stream >= 0 && !has_nothing_for(demuxer, queue) &&
            (STAILQ_EMPTY(&queue->packets) || queue->newest_ns < queue->wanted_ns + READ_AHEAD_NS))
            return true;
    }
    return false;
}

static void advance(struct demuxer *demuxer)
{
    if (!demuxer->pass_ended) {
        read_packet(demuxer);
    } else if (demuxer->count == 1 && demuxer->queues[0].is_video &&
               demuxer->queues[0].count == 1) {
        pthread_mutex_lock(&demuxer->lock);
        demuxer->is_still = demuxer->finished = true;
        pthread_mutex_unlock(&demuxer->lock);
        pthread_cond_broadcast(&demuxer->progressed);
    } else if (start_pass(demuxer)) {
        demuxer->pass_ended = false;
    } else {
        end_pass(demuxer, true);
    }
}

static void *read_ahead(void *argument)
{
    struct demuxer *demuxer = argument;

    pthread_mutex_lock(&demuxer->lock);
    while (!demuxer->finished && !demuxer->reader.closing) {
        if (!should_read(demuxer)) {
            pthread_cond_wait(&demuxer->has_work, &demuxer->lock);
            continue;
        }
        pthread_mutex_unlock(&demuxer->lock);
        advance(demuxer);
        pthread_mutex_lock(&demuxer->lock);
    }
    pthread_mutex_unlock(&demuxer->lock);
    return NULL;
}

bool demuxer_start(struct demuxer *demuxer, int64_t origin_ns, mxlRational rate)
{
    demuxer->origin_ns = origin_ns;
    demuxer->rate = rate;
    demuxer->has_thread = true;
    if (!thread_start(&demuxer->thread, "weft-demux", read_ahead, demuxer))
        demuxer->has_thread = false;
    return demuxer->has_thread;
}

/* The caller holds the lock. Returns false if no packet can come. */
static bool await_packet(struct demuxer *demuxer)
{
    if (demuxer->finished || reader_is_stopping(&demuxer->reader))
        return false;
    if (demuxer->has_thread) {
        const struct timespec deadline = clock_timespec(clock_deadline(STOP_CHECK_MS * NS_PER_MS));
        pthread_cond_clockwait(&demuxer->progressed, &demuxer->lock, CLOCK_MONOTONIC, &deadline);
        return true;
    }
    if (demuxer->pass_ended)
        return false;
    pthread_mutex_unlock(&demuxer->lock);
    read_packet(demuxer);
    pthread_mutex_lock(&demuxer->lock);
    return true;
}

enum demux_event demuxer_take(struct demuxer *demuxer, struct packet_queue *queue,
                              int64_t wanted_ns, struct queued_packet *taken)
{
    enum demux_event event = DEMUX_PACKET;

    pthread_mutex_lock(&demuxer->lock);
    queue->wanted_ns = wanted_ns;
    while (event == DEMUX_PACKET && STAILQ_EMPTY(&queue->packets)) {
        if (should_read(demuxer))
            pthread_cond_signal(&demuxer->has_work);
        if (demuxer->is_still || (!demuxer->finished && has_nothing_for(demuxer, queue)))
            event = DEMUX_NOTHING;
        else if (!await_packet(demuxer))
            event = DEMUX_FINISHED;
    }
    if (event == DEMUX_PACKET)
        *taken = pop(demuxer, queue);
    if (should_read(demuxer))
        pthread_cond_signal(&demuxer->has_work);
    pthread_mutex_unlock(&demuxer->lock);
    return event;
}

void demuxer_close(struct demuxer *demuxer)
{
    pthread_mutex_lock(&demuxer->lock);
    demuxer->reader.closing = true;
    pthread_mutex_unlock(&demuxer->lock);
    pthread_cond_signal(&demuxer->has_work);
    if (demuxer->has_thread)
        pthread_join(demuxer->thread, NULL);
    for (size_t i = 0; i < demuxer->count; i++)
        demuxer_drop(demuxer, &demuxer->queues[i]);
    reader_close(&demuxer->reader);
}
