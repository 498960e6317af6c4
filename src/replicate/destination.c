#include "replicate/destination.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

/* A standby process takes over within this time of the other's end. */
#define TAKEOVER_CHECK_NS (10 * NS_PER_MS)

static struct destination *first;

struct destination *destinations(void)
{
    return first;
}

static void drop_flow(struct destination *destination, struct mirrored_flow *flow)
{
    mirrored_flow_close(flow);
    sorted_map_remove(&destination->flows, flow);
}

static void free_destination(struct destination *destination)
{
    struct sorted_map *flows = &destination->flows;

    while (flows->count > 0)
        drop_flow(destination, flows->items[flows->count - 1]);
    mirror_domain_close(&destination->local);
    free(destination->path);
    free(destination);
}

/* Only an open domain has its absolute path, by which it is recognised. */
struct destination *destination_hold(const char *path)
{
    struct destination *opened = calloc(1, sizeof *opened), **place = &first;

    if (!opened || !(opened->path = strdup(path))) {
        free(opened);
        return FAIL(NULL, "no memory for the domain %s", path);
    }
    if (!mirror_domain_open(&opened->local, opened->path)) {
        free_destination(opened);
        return NULL;
    }
    while (*place && strcmp((*place)->local.name, opened->local.name) != 0)
        place = &(*place)->next;
    if (*place)
        free_destination(opened);
    else
        *place = opened;
    (*place)->holder_count++;
    return *place;
}

void destination_release(struct destination *destination)
{
    struct destination **place = &first;

    if (!destination || --destination->holder_count > 0)
        return;
    while (*place != destination)
        place = &(*place)->next;
    *place = destination->next;
    free_destination(destination);
}

struct destination *destination_open(const char *path)
{
    struct destination *destination = destination_hold(path);

    if (destination)
        destination->puller_count++;
    return destination;
}

void destination_close(struct destination *destination)
{
    if (destination)
        destination->puller_count--;
    destination_release(destination);
}

struct mirrored_flow *destination_flow(struct destination *destination, const char *id)
{
    struct mirrored_flow *flow = sorted_map_find(&destination->flows, id);

    if (!flow && (flow = sorted_map_add(&destination->flows, id, sizeof *flow)))
        mirrored_flow_open(flow, &destination->local);
    return flow;
}

/* A process gives up all its claims as it ends, so it is enough to watch one. */
static void watch_for_takeover(const struct destination *destination, struct control_loop *loop)
{
    const struct sorted_map *flows = &destination->flows;
    size_t i = 0;

    while (i < flows->count && !((struct mirrored_flow *)flows->items[i])->is_awaited)
        i++;
    if (i == flows->count)
        return;
    loop_wake_in(loop, TAKEOVER_CHECK_NS);
    if (mirror_domain_is_claimed(&destination->local,
                                 ((struct mirrored_flow *)flows->items[i])->id))
        return;
    for (; i < flows->count; i++)
        mirrored_flow_retry(flows->items[i]);
    loop->run_again = true;
}

static void update(struct destination *destination, struct control_loop *loop)
{
    const struct sorted_map *flows = &destination->flows;

    if (loop->is_tick && mirror_domain_renew(&destination->local))
        for (size_t i = 0; i < flows->count; i++)
            mirrored_flow_release(flows->items[i], false);
    for (size_t i = 0; i < flows->count;) {
        if (mirrored_flow_update(flows->items[i], flows->count, loop))
            i++;
        else
            drop_flow(destination, flows->items[i]);
    }
    watch_for_takeover(destination, loop);
}

void destinations_update(struct control_loop *loop)
{
    for (struct destination *each = first; each; each = each->next)
        update(each, loop);
}
