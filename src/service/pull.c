/* Calls the server each tick, and keeps a replica for each flow of its that the user wants. */
#include "service/pull.h"

#include <mxl/time.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/members.h"

enum {
    CALLS_A_TICK = 8,
    CALL_TIMEOUT_MS = 5000,
    FAREWELL_TIMEOUT_MS = 300,
    SKEW_WORTH_A_LINE_MS = 100,
};

/* A call that takes this long casts doubt on all that the server last said. */
#define DOUBT_AFTER_NS (800 * NS_PER_MS)

/* ---- Opening and closing ---- */

static struct replica *find_or_add(struct pull *pull, const char *id)
{
    struct replica *replica = roster_find(&pull->replicas, id);

    if (replica || pull->replicas.count >= 2 * (size_t)LIMIT_FLOWS)
        return replica;
    return roster_add(&pull->replicas, id, sizeof *replica);
}

/* A flow that the user named is shown even while the server lacks it. */
static void note_named(struct pull *pull)
{
    const json_t *id;
    size_t i;

    for (i = 0; i < pull->replicas.count; i++)
        ((struct replica *)pull->replicas.items[i])->is_named = false;
    json_array_foreach (pull->source.ids, i, id) {
        struct replica *replica = find_or_add(pull, json_string_value(id));
        if (replica)
            replica->is_named = true;
    }
}

struct pull *pull_open(json_t *entry, struct loop *loop)
{
    struct pull *pull = calloc(1, sizeof *pull);
    char id[FLOW_ID_SIZE];

    if (!pull)
        return FAIL(NULL, "no memory for a source");
    pull->entry = json_incref(entry);
    pull->skew = SKEW_UNKNOWN;
    pull->client = calloc(1, sizeof *pull->client);
    snprintf(pull->path, sizeof pull->path, "/v1/subscriptions/%s", id_make(id));

    bool opened = source_read(&pull->source, entry);
    if (opened && !loop->transfers)
        loop->transfers = curl.multi_init();
    opened = opened &&
             ((pull->client && loop->transfers) || FAIL(false, "no memory for a source")) &&
             client_open(pull->client, &pull->source, LIMIT_BODY) &&
             site_open(&pull->site, &pull->source);
    if (!opened) {
        pull_close(pull, loop);
        return NULL;
    }
    note_named(pull);
    return pull;
}

static void drop_replica(struct pull *pull, size_t place)
{
    replica_close(pull->replicas.items[place], &pull->site);
    roster_drop(&pull->replicas, place);
}

static void hang_up(struct pull *pull, const struct loop *loop)
{
    if (pull->is_calling)
        curl.multi_remove_handle(loop->transfers, pull->client->easy);
    pull->is_calling = false;
}

void pull_close(struct pull *pull, const struct loop *loop)
{
    struct site *site = &pull->site;

    hang_up(pull, loop);
    if (pull->called_at != 0 && site->contact.state == STATE_UNKNOWN) {
        client_prepare(pull->client, "DELETE", pull->path, NULL, FAREWELL_TIMEOUT_MS);
        curl.easy_perform(pull->client->easy);
    }
    while (pull->replicas.count > 0)
        drop_replica(pull, pull->replicas.count - 1);
    site_close(site);
    if (pull->client)
        client_close(pull->client);
    free(pull->client);
    source_free(&pull->source);
    json_decref(pull->entry);
    free(pull);
}

bool pull_is_like(const struct pull *pull, const struct pull *other)
{
    static const char *const fixed[] = {"provider", "node", "advertise"};

    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        if (strcmp(text_of(pull->entry, fixed[i]), text_of(other->entry, fixed[i])) != 0)
            return false;
    return strcmp(pull->site.source, other->site.source) == 0 &&
           json_equal(pull->site.hop, other->site.hop);
}

void pull_adopt(struct pull *pull, struct pull *other, const struct loop *loop)
{
    const struct source source = pull->source;
    struct client *client = pull->client;

    hang_up(pull, loop);
    pull->source = other->source;
    pull->client = other->client;
    other->source = source;
    other->client = client;
    pull->revision = 0;
    pull->site.links_changed = true;
    note_named(pull);
}

/* ---- Calling ---- */

static json_t *list_links(struct pull *pull)
{
    json_t *links = json_array();

    for (size_t i = 0; i < pull->replicas.count; i++)
        json_array_append_new(links, replica_link(pull->replicas.items[i]));
    pull->site.links_changed = false;
    return links;
}

static json_t *list_undescribed(const struct pull *pull)
{
    json_t *ids = json_array();

    for (size_t i = 0; i < pull->replicas.count; i++) {
        const struct replica *replica = pull->replicas.items[i];
        if (replica_lacks_description(replica))
            json_array_append_new(ids, json_string(replica->id));
    }
    return ids;
}

static void call(struct pull *pull, const struct loop *loop)
{
    json_t *body =
        json_pack("{ss ss so so so so*}", "name", text_of(pull->site.hop, "name"), "domain",
                  pull->source.address.domain, "revision", count_json(pull->revision), "skew_ms",
                  measure_json(pull->skew.ms), "describe", list_undescribed(pull), "links",
                  pull->site.links_changed && !pull->site.contact.state ? list_links(pull) : NULL);

    client_prepare(pull->client, "POST", pull->path, body, CALL_TIMEOUT_MS);
    curl.easy_setopt(pull->client->easy, CURLOPT_PRIVATE, pull);
    pull->is_calling = curl.multi_add_handle(loop->transfers, pull->client->easy) == CURLM_OK;
    pull->called_at = clock_now_ns();
    pull->calls_left--;
    pull->has_news = false;
}

static void note_contact(struct pull *pull, const struct loop *loop)
{
    const struct site *site = &pull->site;
    const bool is_skewed = fabs(pull->skew.ms) > SKEW_WORTH_A_LINE_MS + pull->skew.round_trip_ms;

    if (journal_is_due(&pull->journal, site->contact.state ? site->contact.state : STATE_LIVE,
                       loop->now)) {
        if (site->contact.state)
            loop->say("%s; trying on", site->contact.reason);
        else
            loop->say("pulling from %s into %s", site->source, site->name);
    }
    if (is_skewed && !pull->told_of_skew)
        loop->say("the clock of %s is %.3f s %s this host's, so readers here will miss its media; "
                  "check PTP or NTP, and the TAI offset (37 s), on both",
                  pull->source.address.server, fabs(pull->skew.ms) / 1000,
                  pull->skew.ms > 0 ? "ahead of" : "behind");
    /* Well clear of the threshold, so that a skew near it is told once. */
    if (is_skewed || 2 * fabs(pull->skew.ms) < SKEW_WORTH_A_LINE_MS)
        pull->told_of_skew = is_skewed;
}

void pull_tend(struct pull *pull, struct loop *loop)
{
    struct site *site = &pull->site;

    if (pull->is_calling && !site->contact.state && loop->now > pull->called_at + DOUBT_AFTER_NS)
        condition_set(&site->contact, STATE_CONNECTING, "%s does not answer",
                      pull->source.address.server);
    if (loop->is_tick && site_renew(site))
        for (size_t i = 0; i < pull->replicas.count; i++)
            replica_release(pull->replicas.items[i], site);
    for (size_t i = 0; i < pull->replicas.count;) {
        if (replica_tend(pull->replicas.items[i], site, loop))
            i++;
        else
            drop_replica(pull, i);
    }
    note_contact(pull, loop);

    /* News is followed up at once, but a server that always has some cannot make this spin. */
    if (loop->is_tick)
        pull->calls_left = CALLS_A_TICK;
    const bool has_cause = pull->has_news || (site->links_changed && !site->contact.state);
    if (!pull->is_calling && pull->calls_left > 0 && (loop->is_tick || has_cause))
        call(pull, loop);
}

/* ---- Answers ---- */

/* A server cannot tell the label or group of a flow that it cannot read, so the last ones count. */
static bool is_chosen(const struct pull *pull, const char *id, const json_t *summary)
{
    const struct replica *known = roster_find(&pull->replicas, id);

    if (known && strcmp(text_of(summary, "state"), state_name(STATE_FAILED)) == 0)
        return source_wants(&pull->source, id, known->label, known->group);
    return source_wants(&pull->source, id, text_of(summary, "label"), text_of(summary, "group"));
}

static void take_listing(struct pull *pull, const json_t *flows, uint64_t now)
{
    struct roster *replicas = &pull->replicas;
    char id[FLOW_ID_SIZE];
    const json_t *summary;
    size_t i;

    /* For what went while no pull was running. A listing that is not whole cannot tell. */
    if (!pull->has_swept && !*pull->trouble) {
        site_sweep(&pull->site, flows);
        pull->has_swept = true;
    }
    for (i = 0; i < replicas->count; i++)
        ((struct replica *)replicas->items[i])->is_listed = false;
    json_array_foreach (flows, i, summary) {
        if (!id_read(id, text_or_null(summary, "id")) || !is_chosen(pull, id, summary))
            continue;
        struct replica *replica = find_or_add(pull, id);
        if (!replica)
            continue;
        replica->is_listed = true;
        replica_list(replica, summary, now);
    }
    for (i = 0; i < replicas->count; i++)
        if (!((struct replica *)replicas->items[i])->is_listed)
            replica_list(replicas->items[i], NULL, now);
}

static void take_details(struct pull *pull, const json_t *answer)
{
    const json_t *hindrances = json_object_get(answer, "hindrances");
    json_t *description;
    size_t i;

    json_array_foreach (json_object_get(answer, "descriptions"), i, description) {
        struct replica *replica = roster_find(&pull->replicas, text_of(description, "id"));
        if (replica)
            replica_describe(replica, description);
    }
    const bool had_hindrances = pull->has_hindrances;
    pull->has_hindrances = json_object_size(hindrances) > 0;
    for (i = 0; (had_hindrances || pull->has_hindrances) && i < pull->replicas.count; i++) {
        struct replica *replica = pull->replicas.items[i];
        const json_t *hindrance = json_object_get(hindrances, replica->id);
        replica->hindrance.state = STATE_UNKNOWN;
        if (hindrance)
            condition_read(&replica->hindrance, hindrance);
        /* Only what arrives here can show a flow live. */
        if (replica->hindrance.state == STATE_LIVE)
            replica->hindrance.state = STATE_UNKNOWN;
    }
}

/* Unless told otherwise, media takes the network that the server is reached by. */
static void take_node(struct pull *pull)
{
    const char *node = NULL;

    curl.easy_getinfo(pull->client->easy, CURLINFO_LOCAL_IP, &node);
    if (text_or_null(pull->entry, "node") || !node || !*node || strcmp(node, pull->node) == 0)
        return;
    for (size_t i = 0; i < pull->replicas.count; i++)
        replica_pause(pull->replicas.items[i], &pull->site);
    text_copy(pull->node, sizeof pull->node, node);
    pull->site.transport.node = pull->node;
}

static void take_trouble(struct pull *pull, const char *trouble, const struct loop *loop)
{
    if (*trouble && !*pull->trouble)
        loop->say("%s: %s", pull->site.source, trouble);
    text_printable(pull->trouble, sizeof pull->trouble, trouble);
}

static void take_answer(struct pull *pull, const json_t *answer, struct loop *loop)
{
    const json_t *flows = json_object_get(answer, "flows");
    const uint64_t now = clock_now_ns(), revision = count_in(answer, "revision");
    const bool has_news = json_is_array(flows) && revision != pull->revision;

    if (revision == 0 || (revision != pull->revision && !json_is_array(flows)) ||
        json_array_size(flows) > LIMIT_FLOWS) {
        condition_set(&pull->site.contact, STATE_FAILED, "%s does not answer as Weft does",
                      pull->source.address.server);
        return;
    }
    skew_note(&pull->skew, count_in(answer, "time_ns"), mxlGetTime(), now - pull->called_at, now);
    take_node(pull);
    take_trouble(pull, text_of(answer, "trouble"), loop);
    if (has_news)
        take_listing(pull, flows, now);
    take_details(pull, answer);

    pull->site.contact.state = STATE_UNKNOWN;
    pull->site.links_changed |= !flag_of(answer, "has_links");
    pull->revision = revision;
    pull->has_news = has_news || json_array_size(json_object_get(answer, "descriptions")) > 0;
    loop->hurry |= pull->has_news || pull->site.links_changed;
}

void pulls_hear(struct loop *loop)
{
    int count;

    curl.multi_perform(loop->transfers, &count);
    for (const CURLMsg *message; (message = curl.multi_info_read(loop->transfers, &count));) {
        const CURLcode result = message->data.result;
        struct pull *pull;

        curl.easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &pull);
        hang_up(pull, loop);
        json_t *answer = client_finish(pull->client, result, &pull->site.contact);
        if (answer)
            take_answer(pull, answer, loop);
        else
            pull->site.links_changed = true;
        json_decref(answer);
    }
}

void pull_report(struct pull *pull, json_t *status)
{
    const struct site *site = &pull->site;
    const bool is_up = site->contact.state == STATE_UNKNOWN;

    json_array_append_new(json_object_get(status, "sources"),
                          json_pack("{ss ss ss ss ss so so}", "url", site->source, "trouble",
                                    is_up ? pull->trouble : "", "domain", site->name, "state",
                                    is_up ? "connected" : state_name(site->contact.state), "reason",
                                    is_up ? "" : site->contact.reason, "skew_ms",
                                    measure_json(is_up ? pull->skew.ms : NAN), "round_trip_ms",
                                    measure_json(is_up ? pull->skew.round_trip_ms : NAN)));
    for (size_t i = 0; i < pull->replicas.count; i++)
        json_array_append_new(json_object_get(status, "flows"),
                              replica_report(pull->replicas.items[i], site));
}
