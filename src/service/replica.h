/* One flow that a puller wants, and its mirror if it can have one. */
#ifndef WEFT_SERVICE_REPLICA_H
#define WEFT_SERVICE_REPLICA_H

#include "replicate/mirror.h"
#include "service/report.h"
#include "service/site.h"

struct replica {
    char id[FLOW_ID_SIZE];
    bool is_listed, is_named; /* by the server; by the user */
    bool has_gone;            /* from the listing, and may have left files */
    uint64_t rests_until;

    /* What the server says. */
    uint64_t generation;
    json_t *description; /* NULL until it has come; may be of an earlier generation */
    uint64_t described;  /* that generation */
    uint64_t changed_at; /* when the flow went, or got this generation */

    /* The mirror. */
    uint64_t mirrored; /* the generation that it stands for */
    uint64_t retry_at, checked_at;
    bool is_claimed;
    struct task task;
    struct written_flow flow;
    struct mirror mirror;
    double lag_ms;
    struct journal journal;

    struct condition condition;         /* the verdict, from the three below and the link */
    struct condition source, hindrance; /* as the server sees the flow, and its link */
    struct condition obstacle;          /* why there is no mirror */
    char label[256], group[256];
    struct history history;
};

/* These take the parts of the server's answer that concern it. `summary` is NULL if it has gone. */
void replica_list(struct replica *replica, const json_t *summary, uint64_t now);
void replica_describe(struct replica *replica, json_t *description);

bool replica_lacks_description(const struct replica *replica);

/* Makes, remakes or removes the mirror, and judges it. False once there is nothing left of it. */
bool replica_tend(struct replica *replica, struct site *site, struct loop *loop);

/* Stops listening, so that the next tending listens anew. */
void replica_pause(struct replica *replica, struct site *site);

/* Gives up the flow, so that the next tending claims it anew. Its files stay. */
void replica_release(struct replica *replica, struct site *site);

/* The files stay, unless tending has removed them. */
void replica_close(struct replica *replica, struct site *site);

/* What the server needs to feed it, or NULL if it is not listening. */
json_t *replica_link(const struct replica *replica);

json_t *replica_report(struct replica *replica, const struct site *site);

#endif
