/* Polls one server over HTTP on behalf of a puller. pull_table.h decides which pulls there are. */
#pragma once

#include "replicate/puller.h"
#include "service/http_client.h"

/* A server has this long to hear that a subscription has ended. */
#define PULL_END_NS (300 * NS_PER_MS)

enum pull_request {
    REQUEST_NONE,
    REQUEST_PROOF,
    REQUEST_RENEWAL,
    REQUEST_END,
};

struct pull {
    struct puller puller;
    json_t *entry;                 /* as it was first opened; the puller borrows its strings */
    struct pull_settings settings; /* as last reloaded */
    struct http_client *client;
    CURLM *transfers;

    char path[64];             /* of the subscription */
    enum pull_request request; /* that awaits its reply */
    unsigned requests_left;    /* in this tick */
    uint64_t sent_at;          /* when the latest request went, or 0 */
    uint64_t quiet_until;      /* no routine request goes before this */
    uint64_t ends_at;          /* when to stop waiting for the end of the subscription, or 0 */
    bool is_subscribed;        /* the server may have the subscription */
    bool must_reselect;        /* the selection has changed since the latest request */
    bool is_self;              /* the discovered server serves the very domain that this fills */

    json_t *offered; /* the flows of the latest listing by their ids, or NULL */
    bool has_news;   /* set when that changes */

    /* These are the table's. `place` holds the two strings. */
    json_t *place;
    const char *key, *group;
    bool is_configured;
};

/*
 * Makes the local domain if it is missing, but sends nothing yet. All pulls share libcurl's multi
 * handle `*transfers`, which the first of them creates.
 */
struct pull *pull_open(json_t *entry, CURLM **transfers);

/* Begins to end the subscription. Do not update the pull after this, but go on receiving. */
void pull_end(struct pull *pull);
bool pull_has_ended(const struct pull *pull);

/* The mirrors keep their files. */
void pull_close(struct pull *pull);

/* Takes the selection of an entry that differs in nothing else. */
bool pull_select(struct pull *pull, json_t *entry);

/* Whether `other` has the same server, domain and fabric, so that pull_adopt() can take it. */
bool pull_is_like(const struct pull *pull, const struct pull *other);

/* Takes the selection and the credentials of a new pull, which can then only be closed. */
void pull_adopt(struct pull *pull, struct pull *other);

/* Updates the puller, and sends its next request if that is due. */
void pull_update(struct pull *pull, struct control_loop *loop);

/* Advances the requests of all pulls, and gives each reply to its puller. */
void pulls_receive(CURLM *transfers, struct control_loop *loop);
