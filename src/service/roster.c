/* A sorted array of pointers. */
#include "service/roster.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

/* Where `id` is, or would go. */
static size_t place_of(const struct roster *roster, const char *id)
{
    size_t low = 0, high = roster->count;

    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (strcmp(roster->items[middle], id) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void *roster_find(const struct roster *roster, const char *id)
{
    const size_t place = place_of(roster, id);

    return place < roster->count && strcmp(roster->items[place], id) == 0 ? roster->items[place]
                                                                          : NULL;
}

void *roster_add(struct roster *roster, const char *id, size_t size)
{
    const size_t place = place_of(roster, id);
    void *item = calloc(1, size);
    void **items = item ? reallocarray(roster->items, roster->count + 1, sizeof *items) : NULL;

    if (!items) {
        free(item);
        return FAIL(NULL, "no memory for %s", id);
    }
    memmove(items + place + 1, items + place, (roster->count++ - place) * sizeof *items);
    roster->items = items;
    return items[place] = memcpy(item, id, strlen(id) + 1);
}

void roster_drop(struct roster *roster, size_t place)
{
    void **items = roster->items;

    free(items[place]);
    memmove(items + place, items + place + 1, (--roster->count - place) * sizeof *items);
    if (roster->count > 0)
        return;
    free(items);
    roster->items = NULL;
}
