/* `weft demo`: sends three flows between two processes on this host, and checks every byte. */
#pragma once

#include <weft/fabrics.h>

#include "base/stop.h"
#include "client/flow_info.h"
#include "replicate/transport.h"

/* Video, audio and data, in that order. */
enum {
    DEMO_FLOWS = 3
};

struct demo_options {
    struct transport transport; /* uses loopback if it names no node */
    uint32_t width, height;
    mxlRational rate;
    uint64_t duration_ns;
    const char *folder; /* where to make the domains; if NULL, a usual place with room */
    stop_check stopping;
};

/*
 * The result for one flow. It counts grains, or samples per channel. Whatever was played but is
 * neither good nor wrong was lost.
 */
struct demo_flow {
    struct flow_info info;
    uint64_t played, good, wrong;
    uint64_t duration_ns;  /* how long playing took; a slow machine needs longer than asked */
    uint64_t silent;       /* samples that were delivered as silence */
    char first_wrong[160]; /* the position of the first wrong media, if any */

    /* The time from a commit in the source domain until a reader of the mirror has the media. */
    uint64_t median_latency_ns, p99_latency_ns, worst_latency_ns;
    uint64_t sender_cpu_ns, receiver_cpu_ns; /* without making and checking the media */
    weft_link_status sender, receiver;
};

struct demo_result {
    struct demo_flow flows[DEMO_FLOWS];
};

/* Returns false if the demo could not finish. It forks, so call it while there is one thread. */
bool demo_run(const struct demo_options *options, struct demo_result *result);

/*
 * Returns false, and sets the last error, if any media was wrong, if more samples were silent than
 * the link counted as lost or flagged, or if nothing of some flow arrived.
 */
bool demo_check_result(const struct demo_result *result);
