/* Synchronization groups: waiting for one moment in several flows. */
#include <stdlib.h>

#include <mxl/time.h>

#include "flow/instance.h"
#include "flow/storage.h"

/* Each reader has a ring of its own, so the ring stands for it, and cannot dangle. */
struct group_member {
    LIST_ENTRY(group_member) link;
    struct weft_ring *ring;
    uint16_t min_slices;
};

struct mxlFlowSynchronizationGroup_t {
    struct handle handle;
    mxlInstance instance; /* its lock is held to change the members */
    LIST_HEAD(, group_member) members;
};

static mxlFlowSynchronizationGroup group_of(struct handle *handle)
{
    return CONTAINER_OF(handle, struct mxlFlowSynchronizationGroup_t, handle);
}

static struct group_member *find_member(mxlFlowSynchronizationGroup group,
                                        const struct weft_ring *ring)
{
    struct group_member *member;

    LIST_FOREACH (member, &group->members, link)
        if (member->ring == ring)
            break;
    return member;
}

static void remove_member(struct group_member *member)
{
    if (!member)
        return;
    LIST_REMOVE(member, link);
    weft_ring_release(member->ring);
    free(member);
}

void group_forget(mxlInstance instance, const struct weft_ring *ring)
{
    struct handle *handle;

    LIST_FOREACH (handle, &instance->groups, link)
        remove_member(find_member(group_of(handle), ring));
}

static void destroy(mxlInstance instance, struct handle *handle)
{
    mxlFlowSynchronizationGroup group = group_of(handle);

    (void)instance;
    for (struct group_member *member = LIST_FIRST(&group->members), *next; member; member = next) {
        next = LIST_NEXT(member, link);
        remove_member(member);
    }
    free(group);
}

mxlStatus mxlCreateFlowSynchronizationGroup(mxlInstance instance,
                                            mxlFlowSynchronizationGroup *group)
{
    if (!instance || !group)
        return FAIL_NULL(instance ? "group" : "instance");

    mxlFlowSynchronizationGroup made = calloc(1, sizeof *made);
    if (!made)
        return FAIL_NO_MEMORY();
    made->handle = (struct handle){.uses = 1, .destroy = destroy};
    made->instance = instance;

    pthread_mutex_lock(&instance->lock);
    LIST_INSERT_HEAD(&instance->groups, &made->handle, link);
    pthread_mutex_unlock(&instance->lock);
    *group = made;
    return MXL_STATUS_OK;
}

mxlStatus mxlReleaseFlowSynchronizationGroup(mxlInstance instance,
                                             mxlFlowSynchronizationGroup group)
{
    if (!instance)
        return FAIL_NULL("instance");
    return instance_release(instance, &instance->groups, group, "group");
}

static mxlStatus add_member(mxlFlowSynchronizationGroup group, struct weft_ring *ring,
                            uint16_t min_slices)
{
    pthread_mutex_lock(&group->instance->lock);
    struct group_member *member = find_member(group, ring);
    if (!member && (member = calloc(1, sizeof *member))) {
        member->ring = ring_hold(ring);
        LIST_INSERT_HEAD(&group->members, member, link);
    }
    if (member)
        member->min_slices = min_slices;
    pthread_mutex_unlock(&group->instance->lock);
    return member ? MXL_STATUS_OK : FAIL_NO_MEMORY();
}

static mxlStatus add_reader(mxlFlowSynchronizationGroup group, mxlFlowReader reader,
                            bool needs_grains, uint16_t min_slices)
{
    struct weft_ring *ring;

    if (!group)
        return FAIL_NULL("group");
    mxlStatus status = weft_ring_of_reader(reader, &ring);
    if (status != MXL_STATUS_OK)
        return status;

    if (needs_grains && ring->shape.storage != STORAGE_DISCRETE)
        status = FAIL(MXL_ERR_INVALID_FLOW_READER, "the reader's flow has no grains");
    else if (!ring->storage->wait_until)
        status = FAIL(MXL_ERR_INVALID_FLOW_READER, "a group cannot wait for an event flow");
    else
        status = add_member(group, ring, min_slices);
    weft_ring_release(ring);
    return status;
}

mxlStatus mxlFlowSynchronizationGroupAddReader(mxlFlowSynchronizationGroup group,
                                               mxlFlowReader reader)
{
    return add_reader(group, reader, false, MXL_GRAIN_VALID_SLICES_ALL);
}

mxlStatus mxlFlowSynchronizationGroupAddPartialGrainReader(mxlFlowSynchronizationGroup group,
                                                           mxlFlowReader reader,
                                                           uint16_t minValidSlices)
{
    return add_reader(group, reader, true, minValidSlices);
}

mxlStatus mxlFlowSynchronizationGroupRemoveReader(mxlFlowSynchronizationGroup group,
                                                  mxlFlowReader reader)
{
    struct weft_ring *ring;

    if (!group || weft_ring_of_reader(reader, &ring) != MXL_STATUS_OK)
        return FAIL_NULL(group ? "reader" : "group");

    pthread_mutex_lock(&group->instance->lock);
    remove_member(find_member(group, ring));
    pthread_mutex_unlock(&group->instance->lock);
    weft_ring_release(ring);
    return MXL_STATUS_OK;
}

static mxlStatus wait_for_member(const struct group_member *member, uint64_t timestamp,
                                 struct wait *wait)
{
    const struct weft_ring *ring = member->ring;
    const uint64_t index = mxlTimestampToIndex(&ring->shape.format.rate, timestamp);
    const mxlStatus status = ring->storage->wait_until(ring, wait, index, member->min_slices);

    return status == MXL_ERR_OUT_OF_RANGE_TOO_LATE ? MXL_STATUS_OK : status;
}

mxlStatus mxlFlowSynchronizationGroupWaitForDataAt(mxlFlowSynchronizationGroup group,
                                                   uint64_t timestamp, uint64_t timeoutNs)
{
    struct wait wait = {.timeout_ns = timeoutNs};
    const struct group_member *member;

    if (!group)
        return FAIL_NULL("group");
    LIST_FOREACH (member, &group->members, link) {
        const mxlStatus status = wait_for_member(member, timestamp, &wait);
        if (status != MXL_STATUS_OK)
            return status;
    }
    return MXL_STATUS_OK;
}
