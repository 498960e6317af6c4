/* An mxlInstance, and the readers, writers and synchronization groups that it owns. */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "flow/ring.h"

/* What readers, writers and groups start with. */
struct handle {
    LIST_ENTRY(handle) link;
    size_t uses;            /* releases still to come */
    struct weft_ring *ring; /* NULL in a group */
    bool is_private;        /* instance_find() passes it over */
    void (*destroy)(mxlInstance instance, struct handle *handle);
};

LIST_HEAD(handles, handle);

struct mxlInstance_t {
    char *domain;         /* absolute, with no symbolic link in it */
    pthread_mutex_t lock; /* guards the lists, and the `uses` of what is in them */
    struct handles readers, writers, groups;

    /* The flows that threads are making or joining just now, which they do without the lock. */
    LIST_HEAD(, acquisition) acquisitions;
    pthread_cond_t has_acquired;
};

/* The handle in `list` for the flow that the domain now has under `id`, or NULL. Needs the lock. */
struct handle *instance_find(const struct handles *list, const uint8_t id[16]);

/* Ends one use of `handle`, which is not touched unless it is in `list`. Takes the lock. */
mxlStatus instance_release(mxlInstance instance, struct handles *list, const void *handle,
                           const char *kind);

/* The guards of every call that names a flow. */
mxlStatus instance_parse_id(mxlInstance instance, const char *text, uint8_t id[16]);

/* Returns MXL_ERR_FLOW_NOT_FOUND, with its message. */
mxlStatus instance_fail_no_flow(mxlInstance instance, const char *id);

/* Takes a reader's ring out of all the instance's groups. Needs the lock. */
void group_forget(mxlInstance instance, const struct weft_ring *ring);
