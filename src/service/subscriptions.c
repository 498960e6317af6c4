/* Keeps each puller's feeds as it last asked for them, and answers it with the news. */
#include "service/subscriptions.h"

#include <mxl/time.h>

#include "base/error.h"
#include "base/members.h"
#include "service/feed.h"
#include "service/lineage.h"

/* Bytes of definitions in one answer. The puller asks again for the rest. */
enum {
    DESCRIBED_AN_ANSWER = 512 << 10
};

struct subscription {
    char id[FLOW_ID_SIZE];
    char name[256], address[ADDRESS_SIZE];
    char whither[260]; /* for the log */
    struct catalog *catalog;
    uint64_t heard_at;
    double skew_ms;
    bool has_links; /* it has said which, to this run of the server */
    struct roster feeds;
};

static void drop_feed(struct subscription *subscription, size_t place)
{
    feed_close(subscription->feeds.items[place]);
    roster_drop(&subscription->feeds, place);
}

static void drop_feeds(struct subscription *subscription)
{
    while (subscription->feeds.count > 0)
        drop_feed(subscription, subscription->feeds.count - 1);
    subscription->has_links = false;
}

static void drop(struct subscriptions *subscriptions, size_t place)
{
    drop_feeds(subscriptions->all.items[place]);
    roster_drop(&subscriptions->all, place);
}

static bool check_links(const json_t *links)
{
    char id[FLOW_ID_SIZE];
    const json_t *link;
    size_t i;

    if (!json_is_array(links) || json_array_size(links) > LIMIT_FLOWS)
        return FAIL(false, "\"links\" must be an array of at most %d", LIMIT_FLOWS);
    json_array_foreach (links, i, link) {
        const size_t size = strlen(text_of(link, "target"));
        if (!id_read(id, text_or_null(link, "id")) || count_in(link, "generation") == 0 ||
            size == 0 || size > LIMIT_TARGET)
            return FAIL(false,
                        "link %zu needs a flow's \"id\" and \"generation\", and a \"target\" of at "
                        "most %d bytes",
                        i + 1, LIMIT_TARGET);
    }
    return true;
}

static bool has_room(const struct subscriptions *subscriptions, const struct subscription *caller,
                     size_t links)
{
    if (!caller && subscriptions->all.count >= LIMIT_SUBSCRIPTIONS)
        return FAIL(false, "the server has its limit of %d pullers", LIMIT_SUBSCRIPTIONS);
    for (size_t i = 0; i < subscriptions->all.count; i++) {
        const struct subscription *other = subscriptions->all.items[i];
        links += other == caller ? 0 : other->feeds.count;
    }
    return links <= LIMIT_FEEDS || FAIL(false, "the server's limit is %d links", LIMIT_FEEDS);
}

/* A puller that restarts has the same targets under a new subscription, and each takes one link. */
static void take_over(const struct subscriptions *subscriptions, const struct feed *heir)
{
    for (size_t i = 0; i < subscriptions->all.count; i++) {
        struct subscription *other = subscriptions->all.items[i];
        const struct feed *feed = roster_find(&other->feeds, heir->id);
        if (!feed || feed == heir || !feed->target || strcmp(feed->target, heir->target) != 0)
            continue;
        size_t place = 0;
        while (other->feeds.items[place] != feed)
            place++;
        drop_feed(other, place);
        other->has_links = false;
    }
}

static void set_links(const struct subscriptions *subscriptions, struct subscription *subscription,
                      const json_t *links)
{
    struct roster *feeds = &subscription->feeds;
    char id[FLOW_ID_SIZE];
    const json_t *link;
    size_t i;

    subscription->has_links = true;
    for (i = 0; i < feeds->count; i++)
        ((struct feed *)feeds->items[i])->is_wanted = false;
    json_array_foreach (links, i, link) {
        id_read(id, text_of(link, "id"));
        struct feed *feed = roster_find(feeds, id);
        const bool is_new = !feed;
        if (is_new)
            feed = roster_add(feeds, id, sizeof *feed);
        if (!feed || !feed_aim(feed, text_of(link, "target"), count_in(link, "generation"))) {
            subscription->has_links = false;
            continue;
        }
        feed->is_wanted = true;
        if (is_new) {
            condition_set(&feed->condition, STATE_CONNECTING, "the link is not up yet");
            take_over(subscriptions, feed);
        }
    }
    for (i = feeds->count; i-- > 0;)
        if (!((struct feed *)feeds->items[i])->is_wanted)
            drop_feed(subscription, i);
}

static json_t *describe(const struct catalog *catalog, const json_t *ids)
{
    json_t *descriptions = json_array(), *given;
    json_t *hop = json_array_size(ids) > 0 ? lineage_hop(catalog->domain.path) : NULL;
    char id[FLOW_ID_SIZE];
    size_t i, size = 0;

    json_array_foreach (ids, i, given) {
        if (!hop || size >= DESCRIBED_AN_ANSWER || i == LIMIT_FLOWS)
            break;
        const struct offer *offer =
            id_read(id, json_string_value(given)) ? roster_find(&catalog->offers, id) : NULL;
        json_t *description = offer ? offer_description(offer, hop) : NULL;
        size += json_dumpb(description, NULL, 0, JSON_COMPACT);
        json_array_append_new(descriptions, description);
    }
    json_decref(hop);
    return descriptions;
}

static json_t *list_hindrances(const struct subscription *subscription)
{
    json_t *hindrances = json_object();

    for (size_t i = 0; i < subscription->feeds.count; i++) {
        const struct feed *feed = subscription->feeds.items[i];
        if (feed->is_hindered)
            json_object_set_new(hindrances, feed->id, condition_json(&feed->condition));
    }
    return hindrances;
}

static json_t *make_answer(const struct subscription *subscription, const json_t *body)
{
    const struct catalog *catalog = subscription->catalog;
    const bool has_news = count_in(body, "revision") != catalog->revision;
    json_t *answer =
        json_pack("{ss ss so sb so* so so}", "domain", catalog->name, "trouble", catalog->trouble,
                  "revision", count_json(catalog->revision), "has_links", subscription->has_links,
                  "flows", has_news ? catalog_listing(catalog) : NULL, "descriptions",
                  describe(catalog, json_object_get(body, "describe")), "hindrances",
                  list_hindrances(subscription));

    json_object_set_new(answer, "time_ns", count_json(mxlGetTime()));
    return answer;
}

static void note_caller(struct subscription *subscription, const struct call *call)
{
    const json_t *skew = json_object_get(call->body, "skew_ms");
    const char *name = text_of(call->body, "name");

    if (subscription->catalog != call->catalog)
        drop_feeds(subscription);
    subscription->catalog = call->catalog;
    subscription->heard_at = clock_now_ns();
    subscription->skew_ms = json_is_number(skew) ? -json_number_value(skew) : NAN;
    text_copy(subscription->address, sizeof subscription->address, call->address);
    text_printable(subscription->name, sizeof subscription->name, *name ? name : call->address);
    snprintf(subscription->whither, sizeof subscription->whither, "to %s", subscription->name);
}

enum call_result subscriptions_hear(struct subscriptions *subscriptions, struct loop *loop,
                                    const struct call *call, json_t **answer)
{
    const json_t *links = json_object_get(call->body, "links");
    struct subscription *subscription = roster_find(&subscriptions->all, call->id);
    const bool is_new = !subscription;

    if (links && !check_links(links))
        return CALL_WRONG;
    if (!has_room(subscriptions, subscription, json_array_size(links)))
        return CALL_TOO_MANY;
    if (is_new)
        subscription = roster_add(&subscriptions->all, call->id, sizeof *subscription);
    if (!subscription)
        return CALL_TOO_MANY;

    note_caller(subscription, call);
    if (is_new)
        loop->say("%s (%s) pulls from %s", subscription->name, call->address, call->catalog->name);
    catalog_refresh(call->catalog, loop);
    if (links) {
        set_links(subscriptions, subscription, links);
        loop->hurry = true;
    }
    *answer = make_answer(subscription, call->body);
    return CALL_ANSWERED;
}

bool subscriptions_end(struct subscriptions *subscriptions, const struct loop *loop, const char *id)
{
    for (size_t i = 0; i < subscriptions->all.count; i++) {
        const struct subscription *subscription = subscriptions->all.items[i];
        if (strcmp(subscription->id, id) == 0) {
            loop->say("%s has stopped pulling", subscription->name);
            drop(subscriptions, i);
            return true;
        }
    }
    return false;
}

void subscriptions_forget(struct subscriptions *subscriptions, const struct catalog *catalog)
{
    for (size_t i = subscriptions->all.count; i-- > 0;)
        if (((struct subscription *)subscriptions->all.items[i])->catalog == catalog)
            drop(subscriptions, i);
}

void subscriptions_tend(struct subscriptions *subscriptions, struct loop *loop)
{
    for (size_t i = subscriptions->all.count; i-- > 0;) {
        struct subscription *subscription = subscriptions->all.items[i];
        if (loop->now > subscription->heard_at + LEASE_NS) {
            if (subscription->feeds.count > 0)
                loop->say("%s has gone silent; its links are closed", subscription->name);
            drop(subscriptions, i);
            continue;
        }
        for (size_t j = 0; j < subscription->feeds.count; j++)
            feed_tend(subscription->feeds.items[j], subscription->catalog, loop,
                      subscription->whither);
    }
}

void subscriptions_report(const struct subscriptions *subscriptions, json_t *pullers)
{
    for (size_t i = 0; i < subscriptions->all.count; i++) {
        const struct subscription *each = subscriptions->all.items[i];
        const double silent_ms = (double)(clock_now_ns() - each->heard_at) / NS_PER_MS;
        json_array_append_new(
            pullers,
            json_pack("{ss ss ss so so so}", "name", each->name, "address", each->address, "domain",
                      each->catalog->name, "links", count_json(each->feeds.count), "skew_ms",
                      measure_json(each->skew_ms), "silent_ms", measure_json(silent_ms)));
    }
}

void subscriptions_report_links(const struct subscriptions *subscriptions,
                                const struct catalog *catalog, const struct offer *offer,
                                json_t *links)
{
    for (size_t i = 0; i < subscriptions->all.count; i++) {
        const struct subscription *each = subscriptions->all.items[i];
        struct feed *feed = each->catalog == catalog ? roster_find(&each->feeds, offer->id) : NULL;
        if (feed)
            json_array_append_new(links, feed_report(feed, offer, each->name));
    }
}
