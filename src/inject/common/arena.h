/*
 * Memory, lists and maps that last until the process ends. A command builds one plan and exits, so
 * nothing is freed. Running out of memory ends the process. None of this is thread-safe.
 */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/util.h"

/* Returns zeroed memory. */
void *arena_alloc(size_t size) __attribute__((returns_nonnull));
#define ARENA_NEW(type) ((type *)arena_alloc(sizeof(type)))

/* Frees everything, for the fuzzers. No module that has a cache may be called afterwards. */
void arena_clear(void);

char *arena_format(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((returns_nonnull));
char *arena_vformat(const char *format, va_list arguments) PRINTF_LIKE(1, 0);

/* A zeroed list is empty. It may grow while FOR_EACH walks it. */
struct list {
    void **items;
    size_t count, capacity;
};

#define FOR_EACH(type, item, list)                                                                 \
    for (size_t item##_at = 0, item##_on = 1; item##_on && item##_at < (list)->count; item##_at++) \
        for (__typeof__(type) *(item) = (item##_on = 0, (list)->items[item##_at]); !item##_on;     \
             item##_on = 1)

void list_add(struct list *list, const void *item);
void list_append(struct list *list, const struct list *more);
bool list_has(const struct list *list, const void *item);
bool list_has_text(const struct list *list, const char *text);

/* These add the item only if the list lacks it, and return whether they did. */
bool list_add_new(struct list *list, const void *item);
bool list_add_new_text(struct list *list, const char *text);

/* Splits `text` at any of `separators`, and leaves out the empty parts. */
struct list list_split(const char *text, const char *separators);

/* Returns a text such as "a, b, c and 4 more", for a message. */
const char *list_summary(const struct list *texts);

/* A map from strings to pointers. A zeroed map is empty. Keys are not copied. */
struct map {
    void *root;
};

void *map_get(const struct map *map, const char *key);
void map_put(struct map *map, const char *key, const void *value);
