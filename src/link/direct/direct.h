/*
 * The direct paths: two back ends that Weft uses in place of libfabric's tcp and shm providers,
 * when both ends are Weft. They make fewer copies and cause fewer wake-ups.
 *
 * Both send most of a large write by reference, so that the receiver reads it from the source's own
 * pages. The write is therefore complete only when the receiver says that it has read them. The
 * last 256 KiB, the tail, are sent as a copy, and the receiver's answer travels back while it reads
 * those.
 */
#pragma once

#include "link/backend.h"

extern const struct backend stream_backend; /* replaces tcp; sends with sendfile */
extern const struct backend shared_backend; /* replaces shm; the receiver copies from the source */

/* These return NULL with a last error. */
/* Takes over `connected`, or dials if that is -1. */
struct channel *stream_dial(int connected, const struct channel_setup *setup);
/* Takes over `fd`, whose STREAM frame has been read. */
struct channel *stream_accept(int fd, const struct channel_setup *setup);

struct channel *shared_dial(const struct channel_address *to, uint64_t token,
                            struct channel_limits limits, struct poller *poller);
struct channel *shared_accept(uint64_t token, struct channel_limits limits, struct poller *poller);
