/*
 * A replica is one flow that a puller wants from one server, and the link by which it comes. It
 * fills a mirrored flow, which replicas from other servers or addresses may share.
 *
 *     ABSENT --listed--> DESCRIBING --described--> STARTING --mirror made--> RECEIVING
 *       ^                    ^                      |    ^                       |
 *       |                    |                      +----+-----------------------+
 *       |                    |                      an error, or a new local address
 *       |                    +------- from any phase: listed as changed or rewritten
 *       +--removed-- REMOVING <------ from any phase: no longer listed, or no longer selected
 *
 * A replica whose mirror needs no link from it, as a placeholder that nobody reads does not, rests
 * as AVAILABLE in place of RECEIVING. It goes back to STARTING when that changes.
 *
 * When a flow changes or goes, its old link keeps receiving while the last media drains, and the
 * mirror stays for its readers until it is replaced or removed.
 */
#pragma once

#include <string.h>

#include "replicate/destination.h"
#include "replicate/lanes.h"
#include "replicate/selection.h"

enum replica_phase {
    REPLICA_ABSENT,     /* the server does not list the flow */
    REPLICA_DESCRIBING, /* the puller is asking for the description of the listed generation */
    REPLICA_STARTING,   /* the mirror is to be made from that description, at `retry_at` */
    REPLICA_RECEIVING,  /* the mirror matches the description, and its target is listening */
    REPLICA_AVAILABLE,  /* the mirror matches the description, and needs no link from here */
    REPLICA_REMOVING,   /* the link is to be closed, and the mirror too if it was the last */
};

/* The server that replicas come from, as they all see it. Their puller maintains it. */
struct upstream {
    char url[SERVER_NAME_SIZE + DOMAIN_NAME_SIZE]; /* with the domain's path, if one was given */
    struct oper_status contact;                    /* STATE_CONNECTED while the server answers */
    const struct selection *selection;
    struct destination *destination;
    struct transport transport;
    cpu_set_t nic_cpus; /* beside the NIC that has `transport.node`, if that is known */
    enum concealment concealment;
    bool is_on_demand;
    uint64_t linger_ns;
    uint32_t priority;  /* among the sources of a flow; the lowest is preferred */
    bool links_changed; /* the server must be sent the list of links again */
    bool has_lanes;     /* as the server last said */
    struct lanes lanes;
};

struct replica {
    char id[FLOW_ID_SIZE];
    struct upstream *upstream;
    struct mirrored_flow *mirrored;
    LIST_ENTRY(replica) siblings; /* of the same mirrored flow */
    enum replica_phase phase;

    /* What the server has said. */
    uint64_t generation; /* as listed, or 0 */
    uint64_t changed_at; /* when that last changed */
    uint64_t rewrites;   /* as listed */
    bool is_unselected;  /* it is listed, but the user no longer wants it */
    bool is_loop;        /* it has been through the local domain on its way to this server */
    char label[256], group[256];
    struct flow_description description; /* the latest that came; outdated while DESCRIBING */
    struct oper_status source;           /* of the flow at the server */
    struct oper_status remote_error;     /* what the server finds wrong, or STATE_NONE */

    /* The link. */
    struct mirror mirror;
    struct lane *lane; /* NULL if the mirror has a link of its own */
    struct task task;
    struct link_request link;       /* what to ask of the server while the task is running */
    struct oper_status local_error; /* why the mirror could not be made, or STATE_NONE */
    double booked;                  /* bits a second: see bandwidth.h */
    uint64_t retry_at, skip_until;

    /* What users are shown. */
    struct link_sample sample;
    struct link_monitor monitor;
    struct oper_status status;
    struct state_log state_log;
};

/* The replica is zeroed, but for its id. Returns false if there is no memory. */
bool replica_open(struct replica *replica, struct upstream *upstream);

/* The mirror keeps its files. */
void replica_close(struct replica *replica);

/* Takes the flow's entry in a new listing, or NULL if it is not listed or not selected. */
void replica_take_summary(struct replica *replica, const struct flow_summary *summary,
                          uint64_t now);

/* Moves the description into the replica, if it is of the listed generation. */
void replica_take_description(struct replica *replica, struct flow_description *description);

bool replica_needs_description(const struct replica *replica);

/*
 * Makes, remakes or removes the mirror, and updates the status. Returns false when the replica can
 * be closed: its flow is absent, and the user did not ask for it by id.
 */
bool replica_update(struct replica *replica, struct control_loop *loop);

/* Samples the replica's link, and works out its status. */
void replica_assess(struct replica *replica, uint64_t now);

/* Closes the mirror's target. A later update opens a new one. */
void replica_stop_listening(struct replica *replica);

/* The same for a replica whose mirror is given up, which it must then make again. */
void replica_restart(struct replica *replica);

/* Passes a change of its upstream's priority on to the link. */
void replica_reprioritize(const struct replica *replica);

/* Makes the last error the replica's local error. Returns false. */
bool replica_fail(struct replica *replica);

/* Whether the local domain has other pullers, whose servers may offer the flow too. */
static inline bool replica_may_have_backup(const struct replica *replica)
{
    return replica->upstream->destination->puller_count > 1;
}

/* Whether its media is merged with that of other paths. */
static inline bool replica_is_merged(const struct replica *replica)
{
    return strcmp(replica->upstream->transport.paths, "failover") != 0;
}
