/* The address of a served domain, as users give it. */
#ifndef WEFT_SERVICE_ADDRESS_H
#define WEFT_SERVICE_ADDRESS_H

#include <jansson.h>
#include <stdbool.h>

#include "client/domain.h"
#include "service/endpoint.h"

enum {
    DOMAIN_NAME_SIZE = 1024,
};

struct address {
    char server[ADDRESS_SIZE];     /* such as "http://studio:7460" */
    char domain[DOMAIN_NAME_SIZE]; /* its path on the server, or "" */
};

/*
 * Reads [SCHEME://]HOST[:PORT][/DOMAIN][?id=UUID&...], where the scheme is http, https or mxl.
 * With `tls`, mxl and no scheme mean https. Appends the ids, in lower case, to `ids`.
 */
bool address_parse(struct address *address, const char *url, bool tls, json_t *ids);

/* The name that a domain goes by: its absolute path. */
bool domain_name(const struct domain *domain, char name[DOMAIN_NAME_SIZE]);

/* Drops the slashes that end a path, in place. */
char *path_trim(char *path);

#endif
