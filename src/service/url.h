/* The URL of a served domain, as users give it to `weft pull`, `status` and `route`. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "service/libraries.h"
#include "service/limits.h"

struct server_url {
    char server[SERVER_NAME_SIZE]; /* such as "http://studio:7460" */
    char domain[DOMAIN_NAME_SIZE]; /* the domain's path on the server, or "" */
};

/*
 * Reads [SCHEME://]HOST[:PORT][/DOMAIN][?id=UUID&...], where the scheme is http, https or mxl.
 * The scheme mxl, or none, means https if `tls` is set and http otherwise. The ids are appended to
 * the array `ids`, in lower case.
 */
bool server_url_parse(struct server_url *address, const char *text, bool tls, json_t *ids);

/* Removes the slashes at the end of a path, in place. */
char *path_trim(char *path);

/* Copies a part of any URL, or "" if it is missing. It must fit, and be printable. */
bool url_get_part(CURLU *url, CURLUPart part, unsigned flags, char *out, size_t size);
