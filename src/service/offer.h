/* One flow of a served domain. */
#ifndef WEFT_SERVICE_OFFER_H
#define WEFT_SERVICE_OFFER_H

#include <sys/types.h>

#include "client/domain.h"
#include "service/report.h"

struct offer {
    char id[FLOW_ID_SIZE];

    /* The catalog's. */
    bool is_there;
    uint64_t rests_until;
    ino_t inode;
    uint64_t generation; /* its revision when the description last changed */
    uint64_t revision;   /* the same for anything in the summary */

    struct read_flow flow;  /* with no reader if it cannot be read */
    uint64_t appeared_at;   /* 0 if it was there before the server */
    uint64_t head, written; /* its runtime info, as last seen */
    uint64_t moved_at, units;
    uint64_t lost; /* by its feeds, which add to it */
    bool has_writer;
    double lag_ms;
    char group[256];
    json_t *via;
    struct condition condition;
    struct history history;
};

/* Opens it afresh. False if it has gone; one that cannot be read has a condition that says why. */
bool offer_open(struct offer *offer, const struct domain *domain, bool is_new);
void offer_close(struct offer *offer);

enum offer_change {
    OFFER_SAME,
    OFFER_NEW_CONDITION,
    OFFER_NEW_LINEAGE,
};

enum offer_change offer_tend(struct offer *offer, const struct domain *domain,
                             const struct loop *loop, bool checks_writer);

/* What a puller chooses by. */
json_t *offer_summary(const struct offer *offer);

/* What a puller makes a mirror from. `hop` is that of the domain. NULL if it cannot be had now. */
json_t *offer_description(const struct offer *offer, json_t *hop);

json_t *offer_report(const struct offer *offer, const char *domain);

#endif
