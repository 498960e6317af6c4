#include "service/offers.h"

#include "base/json_fields.h"
#include "replicate/destination.h"

enum {
    NAMES_SHOWN = 8
};

#define CHECK_BUDGET_NS (5 * NS_PER_MS)

/* The listing of each server of an entry that offers any flow. */
static json_t *listings_for(const struct pull_table *table, const struct pull_entry *entry)
{
    json_t *listings = json_array();

    for (size_t i = 0; i < table->count; i++)
        if (json_object_size(table->pulls[i]->offered) > 0 &&
            pull_entry_owns(entry, table->pulls[i]))
            json_array_append(listings, table->pulls[i]->offered);
    return listings;
}

static bool is_chosen(const struct selection *selection, const char *id, const json_t *flow)
{
    return selection_matches(selection, id, text_of(flow, "label"), text_of(flow, "group"));
}

/* Returns the ids of the flows that are chosen, as keys, and stops once it has `enough`. */
static json_t *find_chosen(const struct selection *selection, const json_t *listings, size_t enough)
{
    const bool has_only_ids =
        !selection_is_all(selection) && selection->labels.count + selection->groups.count == 0;
    json_t *chosen = json_object(), *listing, *flow;
    const char *id;
    size_t i;

    json_array_foreach (listings, i, listing) {
        for (size_t j = 0; j < selection->ids.count; j++)
            if (json_object_get(listing, selection->ids.items[j]))
                json_object_set_new(chosen, selection->ids.items[j], json_null());
        if (has_only_ids)
            continue;
        json_object_foreach (listing, id, flow) {
            if (json_object_size(chosen) >= enough)
                return chosen;
            if (is_chosen(selection, id, flow))
                json_object_set_new(chosen, id, json_null());
        }
    }
    return chosen;
}

/* `member` is "id", "label" or "group". */
static bool matches_any(void *pattern, const char *member, const json_t *listings)
{
    struct selection alone = {0};

    *(strcmp(member, "id") == 0      ? &alone.ids
      : strcmp(member, "label") == 0 ? &alone.labels
                                     : &alone.groups) = (struct sorted_map){&pattern, 1};
    json_t *chosen = find_chosen(&alone, listings, 1);
    const bool matches = json_object_size(chosen) > 0;
    json_decref(chosen);
    return matches;
}

static void print_offered(FILE *out, const char *member, const json_t *listings)
{
    json_t *names = json_object(), *listing, *flow;
    const char *id;
    size_t i;

    json_array_foreach (listings, i, listing) {
        json_object_foreach (listing, id, flow) {
            const char *name = text_of(flow, member);
            if (!*name || json_object_get(names, name))
                continue;
            if (json_object_size(names) < NAMES_SHOWN)
                fprintf(out, "%s'%.40s'", json_object_size(names) ? ", " : "on offer are ", name);
            json_object_set_new(names, name, json_null());
        }
    }
    if (json_object_size(names) == 0)
        fprintf(out, "no flow on offer has a %s", member);
    if (json_object_size(names) > NAMES_SHOWN)
        fprintf(out, " and %zu more", json_object_size(names) - NAMES_SHOWN);
    json_decref(names);
}

/* Returns whether one of the patterns matches nothing. */
static bool write_notice(struct pull_entry *entry, const struct sorted_map *patterns,
                         const char *member, const json_t *listings)
{
    char text[2 * sizeof entry->notice] = "";
    size_t i = 0;

    while (i < patterns->count && matches_any(patterns->items[i], member, listings))
        i++;
    FILE *out = i < patterns->count ? fmemopen(text, sizeof text - 1, "w") : NULL;
    if (!out)
        return false;
    fprintf(out, "no flow of %s matches the %s '%.60s'; ", pull_settings_source(&entry->settings),
            member, (const char *)patterns->items[i]);
    print_offered(out, member, listings);
    fclose(out);
    text_printable(entry->notice, sizeof entry->notice, text);
    return true;
}

/* An id that a named server lacks is shown as a flow of its own, so it needs no notice. */
static void check_entry(const struct pull_table *table, struct pull_entry *entry,
                        const struct control_loop *loop)
{
    const struct selection *selection = &entry->settings.selection;
    const bool had_notice = *entry->notice;
    json_t *listings = listings_for(table, entry);

    *entry->notice = '\0';
    if (json_array_size(listings) > 0 &&
        (write_notice(entry, &selection->labels, "label", listings) ||
         write_notice(entry, &selection->groups, "group", listings) ||
         (selection->is_for_many && write_notice(entry, &selection->ids, "id", listings))) &&
        !had_notice)
        loop->log("%s", entry->notice);
    json_decref(listings);
}

void offers_check_patterns(struct pull_table *table, const struct control_loop *loop)
{
    const uint64_t end = clock_deadline(CHECK_BUDGET_NS);

    table->unchecked = MIN(table->unchecked, table->entries.count);
    while (table->unchecked > 0 && clock_now_ns() < end)
        check_entry(table, table->entries.items[--table->unchecked], loop);
}

/* One server that answers is enough. Otherwise the first one speaks for them all. */
static struct oper_status contact_of(const struct pull_table *table, const struct pull_entry *entry)
{
    const char *trouble = pull_table_trouble(table, entry);
    struct oper_status status = {.state = STATE_NONE};

    for (size_t i = 0; i < table->count; i++)
        if (pull_entry_owns(entry, table->pulls[i]) &&
            (status.state == STATE_NONE || puller_is_connected(&table->pulls[i]->puller)))
            status = table->pulls[i]->puller.upstream.contact;
    if (status.state == STATE_NONE)
        oper_status_set(&status, *trouble ? STATE_FAILED : STATE_CONNECTING, "%s",
                        *trouble ? trouble : "no other server has been found yet");
    return status;
}

json_t *offers_report_entry(const struct pull_table *table, const struct pull_entry *entry)
{
    const struct oper_status contact = contact_of(table, entry);
    json_t *listings = listings_for(table, entry), *chosen = json_array(), *value;
    json_t *ids = find_chosen(&entry->settings.selection, listings, SIZE_MAX);
    const char *id;

    json_object_foreach (ids, id, value)
        json_array_append_new(chosen, json_string(id));
    json_decref(ids);
    json_decref(listings);
    return json_pack("{ss ss ss so}", "state", state_name(contact.state), "reason", contact.reason,
                     "notice", entry->notice, "flows", chosen);
}

static json_t *report_discovery(const struct pull_table *table, const struct pull_entry *entry)
{
    size_t servers = 0;

    for (size_t i = 0; i < table->count; i++)
        servers += pull_entry_owns(entry, table->pulls[i]);
    return json_pack("{ss ss so ss}", "discover", pull_settings_source(&entry->settings), "domain",
                     entry->destination->local.name, "servers", count_json(servers), "trouble",
                     pull_table_trouble(table, entry));
}

void offers_report_status(const struct pull_table *table, json_t *status)
{
    json_t *notices = json_array(), *discovery = json_array(), *seen = json_object();
    json_t *domains = json_array();

    for (size_t i = 0; i < table->entries.count; i++) {
        const struct pull_entry *entry = table->entries.items[i];
        if (*entry->notice)
            json_array_append_new(notices, json_string(entry->notice));
        if (json_object_get(seen, entry->group))
            continue;
        json_object_set_new(seen, entry->group, json_null());
        json_append_distinct(domains, json_string(entry->destination->local.name));
        if (*entry->settings.discovery.name)
            json_array_append_new(discovery, report_discovery(table, entry));
        else if (*pull_table_trouble(table, entry))
            json_array_append_new(notices, json_string(pull_table_trouble(table, entry)));
    }
    json_decref(seen);
    json_object_set_new(status, "destinations", domains);
    json_object_set_new(status, "notices", notices);
    json_object_set_new(status, "discovery", discovery);
}

static json_t *report_server(const struct pull *pull)
{
    json_t *flows = json_array();
    const json_t *flow;
    const char *id;

    json_object_foreach (pull->offered, id, flow)
        json_array_append_new(
            flows, json_pack("{ss ss ss ss sb}", "id", id, "label", text_of(flow, "label"), "group",
                             text_of(flow, "group"), "state", text_of(flow, "state"), "chosen",
                             is_chosen(&pull->settings.selection, id, flow)));
    return json_pack("{ss ss ss ss so}", "url", pull->puller.upstream.url, "discover",
                     text_of(pull->settings.entry, "discover"), "domain",
                     puller_domain(&pull->puller)->name, "state",
                     state_name(pull->puller.upstream.contact.state), "flows", flows);
}

json_t *offers_report(const struct pull_table *table)
{
    json_t *servers = json_array();

    for (size_t i = 0; i < table->count; i++)
        if (!table->pulls[i]->is_self)
            json_array_append_new(servers, report_server(table->pulls[i]));
    return json_pack("{so}", "servers", servers);
}
