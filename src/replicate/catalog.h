/* A served domain, and the list of its flows as they come and go. */
#pragma once

#include <sys/stat.h>

#include "replicate/ended_flows.h"
#include "replicate/queues.h"
#include "replicate/served_flow.h"
#include "replicate/sorted_map.h"
#include "replicate/transport.h"

/* Shares slow work out over the ticks. [1] is for the placeholders that nobody reads. */
struct turns {
    size_t count[2], seen[2]; /* flows in the last tick, and so far in this one */
    size_t ticks;
};

struct catalog {
    char name[DOMAIN_NAME_SIZE]; /* its absolute path */
    struct domain domain;
    struct transport transport;
    struct queues queues;

    struct sorted_map flows; /* of struct served_flow */
    struct sorted_map ended; /* of struct ended_flow */
    uint64_t revision;       /* starts at random, and grows with each change to the listing */
    struct {
        uint64_t revision, checked_revision, hash;
    } originals;                  /* see catalog_originals_revision() */
    struct turns checks, rereads; /* of writers, and of definitions */

    struct timespec folder_changed; /* the folder's ctime at the latest scan */
    uint64_t rescan_at;             /* when to scan even if that time is unchanged */
    uint64_t rests_until; /* so that scanning a large domain takes only a share of the time */
    size_t placeholders;
    bool has_scanned;
    char trouble[256]; /* why the listing is incomplete, or "" */
};

/* Makes the domain's folder if it is missing. It borrows `path` and the strings of `transport`. */
struct catalog *catalog_open(const char *path, const struct transport *transport);
void catalog_close(struct catalog *catalog);

/* Finds the flows that came or went. It costs one system call if none did. */
void catalog_refresh(struct catalog *catalog, const struct control_loop *loop);

/* Refreshes the catalog, and then updates the status of each flow. */
void catalog_update(struct catalog *catalog, const struct control_loop *loop);

/* The caller frees `listing->items`, which are valid until the catalog next changes. */
bool catalog_list(const struct catalog *catalog, struct summary_list *listing);

/* The revision at which the listing last changed, if its mirrors are left out. */
uint64_t catalog_originals_revision(struct catalog *catalog);
