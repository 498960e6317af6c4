/*
 * The targets of one writer that have the option "paths". They share a selector and a merger, and
 * may be used from different threads. A target without the option has only its receiver.
 */
#pragma once

#include "fabrics/weft/receiver.h"

#define PRIORITY_BY_ORDER UINT32_MAX

struct path_group;

/* What a target keeps. Start it zeroed, but for the receiver's inbox. */
struct path_member {
    struct receiver receiver;
    struct path path;
    struct path_group *group; /* or NULL */

    /* Asks for a read of the target, because another path has changed its role. Any thread. */
    void (*nudge)(void *context);
    void *context;
};

/* Fails, with a last error, if the writer's other targets have another mode. */
bool paths_join(struct path_member *member, enum path_mode mode, uint32_t priority);
void paths_leave(struct path_member *member); /* detach it first */

void paths_set_priority(struct path_member *member, uint32_t priority); /* any thread */

/* As the receiver's calls. */
void paths_attach(struct path_member *member, struct link_in *link, bool writes,
                  uint64_t round_trip);
void paths_detach(struct path_member *member);
enum receiver_result paths_next(struct path_member *member, uint64_t now, struct arrival *arrival);

/* Sets the skew in the status of this path. */
void paths_describe_path(struct path_member *member, weft_link_status *status);

/* Replaces the counters in that status with those of all the paths together. */
void paths_describe_flow(struct path_member *member, weft_link_status *status);
