/* A domain on offer: its flows as they come and go, and whether each is live. */
#ifndef WEFT_SERVICE_CATALOG_H
#define WEFT_SERVICE_CATALOG_H

#include <sys/stat.h>

#include "client/domain.h"
#include "replicate/transport.h"
#include "service/address.h"
#include "service/offer.h"
#include "service/queues.h"
#include "service/roster.h"

struct catalog {
    json_t *entry;                /* of the settings */
    char name[DOMAIN_NAME_SIZE];  /* its absolute path */
    char given[DOMAIN_NAME_SIZE]; /* the path as the settings have it */
    struct domain domain;
    struct transport transport;
    struct queues queues;

    struct roster offers;
    uint64_t revision; /* grows with each change to the listing, from a random start */
    size_t next_check; /* the offer whose writer is next to be asked after */

    struct timespec folder_changed; /* as of the latest scan */
    uint64_t rescan_at;             /* even if the folder does not change */
    bool has_scanned;
    char trouble[256]; /* why the listing is not whole, or "" */
};

/* Makes the domain's folder if need be. `entry` is one of "serve". */
struct catalog *catalog_open(json_t *entry);
void catalog_close(struct catalog *catalog);

bool catalog_is_called(const struct catalog *catalog, const char *name);

/* Finds the flows that came or went. It costs one system call if none did. */
void catalog_refresh(struct catalog *catalog, const struct loop *loop);

/* Refreshes it, and looks at each flow. */
void catalog_tend(struct catalog *catalog, const struct loop *loop);

/* An array with each flow's summary. */
json_t *catalog_listing(const struct catalog *catalog);

#endif
