#include "replicate/selection.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "base/util.h"

bool selection_add(struct sorted_map *set, const char *text)
{
    return sorted_map_find(set, text) || sorted_map_add(set, text, strlen(text) + 1);
}

void selection_free(struct selection *selection)
{
    struct sorted_map *sets[] = {&selection->ids, &selection->labels, &selection->groups};

    for (size_t i = 0; i < COUNT_OF(sets); i++)
        while (sets[i]->count > 0)
            sorted_map_remove(sets[i], sets[i]->items[sets[i]->count - 1]);
}

static bool matches_any(const struct sorted_map *patterns, const char *text)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (strcmp(patterns->items[i], text) == 0 || fnmatch(patterns->items[i], text, 0) == 0)
            return true;
    return false;
}

bool selection_is_all(const struct selection *selection)
{
    return !selection->is_none &&
           selection->ids.count + selection->labels.count + selection->groups.count == 0;
}

bool selection_matches(const struct selection *selection, const char *id, const char *label,
                       const char *group_hint)
{
    char group[256];

    /* A group hint is GROUP:ROLE. */
    snprintf(group, sizeof group, "%.*s", (int)strcspn(group_hint, ":"), group_hint);
    return selection_is_all(selection) || sorted_map_find(&selection->ids, id) ||
           matches_any(&selection->labels, label) || matches_any(&selection->groups, group) ||
           matches_any(&selection->groups, group_hint);
}
