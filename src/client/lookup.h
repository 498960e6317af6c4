/* Finds and opens the flows that a user names: by id, by the start of an id, by label or by group.
 */
#pragma once

#include "client/domain.h"

enum {
    LOOKUP_LIMIT = 64, /* flows */
    LOOKUP_SHORTEST_PREFIX = 4,
};

struct flow_query {
    const char *domain; /* its path */
    char *const *names;
    size_t count;
    const char *group;    /* or NULL */
    uint64_t deadline_ns; /* how long to wait for what is missing; 0 for not at all */
    stop_check stopping;
};

struct found_flow {
    struct read_flow flow;
    bool is_new;   /* it appeared during the wait */
    bool is_named; /* and not only a member of the group */
};

/* The named flows come first, and then the rest of the group: video before audio, in order of role.
 */
struct found_flows {
    struct domain domain;
    struct found_flow flows[LOOKUP_LIMIT];
    size_t count;
};

/*
 * A name that fits several flows is an error. The members of a new group appear one by one, so a
 * wait for a group lasts until one of them has media, or none has been added for half a second.
 * After any result, the caller closes `found`.
 */
bool lookup_flows(const struct flow_query *query, struct found_flows *found);
void lookup_close(struct found_flows *found);
