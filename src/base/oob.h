/*
 * The out-of-band socket: a blocking TCP connection on which two commands, such as two runs of
 * `weft probe`, coordinate their use of a fabric. An address is [HOST:]PORT, and a listener without
 * a host takes connections on every address. Each function returns a socket, or -1 with a last
 * error.
 */
#pragma once

#include <stdint.h>

/* Stores the port in `port`, which matters when the address asks for any port with 0. */
int oob_listen(const char *address, uint16_t *port);

/* Accepts one connection, and closes the listener. */
int oob_accept(int listener, uint64_t wait_ns);

/* Tries at least once, and again until `wait_ns` have passed. */
int oob_connect(const char *address, uint64_t wait_ns);
