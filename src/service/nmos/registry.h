/*
 * Follows a registry's Query API (IS-04), and keeps only what is local.
 *
 * Each of its lists is paged in the order of updates, from a cursor. A listing starts the cursors
 * at zero; after that, the same request gives only the changes, and usually nothing. A Node
 * registers before its Devices, and those before their Receivers. So each page is held until the
 * list before it has been caught up with, and then its parents are sure to be known:
 *
 *     a page of Receivers --> pages of Devices --> pages of Nodes
 *         taken last              taken next          taken first
 */
#pragma once

#include "service/nmos/locality.h"
#include "service/nmos/receivers.h"

enum nmos_list {
    NMOS_NODES,
    NMOS_DEVICES,
    NMOS_RECEIVERS,
    NMOS_LIST_COUNT,
};

struct nmos_cursor {
    char since[NMOS_VERSION_SIZE];
    json_t *page; /* that is held, or NULL */
    bool is_last; /* that page ends the list */
    size_t count; /* of resources since the list was last caught up with */
};

struct nmos_registry {
    struct api_url url;
    struct locality locality;
    struct oper_status status;
    unsigned lacks; /* bits for the optional queries that it does not implement */

    struct nmos_cursor cursors[NMOS_LIST_COUNT];
    enum nmos_list list;      /* which is asked for next */
    uint64_t listing, listed; /* the numbers of the latest listing, and of the latest to end */
    uint64_t listed_at, poll_at;

    json_t *nodes;               /* the hosts of each local Node, by id */
    struct sorted_map devices;   /* the local ones */
    struct sorted_map receivers; /* of struct nmos_receiver */
};

/* It borrows `listed`, which is "nmos_nodes" or NULL. */
void registry_open(struct nmos_registry *registry, const struct api_url *url, json_t *listed);
void registry_close(struct nmos_registry *registry);

/* Makes the requests that are due, of the registry and of the Nodes. Returns when to call again. */
uint64_t registry_update(struct nmos_registry *registry, struct nmos_client *client, uint64_t now);
