/*
 * Searches for a minimal change to the hints. It first makes every change that could help. Then it
 * undoes the changes one by one, starting with those that a program would least like to make, and
 * keeps a change only if the provider is not eligible without it.
 */
#include "diagnose/probe/why/why.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json_fields.h"
#include "base/text.h"
#include "diagnose/hints/settings.h"
#include "diagnose/probe/discovery.h"
#include "diagnose/trial/sandbox.h"

enum {
    QUERY_TIMEOUT_S = 20,
    SEARCH_TIMEOUT_S = 120,
    MOST_CHANGES = 1024
};

struct hint_change {
    size_t field;
    uint64_t bit;   /* to flip, in a set; 0 clears the field */
    uint64_t limit; /* the largest amount that fits */
    bool made;
};

/* Shared with the child that does the search. */
struct hint_search {
    const struct ofi_library *ofi;
    const struct hints *given;
    const char *provider;
    bool possible;
    size_t count;
    struct hint_change changes[MOST_CHANGES];
    bool fits_unhidden[DISCOVERY_LIMIT]; /* for each entry of the discovery */
};

static void list_changes(struct hint_search *search)
{
    char name[NAME_LIMIT];

    for (size_t i = HINT_API; i < HINT_COUNT; i++) {
        const struct hint_field *field = &hint_fields[i];
        const struct hint *hint = &search->given->field[i];
        const bool is_set = field->kind == HINT_WANTED || field->kind == HINT_ACCEPTED;
        /* A tx_mode or rx_mode of 0 inherits the mode of the whole fi_info. */
        const bool inherits = !hint->number && strstr(field->name, "x_mode");

        if (!is_set && (hint->number || hint->text[0]))
            search->changes[search->count++] = (struct hint_change){.field = i, .made = true};
        for (unsigned n = 0; is_set && !inherits && n < 8u * field->size; n++) {
            const uint64_t bit = UINT64_C(1) << n;
            const bool to_drop = field->kind == HINT_WANTED ||
                                 (field->type == FI_TYPE_MR_MODE && bit & HINT_OLD_MR_MODES);
            if (to_drop
                    ? hint->number & bit
                    : !(hint->number & bit) && *names_format(search->ofi, field, bit, name) == 'F')
                search->changes[search->count++] =
                    (struct hint_change){.field = i, .bit = bit, .made = true};
        }
    }
}

/* The version to ask for in place of the program's. */
static uint32_t other_api(const struct hint_search *search)
{
    const struct ofi_library *ofi = search->ofi;

    return search->given->field[HINT_API].number > ofi->version ? ofi->version : ofi->api;
}

static bool query(const struct hint_search *search)
{
    struct hints hints = *search->given;
    struct fi_info *info = NULL;

    for (const struct hint_change *change = search->changes;
         change < search->changes + search->count; change++) {
        if (change->made && change->bit)
            hints.field[change->field].number ^= change->bit;
        else if (change->made)
            hints.field[change->field] = (struct hint){
                .number = change->field == HINT_API ? other_api(search) : change->limit};
    }
    text_copy(hints.field[HINT_PROVIDER].text, HINT_TEXT_LIMIT, search->provider);
    const struct getinfo_call call = hints_to_call(&hints, search->ofi->dupinfo(NULL));
    if (search->ofi->getinfo(call.api, call.node, call.service, call.flags, call.hints, &info) != 0)
        return false;
    while (info && strcmp(info->fabric_attr->prov_name, search->provider) != 0)
        info = info->next;
    return info != NULL;
}

/* Queries in a child: providers crash on odd hints, and ofi_mrail answers only a few calls. */
static bool fits(const struct hint_search *search)
{
    const _Atomic uint64_t deadline = clock_deadline(QUERY_TIMEOUT_S * NS_PER_S);
    const pid_t child = sandbox_fork();

    if (child == 0)
        _exit(!query(search));
    return child > 0 && sandbox_wait(child, &deadline) == 0;
}

static void find_limit(struct hint_search *search, struct hint_change *change)
{
    uint64_t fitting = 0, too_much = search->given->field[change->field].number;

    while (too_much - fitting > 1) {
        change->limit = fitting + (too_much - fitting) / 2;
        *(fits(search) ? &fitting : &too_much) = change->limit;
    }
    change->limit = fitting;
}

static void minimise(struct hint_search *search)
{
    struct fi_info *unused;

    /* Starts libfabric once, for all the queries. */
    search->ofi->getinfo(search->ofi->api, NULL, NULL, FI_PROV_ATTR_ONLY, NULL, &unused);
    if ((search->possible = fits(search)))
        return;
    list_changes(search);
    search->possible = fits(search);

    /* Taking one back can free another, as FI_READ makes sense only with FI_RMA. */
    for (bool shrank = search->possible; shrank;) {
        shrank = false;
        for (struct hint_change *change = search->changes; change < search->changes + search->count;
             change++) {
            if (!change->made)
                continue;
            change->made = false;
            change->made = !fits(search);
            shrank |= !change->made;
        }
    }
    for (size_t i = 0; search->possible && i < search->count; i++)
        if (search->changes[i].made && hint_fields[search->changes[i].field].kind == HINT_AMOUNT)
            find_limit(search, &search->changes[i]);
}

static json_t *describe(const struct hint_search *search, const struct hint_change *change)
{
    const struct hint_field *field = &hint_fields[change->field];
    const struct hint *given = &search->given->field[change->field];
    const char *provider = search->provider, *action = "unset";
    char name[NAME_LIMIT], limit[NAME_LIMIT];
    const char *value =
        field->kind >= HINT_NAME
            ? given->text
            : names_format(search->ofi, field, change->bit ? change->bit : given->number, name);
    json_t *text;

    if (change->bit && !(given->number & change->bit)) {
        action = "add";
        text = json_sprintf("%s needs %s in %s", provider, value, field->name);
    } else if (change->bit) {
        action = "remove";
        text = json_sprintf("%s does not offer %s in %s", provider, value, field->name);
    } else if (field->kind == HINT_AMOUNT || change->field == HINT_API) {
        action = "set";
        names_format(search->ofi, field,
                     change->field == HINT_API ? other_api(search) : change->limit, limit);
        text = json_sprintf("%s offers %s %s%s, not %s", provider, field->name,
                            change->field == HINT_API ? "" : "up to ", limit, value);
        value = limit;
    } else {
        text = json_sprintf("%s does not offer %s %s", provider, field->name, value);
    }
    return json_pack("{s:s, s:s, s:s, s:o}", "field", field->name, "action", action, "value", value,
                     "text", text);
}

/* Hints such as "tcp;^ofi_rxm" end with the layers that they do not want. */
static bool is_excluded(const char *provider, const char *hint)
{
    for (const char *name = hint; (name = strchr(name, '^'));) {
        const size_t length = strcspn(++name, ";");
        for (const char *layer = provider; *layer; layer += *layer == ';') {
            if (strcspn(layer, ";") == length && strncasecmp(layer, name, length) == 0)
                return true;
            layer += strcspn(layer, ";");
        }
    }
    return false;
}

static const char *why_unavailable(const struct discovery_entry *entry, const struct hints *hints)
{
    if (is_excluded(entry->subject.provider, hints->field[HINT_PROVIDER].text))
        return "the hints exclude it";
    return entry->unavailable.verdict == VERDICT_OK ? NULL : entry->unavailable.detail;
}

/* Marks the providers that this variable hides, and that the hints would get without it. */
static _Noreturn void try_unhidden(struct hint_search *search, const struct discovery *discovery,
                                   const char *variable)
{
    const struct getinfo_call call = hints_to_call(search->given, search->ofi->dupinfo(NULL));
    struct fi_info *info = NULL;

    unsetenv(variable);
    for (const char *const *filter = settings_filters; *filter; filter++)
        unsetenv(*filter);
    if (search->ofi->getinfo(call.api, call.node, call.service, call.flags, call.hints, &info) != 0)
        _exit(0);
    for (; info; info = info->next)
        for (size_t i = 0; i < discovery->count; i++)
            search->fits_unhidden[i] |= strcmp(discovery->entries[i].hidden_by, variable) == 0 &&
                                        discovery_matches(info->fabric_attr->prov_name,
                                                          discovery->entries[i].subject.provider);
    _exit(0);
}

/* libfabric reads its variables as it starts, so this process must not have started it yet. */
static void try_each_unhidden(struct hint_search *search, const struct discovery *discovery)
{
    const char *tried = "";

    for (size_t i = 0; i < discovery->count; i++) {
        const _Atomic uint64_t deadline = clock_deadline(QUERY_TIMEOUT_S * NS_PER_S);
        const char *variable = discovery->entries[i].hidden_by;
        if (!*variable || strcmp(variable, tried) == 0)
            continue;
        const pid_t child = sandbox_fork();
        if (child == 0)
            try_unhidden(search, discovery, variable);
        if (child > 0)
            sandbox_wait(child, &deadline);
        tried = variable;
    }
}

static json_t *explain(struct hint_search *search, const struct discovery_entry *entry,
                       bool would_fit)
{
    const _Atomic uint64_t deadline = clock_deadline(SEARCH_TIMEOUT_S * NS_PER_S);
    const char *reason = why_unavailable(entry, search->given);
    json_t *changes = json_array();

    search->provider = entry->subject.provider;
    search->count = 0;
    const pid_t child = reason ? -1 : sandbox_fork();
    if (child == 0) {
        minimise(search);
        _exit(0);
    }
    if (!reason && (child < 0 || sandbox_wait(child, &deadline) != 0))
        reason = "the search did not finish";
    else if (!reason && !search->possible)
        reason = "no change of the hints makes it eligible";

    for (size_t i = 0; !reason && i < search->count; i++)
        if (search->changes[i].made)
            json_array_append_new(changes, describe(search, &search->changes[i]));
    return json_pack("{s:s, s:b, s:o, s:s*, s:s*, s:o*}", "name", search->provider, "eligible",
                     !reason && json_array_size(changes) == 0, "changes", changes, "obstacle",
                     reason, "absence", absence_name(entry->absence), "eligible_unless_hidden",
                     entry->absence == ABSENCE_HIDDEN ? json_boolean(would_fit) : NULL);
}

json_t *why_explain(const struct ofi_library *ofi, const struct hints *hints)
{
    const char *hint = hints->field[HINT_PROVIDER].text, *exclusions = strstr(hint, ";^");
    char wanted[HINT_TEXT_LIMIT];

    text_copy(wanted, exclusions ? (size_t)(exclusions - hint) + 1 : sizeof wanted, hint);
    struct discovery *discovery = discovery_run(ofi, *wanted && *wanted != '^' ? wanted : NULL);
    struct hint_search *search = discovery ? sandbox_share(sizeof *search) : NULL;
    if (!search) {
        free(discovery);
        return NULL;
    }

    json_t *providers = json_array();
    search->ofi = ofi;
    search->given = hints;
    try_each_unhidden(search, discovery);
    discovery_init_libfabric(ofi, discovery);
    for (size_t i = 0; i < discovery->count; i++) {
        size_t first = 0;
        while (strcmp(discovery->entries[first].subject.provider,
                      discovery->entries[i].subject.provider) != 0)
            first++;
        if (first == i)
            json_array_append_new(
                providers, explain(search, &discovery->entries[i], search->fits_unhidden[i]));
    }
    munmap(search, sizeof *search);
    free(discovery);
    return providers;
}

json_t *why_lines(const json_t *provider)
{
    const char *name = text_of(provider, "name"), *obstacle = text_or_null(provider, "obstacle");
    json_t *lines = json_array();
    const json_t *change;
    size_t i;

    if (flag_of(provider, "eligible"))
        json_array_append_new(lines, json_sprintf("%s is eligible", name));
    if (obstacle)
        json_array_append_new(lines, json_sprintf("%s %s %s", name,
                                                  flag_of(provider, "eligible_unless_hidden")
                                                      ? "would be eligible, but"
                                                      : "is unavailable:",
                                                  obstacle));
    json_array_foreach (json_object_get(provider, "changes"), i, change)
        json_array_append(lines, json_object_get(change, "text"));
    return lines;
}
