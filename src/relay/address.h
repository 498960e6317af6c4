/* The addresses that users give: of a server and what to take from it, and where to listen. */
#ifndef WEFT_RELAY_ADDRESS_H
#define WEFT_RELAY_ADDRESS_H

#include <jansson.h>
#include <stdbool.h>
#include <sys/socket.h>

#include "media/domain.h"

enum {
    ADDRESS_SIZE = 300,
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

struct endpoint {
    struct sockaddr_storage socket;
    socklen_t size;
};

/* Reads HOST:PORT, [IPV6]:PORT, :PORT for every IPv4 address, or HOST for the default port. */
bool endpoint_parse(struct endpoint *endpoint, const char *text);
bool endpoint_is_loopback(const struct endpoint *endpoint);

/* Returns `out`, with "HOST:PORT" in it, or just the host. */
char *endpoint_text(const struct sockaddr *socket, bool with_port, char out[ADDRESS_SIZE]);

/* Copies the host of "HOST[:PORT]", without brackets. Returns the port, "" or, if wrong, NULL. */
const char *authority_split(const char *authority, char host[ADDRESS_SIZE]);

/* The name that a domain goes by: its absolute path. */
bool domain_name(const struct domain *domain, char name[DOMAIN_NAME_SIZE]);

/* Drops the slashes that end a path, in place. */
char *path_trim(char *path);

#endif
