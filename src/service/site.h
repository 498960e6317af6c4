/* The domain that one source is mirrored into, and what its replicas have in common. */
#ifndef WEFT_SERVICE_SITE_H
#define WEFT_SERVICE_SITE_H

#include "replicate/transport.h"
#include "service/condition.h"
#include "service/queues.h"
#include "service/source.h"

struct site {
    struct domain domain;
    char name[DOMAIN_NAME_SIZE]; /* its absolute path */
    json_t *hop;                 /* NULL until it is open */
    int claims;
    struct transport transport;
    struct queues queues;

    char source[ADDRESS_SIZE + DOMAIN_NAME_SIZE]; /* the server's URL, with any domain */
    char whence[ADDRESS_SIZE + DOMAIN_NAME_SIZE]; /* for the log */
    struct condition contact;                     /* STATE_UNKNOWN while the server answers */
    bool links_changed;                           /* since the server was last told them */
};

/* Makes the domain if need be. It borrows from the source's entry. Close it even if this fails. */
bool site_open(struct site *site, const struct source *source);
void site_close(struct site *site);

/* Makes the domain and its records again, if they have gone. True if so: all claims are void. */
bool site_renew(struct site *site);

/* Removes a mirror that we have claimed, and all that the domain keeps for it. */
void site_remove(const struct site *site, const char *id);

/* The same for one that was kept, if it came from this source and no puller has it. */
void site_remove_kept(const struct site *site, const char *id);

/* Removes the kept mirrors whose flows are not in the server's listing. */
void site_sweep(const struct site *site, const json_t *flows);

#endif
