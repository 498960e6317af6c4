/*
 * Reads a clip's packets ahead into a queue for each stream, from which that stream's thread takes
 * them. With --loop it reads the clip again and again; each time through is a pass.
 *
 * Times are in nanoseconds from the clip's first timestamp, and go on rising from pass to pass.
 */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "playout/ffmpeg/reader.h"

struct queued_packet {
    STAILQ_ENTRY(queued_packet) link;
    AVPacket *packet;  /* NULL at the end of a pass */
    int64_t offset_ns; /* of its pass: add it to the packet's timestamps */
    int64_t end_ns;    /* at the end of a pass, the time at which the stream's media ends */
};

struct packet_queue {
    int stream; /* its index in the container, or -1 if it is not read */
    AVRational time_base;
    bool is_video;
    int64_t lag_ns; /* how much later a frame is than its packet, if that has no pts */

    STAILQ_HEAD(, queued_packet) packets;
    int64_t wanted_ns; /* the time that its reader has reached */
    int64_t newest_ns; /* of its packets so far */

    /* Within the current pass. */
    size_t count;
    int64_t shift_us; /* is added to its timestamps */
    int64_t first_ns; /* of its first packet if that has no pts, or else INT64_MAX */
    int64_t last_ns;  /* when its newest packet is decoded */
    int64_t end_ns;
};

struct demuxer {
    struct clip_reader reader;
    struct packet_queue queues[CLIP_STREAM_LIMIT];
    size_t count;

    /* A pass lasts a whole number of units at `rate`, counted from `origin_ns`. */
    int64_t origin_ns;
    mxlRational rate;
    int64_t units_passed;
    int64_t offset_ns; /* of the current pass */
    int64_t shift_us;  /* of the stream whose timestamps last started anew */

    pthread_t thread;
    bool has_thread;
    pthread_mutex_t lock;                /* for the queues and what follows */
    pthread_cond_t progressed, has_work; /* for the streams' threads, and for the demuxer's */
    size_t size;                         /* of all the packets queued */
    int64_t newest_ns;
    bool pass_ended;
    bool finished;   /* there will be no more packets */
    bool is_still;   /* a looped clip is one picture, which is not read again */
    char error[512]; /* why it finished early, or empty */
};

enum demux_event {
    DEMUX_PACKET,
    DEMUX_NOTHING, /* the stream has no packet for that time, though others have */
    DEMUX_FINISHED,
};

/* After any result, the caller closes the demuxer. */
enum clip_status demuxer_open(struct demuxer *demuxer, const struct clip_request *request);
void demuxer_close(struct demuxer *demuxer);

/* These come before demuxer_start(). At most CLIP_STREAM_LIMIT streams may be added. */
struct packet_queue *demuxer_add(struct demuxer *demuxer, const AVStream *stream);
void demuxer_drop(struct demuxer *demuxer, struct packet_queue *queue);

/* Starts the thread that reads ahead. Until then, demuxer_take() reads what it needs itself. */
bool demuxer_start(struct demuxer *demuxer, int64_t origin_ns, mxlRational rate);

/* Waits for the next packet of a stream that has reached `wanted_ns`. The caller frees it. */
enum demux_event demuxer_take(struct demuxer *demuxer, struct packet_queue *queue,
                              int64_t wanted_ns, struct queued_packet *taken);
