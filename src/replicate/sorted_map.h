/* A map from strings to items, sorted by key. Each item is a struct that starts with its key. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A zeroed map is empty. */
struct sorted_map {
    void **items;
    size_t count;
};

void *sorted_map_find(const struct sorted_map *map, const char *key);

/* Adds a zeroed item of `size` bytes under a new key. Failure gives NULL and the last error. */
void *sorted_map_add(struct sorted_map *map, const char *key, size_t size);

/* Frees an item of the map. The items after it move down by one. */
void sorted_map_remove(struct sorted_map *map, void *item);
