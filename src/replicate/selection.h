/* Which of a server's flows the user wants: those that match any id, label or group given. */
#pragma once

#include "replicate/sorted_map.h"

/* Each map is a set of strings. A zeroed selection selects every flow. */
struct selection {
    struct sorted_map ids;            /* UUIDs in lower case */
    struct sorted_map labels, groups; /* each is compared as text, and as a shell pattern */
    bool is_none;                     /* with empty sets it selects no flow */
    bool is_for_many;                 /* of servers, so it is no news that one lacks an id */
};

/* Adds a copy of `text` to one of the three sets. Returns false if out of memory. */
bool selection_add(struct sorted_map *set, const char *text);
void selection_free(struct selection *selection);

bool selection_is_all(const struct selection *selection);

/* Whether the flow is to be shown even while the server does not have it. */
static inline bool selection_awaits(const struct selection *selection, const char *id)
{
    return !selection->is_for_many && sorted_map_find(&selection->ids, id);
}

bool selection_matches(const struct selection *selection, const char *id, const char *label,
                       const char *group_hint);
