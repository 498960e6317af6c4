/*
 * The puller's side of replication: it mirrors the selected flows of one server's domain into a
 * local domain, with a replica for each.
 *
 * A puller does no network I/O of its own. Its owner asks it for a request, sends that to the
 * server, and hands it the reply.
 */
#pragma once

#include "replicate/replica.h"
#include "replicate/skew.h"

/* It must not move while it is open. */
struct puller {
    char server[SERVER_NAME_SIZE];        /* such as "http://studio:7460" */
    char remote_domain[DOMAIN_NAME_SIZE]; /* the domain's path on the server, or "" */
    struct upstream upstream;
    char node[SERVER_NAME_SIZE]; /* the local address for media, if the user gave none */
    struct sorted_map replicas;

    uint64_t revision;             /* of the latest listing, or 0 */
    char trouble[256];             /* why that listing is incomplete, or "" */
    uint64_t sweep_at;             /* when to look for stale mirrors of earlier runs */
    enum oper_state known_contact; /* as the replicas last saw it */
    bool has_swept;
    bool has_remote_errors;
    bool is_resting;    /* as of the latest request, it had only replicas that need no link */
    bool has_follow_up; /* the latest reply gave it more to ask */

    struct skew skew;
    bool has_logged_skew;
    struct state_log state_log;
};

/*
 * Opens a zeroed puller, and makes the domain at `path` if it is missing. It borrows `selection`
 * and the strings of `transport`. Call puller_close() even if it fails.
 */
bool puller_open(struct puller *puller, const char *server, const char *remote_domain,
                 const char *path, const struct transport *transport, enum concealment concealment,
                 const struct selection *selection);

/* The mirrors keep their files. */
void puller_close(struct puller *puller);

/* Where several pullers bring a flow to one domain, the lowest priority is preferred. */
void puller_set_priority(struct puller *puller, uint32_t priority);

/* Has its flows cross only while they are wanted, and for a while after. It may be called again. */
void puller_set_demand(struct puller *puller, bool is_on_demand, uint64_t linger_ns);

static inline struct mirror_domain *puller_domain(const struct puller *puller)
{
    return &puller->upstream.destination->local;
}

/* Call this after changing the selection. It takes effect with the next reply. */
void puller_reselect(struct puller *puller);

/* Updates every replica, and logs changes in the contact with the server. */
void puller_update(struct puller *puller, struct control_loop *loop);

static inline bool puller_is_connected(const struct puller *puller)
{
    return puller->upstream.contact.state == STATE_CONNECTED;
}

/* Whether the next request should go at once, without waiting for the tick. */
bool puller_is_urgent(const struct puller *puller);

/* The caller frees the request, which is valid until the next update. */
void puller_make_request(struct puller *puller, struct subscription_request *request);

/* The two ends of the connection that a reply came on. An address may be NULL. */
struct reply_path {
    const char *node, *server;
    uint16_t server_port;
};

/* Takes the reply to a request that was sent at `sent_at`. It may move the descriptions out. */
void puller_take_reply(struct puller *puller, struct subscription_reply *reply, uint64_t sent_at,
                       const struct reply_path *path, struct control_loop *loop);

/* Call the first while a reply is overdue, and the second when a request has failed. */
void puller_reply_is_late(struct puller *puller);
void puller_request_failed(struct puller *puller, const struct oper_status *why);
