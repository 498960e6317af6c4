/*
 * The server's side of replication: a subscription for each puller, with a feed for each flow that
 * the puller takes.
 *
 * A puller sends its whole list of links whenever that changes, and otherwise only renews its
 * lease. The server therefore stores nothing on disk, and either end may restart.
 */
#pragma once

#include "replicate/feed.h"

struct subscription {
    char id[FLOW_ID_SIZE]; /* a UUID that the puller chose */
    char name[256], address[SERVER_NAME_SIZE];
    char domain_id[FLOW_ID_SIZE]; /* of the puller's domain, or "" */
    char run[FLOW_ID_SIZE];       /* names that process, or is "" */
    struct catalog *catalog;
    uint64_t renewed_at;
    double skew_ms;          /* how far the puller's clock is ahead, or NAN */
    bool has_complaints;     /* its latest request had some */
    bool has_links;          /* `feeds` matches the puller's latest list of links */
    struct sorted_map feeds; /* of struct feed */
    struct lanes lanes;
};

/* Below, `subscriptions` is a server's map of struct subscription. */

/*
 * Begins or renews the subscription `id`, for a puller at `address`. If that would pass a limit, it
 * changes nothing, and returns NULL with the last error.
 */
struct subscription *subscriptions_renew(struct sorted_map *subscriptions, const char *id,
                                         const char *address, struct catalog *catalog,
                                         const struct subscription_request *request,
                                         struct control_loop *loop);

/* Fills in a zeroed reply, which the caller frees. Returns false if out of memory. */
bool subscription_make_reply(const struct subscription *subscription,
                             const struct subscription_request *request,
                             struct subscription_reply *reply);

/* Takes over a new connection if it is a puller's call, and closes it if no lane awaits that. */
bool subscriptions_take_call(const struct sorted_map *subscriptions, int fd);

/* Returns false if there is no such subscription. */
bool subscriptions_end(struct sorted_map *subscriptions, const struct control_loop *loop,
                       const char *id);

/* Ends the subscriptions to a catalog. Call it before closing the catalog. */
void subscriptions_forget(struct sorted_map *subscriptions, const struct catalog *catalog);

/* Ends those whose lease has run out, and updates the feeds of the others. */
void subscriptions_update(struct sorted_map *subscriptions, struct control_loop *loop);
