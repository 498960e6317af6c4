/*
 * A maker creates, joins, fills or empties one flow on a thread of its own. That takes seconds if
 * the flow is large or another program keeps it locked, and the control loop must go on meanwhile.
 * The thread runs on `cpus`, unless that is empty, so the flow's pages come from their NUMA node.
 */
#pragma once

#include <sched.h>

#include "client/flow.h"
#include "replicate/loop.h"

struct maker;

/* Begins a flow_create_from_text(). It copies both texts. Returns NULL on failure. */
struct maker *maker_start(mxlInstance domain, const char *definition, const char *options,
                          cpu_set_t cpus);

/* Begins to fill or empty a placeholder. Leave its writer alone while there is a maker. */
typedef mxlStatus maker_job(mxlInstance domain, mxlFlowWriter writer);
struct maker *maker_start_on(const struct written_flow *flow, maker_job *job, cpu_set_t cpus);

/*
 * Returns MXL_ERR_NOT_READY while the maker is at work. Any other status is the outcome, with its
 * last error, and `*maker` is then freed and NULL. During the maker's first second this waits a few
 * milliseconds and asks for another round, so that an ordinary flow need not wait for a tick.
 */
mxlStatus maker_poll(struct maker **maker, struct control_loop *loop, struct written_flow *flow);

/*
 * Stops the maker, if there is one, and frees it. A half-made flow is removed. If the flow was
 * made by it, its writer is released.
 */
void maker_cancel(struct maker **maker);
