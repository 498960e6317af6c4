#include "flow/placeholder.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "flow/folder.h"
#include "flow/prompt.h"
#include "flow/sentinel.h"
#include "flow/storage.h"
#include "flow/writer.h"

static void set_demand(const struct weft_ring *ring, enum weft_demand demand)
{
    SHARED_STORE(ring->data->weft.demand, demand);
}

enum weft_demand weft_placeholder_demand(mxlFlowWriter writer)
{
    return ring_demand(writer->handle.ring);
}

void weft_placeholder_show(mxlFlowWriter writer, bool is_read)
{
    if (!writer->handle.ring->is_bare)
        set_demand(writer->handle.ring, is_read ? WEFT_DEMAND_READ : WEFT_DEMAND_LINGERING);
}

/* A lease is granted to one open file, so a writer that maps the sentinel must ask with that. */
static int take_sentinel(const struct weft_ring *ring)
{
    if (ring->is_bare)
        return sentinel_open(ring, O_RDWR);

    const int copy = fcntl(ring->sentinel, F_DUPFD_CLOEXEC, 0);
    return copy >= 0 ? copy : FAIL(-1, "cannot look for readers: %m");
}

enum weft_readers weft_placeholder_readers(mxlFlowWriter writer, int inotify, int *watch)
{
    const struct weft_ring *ring = writer->handle.ring;
    const int sentinel = take_sentinel(ring);

    if (watch)
        *watch = sentinel < 0 ? -1 : sentinel_watch(ring, inotify);
    if (sentinel < 0)
        return WEFT_READERS_FAILED;

    const enum weft_readers readers = sentinel_lease(ring, sentinel);
    sentinel_end_lease(sentinel);
    close(sentinel);
    return readers;
}

static mxlStatus reopen(const struct weft_ring *ring, enum ring_access access,
                        struct weft_ring **again)
{
    char folder[PATH_MAX];

    folder_of_flow(folder, ring->domain, ring->shape.id);
    const mxlStatus status = ring_open(ring->domain, ring->shape.id, folder, access, again);
    if (status != MXL_STATUS_OK || folder_same_file(&ring->data_file, &(*again)->data_file))
        return status;
    weft_ring_release(*again);
    return FAIL(MXL_ERR_FLOW_INVALID, "%s has been made anew", folder);
}

static void replace_ring(mxlInstance instance, mxlFlowWriter writer, struct weft_ring *ring)
{
    struct weft_ring *old = writer->lock.ring;

    watcher_remove(&writer->watch);
    pthread_mutex_lock(&instance->lock);
    writer->handle.ring = writer->lock.ring = ring;
    pthread_mutex_unlock(&instance->lock);
    writer_take_ring(writer, true);
    weft_ring_release(old);
}

static void free_media(const struct weft_ring *ring, int sentinel)
{
    char folder[PATH_MAX];

    ring->storage->clear(folder_of_flow(folder, ring->domain, ring->shape.id), sentinel,
                         &ring->shape);
}

/* The files are allocated before they are mapped, so no access to them can raise SIGBUS. */
static mxlStatus allocate(const struct weft_ring *bare, struct weft_ring **filled)
{
    mxlStatus status =
        bare->storage->keeps_memory ? MXL_STATUS_OK : create_check_room(bare->domain, &bare->shape);

    if (status == MXL_STATUS_OK) {
        set_demand(bare, WEFT_DEMAND_READ);
        status = reopen(bare, RING_WRITE_FILLED, filled);
    }
    prompt_unbook();
    if (status == MXL_STATUS_OK || ring_demand(bare) == WEFT_DEMAND_NONE)
        return status;

    const int sentinel = sentinel_open(bare, O_RDWR);
    if (sentinel >= 0) {
        free_media(bare, sentinel);
        close(sentinel);
        set_demand(bare, WEFT_DEMAND_NONE);
    }
    return status;
}

mxlStatus weft_placeholder_fill(mxlInstance instance, mxlFlowWriter writer)
{
    const struct weft_ring *bare = writer->handle.ring;
    struct weft_ring *filled = NULL;

    /* An earlier writer may have left the memory, with media that is being read. */
    const mxlStatus status = ring_demand(bare) == WEFT_DEMAND_NONE
                                 ? allocate(bare, &filled)
                                 : reopen(bare, RING_WRITE_FILLED, &filled);
    if (status == MXL_STATUS_OK)
        replace_ring(instance, writer, filled);
    return status;
}

/* Nobody has the media open. Those who watch the header see a head that has gone back. */
static void forget_media(const struct weft_ring *ring)
{
    struct layout_flow *weft = &ring->data->weft;

    SHARED_STORE(ring->data->info.runtime.headIndex, ring->storage->first_head);
    weft->epoch = weft->epoch_start = weft->previous_epoch = 0;
    memset(weft->gaps, 0, sizeof weft->gaps);
    SHARED_STORE(weft->generation, (SHARED_LOAD(weft->generation) | 1U) + 1U);
}

static mxlStatus empty_under_lease(mxlInstance instance, mxlFlowWriter writer, int sentinel)
{
    struct weft_ring *bare = NULL;
    const mxlStatus status = reopen(writer->handle.ring, RING_WRITE_BARE, &bare);

    if (status != MXL_STATUS_OK)
        return status;
    /* The old ring is unmapped later, and must not pass for a reader until then. */
    sentinel_disown(sentinel);
    replace_ring(instance, writer, bare);
    forget_media(bare);
    free_media(bare, sentinel);
    set_demand(bare, WEFT_DEMAND_NONE);
    return MXL_STATUS_OK;
}

mxlStatus weft_placeholder_empty(mxlInstance instance, mxlFlowWriter writer)
{
    const int sentinel = take_sentinel(writer->handle.ring);

    if (sentinel < 0)
        return MXL_ERR_UNKNOWN;

    mxlStatus status = MXL_ERR_CONFLICT;
    if (sentinel_lease(writer->handle.ring, sentinel) == WEFT_READERS_NONE)
        status = empty_under_lease(instance, writer, sentinel);
    sentinel_end_lease(sentinel);
    close(sentinel);
    return status;
}
