/* Opens a flow for writing or reading, and reads its format. */
#pragma once

#include <jansson.h>

#include "client/flow_info.h"
#include "flow/placeholder.h"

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
 * Creates the flow, or takes over one whose writer has died. It fails if the flow has a live
 * writer: MXL would allow a second writer, but their media would mix. It finds that out by joining
 * the flow for a moment, which asking domain_has_writer() first avoids. `options` are passed to
 * mxlCreateFlowWriter().
 */
bool flow_create(struct written_flow *flow, mxlInstance domain, const json_t *definition,
                 const char *options);

/* The same for a definition as text. MXL_ERR_CONFLICT means that the flow has a live writer. */
mxlStatus flow_create_from_text(struct written_flow *flow, mxlInstance domain,
                                const char *definition, const char *options);

/* After MXL_ERR_FLOW_NOT_FOUND, a later try may work. Other failures are permanent. */
mxlStatus flow_open(struct read_flow *flow, mxlInstance domain, const char *id);

/* The same, but it is no demand for a placeholder. */
mxlStatus flow_look(struct read_flow *flow, mxlInstance domain, const char *id,
                    enum weft_look look);

/* These are safe to call on a flow that is zeroed or already closed. */
void flow_release(struct written_flow *flow);
void flow_close(struct read_flow *flow);

/* The head is 0 before the first commit. So for events it is just past the newest, as for samples.
 */
mxlStatus flow_runtime(const struct read_flow *flow, mxlFlowRuntimeInfo *runtime);
uint64_t flow_head(const struct read_flow *flow);

/* How long ago the time of `index` was, in milliseconds; negative if it is yet to come. NAN for
 * events. */
double flow_lag_ms(const struct flow_info *info, uint64_t index);

/* Opens an open flow once more, to read it. Its definition may be half written, and is not read. */
bool flow_share(struct read_flow *copy, const struct read_flow *flow);

/* Returns MXL_ERR_CONFLICT, with the message for a flow that has a writer already. */
mxlStatus flow_fail_taken(const char *id);
