#include "inject/common/arena.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SUMMARY_LENGTH = 3
};

/* Blocks are chained so that a leak checker can tell them from lost memory. */
struct arena_block {
    struct arena_block *next;
    max_align_t data[];
};

struct map_entry {
    const char *key;
    const void *value;
    const void *node; /* tsearch's node, kept so that a leak checker finds it */
};

static struct arena_block *blocks;

static void *or_exit(void *memory)
{
    if (memory)
        return memory;
    fputs("weft inject: out of memory\n", stderr);
    exit(EXIT_FAILURE);
}

void *arena_alloc(size_t size)
{
    struct arena_block *block = or_exit(calloc(1, sizeof *block + size));

    block->next = blocks;
    blocks = block;
    return block->data;
}

void arena_clear(void)
{
    while (blocks) {
        struct arena_block *block = blocks;
        blocks = block->next;
        free(block);
    }
}

char *arena_vformat(const char *format, va_list arguments)
{
    char *text = NULL;
    const int length = vasprintf(&text, format, arguments);

    or_exit(length < 0 ? NULL : text);
    char *kept = memcpy(arena_alloc((size_t)length + 1), text, (size_t)length + 1);
    free(text);
    return kept;
}

char *arena_format(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = arena_vformat(format, arguments);
    va_end(arguments);
    return text;
}

void list_add(struct list *list, const void *item)
{
    if (list->count == list->capacity) {
        list->capacity = MAX(2 * list->capacity, 8);
        void **grown = arena_alloc(list->capacity * sizeof *grown);
        if (list->count > 0)
            memcpy(grown, list->items, list->count * sizeof *grown);
        list->items = grown;
    }
    list->items[list->count++] = (void *)item;
}

void list_append(struct list *list, const struct list *more)
{
    for (size_t i = 0; i < more->count; i++)
        list_add(list, more->items[i]);
}

bool list_has(const struct list *list, const void *item)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i] == item)
            return true;
    return false;
}

bool list_has_text(const struct list *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return true;
    return false;
}

bool list_add_new(struct list *list, const void *item)
{
    if (list_has(list, item))
        return false;
    list_add(list, item);
    return true;
}

bool list_add_new_text(struct list *list, const char *text)
{
    if (list_has_text(list, text))
        return false;
    list_add(list, text);
    return true;
}

struct list list_split(const char *text, const char *separators)
{
    struct list parts = {0};
    char *rest = arena_format("%s", text);

    for (const char *part; (part = strsep(&rest, separators));)
        if (*part)
            list_add(&parts, part);
    return parts;
}

const char *list_summary(const struct list *texts)
{
    const size_t shown = texts->count > SUMMARY_LENGTH + 1 ? SUMMARY_LENGTH : texts->count;
    const char *text = "";

    for (size_t i = 0; i < shown; i++) {
        const char *joint = i + 1 == texts->count ? " and " : ", ";
        text = arena_format("%s%s%s", text, i == 0 ? "" : joint, (const char *)texts->items[i]);
    }
    return shown < texts->count ? arena_format("%s and %zu more", text, texts->count - shown)
                                : text;
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(((const struct map_entry *)a)->key, ((const struct map_entry *)b)->key);
}

void *map_get(const struct map *map, const char *key)
{
    struct map_entry *const *found =
        tfind(&(struct map_entry){.key = key}, &map->root, compare_keys);

    return found ? (void *)(*found)->value : NULL;
}

void map_put(struct map *map, const char *key, const void *value)
{
    struct map_entry *entry = ARENA_NEW(struct map_entry);

    entry->key = key;
    struct map_entry **slot = or_exit(tsearch(entry, &map->root, compare_keys));
    (*slot)->value = value;
    (*slot)->node = slot;
}
