/*
 * The local MXL Receivers, and what each is connected to. The registry only says that a Receiver
 * exists or has changed. Its own Node has the last word, through the Connection API (IS-05), so
 * nothing that happens to the registry takes a flow off the air.
 */
#pragma once

#include "client/id.h"
#include "replicate/sorted_map.h"
#include "service/nmos/api_url.h"
#include "service/nmos/client.h"

/* Each id is in lower case, or "". */
struct nmos_connection {
    char flow_id[FLOW_ID_SIZE]; /* "" unless the Receiver is enabled */
    char sent_domain_id[FLOW_ID_SIZE];
    char domain_id[FLOW_ID_SIZE]; /* the domain that its constraints hold it to, if they do */
};

struct nmos_receiver {
    char id[FLOW_ID_SIZE];
    char label[128];
    char version[NMOS_VERSION_SIZE];
    struct api_url control;            /* its text is "" if there is none that may be called */
    struct nmos_connection connection; /* as the Node last gave it */
    char trouble[512];                 /* why the Node's last answer was of no use, or "" */
    uint64_t listing;                  /* the number of the latest listing that had it */
    uint64_t asked_at;                 /* 0 if it has changed since */
    uint64_t answered_at;              /* or when it was found */
};

/* Takes a Receiver of a local Device from the registry. It fails, with a last error, if full. */
bool receivers_take(struct sorted_map *receivers, const char *id, const json_t *resource,
                    const struct api_url *control, uint64_t listing, uint64_t now);

/* Asks the Nodes about those that are due, for up to a poll's interval. Returns if more are. */
bool receivers_check(struct sorted_map *receivers, struct nmos_client *client, uint64_t now);

/* Forgets those with a silent Node that no listing from number `listing` on has had. */
void receivers_expire(struct sorted_map *receivers, uint64_t listing, uint64_t now);

/* Whether a Node has fallen silent, and the listing that ended at `listed_at` is too old to tell.
 */
bool receivers_want_listing(const struct sorted_map *receivers, uint64_t listed_at, uint64_t now);

void receivers_free(struct sorted_map *receivers);
