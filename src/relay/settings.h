/* Reads the settings, which relay_check() has passed, and the files that they name. */
#ifndef WEFT_RELAY_SETTINGS_H
#define WEFT_RELAY_SETTINGS_H

#include "media/transport.h"
#include "relay/address.h"
#include "relay/limits.h"

/* Where to listen, or NULL. */
const char *settings_listen(const json_t *settings);

/* The fabric that an entry of "serve" or "pull" asks for. It borrows from the entry. */
struct transport settings_transport(const json_t *entry);

/* The token in the file that "token_file" names, or "" if there is no such member. */
bool settings_token(const json_t *object, char token[TOKEN_MOST + 1]);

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
