#include "replicate/subscriptions.h"

#include <mxl/time.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"

/* A reply describes no more flows after this many bytes. The puller asks again for the rest. */
enum {
    DESCRIPTION_BYTES_A_REPLY = 512 << 10
};

/*
 * A new lane calls at once, and may overtake the request that tells of it. Refusing that call would
 * cost the flow's first reader the time until the next.
 */
#define EARLY_CALL_NS (100 * NS_PER_MS)

static struct {
    struct early_call {
        uint64_t id, until;
        int fd;
    } calls[DESCRIPTORS_KEPT / 4];
    size_t count;
} early;

static void drop_feed(struct subscription *subscription, struct feed *feed)
{
    feed_close(feed);
    sorted_map_remove(&subscription->feeds, feed);
}

static void drop_feeds(struct subscription *subscription)
{
    while (subscription->feeds.count > 0)
        drop_feed(subscription, subscription->feeds.items[subscription->feeds.count - 1]);
    subscription->has_links = false;
}

static void drop(struct sorted_map *subscriptions, struct subscription *subscription)
{
    drop_feeds(subscription);
    sorted_map_remove(subscriptions, subscription);
}

static bool has_room(const struct sorted_map *subscriptions, const struct subscription *caller,
                     size_t links)
{
    if (!caller && subscriptions->count >= LIMIT_SUBSCRIPTIONS)
        return FAIL(false, "the server has its limit of %d pullers", LIMIT_SUBSCRIPTIONS);
    for (size_t i = 0; i < subscriptions->count; i++) {
        const struct subscription *other = subscriptions->items[i];
        links += other == caller ? 0 : other->feeds.count;
    }
    return links <= LIMIT_FEEDS || FAIL(false, "the server's limit is %d links", LIMIT_FEEDS);
}

/* One process may have several subscriptions, such as one for each of the server's addresses. */
static bool is_restart(const struct subscription *one, const struct subscription *other)
{
    return *one->domain_id && strcmp(one->domain_id, other->domain_id) == 0 &&
           strcmp(one->name, other->name) == 0 && strcmp(one->address, other->address) == 0 &&
           one->catalog == other->catalog && (!*one->run || strcmp(one->run, other->run) != 0);
}

/*
 * A puller that restarts asks for the same mirrors under a new subscription. A mirror takes only
 * one link, so the old subscription's feed must go.
 */
static void drop_duplicates(const struct sorted_map *subscriptions,
                            const struct subscription *subscription, const struct feed *new_feed)
{
    for (size_t i = 0; i < subscriptions->count; i++) {
        struct subscription *other = subscriptions->items[i];
        struct feed *feed = sorted_map_find(&other->feeds, new_feed->id);
        if (!feed || feed == new_feed || !feed->target ||
            (strcmp(feed->target, new_feed->target) != 0 && !is_restart(subscription, other)))
            continue;
        drop_feed(other, feed);
        other->has_links = false;
    }
}

static void set_links(const struct sorted_map *subscriptions, struct subscription *subscription,
                      const struct subscription_request *request)
{
    struct sorted_map *feeds = &subscription->feeds;

    subscription->has_links = true;
    for (size_t i = 0; i < feeds->count; i++)
        ((struct feed *)feeds->items[i])->is_wanted = false;
    for (size_t i = 0; i < request->links.count; i++) {
        const struct link_request *link = &request->links.items[i];
        struct feed *feed = sorted_map_find(feeds, link->id);
        const bool is_new = !feed;
        if (is_new)
            feed = sorted_map_add(feeds, link->id, sizeof *feed);
        if (!feed || !feed_set_target(feed, link, &subscription->lanes)) {
            subscription->has_links = false;
            continue;
        }
        feed->is_wanted = true;
        if (is_new) {
            oper_status_set(&feed->status, STATE_CONNECTING, "the link is not up yet");
            drop_duplicates(subscriptions, subscription, feed);
        }
    }
    for (size_t i = feeds->count; i-- > 0;)
        if (!((struct feed *)feeds->items[i])->is_wanted)
            drop_feed(subscription, feeds->items[i]);
}

static void take_complaints(struct subscription *subscription, const struct remote_errors *errors)
{
    for (size_t i = 0; subscription->has_complaints && i < subscription->feeds.count; i++)
        ((struct feed *)subscription->feeds.items[i])->complaint.state = STATE_NONE;
    subscription->has_complaints = errors->count > 0;
    for (size_t i = 0; i < errors->count; i++) {
        struct feed *feed = sorted_map_find(&subscription->feeds, errors->items[i].id);
        if (feed)
            remote_error_status(&errors->items[i], &feed->complaint);
    }
}

struct subscription *subscriptions_renew(struct sorted_map *subscriptions, const char *id,
                                         const char *address, struct catalog *catalog,
                                         const struct subscription_request *request,
                                         struct control_loop *loop)
{
    struct subscription *subscription = sorted_map_find(subscriptions, id);
    const bool is_new = !subscription;

    if (!has_room(subscriptions, subscription, request->links.count))
        return NULL;
    if (is_new && !(subscription = sorted_map_add(subscriptions, id, sizeof *subscription)))
        return NULL;
    if (subscription->catalog != catalog)
        drop_feeds(subscription);
    subscription->catalog = catalog;
    subscription->renewed_at = clock_now_ns();
    subscription->skew_ms = -request->skew_ms;
    subscription->lanes.puller_calls = request->calls;
    text_copy(subscription->lanes.host, sizeof subscription->lanes.host, address);
    text_copy(subscription->domain_id, sizeof subscription->domain_id, request->domain_id);
    text_copy(subscription->run, sizeof subscription->run, request->run ? request->run : "");
    text_copy(subscription->address, sizeof subscription->address, address);
    text_printable(subscription->name, sizeof subscription->name,
                   *request->name ? request->name : address);
    if (is_new)
        loop->log("%s (%s) pulls from %s", subscription->name, address, catalog->name);

    catalog_refresh(catalog, loop);
    if (request->links.items) {
        set_links(subscriptions, subscription, request);
        loop->run_again = true;
    }
    take_complaints(subscription, &request->errors);
    return subscription;
}

static void describe(const struct catalog *catalog, const struct subscription_request *request,
                     struct subscription_reply *reply)
{
    char id[FLOW_ID_SIZE];
    struct hop hop;

    if (request->describe.count == 0 || !hop_of_domain(&hop, catalog->domain.path))
        return;
    for (size_t i = 0, size = 0; i < request->describe.count && size < DESCRIPTION_BYTES_A_REPLY;
         i++) {
        struct flow_description *next = &reply->descriptions.items[reply->descriptions.count];
        const struct served_flow *served =
            id_read(id, request->describe.items[i]) ? sorted_map_find(&catalog->flows, id) : NULL;
        if (!served || !served_flow_describe(served, &hop, next))
            continue;
        size += sizeof *next + strlen(next->definition) + next->via.count * sizeof hop;
        reply->descriptions.count++;
    }
}

/* A puller that knows no event flows would report each as failed, and keep trying. */
static void hide_event_flows(const struct catalog *catalog, struct summary_list *listing)
{
    size_t kept = 0;

    for (size_t i = 0; i < listing->count; i++) {
        const struct served_flow *served = sorted_map_find(&catalog->flows, listing->items[i].id);
        if (!served || !flow_has_events(&served->flow.info))
            listing->items[kept++] = listing->items[i];
    }
    listing->count = kept;
}

static void hide_mirrors(struct summary_list *listing)
{
    size_t kept = 0;

    for (size_t i = 0; i < listing->count; i++)
        if (!listing->items[i].is_mirror)
            listing->items[kept++] = listing->items[i];
    listing->count = kept;
}

/* Hides up to `most` mirrors, or only such as have no media here. Returns how many. */
static size_t hide_some(const struct catalog *catalog, struct summary_list *listing, size_t most,
                        bool only_available)
{
    size_t kept = 0, hidden = 0;

    for (size_t i = 0; i < listing->count; i++) {
        const struct served_flow *served =
            hidden < most ? sorted_map_find(&catalog->flows, listing->items[i].id) : NULL;
        if (served && served->via.count > 0 &&
            (!only_available || served->status.state == STATE_AVAILABLE))
            hidden++;
        else
            listing->items[kept++] = listing->items[i];
    }
    listing->count = kept;
    return hidden;
}

/* A puller takes no longer a listing. Only placeholders can make it so; the empty ones go first. */
static void hide_surplus(const struct catalog *catalog, struct summary_list *listing)
{
    size_t count = 0;

    for (size_t i = 0; i < listing->count; i++)
        count += listing->items[i].state != STATE_ENDED;
    if (count > LIMIT_FLOWS)
        count -= hide_some(catalog, listing, count - LIMIT_FLOWS, true);
    if (count > LIMIT_FLOWS)
        hide_some(catalog, listing, count - LIMIT_FLOWS, false);
}

bool subscription_make_reply(const struct subscription *subscription,
                             const struct subscription_request *request,
                             struct subscription_reply *reply)
{
    struct catalog *catalog = subscription->catalog;
    const uint64_t revision =
        request->only_originals ? catalog_originals_revision(catalog) : catalog->revision;

    if ((request->revision != revision && !catalog_list(catalog, &reply->flows)) ||
        !LIST_RESERVE(reply->descriptions, request->describe.count) ||
        !LIST_RESERVE(reply->errors, subscription->feeds.count))
        return FAIL(false, "no memory for the answer");
    if (!request->takes_events)
        hide_event_flows(catalog, &reply->flows);
    if (request->only_originals)
        hide_mirrors(&reply->flows);
    hide_surplus(catalog, &reply->flows);
    describe(catalog, request, reply);
    for (size_t i = 0; i < subscription->feeds.count; i++) {
        const struct feed *feed = subscription->feeds.items[i];
        remote_errors_add(&reply->errors, feed->id, feed->error);
    }
    reply->domain = catalog->name;
    reply->trouble = !request->only_originals && catalog->flows.count > LIMIT_FLOWS
                         ? "it has too many placeholders to list them all; use --discover"
                         : catalog->trouble;
    reply->revision = revision;
    reply->has_links = subscription->has_links;
    reply->has_lanes = true;
    reply->time_ns = mxlGetTime();
    return true;
}

static bool place_call(const struct sorted_map *subscriptions, uint64_t id, int fd)
{
    for (size_t i = 0; i < subscriptions->count; i++)
        if (lanes_take_call(&((struct subscription *)subscriptions->items[i])->lanes, id, fd))
            return true;
    return false;
}

bool subscriptions_take_call(const struct sorted_map *subscriptions, int fd)
{
    uint64_t id;

    if (!weft_lane_peek_call(fd, &id))
        return false;
    if (place_call(subscriptions, id, fd))
        return true;
    if (early.count == COUNT_OF(early.calls))
        close(fd);
    else
        early.calls[early.count++] = (struct early_call){id, clock_deadline(EARLY_CALL_NS), fd};
    return true;
}

static void place_early_calls(const struct sorted_map *subscriptions, uint64_t now)
{
    size_t kept = 0;

    for (size_t i = 0; i < early.count; i++) {
        const struct early_call call = early.calls[i];
        if (place_call(subscriptions, call.id, call.fd))
            continue;
        if (now < call.until)
            early.calls[kept++] = call;
        else
            close(call.fd);
    }
    early.count = kept;
}

bool subscriptions_end(struct sorted_map *subscriptions, const struct control_loop *loop,
                       const char *id)
{
    struct subscription *subscription = sorted_map_find(subscriptions, id);

    if (!subscription)
        return false;
    loop->log("%s has stopped pulling", subscription->name);
    drop(subscriptions, subscription);
    return true;
}

void subscriptions_forget(struct sorted_map *subscriptions, const struct catalog *catalog)
{
    for (size_t i = subscriptions->count; i-- > 0;)
        if (((struct subscription *)subscriptions->items[i])->catalog == catalog)
            drop(subscriptions, subscriptions->items[i]);
}

static void update_feeds(struct subscription *subscription, struct control_loop *loop)
{
    const bool is_silent = loop->now > subscription->renewed_at + SILENT_AFTER_NS;
    struct oper_status silence;

    if (is_silent)
        oper_status_set(&silence, STATE_CONNECTING, "the puller at %s has gone silent",
                        subscription->address);
    for (size_t i = 0; i < subscription->feeds.count; i++)
        feed_update(subscription->feeds.items[i], subscription->catalog, loop, subscription->name,
                    is_silent ? &silence : NULL);
}

void subscriptions_update(struct sorted_map *subscriptions, struct control_loop *loop)
{
    for (size_t i = subscriptions->count; i-- > 0;) {
        struct subscription *subscription = subscriptions->items[i];
        if (loop->now > subscription->renewed_at + LEASE_NS) {
            if (subscription->feeds.count > 0)
                loop->log("%s has gone silent; its links are closed", subscription->name);
            drop(subscriptions, subscription);
            continue;
        }
        update_feeds(subscription, loop);
    }
    place_early_calls(subscriptions, loop->now);
}
