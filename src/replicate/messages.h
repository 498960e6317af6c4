/*
 * The messages between a puller and a server, as C structs. service/codec.h turns them into JSON
 * and back, and nothing in this folder knows how they travel.
 *
 * The puller sends a subscription_request every tick, and the server sends a subscription_reply. A
 * new flow takes three such exchanges:
 *
 *     the puller sends                     the server replies
 *     1. the revision that it last saw     a new listing, with a summary of the flow
 *     2. "describe this flow"              the description, from which a mirror is made
 *     3. a link to that mirror's target    that it has the links; the link then comes up
 *
 * A flow's generation changes when the flow is made again or its path changes. Its count of
 * rewrites changes when only its definition does. The two are apart because a puller of release
 * 0.1.0 would replace the mirror, under its readers, for a new generation with a new label.
 *
 * A message borrows each `const char *` from whatever it was made of, and owns the rest.
 */
#pragma once

#include <stdlib.h>

#include "replicate/oper_status.h"
#include "replicate/path_vector.h"

/* `items` is NULL if the list is left out of the message, which differs from an empty list. */
#define LIST_OF(type)                                                                              \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
    }

/* Makes an empty list with room for `most` items. It is false if there is no memory. */
#define LIST_RESERVE(list, most) (((list).items = calloc((most) + 1, sizeof *(list).items)) != NULL)

/* What a puller needs to choose a flow. One that has ended is listed with a generation of 0. */
struct flow_summary {
    char id[FLOW_ID_SIZE];
    uint64_t generation, rewrites;
    const char *label, *group;
    enum oper_state state;
    const char *reason;
    enum oper_cause cause;
    uint64_t ended_at;
    bool is_mirror; /* known only at the server */
};

/* All the flows of a domain, in the order of their ids. */
struct summary_list {
    struct flow_summary *items;
    size_t count;
};

/* What a puller needs to make a mirror. */
struct flow_description {
    char id[FLOW_ID_SIZE];
    uint64_t generation;
    char *definition;                  /* the text of flow_def.json */
    uint32_t commit_batch, sync_batch; /* the writer's batch hints */
    bool is_on_demand;                 /* it is a placeholder there, so a link to it is demand */
    struct path_vector via;            /* ends with the server's own domain */
};

/* Asks the server to send a flow to a target. */
struct link_request {
    char id[FLOW_ID_SIZE];
    uint64_t generation; /* that the mirror was made for; no other is sent to it */
    const char *target;  /* target info, as text */
    bool is_on_lane;     /* the target is a lane, which other flows may share */
};

/* What one end finds wrong with a flow's link, which the other may not see from its own. */
struct remote_error {
    const char *id;
    enum oper_state state;
    const char *reason;
    enum oper_cause cause;
    const char *remedy; /* NULL is "" */
};

struct remote_errors {
    struct remote_error *items;
    size_t count;
};

struct subscription_request {
    const char *name;                   /* of the puller */
    const char *domain_id;              /* of its own domain, or "" */
    const char *run;                    /* an id of its process, or NULL */
    bool calls;                         /* it makes the connections of its lanes */
    bool takes_events;                  /* false from release 0.1.0 */
    bool only_originals;                /* the listing is to leave out the mirrors */
    const char *domain;                 /* its path on the server, or "" for the only one */
    uint64_t revision;                  /* of the last listing that the puller saw, or 0 */
    double skew_ms;                     /* how far the server's clock is ahead, or NAN */
    LIST_OF(const char *) describe;     /* flow ids */
    LIST_OF(struct link_request) links; /* all that are wanted; left out if they are unchanged */
    struct remote_errors errors;        /* the links that the puller finds degraded */
};

struct subscription_reply {
    const char *domain;
    const char *trouble; /* why the listing is incomplete, or "" */
    uint64_t revision;
    uint64_t time_ns;          /* the server's media clock */
    bool has_links;            /* if false, the puller must send its links again */
    bool has_lanes;            /* false from release 0.1.0, which needs a target for each flow */
    struct summary_list flows; /* left out if the request had this revision */
    LIST_OF(struct flow_description) descriptions;
    struct remote_errors errors;
};

void summary_list_sort(struct summary_list *listing);
const struct flow_summary *summary_list_find(const struct summary_list *listing, const char *id);

/* Whether the flow is listed, and has not ended. */
bool summary_list_offers(const struct summary_list *listing, const char *id);

/* Appends `status` to a list that has room, unless it is NULL. The list borrows it, and `id`. */
void remote_errors_add(struct remote_errors *errors, const char *id,
                       const struct oper_status *status);

/* Each copies the status out of a part of a message. */
void flow_summary_status(const struct flow_summary *summary, struct oper_status *status);
void remote_error_status(const struct remote_error *error, struct oper_status *status);

/* Each frees what the message owns, and takes a zeroed or half-built message too. */
void flow_description_free(struct flow_description *description);
void subscription_request_free(struct subscription_request *request);
void subscription_reply_free(struct subscription_reply *reply);
