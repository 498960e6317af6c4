/*
 * A replica is one flow that a puller wants from one server, with its local mirror if it has one.
 *
 *     ABSENT --listed--> DESCRIBING --described--> STARTING --mirror made--> RECEIVING
 *       ^                    ^                      |    ^                       |
 *       |                    |                      +----+-----------------------+
 *       |                    |                      an error, or a new local address
 *       |                    +------- from any phase: listed as changed or rewritten
 *       +--removed-- REMOVING <------ from any phase: no longer listed, or no longer selected
 *
 * A mirror can exist in every phase but ABSENT. When a flow changes or goes, its old mirror keeps
 * receiving while the last media drains, and stays for its readers until it is replaced or removed.
 */
#pragma once

#include "replicate/history.h"
#include "replicate/lanes.h"
#include "replicate/link_monitor.h"
#include "replicate/maker.h"
#include "replicate/mirror.h"
#include "replicate/mirror_domain.h"
#include "replicate/selection.h"

enum replica_phase {
    REPLICA_ABSENT,     /* the server does not list the flow */
    REPLICA_DESCRIBING, /* the puller is asking for the description of the listed generation */
    REPLICA_STARTING,   /* the mirror is to be made from that description, at `retry_at` */
    REPLICA_RECEIVING,  /* the mirror matches the description, and its target is listening */
    REPLICA_REMOVING,   /* the mirror's files are to be removed */
};

/* The server that replicas come from, as they all see it. Their puller maintains it. */
struct upstream {
    char url[SERVER_NAME_SIZE + DOMAIN_NAME_SIZE]; /* with the domain's path, if one was given */
    struct oper_status contact;                    /* STATE_CONNECTED while the server answers */
    const struct selection *selection;
    bool links_changed; /* the server must be sent the list of links again */
    bool has_lanes;     /* as the server last said */
    struct lanes lanes;
};

struct replica {
    char id[FLOW_ID_SIZE];
    struct upstream *upstream;
    struct mirror_domain *local;
    enum replica_phase phase;

    /* What the server has said. */
    uint64_t generation; /* as listed, or 0 */
    uint64_t changed_at; /* when that last changed */
    uint64_t rewrites;   /* as listed */
    char label[256], group[256];
    struct flow_description description; /* the latest that came; outdated while DESCRIBING */
    struct oper_status source;           /* of the flow at the server */
    struct oper_status remote_error;     /* what the server finds wrong, or STATE_NONE */

    /* The mirror. The flow is claimed for exactly as long as it has a maker or a writer. */
    struct maker *maker; /* while the flow is being made */
    struct written_flow flow;
    struct mirror mirror;
    struct lane *lane; /* NULL if the mirror has a link of its own */
    struct task task;
    struct link_request link;       /* what to ask of the server while the task is running */
    struct oper_status local_error; /* why the mirror could not be made, or STATE_NONE */
    uint64_t retry_at, checked_at, skip_until;

    /* What users are shown. */
    struct link_monitor monitor;
    struct oper_status status;
    struct state_log state_log;
    struct history history;
};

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

/* Works out the status that a replica has at `now`, given a sample of its task. */
void replica_assess(struct replica *replica, const struct link_sample *sample, uint64_t now);

/* Closes the mirror's target. A later update opens a new one. */
void replica_stop_listening(struct replica *replica);

/* Also gives up the flow and its claim. A later update takes them again. */
void replica_release(struct replica *replica, bool removes_files);

/* Releases the replica for good. */
void replica_close(struct replica *replica);
