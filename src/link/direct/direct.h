/*
 * Direct channels: what two Weft ends use in place of libfabric's tcp and shm providers, which copy
 * more and wake more than they must.
 *
 * Both send the bulk of a write by reference, for the receiver to read from the source's own pages,
 * and so complete it only when the receiver says that it has. That round trip is hidden behind the
 * write's tail, which goes by value and keeps the receiver busy meanwhile.
 */
#ifndef WEFT_LINK_DIRECT_DIRECT_H
#define WEFT_LINK_DIRECT_DIRECT_H

#include "link/backend.h"

extern const struct backend stream_backend; /* replaces tcp; sends with sendfile */
extern const struct backend shared_backend; /* replaces shm; the receiver copies from the source */

/* These return NULL with a last error. */
struct channel *stream_dial(const struct net_address *to, const struct net_address *from,
                            uint64_t token, struct channel_limits limits, struct poller *poller);
/* Takes over `fd`, whose STREAM frame has been read. */
struct channel *stream_accept(int fd, struct channel_limits limits, struct poller *poller);

struct channel *shared_dial(const struct channel_address *to, uint64_t token,
                            struct channel_limits limits, struct poller *poller);
struct channel *shared_accept(uint64_t token, struct channel_limits limits, struct poller *poller);

#endif
