#include "client/lookup.h"

#include <poll.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "client/listing.h"

#define GROUP_SETTLES_NS (500 * NS_PER_MS)

enum lookup_result {
    LOOKUP_FOUND,
    LOOKUP_MISSING, /* waiting may help */
    LOOKUP_FAILED,
};

struct flow_search {
    const struct flow_query *query;
    struct found_flows *found;
    struct flow_listing *listing; /* of this attempt, or NULL if it has not needed one */
    size_t listed;
    bool has_waited;
    uint64_t changed_ns; /* when the latest flow was found */
};

static bool list_once(struct flow_search *lookup)
{
    return lookup->listing ||
           domain_inspect_flows(&lookup->found->domain, &lookup->listing, &lookup->listed);
}

/* Opens the flow, unless an earlier attempt has, and moves it to `*place`. */
static enum lookup_result add(struct flow_search *lookup, const char *id, bool is_named,
                              size_t *place)
{
    struct found_flows *found = lookup->found;
    size_t at = 0;

    while (at < found->count && strcmp(found->flows[at].flow.info.id, id) != 0)
        at++;
    if (at == LOOKUP_LIMIT)
        return FAIL(LOOKUP_FAILED, "these are more than the limit of %d flows", LOOKUP_LIMIT);
    if (at == found->count) {
        const mxlStatus status = flow_open(&found->flows[at].flow, found->domain.instance, id);
        if (status == MXL_ERR_FLOW_NOT_FOUND)
            return FAIL(LOOKUP_MISSING, "there is no flow %s in %s", id, found->domain.path);
        if (status != MXL_STATUS_OK)
            return LOOKUP_FAILED;
        found->flows[found->count++].is_new = lookup->has_waited;
        lookup->changed_ns = clock_now_ns();
    }
    found->flows[at].is_named |= is_named;
    if (at >= *place) {
        const struct found_flow moved = found->flows[at];
        found->flows[at] = found->flows[*place];
        found->flows[(*place)++] = moved;
    }
    return LOOKUP_FOUND;
}

static bool has_label(const struct flow_info *info, const char *name)
{
    return strcmp(info->label, name) == 0;
}

static bool has_prefix(const struct flow_info *info, const char *name)
{
    return strlen(name) >= LOOKUP_SHORTEST_PREFIX && strncasecmp(info->id, name, strlen(name)) == 0;
}

static enum lookup_result add_named(struct flow_search *lookup, const char *name, size_t *place)
{
    static bool (*const tests[])(const struct flow_info *, const char *) = {has_label, has_prefix};
    const char *match = NULL;
    char id[FLOW_ID_SIZE];

    if (id_read(id, name))
        return add(lookup, id, true, place);
    if (!list_once(lookup))
        return LOOKUP_FAILED;
    for (size_t test = 0; test < COUNT_OF(tests) && !match; test++) {
        for (size_t i = 0; i < lookup->listed; i++) {
            const struct flow_info *info = &lookup->listing[i].info;
            if (!*name || !tests[test](info, name))
                continue;
            if (match)
                return FAIL(LOOKUP_FAILED, "'%s' names more than one flow: %s and %s", name, match,
                            info->id);
            match = info->id;
        }
    }
    if (match)
        return add(lookup, match, true, place);
    return FAIL(LOOKUP_MISSING,
                "no flow in %s has '%s' as its label or the start of its id; 'weft ls' lists them",
                lookup->query->domain, name);
}

static int compare_roles(const void *a, const void *b)
{
    const struct flow_info *first = &((const struct flow_listing *)a)->info;
    const struct flow_info *second = &((const struct flow_listing *)b)->info;

    if (first->format.kind != second->format.kind)
        return first->format.kind < second->format.kind ? -1 : 1;
    return strverscmp(first->group_hint, second->group_hint);
}

static enum lookup_result fail_without_group(const struct flow_search *lookup)
{
    const struct flow_info *other = NULL;

    for (size_t i = 0; i < lookup->listed && !other; i++)
        if (*lookup->listing[i].info.group_hint)
            other = &lookup->listing[i].info;
    weft_error_set("there is no group '%s' in %s", lookup->query->group, lookup->query->domain);
    if (other)
        weft_error_set("%s; 'weft ls --json' shows the groups, such as '%.*s'", weft_last_error(),
                       (int)flow_group_length(other), other->group_hint);
    return LOOKUP_MISSING;
}

static enum lookup_result add_group(struct flow_search *lookup, size_t *place)
{
    const char *group = lookup->query->group;
    bool has_member = false, has_media = false;

    if (!list_once(lookup))
        return LOOKUP_FAILED;
    qsort(lookup->listing, lookup->listed, sizeof *lookup->listing, compare_roles);
    for (size_t i = 0; i < lookup->listed; i++) {
        const struct flow_info *info = &lookup->listing[i].info;
        if (!*group || flow_group_length(info) != strlen(group) ||
            strncmp(info->group_hint, group, strlen(group)) != 0)
            continue;
        const enum lookup_result result = add(lookup, info->id, false, place);
        if (result != LOOKUP_FOUND)
            return result;
        has_member = true;
        has_media |= lookup->listing[i].head != 0;
    }
    if (!has_member)
        return fail_without_group(lookup);
    const uint64_t settled = MIN(lookup->changed_ns + GROUP_SETTLES_NS, lookup->query->deadline_ns);
    if (has_media || clock_now_ns() >= settled)
        return LOOKUP_FOUND;
    return FAIL(LOOKUP_MISSING, "the group '%s' is still being created", group);
}

static enum lookup_result attempt(struct flow_search *lookup)
{
    const struct flow_query *query = lookup->query;
    struct found_flows *found = lookup->found;
    enum lookup_result result = LOOKUP_FOUND;
    size_t place = 0;

    /* Each name is tried even if one is missing, to learn which flows were there before the wait.
     */
    for (size_t i = 0; i < query->count + (query->group != NULL) && result != LOOKUP_FAILED; i++) {
        const enum lookup_result one = i < query->count ? add_named(lookup, query->names[i], &place)
                                                        : add_group(lookup, &place);
        result = MAX(result, one);
    }
    /* What remains was found by an earlier attempt, and has gone since. */
    while (found->count > place) {
        flow_close(&found->flows[--found->count].flow);
        found->flows[found->count].is_named = false;
    }
    free(lookup->listing);
    lookup->listing = NULL;
    return result;
}

bool lookup_flows(const struct flow_query *query, struct found_flows *found)
{
    struct flow_search lookup = {
        .query = query, .found = found, .has_waited = access(query->domain, F_OK) != 0};
    enum lookup_result result;

    *found = (struct found_flows){0};
    if (!path_await(query->domain, query->deadline_ns, query->stopping) ||
        !domain_open(&found->domain, query->domain, false))
        return false;
    while ((result = attempt(&lookup)) == LOOKUP_MISSING && !query->stopping() &&
           clock_now_ns() < query->deadline_ns) {
        lookup.has_waited = true;
        poll(NULL, 0, APPEARANCE_CHECK_MS);
    }
    return result == LOOKUP_FOUND;
}

void lookup_close(struct found_flows *found)
{
    for (size_t i = 0; i < found->count; i++)
        flow_close(&found->flows[i].flow);
    domain_close(&found->domain, false);
}
