/*
 * A placeholder that nobody wants costs no system call: it has an inotify watch, which wakes the
 * control loop. One that is wanted is asked for its readers each tick.
 */
#include "replicate/demand.h"

#include <errno.h>
#include <stdalign.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <unistd.h>
#include <weft/flow.h>

#include "base/error.h"
#include "flow/placeholder.h"
#include "replicate/replica.h"

/* A glance is over within this time, as a rule. */
#define HIDDEN_RETRY_NS (10 * NS_PER_MS)

enum {
    WATCH_BUCKETS = 1021
};

struct declaration {
    char key[FLOW_ID_SIZE + DOMAIN_NAME_SIZE];
    size_t count;
};

static struct sorted_map declarations;

static struct {
    int inotify;
    bool has_logged;
    LIST_HEAD(, mirrored_flow) buckets[WATCH_BUCKETS];
} watches = {.inotify = -1};

static void stir(struct mirrored_flow *flow, struct control_loop *loop)
{
    flow->demand.look_at = 0;
    flow->is_due = loop->run_again = true;
}

/* ---- Declarations ---- */

static struct declaration *find_declaration(const char *domain, const char *id, bool adds)
{
    char key[FLOW_ID_SIZE + DOMAIN_NAME_SIZE];

    snprintf(key, sizeof key, "%s%s", id, domain);
    struct declaration *found = sorted_map_find(&declarations, key);
    return found || !adds ? found : sorted_map_add(&declarations, key, sizeof *found);
}

static void stir_named(const char *domain, const char *id, struct control_loop *loop)
{
    for (const struct destination *each = destinations(); each; each = each->next) {
        struct mirrored_flow *flow = sorted_map_find(&each->flows, id);
        if (flow && strcmp(each->local.name, domain) == 0)
            stir(flow, loop);
    }
}

bool demand_declare(const char *domain, const char *id, struct control_loop *loop)
{
    struct declaration *declaration = find_declaration(domain, id, true);

    if (declaration && declaration->count++ == 0)
        stir_named(domain, id, loop);
    return declaration != NULL;
}

void demand_withdraw(const char *domain, const char *id, struct control_loop *loop)
{
    struct declaration *declaration = find_declaration(domain, id, false);

    if (!declaration || --declaration->count > 0)
        return;
    sorted_map_remove(&declarations, declaration);
    stir_named(domain, id, loop);
}

bool demand_is_declared(const char *domain, const char *id)
{
    return declarations.count > 0 && find_declaration(domain, id, false);
}

/* ---- Watches ---- */

int demand_fd(void)
{
    return watches.inotify;
}

static void unwatch(struct mirrored_flow *flow)
{
    if (flow->demand.watch == 0)
        return;
    inotify_rm_watch(watches.inotify, flow->demand.watch);
    LIST_REMOVE(flow, demand.bucket);
    flow->demand.watch = 0;
}

/* A `watch` of -1 stands for all, which is how inotify says that it has lost events. */
static void take_event(size_t bucket, int watch, struct control_loop *loop)
{
    for (struct mirrored_flow *flow = LIST_FIRST(&watches.buckets[bucket]), *next; flow;
         flow = next) {
        next = LIST_NEXT(flow, demand.bucket);
        if (watch != -1 && flow->demand.watch != watch)
            continue;
        unwatch(flow);
        flow->checked_at = 0; /* the event may be the file's removal */
        stir(flow, loop);
    }
}

void demand_receive(struct control_loop *loop)
{
    alignas(struct inotify_event) char events[4096];
    const ssize_t size = watches.inotify < 0 ? 0 : read(watches.inotify, events, sizeof events);

    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const void *)&events[at];

        for (size_t i = 0; event->wd == -1 && i < WATCH_BUCKETS; i++)
            take_event(i, -1, loop);
        if (event->wd > 0)
            take_event((size_t)event->wd % WATCH_BUCKETS, event->wd, loop);
        at += (ssize_t)(sizeof *event + event->len);
    }
}

static enum weft_readers look_and_watch(struct mirrored_flow *flow, const struct control_loop *loop)
{
    int watch;

    if (watches.inotify < 0)
        watches.inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    const enum weft_readers readers =
        weft_placeholder_readers(flow->flow.writer, watches.inotify, &watch);
    if (watch > 0) {
        flow->demand.watch = watch;
        LIST_INSERT_HEAD(&watches.buckets[watch % WATCH_BUCKETS], flow, demand.bucket);
    } else if (readers != WEFT_READERS_FAILED && !watches.has_logged) {
        watches.has_logged = true;
        loop->log("%s; readers of such flows are noticed only each tick, so raise the limits of "
                  "fs.inotify",
                  weft_last_error());
    }
    return readers;
}

/* ---- A flow's demand ---- */

/* The longest linger of its pullers. Returns false if one of them takes it whether read or not. */
static bool find_linger(const struct mirrored_flow *flow, uint64_t *linger_ns)
{
    const struct replica *replica;

    *linger_ns = 0;
    LIST_FOREACH (replica, &flow->replicas, siblings) {
        *linger_ns = MAX(*linger_ns, replica->upstream->linger_ns);
        if (!replica->upstream->is_on_demand && replica->generation != 0 && !replica->is_loop)
            return false;
    }
    return true;
}

/* Whoever opens a flow that is wanted needs no watch to be noticed. */
static enum weft_readers look(struct mirrored_flow *flow, const struct control_loop *loop)
{
    unwatch(flow);
    const enum weft_readers readers = mirrored_flow_is_wanted(flow) || flow->has_memory
                                          ? weft_placeholder_readers(flow->flow.writer, -1, NULL)
                                          : look_and_watch(flow, loop);

    if (readers == WEFT_READERS_FAILED &&
        weft_flow_writer_check(flow->flow.writer) != MXL_STATUS_OK) {
        flow->checked_at = 0;
        flow->is_due = true;
        return WEFT_READERS_NONE;
    }
    if (readers == WEFT_READERS_FAILED && !flow->demand.has_failed)
        loop->log("flow %s crosses whether it is read or not: %s", flow->id, weft_last_error());
    flow->demand.has_failed = readers == WEFT_READERS_FAILED;
    return readers;
}

static enum demand_state next_state(struct mirrored_flow *flow, struct control_loop *loop)
{
    struct flow_demand *demand = &flow->demand;
    uint64_t linger_ns;

    if (!find_linger(flow, &linger_ns))
        return DEMAND_ALWAYS;

    const enum weft_readers readers = look(flow, loop);
    if (readers == WEFT_READERS_SOME || readers == WEFT_READERS_FAILED)
        return DEMAND_READ;
    if (demand_is_declared(flow->local->name, flow->id))
        return DEMAND_DECLARED;
    if (readers == WEFT_READERS_HIDDEN) {
        demand->look_at = loop->now + HIDDEN_RETRY_NS;
        loop_wake_in(loop, HIDDEN_RETRY_NS);
        return demand->state;
    }
    if (demand->state != DEMAND_LINGERING)
        demand->lingers_since = loop->now;
    return demand->state != DEMAND_NONE && loop->now < demand->lingers_since + linger_ns
               ? DEMAND_LINGERING
               : DEMAND_NONE;
}

void demand_update(struct mirrored_flow *flow, struct control_loop *loop)
{
    struct flow_demand *demand = &flow->demand;
    const bool was_wanted = mirrored_flow_is_wanted(flow);

    if (loop->now < demand->look_at || flow->maker)
        return;
    demand->look_at = loop->now + TICK_NS / 2;
    demand->state = next_state(flow, loop);
    weft_placeholder_show(flow->flow.writer, demand->state != DEMAND_LINGERING);
    if (demand->state == DEMAND_NONE && demand->watch != 0 &&
        demand->look_at > loop->now + HIDDEN_RETRY_NS)
        demand->look_at = CLOCK_NEVER;
    if (was_wanted != mirrored_flow_is_wanted(flow))
        mirrored_flow_wake_replicas(flow, loop);
}

void demand_forget(struct mirrored_flow *flow)
{
    unwatch(flow);
    flow->demand = (struct flow_demand){0};
}
