/* Joins two hosts that measure together: the near one sends and reports, the far one receives. */
#ifndef WEFT_MEASURE_BENCH_PAIR_H
#define WEFT_MEASURE_BENCH_PAIR_H

#include <netdb.h>

#include "measure/bench/bench.h"
#include "replicate/transport.h"

struct pair {
    int line;              /* the TCP connection, or -1 */
    char node[NI_MAXHOST]; /* this host's address on it */
    uint64_t ping_ns;      /* near: the median round trip on it */
};

/* An address is HOST:PORT, with an IPv6 host in brackets. Call pair_close() even after a failure.
 */
bool pair_dial(struct pair *pair, const char *address);
void pair_close(struct pair *pair);

/* Like bench_run(). The far host uses `provider`, if that is not NULL and it names none itself. */
json_t *pair_run(const struct pair *pair, const struct bench_case *test,
                 const struct bench_settings *settings, const char *provider,
                 weft_link_status *link);

/* Returns a listening socket, or -1. `*port` is the one bound, which tells what port 0 came to. */
int pair_listen(const char *address, uint16_t *port);

/* Waits for one near host, and is the target of its cases until it says goodbye. */
bool pair_serve(int listener, const struct bench_settings *settings,
                const struct transport *transport);

#endif
