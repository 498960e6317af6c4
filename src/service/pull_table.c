#include "service/pull_table.h"

#include "base/error.h"
#include "base/json_fields.h"
#include "replicate/destination.h"
#include "service/discovery.h"
#include "service/easy_handle.h"
#include "service/offers.h"

/* The mirrors of a server that has left stay this long, so that their readers outlast a restart. */
#define LEFTOVER_NS (30 * NS_PER_S)

static const char *const lists[] = {"ids", "labels", "groups"};

/* A discovery that some entry needs. */
struct followed_name {
    char name[DISCOVERY_NAME_SIZE];
    struct server_discovery *discovery;
    bool is_needed;
};

/* The mirrors that came from a pull which has ended. */
struct leftover {
    char key[SERVER_NAME_SIZE + 2 * DOMAIN_NAME_SIZE];
    char source[SERVER_NAME_SIZE + DOMAIN_NAME_SIZE];
    struct destination *destination;
    json_t *ids; /* as keys, the flows that it was offered, whoever their records name */
    uint64_t remove_at;
};

/* ---- Entries ---- */

static json_t *without_selection(const struct pull_entry *entry)
{
    json_t *common = json_copy(entry->settings.entry);
    const char *url = text_or_null(common, "url");

    for (size_t i = 0; i < COUNT_OF(lists); i++)
        json_object_del(common, lists[i]);
    json_object_del(common, "none");
    if (url)
        json_object_set_new(common, "url", json_stringn(url, strcspn(url, "?")));
    return common;
}

/* Other spellings of the same server and domain give the same group. */
static char *name_group(const struct pull_entry *entry)
{
    const struct server_url *url = &entry->settings.url;
    json_t *common = without_selection(entry);

    json_object_set_new(common, "domain", json_string(entry->destination->local.name));
    if (*url->server) {
        json_object_set_new(common, "url", json_sprintf("%s%s", url->server, url->domain));
        json_object_del(common, "tls");
    }
    char *group = json_dumps(common, JSON_COMPACT | JSON_SORT_KEYS);
    json_decref(common);
    return group;
}

bool pull_entry_open(struct pull_entry *entry, json_t *json)
{
    *entry = (struct pull_entry){0};
    return pull_settings_read(&entry->settings, json) &&
           ca_file_check(text_or_null(json, "ca_file")) &&
           discovery_load(entry->settings.discovery.name) &&
           (entry->destination = destination_hold(text_of(json, "domain"))) &&
           ((entry->group = name_group(entry)) || FAIL(false, "no memory for an entry"));
}

void pull_entry_close(struct pull_entry *entry)
{
    pull_settings_free(&entry->settings);
    destination_release(entry->destination);
    free(entry->group);
    *entry = (struct pull_entry){0};
}

static const char *make_key(char key[LIMIT_NAME + 2], enum pull_origin origin, const char *name)
{
    snprintf(key, LIMIT_NAME + 2, "%c%s", '0' + origin, name);
    return key;
}

static bool is_from(const struct pull_entry *entry, enum pull_origin origin)
{
    return entry->key[0] == (char)('0' + origin);
}

struct pull_entry *pull_table_find(const struct pull_table *table, enum pull_origin origin,
                                   const char *name)
{
    char key[LIMIT_NAME + 2];

    return sorted_map_find(&table->entries, make_key(key, origin, name));
}

bool pull_table_put(struct pull_table *table, enum pull_origin origin, const char *name,
                    struct pull_entry *entry)
{
    struct pull_entry *place = pull_table_find(table, origin, name);

    make_key(entry->key, origin, name);
    if (!place && !(place = sorted_map_add(&table->entries, entry->key, sizeof *place)))
        return false;
    pull_entry_close(place);
    *place = *entry;
    *entry = (struct pull_entry){0};
    table->is_stale = true;
    return true;
}

static void remove_entry(struct pull_table *table, struct pull_entry *entry)
{
    struct pull_entry removed = *entry;

    sorted_map_remove(&table->entries, entry);
    pull_entry_close(&removed);
    table->is_stale = true;
}

void pull_table_remove(struct pull_table *table, enum pull_origin origin, const char *name)
{
    struct pull_entry *entry = pull_table_find(table, origin, name);

    if (entry)
        remove_entry(table, entry);
}

void pull_table_remove_all(struct pull_table *table, enum pull_origin origin)
{
    for (size_t i = table->entries.count; i-- > 0;)
        if (is_from(table->entries.items[i], origin))
            remove_entry(table, table->entries.items[i]);
}

bool pull_table_keeps(const struct pull_table *table, const struct destination *destination)
{
    for (size_t i = 0; i < table->entries.count; i++) {
        const struct pull_entry *entry = table->entries.items[i];
        if (entry->destination == destination && is_from(entry, ORIGIN_SETTINGS))
            return true;
    }
    return false;
}

void pull_table_reread(struct pull_table *table)
{
    table->is_stale = table->rereads = true;
}

const char *pull_table_trouble(const struct pull_table *table, const struct pull_entry *entry)
{
    return text_of(table->troubles, entry->group);
}

/* ---- What should run: {KEY: {"group": ..., "entry": ..., "is_configured": ...}} ---- */

static void merge_selection(json_t *merged, const struct selection *selection)
{
    const struct sorted_map *sets[] = {&selection->ids, &selection->labels, &selection->groups};

    if (selection_is_all(selection))
        json_object_del(merged, "none");
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        if (!flag_of(merged, "none"))
            json_object_del(merged, lists[i]);
        for (size_t j = 0; j < sets[i]->count; j++)
            json_array_append_new(json_object_get(merged, lists[i]),
                                  json_string(sets[i]->items[j]));
    }
}

static json_t *gather_groups(const struct pull_table *table)
{
    json_t *groups = json_object();

    for (size_t i = 0; i < table->entries.count; i++) {
        const struct pull_entry *entry = table->entries.items[i];
        if (!json_object_get(groups, entry->group)) {
            json_t *merged = without_selection(entry);
            json_object_update_new(
                merged, json_pack("{sb s[] s[] s[]}", "none", true, "ids", "labels", "groups"));
            json_object_set_new(groups, entry->group,
                                json_pack("{ss so sb}", "group", entry->group, "entry", merged,
                                          "is_configured", is_from(entry, ORIGIN_SETTINGS)));
        }
        merge_selection(json_object_get(json_object_get(groups, entry->group), "entry"),
                        &entry->settings.selection);
    }
    return groups;
}

static struct server_discovery *follow(struct pull_table *table, const char *name)
{
    struct followed_name *followed = sorted_map_find(&table->discoveries, name);

    if (!followed && !(followed = sorted_map_add(&table->discoveries, name, sizeof *followed)))
        return NULL;
    followed->is_needed = true;
    if (!followed->discovery)
        followed->discovery = discovery_start(name);
    return followed->discovery;
}

static void stop_unneeded_discoveries(struct pull_table *table)
{
    for (size_t i = table->discoveries.count; i-- > 0;) {
        struct followed_name *followed = table->discoveries.items[i];
        if (followed->is_needed) {
            followed->is_needed = false;
            continue;
        }
        discovery_stop(followed->discovery);
        sorted_map_remove(&table->discoveries, followed);
    }
}

static void note_trouble(struct pull_table *table, const char *group, const char *trouble)
{
    if (*trouble)
        json_object_set_new(table->troubles, group, text_json(trouble));
}

static void note_failure(struct pull_table *table, const char *group)
{
    note_trouble(table, group, weft_last_error());
    table->retry_at = clock_deadline(RETRY_NS);
}

static void want_discovered(struct pull_table *table, json_t *wanted, json_t *group)
{
    json_t *merged = json_object_get(group, "entry"), *host;
    const char *name = text_of(group, "group"), *address;
    struct discovery_target target;

    discovery_parse(&target, text_of(merged, "discover"));
    const struct server_discovery *discovery = follow(table, target.name);
    if (!discovery) {
        note_failure(table, name);
        return;
    }
    note_trouble(table, name, discovery_trouble(discovery));
    json_object_foreach (discovery_servers(discovery), address, host) {
        json_t *entry = json_copy(merged), *key = json_sprintf("%s %s", name, address);
        json_object_set_new(entry, "url", json_sprintf("mxl://%s%s", address, target.domain));
        json_object_set(entry, "server_name", host);
        json_object_set_new(wanted, json_string_value(key),
                            json_pack("{ss so}", "group", name, "entry", entry));
        json_decref(key);
    }
}

static json_t *list_wanted(struct pull_table *table, json_t *groups)
{
    json_t *wanted = json_object(), *group;
    const char *name;

    json_object_foreach (groups, name, group) {
        const json_t *merged = json_object_get(group, "entry");
        if (json_object_get(merged, "url"))
            json_object_set(wanted, name, group);
        else if (json_object_get(merged, "discover"))
            want_discovered(table, wanted, group);
    }
    stop_unneeded_discoveries(table);
    return wanted;
}

/* ---- Ending pulls ---- */

static void leave_mirrors(struct pull_table *table, const struct pull *pull, uint64_t delay_ns)
{
    const char *source = pull->puller.upstream.url, *domain = puller_domain(&pull->puller)->name;
    struct leftover *leftover;
    char key[sizeof leftover->key];

    snprintf(key, sizeof key, "%s%s", source, domain);
    leftover = sorted_map_find(&table->leftovers, key);
    if (!leftover && !(leftover = sorted_map_add(&table->leftovers, key, sizeof *leftover)))
        return;
    text_copy(leftover->source, sizeof leftover->source, source);
    if (!leftover->destination)
        leftover->destination = destination_hold(domain);
    if (!leftover->ids)
        leftover->ids = json_object();
    for (size_t i = 0; i < pull->puller.replicas.count; i++) {
        const struct replica *replica = pull->puller.replicas.items[i];
        if (replica->phase != REPLICA_ABSENT)
            json_object_set_new(leftover->ids, replica->id, json_null());
    }
    leftover->remove_at = clock_deadline(delay_ns);
}

static void forget_leftover(struct pull_table *table, struct leftover *leftover)
{
    destination_release(leftover->destination);
    json_decref(leftover->ids);
    sorted_map_remove(&table->leftovers, leftover);
}

/* A mirror that some pull has claimed meanwhile is not touched. */
static void remove_mirrors(const struct leftover *leftover)
{
    struct mirror_domain *local = &leftover->destination->local;
    char source[sizeof leftover->source];
    const char *id;
    json_t *value;

    json_object_foreach (leftover->ids, id, value) {
        mirror_domain_source(local, id, source, sizeof source);
        if (*source)
            mirror_domain_remove_unclaimed(local, id, source);
    }
    mirror_domain_sweep(local, leftover->source, &(struct summary_list){0});
}

static void remove_leftovers(struct pull_table *table, uint64_t now)
{
    for (size_t i = table->leftovers.count; i-- > 0;) {
        struct leftover *leftover = table->leftovers.items[i];
        if (now < leftover->remove_at)
            continue;
        if (leftover->destination)
            remove_mirrors(leftover);
        forget_leftover(table, leftover);
    }
}

static void end_pull(struct pull_table *table, struct pull *pull)
{
    if (table->ending_count == LIMIT_PULLS) {
        pull_close(pull);
        return;
    }
    pull_end(pull);
    table->ending[table->ending_count++] = pull;
}

static void close_ended(struct pull_table *table)
{
    for (size_t i = table->ending_count; i-- > 0;) {
        if (!pull_has_ended(table->ending[i]))
            continue;
        pull_close(table->ending[i]);
        table->ending[i] = table->ending[--table->ending_count];
    }
}

static bool has_successor(const struct pull_table *table, const struct pull *pull)
{
    const struct upstream *upstream = &pull->puller.upstream;

    for (size_t i = 0; i < table->count; i++) {
        const struct upstream *other = &table->pulls[i]->puller.upstream;
        if (other->destination == upstream->destination && strcmp(other->url, upstream->url) == 0)
            return true;
    }
    return false;
}

static void retire(struct pull_table *table, struct pull *pull, const json_t *groups,
                   const struct control_loop *loop)
{
    const bool has_left = json_object_get(groups, pull->group) != NULL;

    if (has_left && !pull->is_self)
        loop->log("%s has left", pull->puller.server);
    if (!pull->is_configured)
        leave_mirrors(table, pull, has_left || has_successor(table, pull) ? LEFTOVER_NS : 0);
    end_pull(table, pull);
}

/* ---- Making it so ---- */

/* The pulls that ran before a change. Each is taken out, as NULL, once it has found its place. */
struct earlier_pulls {
    struct pull *pulls[LIMIT_PULLS];
    size_t count;
};

static struct pull *take_by_key(struct earlier_pulls *earlier, const char *key)
{
    for (size_t i = 0; i < earlier->count; i++) {
        struct pull *pull = earlier->pulls[i];
        if (!pull || strcmp(pull->key, key) != 0)
            continue;
        earlier->pulls[i] = NULL;
        return pull;
    }
    return NULL;
}

/* Such a pull has, for example, only another token file. Its media can keep flowing. */
static struct pull *take_like(struct earlier_pulls *earlier, const struct pull *fresh,
                              const json_t *wanted)
{
    for (size_t i = 0; i < earlier->count; i++) {
        struct pull *pull = earlier->pulls[i];
        if (!pull || json_object_get(wanted, pull->key) || !pull_is_like(pull, fresh))
            continue;
        earlier->pulls[i] = NULL;
        return pull;
    }
    return NULL;
}

/* Returns the pull that is to run for a key, which may be the earlier one, or NULL. */
static struct pull *provide(struct pull_table *table, struct earlier_pulls *earlier,
                            const json_t *wanted, const char *key)
{
    const json_t *want = json_object_get(wanted, key);
    json_t *entry = json_object_get(want, "entry");
    const char *group = text_of(want, "group");
    struct pull *pull = take_by_key(earlier, key);

    if (pull && !table->rereads &&
        strcmp(text_of(entry, "server_name"), text_of(pull->settings.entry, "server_name")) == 0) {
        if (!pull_select(pull, entry))
            note_failure(table, group);
        return pull;
    }
    struct pull *fresh = pull_open(entry, &table->transfers);
    if (!fresh) {
        note_failure(table, group);
        return pull;
    }
    if (!pull && !(pull = take_like(earlier, fresh, wanted)))
        return fresh;
    pull_adopt(pull, fresh);
    pull_close(fresh);
    return pull;
}

static void provide_all(struct pull_table *table, struct earlier_pulls *earlier, json_t *wanted)
{
    const char *key;
    json_t *want;

    table->count = 0;
    json_object_foreach (wanted, key, want) {
        if (table->count == LIMIT_PULLS) {
            weft_error_set("a process pulls from at most %d servers", LIMIT_PULLS);
            note_trouble(table, text_of(want, "group"), weft_last_error());
            continue;
        }
        struct pull *pull = provide(table, earlier, wanted, key);
        if (!pull)
            continue;
        json_decref(pull->place);
        pull->place = json_pack("{ss sO}", "key", key, "group", json_object_get(want, "group"));
        pull->key = text_of(pull->place, "key");
        pull->group = text_of(pull->place, "group");
        pull->is_configured = flag_of(want, "is_configured");
        puller_set_priority(&pull->puller, (uint32_t)table->count);
        table->pulls[table->count++] = pull;
    }
}

void pull_table_apply(struct pull_table *table, struct control_loop *loop)
{
    struct earlier_pulls earlier = {.count = table->count};
    json_t *known = table->troubles, *trouble;
    const char *group;

    table->troubles = json_object();
    table->retry_at = 0;
    memcpy(earlier.pulls, table->pulls, sizeof earlier.pulls);
    json_t *groups = gather_groups(table), *wanted = list_wanted(table, groups);
    provide_all(table, &earlier, wanted);
    for (size_t i = 0; i < earlier.count; i++)
        if (earlier.pulls[i])
            retire(table, earlier.pulls[i], groups, loop);

    json_object_foreach (table->troubles, group, trouble)
        if (!json_equal(trouble, json_object_get(known, group)))
            loop->log("%s; trying on", json_string_value(trouble));
    table->is_stale = table->rereads = false;
    table->has_news = loop->run_again = true;
    json_decref(known);
    json_decref(wanted);
    json_decref(groups);
}

void pull_table_update(struct pull_table *table, struct control_loop *loop)
{
    for (size_t i = 0; i < table->discoveries.count; i++) {
        const struct followed_name *followed = table->discoveries.items[i];
        table->is_stale |= followed->discovery && discovery_update(followed->discovery);
    }
    if (table->is_stale || (table->retry_at != 0 && loop->now >= table->retry_at))
        pull_table_apply(table, loop);
    for (size_t i = 0; i < table->count; i++) {
        pull_update(table->pulls[i], loop);
        table->has_news |= table->pulls[i]->has_news;
        table->pulls[i]->has_news = false;
    }
    /* A closed pull's claims go only when its destination is updated, so a sweep waits a round. */
    if (table->ending_count == 0)
        remove_leftovers(table, loop->now);
    close_ended(table);
    if (table->has_news && table->unchecked == 0 && loop->now >= table->notices_at) {
        table->unchecked = table->entries.count;
        table->has_news = false;
        table->notices_at = loop->now + NS_PER_S;
    }
    if (loop->is_tick)
        offers_check_patterns(table, loop);
}

void pull_table_close(struct pull_table *table, struct control_loop *loop)
{
    while (table->count > 0)
        end_pull(table, table->pulls[--table->count]);
    for (close_ended(table); table->ending_count > 0; close_ended(table)) {
        curl.multi_poll(table->transfers, NULL, 0, 10, NULL);
        pulls_receive(table->transfers, loop);
    }
    while (table->leftovers.count > 0)
        forget_leftover(table, table->leftovers.items[0]);
    while (table->entries.count > 0)
        remove_entry(table, table->entries.items[table->entries.count - 1]);
    stop_unneeded_discoveries(table);
    json_decref(table->troubles);
    if (table->transfers)
        curl.multi_cleanup(table->transfers);
}
