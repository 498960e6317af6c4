/*
 * A benchmark session between two hosts. The client connects, runs the initiator and reports the
 * results. The server listens and runs the target.
 */
#pragma once

#include <netdb.h>

#include "measure/bench/bench.h"
#include "replicate/transport.h"

struct bench_session {
    int oob;               /* the out-of-band socket, or -1 */
    char node[NI_MAXHOST]; /* this host's address on that socket */
    uint64_t ping_ns;      /* on the client: the median round trip on that socket */
};

/*
 * Connects to the server at HOST:PORT, where an IPv6 host is in brackets. Call
 * bench_session_close() afterwards, even if this fails.
 */
bool bench_session_connect(struct bench_session *session, const char *address);
void bench_session_close(struct bench_session *session);

/* Like bench_run(). The server uses `provider`, which may be NULL, unless it was given its own. */
json_t *bench_session_run(const struct bench_session *session, const struct bench_case *test,
                          const struct bench_settings *settings, const char *provider,
                          weft_link_status *link);

/* Returns a listening socket, or -1. `*port` is the port bound, which is useful after port 0. */
int bench_session_listen(const char *address, uint16_t *port);

/* Accepts one client, and runs the target for each of its cases until the client disconnects. */
bool bench_session_serve(int listener, const struct bench_settings *settings,
                         const struct transport *transport);
