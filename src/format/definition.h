/*
 * Reads a flow definition, which is the JSON of an NMOS IS-04 flow. Each failure sets a last error
 * that names the key at fault.
 */
#pragma once

#include "format/format.h"

#define DEFINITION_GROUP_HINT "urn:x-nmos:tag:grouphint/v1.0"

enum {
    DEFINITION_MAX_SIDE = 16384, /* pixels */
    DEFINITION_MAX_CHANNELS = 4096,
    DEFINITION_MAX_RATE_TERM = INT32_MAX,
};

/*
 * The MXL SDK takes definitions that are not quite JSON. This returns a copy that is, for the
 * caller to free, or NULL. It has no byte order mark and no text after the object, and has '?' for
 * each byte that is not UTF-8. Any other fault is left for the parser to name.
 */
char *definition_repair(const char *text);

/* Reads a UUID as the SDK does: in either case, with or without braces and hyphens. */
bool definition_parse_id(const char *text, uint8_t id[16]);

/* Checks all that a writer's definition must have, and gives the flow's id and format. */
bool definition_parse(const char *text, uint8_t id[16], struct flow_format *format);

/* Reads the format alone, from a definition that has been parsed as JSON. */
bool definition_format(const json_t *definition, struct flow_format *format);

/* Reads `key` as a whole number from `min` to `max`, whether it is written 25 or 25.0. */
bool definition_number(const json_t *object, const char *key, uint64_t min, uint64_t max,
                       uint64_t *value);

/* Reads `key` as a string that is not empty, or returns NULL. */
const char *definition_text(const json_t *object, const char *key);

/* Reads `key` as a rate such as {"numerator": 50}, and reduces it to its lowest terms. */
bool definition_rate(const json_t *root, const char *key, mxlRational *rate);
