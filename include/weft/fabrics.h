/*
 * Weft's additions to the MXL Fabrics API: options, the state of each link, and a way for one
 * thread to serve many links. A link is the connection between an initiator and one target.
 *
 * Use each target or initiator from one thread at a time. Different ones may be used at once.
 *
 * The set-up calls take these members in their JSON options:
 *
 *   "provider"       string  Any libfabric provider, such as "cxi" or "tcp;ofi_rxm". It overrides
 *                            the provider of the interface. With neither, a target picks the
 *                            fastest that works, and an initiator takes what each target offers.
 *   "remoteWrite"    bool    false: move grains by send and receive only. Default: true if the
 *                            interface has the flag MXL_FABRICS_IFACE_CAP_REMOTE_WRITE.
 *   "direct"         bool    false: use libfabric for tcp and shm too, and not Weft's own, faster
 *                            paths. Default true, unless WEFT_DIRECT=0 is in the environment.
 *   "sdkProtocol"    bool    false: neither serve nor speak the MXL SDK's protocol, which has no
 *                            secret. Default true. That protocol needs remote writes, so it is
 *                            always off while "remoteWrite" is.
 *   "encrypt"        bool    true: encrypt and authenticate every link with TLS 1.3, and refuse a
 *                            peer that cannot. It implies the direct path on tcp, and turns
 *                            "sdkProtocol" off. Default false: encrypt only if the peer asks.
 *   "dscp"           number  Mark what this end sends with a DSCP, from 0 to 63. Default 0.
 *   "controlPort"    number  Target: the TCP port of the handshake. Default: a free one, which is
 *                            remembered in the domain.
 *   "advertise"      string  Target: the host that initiators must connect to, if that is not the
 *                            address that the target listens on, as behind NAT.
 *   "cqDepth"        number  Target: the depth of the completion queue.
 *   "paths"          string  Target: "failover", "hitless" or "spread". See below.
 *   "priority"       number  Target with "paths": the lowest is preferred, from 0 to 65535.
 *                            Default: the order of set-up.
 *
 * For redundancy, set up one target for each path, all with the same writer and the same "paths".
 * Read each as usual, and commit whatever any of them returns. One initiator that adds them all
 * sends over several networks, and initiators on several hosts are each other's backup. "failover"
 * uses one path at a time. "hitless" takes everything on every path to the best source, and keeps
 * the first good copy. "spread" divides each picture among those paths. The option turns
 * "sdkProtocol" off.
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
    WEFT_LINK_CONNECTING, /* connecting or running trials; `reason` has the last failure */
    WEFT_LINK_CONNECTED,
    WEFT_LINK_STALLED, /* connected, with work pending and no progress */
    WEFT_LINK_REFUSED, /* one end refused the other, for `reason`; both keep trying */
} weft_link_state;

typedef enum weft_link_path {
    WEFT_PATH_NONE,     /* not connected yet */
    WEFT_PATH_WRITE,    /* Weft's protocol; grains go by remote write */
    WEFT_PATH_MESSAGES, /* Weft's protocol; all goes by send and receive */
    WEFT_PATH_SDK,      /* the MXL SDK's protocol */
} weft_link_path;

/*
 * The status of a link, as one end sees it. Counters start at set-up, and continue across
 * reconnections. A unit is a grain, an event entry, or for audio one sample period, whatever the
 * number of channels. A target whose flow already has grains or samples also counts as lost what
 * lies between those and its first arrival. Later versions only add members at the end.
 */
typedef struct weft_link_status {
    weft_link_state state;
    weft_link_path path;
    char provider[64];
    char peer[128];   /* the other end's address, or "" */
    char reason[384]; /* why the link is in this state, or is losing media; or "" */
    char choice[384]; /* why it took this provider and path, or "" */

    uint64_t transfers;     /* slice ranges and audio blocks sent or received */
    uint64_t bytes;         /* bytes of media in those transfers */
    uint64_t units;         /* units sent or received complete and not flagged */
    uint64_t lost;          /* units dropped from an initiator's queue, or missed by a target */
    uint64_t flagged;       /* grains delivered INVALID, or samples delivered as silence */
    uint64_t reconnects;    /* connections after the first */
    uint64_t new_runs;      /* discontinuities: times that the source's index went back */
    uint64_t lag;           /* units by which the newest transfer is behind the source's head */
    uint64_t last_index;    /* index of the newest transfer, if `transfers` is not 0 */
    uint64_t idle_ns;       /* time since that transfer, or else since set-up */
    bool direct;            /* the link uses Weft's own tcp or shm path, and not libfabric */
    bool encrypted;         /* the control connection and the media go through TLS */
    uint64_t round_trip_ns; /* the shortest seen while connecting; 0 on shm or the SDK's protocol */

    /* For a link whose target has the option "paths". */
    bool standby;        /* it carries no media, because another path does */
    uint64_t heartbeats; /* commits that it has announced meanwhile */
    uint64_t skew_ns;    /* target: how far it runs behind the quickest path from the same source */

    /*
     * Only the links of `weft serve` and `weft pull` set these. The path between the two hosts is
     * too slow for what they have to send; and if so, what it carried for all their flows together
     * in the last second.
     */
    bool congested;
    uint64_t path_bits_per_second;
} weft_link_status;

/* These give a state's name, such as "listening", and a path's, such as "remote write". */
const char *weft_link_state_name(weft_link_state state);
const char *weft_link_path_name(weft_link_path path);

/*
 * These fill in `status`. Pass sizeof *status as `size`.
 *
 *   MXL_ERR_INVALID_STATE  the target or initiator is not set up
 *   MXL_ERR_NOT_FOUND      `target` was not added to the initiator
 */
mxlStatus weft_target_status(mxlFabricsTarget target, weft_link_status *status, size_t size);
mxlStatus weft_initiator_status(mxlFabricsInitiator initiator, mxlFabricsTargetInfo target,
                                weft_link_status *status, size_t size);

/*
 * As weft_target_status(), but `transfers` to `new_runs` and `last_index` are those of all the
 * writer's paths together. So `lost` counts only what came by none of them.
 */
mxlStatus weft_target_flow_status(mxlFabricsTarget target, weft_link_status *status, size_t size);

/*
 * These carry an event flow, for which MXL's Fabrics API has no calls. Both ends must be Weft's.
 *
 * The first sends each target all that it lacks of the events committed so far. Call it after each
 * commit or batch of commits, and make progress as usual. It need not be repeated for a target that
 * connects or comes back, which is sent what it lacks of the source's ring.
 *
 * The second appends what has come to the target's flow, so there is nothing to open or commit. It
 * gives the flow's new head and the number of entries, or returns MXL_ERR_NOT_READY if none came
 * within `timeoutMs`, which may be 0. Each lost event leaves an index unused, counts in `lost`, and
 * is reported to the flow's readers with MXL_ERR_OUT_OF_RANGE_TOO_LATE.
 *
 * Both return MXL_ERR_INVALID_STATE for any other kind of flow.
 */
mxlStatus weft_initiator_transfer_events(mxlFabricsInitiator initiator);
mxlStatus weft_target_read_events(mxlFabricsTarget target, uint16_t timeoutMs, uint64_t *headIndex,
                                  size_t *count);

/*
 * These let an event loop sleep until a target or an initiator has work. Repeat three steps:
 *
 *   1. Call this function.
 *   2. Poll `*fd` for input, for at most `*timeout_ms`. -1 means no limit, and 0 no wait.
 *   3. Make the non-blocking read or progress call.
 *
 * The descriptor does not change after set-up. It belongs to the library, so only poll it.
 */
mxlStatus weft_target_prepare_wait(mxlFabricsTarget target, int *fd, int *timeout_ms);
mxlStatus weft_initiator_prepare_wait(mxlFabricsInitiator initiator, int *fd, int *timeout_ms);

/*
 * These save memory and descriptors in a program with hundreds of links. Both are thread-safe.
 *
 * After weft_queues_share(), newly set up targets and initiators share libfabric domains and
 * completion queues, up to 64 links to each. Their calls into libfabric then take a common lock.
 * This applies only to links that just send messages: audio, data, and video with "remoteWrite"
 * off. It does not apply to the SDK's protocol, the direct paths, layered providers such as
 * ofi_rxm, efa, cxi, or providers whose queues have no wait object.
 *
 * From then on, one of your threads must keep calling weft_queues_serve(), or the sharing links are
 * never woken. It reads the shared queues, hands each completion to its link, and wakes that link.
 * Between calls, poll `*fd` as for weft_target_prepare_wait().
 */
mxlStatus weft_queues_share(mxlFabricsInstance fabrics);
mxlStatus weft_queues_serve(mxlFabricsInstance fabrics, int *fd, int *timeout_ms);

/*
 * Deletes the stored secrets and ports of a flow's targets, at any node and service. Call it when
 * the flow will not come back. A target stores these in its domain, so that its target info stays
 * valid after a restart. The call spares running targets and other users' targets. It is no error
 * if there is nothing to delete. Thread-safe.
 */
mxlStatus weft_targets_forget(const char *domain, const char *flowId);

#ifdef __cplusplus
}
#endif

#endif
