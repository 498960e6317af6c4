/*
 * Encodes the messages of replicate/messages.h as the JSON of the HTTP API, and decodes them.
 * docs/replicating.md lists their members. A path vector has the same form here as in a mirror's
 * record.
 *
 * A decoded message borrows its strings from the JSON. Free it even if decoding fails.
 */
#pragma once

#include "replicate/messages.h"

json_t *encode_request(const struct subscription_request *request);
json_t *encode_reply(const struct subscription_reply *reply);

/* Returns an object with the array "flows", and "ended" if any have. */
json_t *encode_listing(const struct summary_list *listing);

/* If it fails, the last error says why, and `request->domain` is still set. */
bool decode_request(struct subscription_request *request, const json_t *body);

/* `revision` is that of the request. Fails if the JSON is no reply to such a request. */
bool decode_reply(struct subscription_reply *reply, json_t *body, uint64_t revision);
