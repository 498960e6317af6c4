/* Gives a libfabric object a copy of one of its function tables, which the shim may then change. */
#pragma once

#include <string.h>

#include "base/util.h"

/* A provider's table and our copy, with room for the functions that later versions append. */
#define TABLE(type)                                                                                \
    struct {                                                                                       \
        type *real;                                                                                \
        union {                                                                                    \
            type ours;                                                                             \
            void *room[32];                                                                        \
        };                                                                                         \
    }

/* Points the object's `pointer` at a copy of the table that it points at now. */
#define TABLE_TAKE(table, pointer)                                                                 \
    ((table).real = (pointer),                                                                     \
     (pointer) = table_copy((table).room, sizeof(table).room, (pointer), sizeof *(pointer)))

static inline void *table_copy(void *room, size_t room_size, const void *table, size_t known_size)
{
    const size_t stated = *(const size_t *)table,
                 size = MIN(stated ? stated : known_size, room_size);

    memcpy(room, table, size);
    *(size_t *)room = size;
    return room;
}
