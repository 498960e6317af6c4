/*
 * What libmxl-fabrics offers beyond the MXL Fabrics API: the state of each link, and a way for one
 * thread to serve many.
 *
 * A target or an initiator is used by one thread at a time. Different ones may be used at once.
 *
 * The set-up calls also take these members in their JSON options:
 *
 *   "provider"       string  Any libfabric provider, such as "cxi" or "tcp;ofi_rxm". It overrides
 *                            the provider of the interface. With neither, a target picks the
 *                            fastest that works, and an initiator follows each target.
 *   "remoteWrite"    bool    false: move grains by send and receive only. Default true.
 *   "direct"         bool    false: use libfabric for tcp and shm too, and not Weft's own, faster
 *                            paths. Default true, unless WEFT_DIRECT=0 is in the environment.
 *   "sdkProtocol"    bool    false: neither serve nor speak the MXL SDK's protocol, which has no
 *                            secret. Default true.
 *   "controlPort"    number  Target: the TCP port of the handshake. Default: a free one, which is
 *                            remembered in the domain.
 *   "advertise"      string  Target: the host that initiators must dial, when that is not the node
 *                            bound, as behind NAT.
 *   "cqDepth"        number  Target: the depth of the completion queue.
 */
#ifndef WEFT_FABRICS_H
#define WEFT_FABRICS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <mxl/fabrics.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum weft_link_state {
    WEFT_LINK_LISTENING,  /* a target with no initiator */
    WEFT_LINK_CONNECTING, /* dialling, or proving the path; `reason` has the last failure */
    WEFT_LINK_CONNECTED,
    WEFT_LINK_STALLED, /* connected, with work pending and no progress */
    WEFT_LINK_REFUSED, /* one end turned the other down, for `reason`; both keep trying */
} weft_link_state;

typedef enum weft_link_path {
    WEFT_PATH_NONE,     /* not connected yet */
    WEFT_PATH_WRITE,    /* Weft's protocol; grains go by remote write */
    WEFT_PATH_MESSAGES, /* Weft's protocol; all goes by send and receive */
    WEFT_PATH_SDK,      /* the MXL SDK's protocol */
} weft_link_path;

/*
 * One link, as one end sees it. Counters run from set-up, across reconnections. "Units" are grains,
 * or samples a channel. Later versions only add members at the end.
 */
typedef struct weft_link_status {
    weft_link_state state;
    weft_link_path path;
    char provider[64];
    char peer[128];   /* its address, or "" */
    char reason[384]; /* why the link is in this state, or "" */
    char choice[384]; /* why it took this provider and path, or "" */

    uint64_t transfers;  /* slice ranges and audio blocks sent or received */
    uint64_t bytes;      /* of media in them */
    uint64_t units;      /* sent or received whole and good */
    uint64_t lost;       /* units dropped from an initiator's queue, or missed by a target */
    uint64_t flagged;    /* grains delivered INVALID, or samples delivered as silence */
    uint64_t reconnects; /* connections after the first */
    uint64_t new_runs;   /* times that the source's index went back */
    uint64_t lag;        /* units from the newest one across to the source's head */
    uint64_t last_index; /* of the newest transfer across, if `transfers` is not 0 */
    uint64_t idle_ns;    /* since that transfer, or else since set-up */
    bool direct;         /* Weft's own path stands in for the provider */
} weft_link_status;

/* "listening", "connecting", and so on; "remote write", "send and receive", and so on. */
const char *weft_link_state_name(weft_link_state state);
const char *weft_link_path_name(weft_link_path path);

/*
 * Fills in `status`; `size` is its sizeof. MXL_ERR_INVALID_STATE before set-up, and
 * MXL_ERR_NOT_FOUND for a target that was not added.
 */
mxlStatus weft_target_status(mxlFabricsTarget target, weft_link_status *status, size_t size);
mxlStatus weft_initiator_status(mxlFabricsInitiator initiator, mxlFabricsTargetInfo target,
                                weft_link_status *status, size_t size);

/*
 * Prepares to sleep. Poll `*fd` for input, for at most `*timeout_ms` (-1: no limit; 0: there is
 * work now), then make the non-blocking read or progress call and come back here. The descriptor
 * stays the same from set-up on and belongs to the library: poll it, and do nothing else with it.
 */
mxlStatus weft_target_prepare_wait(mxlFabricsTarget target, int *fd, int *timeout_ms);
mxlStatus weft_initiator_prepare_wait(mxlFabricsInitiator initiator, int *fd, int *timeout_ms);

/*
 * For programs with hundreds of links. Of the targets and initiators that are set up after this
 * call, those that only send messages (audio, data, and video with "remoteWrite" off) share
 * libfabric domains and queues, 64 to each. Their calls into libfabric then take one lock. Links
 * that write, the SDK's protocol, the direct paths, layered providers such as ofi_rxm, and
 * providers with nothing to wait on are as they were.
 *
 * From then on, some thread must keep calling weft_queues_serve(), or those links are not woken. It
 * passes on what the queues hold, and wakes the links that it is for. Between calls, poll `*fd` as
 * for weft_target_prepare_wait(). Both are thread-safe.
 */
mxlStatus weft_queues_share(mxlFabricsInstance fabrics);
mxlStatus weft_queues_serve(mxlFabricsInstance fabrics, int *fd, int *timeout_ms);

/*
 * A domain keeps each target's secret and port, so that its target info outlasts a restart. This
 * removes those of one flow's targets, at any node and service, for a flow that will not come back.
 * Live targets keep theirs, as do other users'. It is no error if there are none. Thread-safe.
 */
mxlStatus weft_targets_forget(const char *domain, const char *flowId);

#ifdef __cplusplus
}
#endif

#endif
