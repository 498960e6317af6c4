/* Runs the whole path on this host, between a sending and a receiving process, and checks it. */
#ifndef WEFT_MEDIA_DEMO_H
#define WEFT_MEDIA_DEMO_H

#include <weft/fabrics.h>

#include "base/stop.h"
#include "client/format.h"
#include "replicate/transport.h"

/* Video, audio and data, in that order. */
enum {
    DEMO_FLOWS = 3
};

struct demo_options {
    struct transport transport; /* with no node, loopback */
    uint32_t width, height;
    mxlRational rate;
    uint64_t duration_ns;
    const char *folder; /* in which to make the domains; NULL: the first usual one with room */
    stop_check stopping;
};

/* Counts are of grains, or of samples a channel. What is neither good nor wrong was lost. */
struct demo_flow {
    struct format format;
    uint64_t played, good, wrong;
    uint64_t duration_ns;  /* that playing took, which is longer than asked on a slow machine */
    uint64_t silent;       /* samples that were delivered as silence */
    char first_wrong[160]; /* where, if there was one */

    /* From a commit in one domain to a reader's having it in the other. */
    uint64_t median_latency_ns, p99_latency_ns, worst_latency_ns;
    uint64_t sender_cpu_ns, receiver_cpu_ns; /* of moving it, not of making or checking it */
    weft_link_status sender, receiver;
};

struct demo_result {
    struct demo_flow flows[DEMO_FLOWS];
};

/* False if it could not be run to its end. Call it before the process has a second thread. */
bool demo_run(const struct demo_options *options, struct demo_result *result);

/* Fails on wrong media, on silence that no link owned up to, and on a flow that never arrived. */
bool demo_judge(const struct demo_result *result);

#endif
