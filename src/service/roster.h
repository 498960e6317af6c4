/* Things in the order of their ids. Each starts with its id, as text. */
#ifndef WEFT_SERVICE_ROSTER_H
#define WEFT_SERVICE_ROSTER_H

#include <stdbool.h>
#include <stddef.h>

/* Start it zeroed. */
struct roster {
    void **items;
    size_t count;
};

void *roster_find(const struct roster *roster, const char *id);

/* Adds a zeroed item of `size` bytes under an id that is not there. NULL, with the last error. */
void *roster_add(struct roster *roster, const char *id, size_t size);

/* Frees the item at `place`; those after it move down. */
void roster_drop(struct roster *roster, size_t place);

#endif
