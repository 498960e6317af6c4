/*
 * What a domain remembers of its mirrors, in its folder .weft-mirrors: the domains that each came
 * through, by which loops are found, and which are being filled just now.
 *
 * A hop is {"id": UUID, "name": "host:/path"}, and a flow's `via` is its hops from the origin on.
 */
#ifndef WEFT_SERVICE_LINEAGE_H
#define WEFT_SERVICE_LINEAGE_H

#include <jansson.h>
#include <stdbool.h>

/* The hop that stands for a domain, whose id is the same by any path and in any container. */
json_t *lineage_hop(const char *domain);

/* A flow's hops before this domain: none if it began here. Never NULL. */
json_t *lineage_read(const char *domain, const char *id, bool has_writer);

/*
 * Readies a domain for mirrors, and gives it a domain_def.json if it has none. Returns the
 * descriptor that holds a puller's claims, or -1.
 */
int lineage_open(const char *domain);

/* False once the domain's path no longer leads to that descriptor's file. */
bool lineage_is_in_place(int claims, const char *domain);

/* False if another puller, in any process, has the flow. A claim ends with its descriptor. */
bool lineage_claim(int claims, const char *id);
void lineage_unclaim(int claims, const char *id);

/* These need the claim. */
bool lineage_write(const char *domain, const char *id, const char *source, json_t *via);
void lineage_erase(const char *domain, const char *id);

/* Whether a flow was mirrored from `source`; and the ids of all that were, as an array. */
bool lineage_is_from(const char *domain, const char *id, const char *source);
json_t *lineage_list(const char *domain, const char *source);

#endif
