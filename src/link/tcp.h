/*
 * Measures a connected TCP socket's round trip, and sets the socket's options. On any other kind of
 * socket these calls do nothing. None fails: an option that the host refuses only costs speed.
 */
#pragma once

#include "link/net.h"

/* The shortest round trip that the kernel has seen, in ns, or 0. A busy peer does not add to it. */
uint64_t tcp_round_trip(int fd);

/* The kernel's moving average, which includes queues on the path; or 0. */
uint64_t tcp_smoothed_round_trip(int fd);

/* In bytes a second, or 0. A pause in sending does not lower it. */
uint64_t tcp_delivery_rate(int fd);

/* The bytes that the kernel has been given, and the peer's kernel has not acknowledged; or
 * UINT64_MAX. */
uint64_t tcp_unacknowledged(int fd);

/* Makes the kernel end the connection soon after the network is cut. */
void tcp_tune_for_control(int fd, uint64_t round_trip);

/*
 * Tunes a socket for large bursts. It never times out, because its reader may be slow; the control
 * connection beside it notices a cut.
 */
void tcp_tune_for_media(int fd, uint64_t round_trip);

/* Marks the packets with a DSCP. 0 leaves them alone. Accepted sockets inherit the mark. */
void tcp_mark(int fd, uint8_t dscp);

/* Finds a socket that a library of this process has bound to `local` and keeps to itself, or -1. */
int tcp_find_by_address(const struct net_address *local);
