#include "fabrics/paths.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/thread.h"
#include "fabrics/link_status.h"

struct path_group {
    LIST_ENTRY(path_group) siblings;
    pthread_mutex_t lock; /* guards the rest, and each member's path */
    struct selector selector;
    struct merger merger;
    uint64_t revision; /* of the selector, when the members were last nudged */
    uint32_t joins;
    weft_link_status totals;
};

static pthread_mutex_t groups_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, path_group) groups;

static struct path_group *find_or_make(const struct inbox *inbox, enum path_mode mode)
{
    struct path_group *group;

    LIST_FOREACH (group, &groups, siblings)
        if (group->merger.ring == inbox->ring)
            return group->selector.mode == mode
                       ? group
                       : FAIL(NULL, "the flow's other paths have another value of \"paths\"");
    group = calloc(1, sizeof *group);
    if (!group)
        return FAIL(NULL, "out of memory");
    thread_init_mutex(&group->lock);
    group->selector = (struct selector){.shape = inbox->shape, .mode = mode};
    group->merger = (struct merger){
        .ring = inbox->ring, .selector = &group->selector, .status = &group->totals};
    LIST_INSERT_HEAD(&groups, group, siblings);
    return group;
}

bool paths_join(struct path_member *member, enum path_mode mode, uint32_t priority)
{
    struct receiver *receiver = &member->receiver;

    pthread_mutex_lock(&groups_lock);
    struct path_group *group = find_or_make(receiver->inbox, mode);
    if (group) {
        member->group = group;
        member->path =
            (struct path){.priority = priority == PRIORITY_BY_ORDER ? group->joins : priority};
        group->joins++;
        receiver->inbox->is_path = true;
        receiver->selector = &group->selector;
        receiver->merger = path_mode_merges(mode) ? &group->merger : NULL;
        receiver->path = &member->path;
        pthread_mutex_lock(&group->lock);
        selector_add(&group->selector, &member->path);
        pthread_mutex_unlock(&group->lock);
    }
    pthread_mutex_unlock(&groups_lock);
    return group != NULL;
}

void paths_leave(struct path_member *member)
{
    struct path_group *group = member->group;

    if (!group)
        return;
    pthread_mutex_lock(&groups_lock);
    pthread_mutex_lock(&group->lock);
    selector_remove(&member->path);
    pthread_mutex_unlock(&group->lock);
    if (LIST_EMPTY(&group->selector.paths)) {
        LIST_REMOVE(group, siblings);
        pthread_mutex_destroy(&group->lock);
        free(group);
    }
    pthread_mutex_unlock(&groups_lock);
    member->group = NULL;
}

void paths_set_priority(struct path_member *member, uint32_t priority)
{
    if (!member->group)
        return;
    pthread_mutex_lock(&member->group->lock);
    member->path.priority = priority;
    pthread_mutex_unlock(&member->group->lock);
}

static void enter(struct path_member *member, uint64_t now)
{
    member->receiver.now = now;
    if (member->group)
        pthread_mutex_lock(&member->group->lock);
}

/* Only a path's own thread may use its link, so each is woken to tell its initiator of a change. */
static void leave(struct path_member *member)
{
    struct path_group *group = member->group;
    struct path *path;

    if (!group)
        return;
    if (group->revision != group->selector.revision) {
        LIST_FOREACH (path, &group->selector.paths, siblings) {
            const struct path_member *other = CONTAINER_OF(path, struct path_member, path);
            if (other != member)
                other->nudge(other->context);
        }
    }
    group->revision = group->selector.revision;
    pthread_mutex_unlock(&group->lock);
}

void paths_attach(struct path_member *member, struct link_in *link, bool writes,
                  uint64_t round_trip)
{
    enter(member, clock_now_ns());
    receiver_attach(&member->receiver, link, writes, round_trip);
    leave(member);
}

void paths_detach(struct path_member *member)
{
    enter(member, clock_now_ns());
    receiver_detach(&member->receiver);
    leave(member);
}

enum receiver_result paths_next(struct path_member *member, uint64_t now, struct arrival *arrival)
{
    if (!member->group)
        return receiver_next(&member->receiver, arrival);

    const weft_link_status *own = member->receiver.inbox->status;
    weft_link_status *totals = &member->group->totals;
    const uint64_t bytes = own->bytes, units = own->units, lost = own->lost, flagged = own->flagged,
                   new_runs = own->new_runs;

    enter(member, now);
    const enum receiver_result result = receiver_next(&member->receiver, arrival);
    totals->bytes += own->bytes - bytes;
    /* A merger does this counting itself. Otherwise only one path has media at a time. */
    if (!member->receiver.merger) {
        totals->units += own->units - units;
        totals->lost += own->lost - lost;
        totals->flagged += own->flagged - flagged;
        totals->new_runs += own->new_runs - new_runs;
    }
    if (result == RECEIVER_ARRIVAL) {
        totals->transfers++;
        totals->last_index = arrival->index;
    }
    leave(member);
    return result;
}

void paths_describe_path(struct path_member *member, weft_link_status *status)
{
    if (!member->group)
        return;
    enter(member, clock_now_ns());
    status->skew_ns = selector_skew(&member->group->selector, &member->path, member->receiver.now);
    leave(member);
}

void paths_describe_flow(struct path_member *member, weft_link_status *status)
{
    if (!member->group)
        return;

    pthread_mutex_lock(&member->group->lock);
    link_status_copy_totals(status, &member->group->totals);
    pthread_mutex_unlock(&member->group->lock);
}
