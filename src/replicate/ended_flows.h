/* The flows of a served domain whose writers ended cleanly. They stay in view for a while. */
#pragma once

#include "replicate/served_flow.h"
#include "replicate/sorted_map.h"

struct ended_flow {
    char id[FLOW_ID_SIZE];
    struct flow_info info;
    char group[256];
    struct oper_status status;
    bool was_mirror;
    uint64_t since; /* by the control loop's clock */
};

/*
 * Call it for a flow that has left its domain, before closing it. A writer that ends cleanly
 * removes its flow, so a flow that had already lost its writer is not added.
 */
void ended_flows_add(struct sorted_map *ended, const struct served_flow *served,
                     const struct control_loop *loop);

/* Forgets those that ended long ago, or are among the `served` again. Returns whether it did. */
bool ended_flows_expire(struct sorted_map *ended, const struct sorted_map *served, uint64_t now);

/* Appends a summary of each, with no generation, to a listing that has room for them. */
void ended_flows_list(const struct sorted_map *ended, struct summary_list *listing);

void ended_flows_free(struct sorted_map *ended);
