/* Parses and generates the UUIDs that identify flows and other resources. */
#pragma once

#include <stdbool.h>
#include <uuid/uuid.h>

enum {
    FLOW_ID_SIZE = 37
};

/* Copies a UUID in lower case. False if `text` is NULL or anything else. */
static inline bool id_read(char id[FLOW_ID_SIZE], const char *text)
{
    uuid_t bytes;

    if (!text || uuid_parse(text, bytes) != 0)
        return false;
    uuid_unparse_lower(bytes, id);
    return true;
}

static inline char *id_make(char id[FLOW_ID_SIZE])
{
    uuid_t bytes;

    uuid_generate_random(bytes);
    uuid_unparse_lower(bytes, id);
    return id;
}
