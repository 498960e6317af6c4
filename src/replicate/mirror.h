/*
 * A mirror is a Fabrics API target that commits whatever arrives to a local flow. Only one thread
 * at a time may use a mirror. A flow with several paths has a mirror for each, and these share a
 * `struct mirror_writer`.
 */
#pragma once

#include <pthread.h>
#include <weft/fabrics.h>

#include "client/flow.h"
#include "fabrics/lanes.h"
#include "replicate/concealer.h"
#include "replicate/transport.h"

/* Lets mirrors on different threads, and a concealer, take turns at one flow's writer. */
struct mirror_writer {
    pthread_mutex_t lock;       /* guards the writer, and the rest of this */
    struct concealer concealer; /* zeroed if nothing is concealed */
    weft_link_status totals;    /* of the flow, after the latest step of any mirror */
};

struct mirror {
    struct mirror_writer *shared; /* set it after opening, or leave it NULL */
    struct path_delay delay;
    const struct written_flow *flow;
    mxlFabricsInstance fabrics;
    mxlFabricsTarget target; /* between steps, wait on it with weft_target_prepare_wait() */
    char *info;              /* the target info, as JSON; NULL on a lane */
};

/* Starts listening. Borrows `flow` and `fabrics`. Call mirror_close() even if it fails. */
bool mirror_open(struct mirror *mirror, const struct written_flow *flow, mxlFabricsInstance fabrics,
                 const struct transport *transport);
bool mirror_open_on_lane(struct mirror *mirror, const struct written_flow *flow,
                         mxlFabricsInstance fabrics, const struct transport *transport,
                         struct weft_lane_in *lane, struct weft_lane_waker waker);
void mirror_close(struct mirror *mirror);

/*
 * Commits what has arrived, up to a limit so that other work is not starved. Returns the number of
 * arrivals, or -1 on failure. It sleeps for at most `timeout_ms` until the first one.
 */
int mirror_step(struct mirror *mirror, uint16_t timeout_ms);

weft_link_status mirror_status(const struct mirror *mirror);
