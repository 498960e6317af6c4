/* Mirrors the chosen flows of one server's domain into a local one. */
#ifndef WEFT_SERVICE_PULL_H
#define WEFT_SERVICE_PULL_H

#include "service/client.h"
#include "service/replica.h"
#include "service/roster.h"
#include "service/skew.h"

struct pull {
    json_t *entry; /* of the settings, as first opened: the site borrows from it */
    struct source source;
    struct client *client;
    struct site site;
    char node[ADDRESS_SIZE]; /* the address that the server is reached from */
    struct roster replicas;

    char path[64]; /* of the subscription */
    bool is_calling, has_swept, has_news, has_hindrances;
    unsigned calls_left; /* in this tick */
    uint64_t called_at;
    uint64_t revision; /* of the listing */
    char trouble[256]; /* why that is not whole, or "" */

    struct skew skew;
    bool told_of_skew;
    struct journal journal;
};

/* Makes the domain if need be, and calls nobody yet. `entry` is one of "pull". */
struct pull *pull_open(json_t *entry, struct loop *loop);

/* Tells the server, if that is quick. The mirrors keep their files. */
void pull_close(struct pull *pull, const struct loop *loop);

/* Whether `other` has the same server, domain and fabric, so that pull_adopt() can take it. */
bool pull_is_like(const struct pull *pull, const struct pull *other);

/* Takes the choice of flows and the credentials of a new pull, which is then only fit to close. */
void pull_adopt(struct pull *pull, struct pull *other, const struct loop *loop);

void pull_tend(struct pull *pull, struct loop *loop);

/* Moves the calls of all pulls along, and acts on the answers. */
void pulls_hear(struct loop *loop);

/* Appends to the "sources" and "flows" of a status. */
void pull_report(struct pull *pull, json_t *status);

#endif
