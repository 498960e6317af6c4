/*
 * A Fabrics instance. It lists its targets and initiators, called its members, so that destroying
 * the instance destroys any that are left.
 */
#pragma once

#include <mxl/fabrics.h>
#include <sys/queue.h>

#include "base/error.h"

/* The first member of a target and of an initiator. The rest is zeroed while it is not set up. */
struct instance_member {
    LIST_ENTRY(instance_member) siblings;
    mxlFabricsInstance instance;
    size_t size; /* of the whole target or initiator */
    bool is_set_up;
    void (*close)(void *whole);
};

mxlStatus member_create(mxlFabricsInstance instance, size_t size, void (*close)(void *whole),
                        struct instance_member **member);
mxlStatus member_destroy(mxlFabricsInstance instance, struct instance_member *member);

/* Closes its set-up, if it has one. */
void member_undo(struct instance_member *member);

/* Guards a call on a target or an initiator. `given`: whether its other pointers are there. */
static inline mxlStatus member_check(const void *handle, const char *role, bool given)
{
    const struct instance_member *member = handle;

    if (!member || !given)
        return FAIL(MXL_ERR_INVALID_ARG, "the %s or another argument is NULL", role);
    return member->is_set_up ? MXL_STATUS_OK
                             : FAIL(MXL_ERR_INVALID_STATE, "the %s is not set up", role);
}

/* The queues that its links may share, or NULL. */
struct ofi_pool *instance_pool(mxlFabricsInstance instance);
