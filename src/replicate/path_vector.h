/*
 * The domains that a flow has passed through, starting with its origin.
 *
 * If A is mirrored to B and B to C, the mirror in C has the path vector [A, B]. As in BGP, a puller
 * that finds its own domain in a flow's path vector has found a loop, and refuses the flow.
 */
#pragma once

#include <jansson.h>

#include "client/domain.h"
#include "replicate/limits.h"

struct hop {
    char id[FLOW_ID_SIZE];
    char name[256]; /* "host:/path", for people */
};

/* A zeroed one is empty: the flow begins here. */
struct path_vector {
    struct hop *hops;
    size_t count;
};

/* Gives the name of a local domain in logs and in the status: its absolute path. */
bool domain_name(const struct domain *domain, char name[DOMAIN_NAME_SIZE]);

/* Makes the hop for a local domain. Its id is the same by any path and in any container. */
bool hop_of_domain(struct hop *hop, const char *domain);
bool hop_equal(const struct hop *a, const struct hop *b);

bool path_vector_append(struct path_vector *path, const struct hop *hop);
void path_vector_free(struct path_vector *path);

/* Returns the hop that has the id of `hop`, or NULL. */
const struct hop *path_vector_find(const struct path_vector *path, const struct hop *hop);
bool path_vector_equal(const struct path_vector *a, const struct path_vector *b);

/*
 * A mirror's record stores the vector as [{"id": ..., "name": ...}, ...]. Reading stops after
 * LIMIT_HOPS + 1 hops, which is enough to show that a vector is too long.
 */
json_t *path_vector_to_json(const struct path_vector *path);
bool path_vector_from_json(struct path_vector *path, const json_t *array);
