/*
 * A mirrored flow is the local copy of one flow: its files, its writer and the claim on it. Each
 * server that offers the flow, and each further address of a server, is a replica that can fill it.
 * Which of them does is decided with the media, in libmxl-fabrics, so it takes no round of the
 * control loop.
 */
#pragma once

#include <sys/queue.h>

#include "replicate/history.h"
#include "replicate/link_monitor.h"
#include "replicate/maker.h"
#include "replicate/mirror.h"
#include "replicate/mirror_domain.h"

struct replica;

/* Why a placeholder is wanted. demand.c works it out. */
enum demand_state {
    DEMAND_NONE,
    DEMAND_READ,
    DEMAND_DECLARED,
    DEMAND_LINGERING,
    DEMAND_ALWAYS, /* one of its pullers is not on demand */
};

struct flow_demand {
    enum demand_state state;
    uint64_t look_at, lingers_since;
    bool has_failed; /* to look for readers */
    int watch;       /* of inotify, or 0 */
    LIST_ENTRY(mirrored_flow) bucket;
};

/* What the maker is doing, or else what the writer has. */
enum mirror_stage {
    MIRROR_ABSENT,
    MIRROR_MAKING,
    MIRROR_BARE, /* a placeholder that cannot take media */
    MIRROR_FILLING,
    MIRROR_FILLED,
    MIRROR_EMPTYING,
};

struct mirrored_flow {
    char id[FLOW_ID_SIZE];
    struct mirror_domain *local;
    LIST_HEAD(, replica) replicas;

    /* The flow is claimed for exactly as long as it has a maker or a writer. */
    enum mirror_stage stage;
    struct maker *maker;
    struct written_flow flow;
    struct mirror_writer writer;
    enum concealment concealment;
    struct task concealing;
    bool is_awaited; /* another process has the claim, and this one stands by */
    uint64_t checked_at;
    uint64_t kept_until; /* for its readers, though no server offers it */

    bool is_placeholder;
    bool was_filled; /* when the maker began */
    bool has_memory; /* for media. A bare placeholder may have what an earlier run left */
    struct flow_demand demand;
    double booked; /* bits a second: see bandwidth.h */

    /* What users are shown. mirrored_status.c works it out. */
    const struct replica *carrier;  /* that it comes from, or whose trouble matters most; or NULL */
    const struct replica *recorded; /* whose path and definition the domain has */
    char label[256], group[256];
    struct link_sample sample; /* with the counters of all its paths together */
    uint64_t concealed, concealed_at;
    struct link_monitor monitor;
    struct oper_status status;
    struct state_log state_log;
    struct history history;
    bool is_due; /* a replica has been updated since this was */
};

/* The flow is zeroed, but for its id. It must not move, and have no replicas when it is closed. */
void mirrored_flow_open(struct mirrored_flow *flow, struct mirror_domain *local);
void mirrored_flow_close(struct mirrored_flow *flow);

/*
 * Makes the flow fit the description of one of its replicas, and keeps as much of it as does. If
 * that fails, it sets the replica's local error. If there is then a maker, ask again later.
 */
bool mirrored_flow_prepare(struct mirrored_flow *flow, struct replica *replica,
                           struct control_loop *loop);

/* Gives a prepared flow its memory, if it lacks that. It fails as the call above does. */
bool mirrored_flow_fill(struct mirrored_flow *flow, struct replica *replica,
                        struct control_loop *loop);

static inline bool mirrored_flow_is_wanted(const struct mirrored_flow *flow)
{
    return !flow->is_placeholder || flow->demand.state != DEMAND_NONE;
}

/* Whether a replica that fits the flow should have a link just now. */
bool mirrored_flow_needs_link(const struct mirrored_flow *flow, const struct replica *replica);

/* Has each replica look again at whether it should have a link, in a round that comes at once. */
void mirrored_flow_wake_replicas(struct mirrored_flow *flow, struct control_loop *loop);

/* Whether any replica but `except` has the flow listed. */
bool mirrored_flow_is_offered(const struct mirrored_flow *flow, const struct replica *except);

/* Stops its replicas, and gives up the writer and the claim. A later update takes them again. */
void mirrored_flow_release(struct mirrored_flow *flow, bool removes_files);

/* Has the replicas of a flow that `is_awaited` try at once. */
void mirrored_flow_retry(struct mirrored_flow *flow);

/* Returns false when the flow can be closed. */
bool mirrored_flow_update(struct mirrored_flow *flow, size_t flow_count, struct control_loop *loop);

/* Works out the carrier, the sample and the status, from the replicas' latest. */
void mirrored_flow_assess(struct mirrored_flow *flow, uint64_t now);

/* Why a placeholder crosses, or "none". It is "" for any other flow. */
const char *mirrored_flow_demand_name(const struct mirrored_flow *flow);

/* Whether a replica is one of the flow's links. One whose server lacks the flow is not. */
bool mirrored_flow_has_link(const struct mirrored_flow *flow, const struct replica *replica);
