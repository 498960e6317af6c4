/* Keeps the map as a sorted array of pointers, so that an item never moves in memory. */
#include "replicate/sorted_map.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

/* Returns the position that `key` has, or would have. */
static size_t place_of(const struct sorted_map *map, const char *key)
{
    size_t low = 0, high = map->count;

    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (strcmp(map->items[middle], key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void *sorted_map_find(const struct sorted_map *map, const char *key)
{
    const size_t place = place_of(map, key);

    return place < map->count && strcmp(map->items[place], key) == 0 ? map->items[place] : NULL;
}

void *sorted_map_add(struct sorted_map *map, const char *key, size_t size)
{
    const size_t place = place_of(map, key);
    void *item = calloc(1, size);
    void **items = item ? reallocarray(map->items, map->count + 1, sizeof *items) : NULL;

    if (!items) {
        free(item);
        return FAIL(NULL, "no memory for %s", key);
    }
    memmove(items + place + 1, items + place, (map->count++ - place) * sizeof *items);
    map->items = items;
    return items[place] = memcpy(item, key, strlen(key) + 1);
}

void sorted_map_remove(struct sorted_map *map, void *item)
{
    const size_t place = place_of(map, item);
    void **items = map->items;

    free(item);
    memmove(items + place, items + place + 1, (--map->count - place) * sizeof *items);
    if (map->count > 0)
        return;
    free(items);
    map->items = NULL;
}
