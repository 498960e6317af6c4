/*
 * A local domain that holds mirrors, and the files that it keeps about them in .weft-mirrors.
 *
 * Each mirror has a record there, named by its flow id, with the URL of its source and its path
 * vector. The record outlasts the puller, as the mirror does. A puller also claims each flow that
 * it is filling, by locking one byte of the file `claims`. The kernel drops a claim when its
 * process ends. The folder and that file get the domain's owner and permissions, so that whoever
 * may write to the domain may pull into it.
 */
#pragma once

#include "client/domain.h"
#include "replicate/messages.h"
#include "replicate/queues.h"
#include "replicate/sorted_map.h"

struct mirror_domain {
    struct domain domain;
    char name[DOMAIN_NAME_SIZE]; /* its absolute path */
    struct hop hop;
    int claims;                /* the descriptor that holds our locks, or -1 */
    uint64_t tidy_at;          /* when to look for half-made mirrors again */
    struct sorted_map claimed; /* by this process; a lock does not keep out its own holder */
    struct queues queues;
};

/*
 * Makes the domain and its domain_def.json if they are missing. It borrows `path`. Call
 * mirror_domain_close() even if it fails.
 */
bool mirror_domain_open(struct mirror_domain *local, const char *path);
void mirror_domain_close(struct mirror_domain *local);

/*
 * Call this each tick. It removes what dead pullers left half made, and makes the domain again if
 * it was removed or moved away. If it returns true, all claims are lost.
 */
bool mirror_domain_renew(struct mirror_domain *local);

/* Returns false if the flow is claimed already, by any process. */
bool mirror_domain_claim(struct mirror_domain *local, const char *id);
void mirror_domain_unclaim(struct mirror_domain *local, const char *id);

/* Whether another process has claimed the flow. */
bool mirror_domain_is_claimed(const struct mirror_domain *local, const char *id);

/* The URL in a mirror's record, or "". */
void mirror_domain_source(const struct mirror_domain *local, const char *id, char *source,
                          size_t size);

/* These two need the claim. Removal takes the flow, its target's secret and its record. */
bool mirror_domain_record(const struct mirror_domain *local, const char *id, const char *source,
                          const struct path_vector *via);
void mirror_domain_remove(const struct mirror_domain *local, const char *id);

/* Adds a remedy to the last error, if the mirror is another user's. Returns false. */
bool mirror_domain_advise(const struct mirror_domain *local, const char *id);

/* Removes a mirror that nobody has claimed, if its record says that it came from `source`. */
void mirror_domain_remove_unclaimed(struct mirror_domain *local, const char *id,
                                    const char *source);

/* Does that for each mirror whose flow is not in the source's `listing`. */
void mirror_domain_sweep(struct mirror_domain *local, const char *source,
                         const struct summary_list *listing);

/* For a server: reads the path vector of any flow in any domain. It is empty for an original. */
struct path_vector mirror_path_vector(const char *domain, const char *id, bool has_writer);
