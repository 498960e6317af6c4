/* The state that the demo's three processes share: the supervisor, the sender and the receiver. */
#pragma once

#include <jansson.h>
#include <limits.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "measure/demo/demo.h"

struct demo_shared_flow {
    json_t *definition;
    char target_info[64 << 10];
    atomic_bool connected;
    _Atomic uint64_t *commit_times; /* the monotonic time of each commit, in shared memory */
    size_t commit_limit;
};

/* This is in shared memory. Each plain member is written before the atomic that announces it. */
struct demo_shared {
    struct demo_options options;
    char node[INET6_ADDRSTRLEN]; /* of the RDMA device that the receiver found, if it had to */
    char source_domain[PATH_MAX], mirror_domain[PATH_MAX];
    struct demo_shared_flow flows[DEMO_FLOWS];
    struct demo_result result;

    atomic_bool listening;     /* the receiver has stored every target info */
    _Atomic uint64_t start_ns; /* the TAI time of the first media, once all are connected */
    atomic_bool sent;          /* the sender has ended */
    atomic_bool failed;        /* all processes must stop */
    char error[1024];          /* the cause of the first failure */
};

extern struct demo_shared *demo;

/* Stops the demo. If this is the first failure, the calling thread's last error is the cause. */
void demo_fail(void);
bool demo_stopping(void);

/* Waits until `flag` is set. Returns false if the demo is stopped first. */
bool demo_await(const atomic_bool *flag);

/* A thread that is safe to join even if it never started. A failure to start stops the demo. */
struct demo_thread {
    pthread_t thread;
    bool running;
};
void demo_thread_start(struct demo_thread *thread, void *(*work)(void *), void *argument);
void demo_thread_join(struct demo_thread *thread);

/* Returns the entry of `commit_times` for the commit that ends at index `end`, or NULL. */
_Atomic uint64_t *demo_commit_time(size_t flow, const struct flow_info *info, uint64_t end);

/* The main functions of the two child processes. */
void demo_sender_main(void);
void demo_receiver_main(void);

static inline bool demo_is_on_verbs(const struct transport *transport)
{
    return transport->provider && strncmp(transport->provider, "verbs", strlen("verbs")) == 0;
}
