/* Finds out what is in a domain. */
#ifndef WEFT_CLIENT_LISTING_H
#define WEFT_CLIENT_LISTING_H

#include "client/domain.h"

enum flow_state {
    FLOW_LIVE,      /* media is being committed */
    FLOW_IDLE,      /* it has a writer, which has committed nothing lately */
    FLOW_ABANDONED, /* its writer died */
    FLOW_UNREADABLE,
};

struct flow_listing {
    struct flow_info info; /* just the id, if it is unreadable */
    enum flow_state state;
    uint64_t head; /* 0 before the first commit */
    double lag_ms; /* of the head */
    char error[512];
};

const char *flow_state_name(enum flow_state state);

/*
 * Looks at every flow, in the order of their ids; the caller frees `*flows`. It may watch for a
 * fraction of a second, since not every writer stamps its commits with the time.
 */
bool domain_list_flows(const struct domain *domain, struct flow_listing **flows, size_t *count);

#endif
