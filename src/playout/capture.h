/*
 * A capture is a thread that copies one flow out of its ring into a bounded queue, so that a slow
 * output loses nothing. When the queue is full it waits, and the flow's writer may then lap it.
 */
#pragma once

#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "client/follower.h"

/* Positions count units, as in playout/timebase.h. */
struct capture_block {
    STAILQ_ENTRY(capture_block) link;
    uint64_t queued_ns;
    int64_t position;
    size_t count;    /* if 0, the block says that there is no more media before `position` */
    bool steps_back; /* the flow's index went back before this media */
    alignas(max_align_t) uint8_t units[];
};

/* What the captures of one recording share with the thread that empties their queues. */
struct capture_set {
    pthread_mutex_t lock;
    pthread_cond_t has_block, has_room;
    atomic_bool stopping;
    uint64_t buffer_ns;  /* how much each queue holds, up to CAPTURE_BUFFER_LIMIT */
    uint64_t timeout_ns; /* a capture fails after so long with no media */
};

#define CAPTURE_BUFFER_LIMIT (UINT64_C(1) << 30) /* bytes */

enum capture_state {
    CAPTURE_RUNNING,
    CAPTURE_FLOW_ENDED,
    CAPTURE_STOPPED,
    CAPTURE_FAILED,
};

struct capture {
    struct capture_set *set;
    struct follower *follower;
    pthread_t thread;

    /* Under the set's lock. */
    STAILQ_HEAD(, capture_block) queue;
    uint64_t queued, limit; /* units */
    enum capture_state state;

    /* The thread's own while it runs. */
    struct capture_block *frame; /* one whose first field has been copied, or NULL */
    bool has_media;              /* since the index last stepped back */
    bool stepped_back;
    bool lost_start; /* the flow's first media was overwritten before it was read */
    char error[512];
};

#define CAPTURE_SET(buffer, timeout)                                                               \
    ((struct capture_set){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,                     \
                          PTHREAD_COND_INITIALIZER, false, buffer, timeout})

/* The follower must have been started, and is the capture's until capture_finish(). */
bool capture_start(struct capture *capture, struct capture_set *set, struct follower *follower);

/* Removes the oldest block, which the caller frees. The caller holds the set's lock. */
struct capture_block *capture_take(struct capture *capture);

/* Makes every capture end soon. What they have queued can still be taken. */
void capture_stop_all(struct capture_set *set);

/* After capture_stop_all(), waits for the thread and empties its queue. */
void capture_finish(struct capture *capture);
