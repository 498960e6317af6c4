/* A host and a port: where to listen, or who has called. */
#ifndef WEFT_SERVICE_ENDPOINT_H
#define WEFT_SERVICE_ENDPOINT_H

#include <stdbool.h>
#include <sys/socket.h>

enum {
    ADDRESS_SIZE = 300
};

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

#endif
