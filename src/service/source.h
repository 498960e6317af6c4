/* A server to call, and which of its flows to take. */
#ifndef WEFT_SERVICE_SOURCE_H
#define WEFT_SERVICE_SOURCE_H

#include "service/address.h"
#include "service/token.h"

/* An entry of "pull". */
struct source {
    json_t *entry;
    struct address address;
    char token[TOKEN_MOST + 1];
    json_t *ids; /* from the address and from "ids", in lower case */
};

/* Call source_free() even if it fails. */
bool source_read(struct source *source, json_t *entry);
void source_free(struct source *source);

/* Whether the flow is chosen by its id, label or group hint. With no choice made, all are. */
bool source_wants(const struct source *source, const char *id, const char *label, const char *hint);

#endif
