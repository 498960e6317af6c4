/* One flow that a puller wants, and its mirror if it can have one. */
#ifndef WEFT_RELAY_REPLICA_H
#define WEFT_RELAY_REPLICA_H

#include "media/domain.h"
#include "media/mirror.h"
#include "relay/address.h"
#include "relay/report.h"

/* What the replicas of one source have in common. */
struct site {
    struct domain domain;
    char name[DOMAIN_NAME_SIZE]; /* its absolute path */
    json_t *hop;
    int claims;
    mxlFabricsInstance fabrics;
    struct transport transport;

    char source[ADDRESS_SIZE + DOMAIN_NAME_SIZE]; /* the server's URL, with any domain */
    char whence[ADDRESS_SIZE + DOMAIN_NAME_SIZE]; /* for the log */
    struct condition contact;                     /* STATE_UNKNOWN while the server answers */
    bool links_changed;                           /* since the server was last told them */
};

struct replica {
    char id[FLOW_ID_SIZE];
    bool is_listed, is_named; /* by the server; by the user */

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

void replica_close(struct replica *replica, struct site *site, bool keeps_files);

/* What the server needs to feed it, or NULL if it is not listening. */
json_t *replica_link(const struct replica *replica);

json_t *replica_report(struct replica *replica, const struct site *site);

#endif
