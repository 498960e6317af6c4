/*
 * Gives `weft status` the status of a puller on the same host, with no port or token.
 *
 * The puller listens on an abstract Unix socket. It hands a caller of its own user, or root, a file
 * in memory that holds the status. So it never waits for a caller, and leaves nothing behind.
 */
#pragma once

#include <jansson.h>

/* Returns the listening socket, or -1. */
int local_status_listen(void);

/* Returns a caller that may have the status, or -1. It does not wait. */
int local_status_accept(int listener);

/* Closes `caller`, and takes the reference to `status`. */
void local_status_send(int caller, json_t *status);

/* Returns an array with the status of each puller in this network namespace that answers us. */
json_t *local_status_fetch_all(void);
