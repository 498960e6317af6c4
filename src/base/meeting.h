/*
 * The blocking TCP stream on which two commands meet, such as two probes. An address is HOST:PORT,
 * and no host means any. Each function returns a socket, or -1 with a last error.
 */
#ifndef WEFT_BASE_MEETING_H
#define WEFT_BASE_MEETING_H

#include <stdint.h>

int meeting_listen(const char *address, uint16_t *port);
int meeting_accept(int listener, uint64_t wait_ns); /* closes the listener */
int meeting_connect(const char *address, uint64_t wait_ns);

#endif
