/*
 * A Fabrics instance. It lists its targets and initiators, called its members, so that destroying
 * the instance destroys any that are left.
 */
#pragma once

#include <mxl/fabrics.h>
#include <sys/queue.h>

/* The handle of a target or of an initiator points to one of these. */
struct instance_member {
    LIST_ENTRY(instance_member) siblings;
    mxlFabricsInstance instance;
    void *set_up; /* the state that its Setup call created, or NULL */
    void (*close)(void *set_up);
};

mxlStatus member_create(mxlFabricsInstance instance, void (*close)(void *set_up),
                        struct instance_member **member);
mxlStatus member_destroy(mxlFabricsInstance instance, struct instance_member *member);

/* Closes its set-up, if it has one. */
void member_undo(struct instance_member *member);

/* The queues that its links may share, or NULL. */
struct ofi_pool *instance_pool(mxlFabricsInstance instance);
