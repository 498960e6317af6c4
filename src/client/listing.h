/* Lists the flows of a domain with their formats and states. */
#pragma once

#include "client/domain.h"

enum flow_state {
    FLOW_LIVE,      /* media is being committed */
    FLOW_IDLE,      /* it has a writer, which has committed nothing lately */
    FLOW_ABANDONED, /* its writer died */
    FLOW_UNREADABLE,
    FLOW_AVAILABLE, /* it is a placeholder that nobody reads */
};

struct flow_listing {
    struct flow_info info; /* only the id, if the flow is unreadable */
    enum flow_state state;
    enum weft_demand demand;
    uint64_t head; /* 0 before the first commit */
    double lag_ms; /* of the head */
    char error[512];
};

const char *flow_state_name(enum flow_state state);

/* "none", "read" or "lingering"; or "" for a flow that is no placeholder. */
const char *flow_demand_name(enum weft_demand demand);

/*
 * Lists every flow, sorted by id. The caller frees `*flows`. The call may take 200 ms, because some
 * writers do not record the time of their commits, and their flows must be watched for movement.
 */
bool domain_list_flows(const struct domain *domain, struct flow_listing **flows, size_t *count);

/* The same without that wait, so that it may call such a flow idle. */
bool domain_inspect_flows(const struct domain *domain, struct flow_listing **flows, size_t *count);
