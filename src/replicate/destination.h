/*
 * A destination is a local domain that pullers fill. All the pullers of one process that name the
 * same domain share it, and so share each flow's mirror. Only the main thread may use these.
 */
#pragma once

#include "replicate/mirrored_flow.h"

struct destination {
    struct destination *next;
    size_t puller_count, holder_count;
    char *path;
    struct mirror_domain local;
    struct sorted_map flows; /* of struct mirrored_flow */
};

/* Makes the domain if it is missing. Returns NULL with a last error. */
struct destination *destination_open(const char *path);
void destination_close(struct destination *destination); /* takes NULL; mirrors keep their files */

/* The same, for whoever needs the domain to stay open but is no puller. */
struct destination *destination_hold(const char *path);
void destination_release(struct destination *destination);

/* Finds or adds the entry for a flow. Returns NULL if there is no memory. */
struct mirrored_flow *destination_flow(struct destination *destination, const char *id);

/* The first of those that are open, or NULL. */
struct destination *destinations(void);

/* Call this after updating the pullers. */
void destinations_update(struct control_loop *loop);
