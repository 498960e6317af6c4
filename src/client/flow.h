/* Opens a flow for writing or reading, together with its format. */
#ifndef WEFT_CLIENT_FLOW_H
#define WEFT_CLIENT_FLOW_H

#include <jansson.h>

#include "client/flow_info.h"

struct written_flow {
    mxlInstance domain; /* borrowed */
    mxlFlowWriter writer;
    struct flow_info info;
};

struct read_flow {
    mxlInstance domain; /* borrowed */
    mxlFlowReader reader;
    struct flow_info info;
};

/*
 * Becomes the flow's only writer: MXL would let a second one join, and their media would mix.
 * `options` are those of mxlCreateFlowWriter().
 */
bool flow_create(struct written_flow *flow, mxlInstance domain, const json_t *definition,
                 const char *options);

/* The same for a caller that has found the id free. MXL_ERR_CONFLICT: it was taken since. */
mxlStatus flow_create_from_text(struct written_flow *flow, mxlInstance domain,
                                const char *definition, const char *options);

/* MXL_ERR_FLOW_NOT_FOUND may pass; other failures will not. */
mxlStatus flow_open(struct read_flow *flow, mxlInstance domain, const char *id);

/* Both take a flow that is zeroed, or closed already. */
void flow_release(struct written_flow *flow);
void flow_close(struct read_flow *flow);

/* The newest index, or 0 before the first commit. */
uint64_t flow_head(const struct read_flow *flow);

/* How long ago the time of `index` was, in milliseconds; negative if it is yet to come. */
double flow_lag_ms(const struct flow_info *info, uint64_t index);

#endif
