/*
 * Parses, resolves and prints network addresses of the form HOST:PORT, such as "studio:7460" or
 * "[::1]:7460". Nothing here sets the last error, so that each caller can word its own.
 */
#pragma once

#include <netdb.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    ADDRESS_SIZE = 300,         /* holds a DNS name with a scheme and a port */
    ADDRESS_PORT_REQUIRED = -1, /* as a default port: there is none */
};

/*
 * Copies the host of "HOST[:PORT]", without its brackets. Returns the text of the port, which is ""
 * if there is none, or NULL if the address is malformed.
 */
const char *address_split(const char *text, char host[ADDRESS_SIZE]);

/*
 * Reads a host, which may be "", and a port. Returns false if the address is malformed.
 *
 *     text          with a default port     with ADDRESS_PORT_REQUIRED
 *     "studio:80"   studio, 80              studio, 80
 *     ":80"         "", 80                  "", 80
 *     "studio"      studio, the default     malformed
 *     "80"          host 80, the default    "", 80
 *     "::1:80"      malformed               ::1, 80
 */
bool address_read(const char *text, int default_port, char host[ADDRESS_SIZE], uint16_t *port);

/*
 * Calls getaddrinfo for a stream socket, with its AI_ `flags`, and returns its status. `host` may
 * be in brackets. "" means this host: every address with AI_PASSIVE, and otherwise loopback.
 */
int address_resolve(const char *host, uint16_t port, int flags, struct addrinfo **found);

/*
 * Prints an IP address as "192.0.2.1:80" or "[::1]:80", or its host alone as "::1". An address of
 * any other family gives "". Returns `out`.
 */
char *address_print(const struct sockaddr *address, bool with_port, char *out, size_t size);
