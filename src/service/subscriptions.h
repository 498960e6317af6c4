/*
 * The server's side of replication. A puller says which links it wants, whole, whenever that
 * changes, and otherwise just calls in. So nothing is stored, and either end may restart.
 */
#ifndef WEFT_SERVICE_SUBSCRIPTIONS_H
#define WEFT_SERVICE_SUBSCRIPTIONS_H

#include "service/catalog.h"

/* Start it zeroed. */
struct subscriptions {
    struct roster all;
};

struct call {
    const char *id;      /* of the subscription: a UUID that the puller chose */
    const char *address; /* of the puller */
    struct catalog *catalog;
    const json_t *body;
};

enum call_result {
    CALL_ANSWERED,
    CALL_WRONG,
    CALL_TOO_MANY,
};

/* Begins or renews a subscription. If it fails, with the last error, that stays as it was. */
enum call_result subscriptions_hear(struct subscriptions *subscriptions, struct loop *loop,
                                    const struct call *call, json_t **answer);

/* False if there is none of that id. */
bool subscriptions_end(struct subscriptions *subscriptions, const struct loop *loop,
                       const char *id);

/* Ends those of a catalog that is about to close. */
void subscriptions_forget(struct subscriptions *subscriptions, const struct catalog *catalog);

void subscriptions_tend(struct subscriptions *subscriptions, struct loop *loop);

/* Append to arrays of the status: the pullers, and one flow's links. */
void subscriptions_report(const struct subscriptions *subscriptions, json_t *pullers);
void subscriptions_report_links(const struct subscriptions *subscriptions,
                                const struct catalog *catalog, const struct offer *offer,
                                json_t *links);

#endif
