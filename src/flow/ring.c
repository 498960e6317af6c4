/* Opens a flow: checks its files, maps them, and keeps them mapped while anybody holds the ring. */
#include "flow/mapped.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "flow/damage.h"
#include "flow/folder.h"
#include "flow/prompt.h"
#include "flow/sentinel.h"
#include "flow/storage.h"
#include "format/definition.h"

static mxlStatus read_config(struct weft_ring *ring, const char *path)
{
    struct weft_ring_shape *shape = &ring->shape;
    const mxlFlowInfo *info = &ring->data->info;
    const mxlFlowConfigInfo config = ring->config = info->config;

    if (info->version != LAYOUT_FLOW_VERSION)
        return DAMAGED(path, "its version is %" PRIu32 ", not %d", info->version,
                       LAYOUT_FLOW_VERSION);
    if (!kind_by_id((mxlDataFormat)config.common.format) ||
        config.common.payloadLocation != MXL_PAYLOAD_LOCATION_HOST_MEMORY)
        return DAMAGED(path, "it is not video, audio, data or events in host memory");
    if (config.common.grainRate.numerator <= 0 || config.common.grainRate.denominator <= 0)
        return DAMAGED(path, "its rate is not above zero");
    shape->format.kind = (mxlDataFormat)config.common.format;
    shape->format.rate = config.common.grainRate;
    shape->sync_batch = config.common.maxSyncBatchSizeHint;

    shape->storage = format_storage(&shape->format);
    ring->storage = storage_ops(shape->storage);
    return ring->storage->read_config(shape, &config, path);
}

static mxlStatus map_data(struct weft_ring *ring, struct flow_file *file, const char *folder)
{
    void *mapping = NULL;

    folder_file(file->path, folder, LAYOUT_DATA);
    mxlStatus status = flow_file_open(file, sizeof *ring->data);
    if (status == MXL_STATUS_OK)
        status = flow_file_map(file, sizeof *ring->data, &mapping);
    if (!mapping)
        return status;
    ring->data = mapping;
    ring->data_file = file->status;
    return read_config(ring, file->path);
}

/* Adds what only the definition says. A flow works without it. */
static void read_definition(struct flow_format *format, const char *folder)
{
    struct flow_format defined;
    uint8_t id[16];
    char *text = folder_read_definition(folder, NULL);

    if (text && definition_parse(text, id, &defined) && defined.kind == format->kind &&
        defined.slice_sizes[0] == format->slice_sizes[0]) {
        format->frame_width = defined.frame_width;
        format->field_order = defined.field_order;
        format->sample_size = defined.sample_size;
    }
    free(text);
}

/* A writer on the MXL SDK that takes a placeholder over leaves the mark, but moves the head. */
enum weft_demand ring_demand(const struct weft_ring *ring)
{
    const uint32_t demand = SHARED_LOAD(ring->data->weft.demand);

    if (demand == WEFT_DEMAND_NONE && ring_head(ring) != ring->storage->first_head &&
        SHARED_LOAD(ring->data->weft.demand) == WEFT_DEMAND_NONE)
        return WEFT_DEMAND_IGNORED;
    return demand <= WEFT_DEMAND_LINGERING ? demand : WEFT_DEMAND_READ;
}

/* With no media file open, only the definition gives the whole format. */
static mxlStatus stay_bare(struct weft_ring *ring, const char *folder)
{
    const struct flow_format *stored = &ring->shape.format;
    struct flow_format defined;
    uint8_t id[16];
    char *text = folder_read_definition(folder, NULL);
    const bool fits =
        text && definition_parse(text, id, &defined) && defined.kind == stored->kind &&
        (ring->shape.storage == STORAGE_CONTINUOUS ? defined.channel_count == stored->channel_count
         : ring->shape.storage == STORAGE_EVENTS
             ? defined.grain_size == stored->grain_size
             : defined.slice_sizes[0] == stored->slice_sizes[0]);

    free(text);
    if (!fits)
        return DAMAGED(folder, "its definition is missing, or not that of its header");
    defined.rate = stored->rate;
    ring->shape.format = defined;
    ring->is_bare = true;
    ring->media = ring->storage->files(&ring->shape);
    return MXL_STATUS_OK;
}

static mxlStatus map_all(struct weft_ring *ring, const char *folder, enum ring_access access)
{
    struct flow_file file = {
        .writable = access >= RING_WRITE, .prefault = true, .guard = &ring->guard, .fd = -1};

    mxlStatus status = map_data(ring, &file, folder);
    flow_file_close(&file);
    if (status != MXL_STATUS_OK)
        return status;

    const enum weft_demand demand = ring_demand(ring);
    if (access == RING_WRITE_BARE || (access == RING_READ_HEADER && demand) ||
        (access == RING_READ_GLANCE && demand == WEFT_DEMAND_NONE))
        return stay_bare(ring, folder);
    if (access == RING_READ_GLANCE && demand) {
        if ((ring->sentinel = sentinel_open(ring, O_RDONLY)) < 0)
            return status_for_errno();
        sentinel_disown(ring->sentinel);
    }
    if (access == RING_WRITE_FILLED)
        file.kept = &ring->sentinel;

    read_definition(&ring->shape.format, folder);
    status = ring->storage->map(ring, &file, folder);
    flow_file_close(&file);
    ring->media = ring->storage->files(&ring->shape);
    return status;
}

mxlStatus ring_open(const char *domain, const uint8_t id[16], const char *folder,
                    enum ring_access access, struct weft_ring **ring)
{
    char home[PATH_MAX], path[PATH_MAX];
    struct weft_ring *opened = calloc(1, sizeof *opened);

    if (!opened)
        return FAIL_NO_MEMORY();
    atomic_init(&opened->holders, 1);
    opened->sentinel = -1;
    pthread_mutex_init(&opened->lock, NULL);
    pthread_mutex_init(&opened->observer.lock, NULL);
    memcpy(opened->shape.id, id, sizeof opened->shape.id);
    opened->domain = strdup(domain);
    opened->data_path = strdup(folder_file(path, folder_of_flow(home, domain, id), LAYOUT_DATA));
    if (!opened->domain || !opened->data_path) {
        weft_ring_release(opened);
        return FAIL_NO_MEMORY();
    }

    const mxlStatus status = damage_or(opened, map_all(opened, folder, access));
    if (status == MXL_STATUS_OK)
        *ring = opened;
    else
        weft_ring_release(opened);
    return status;
}

struct weft_ring *ring_hold(struct weft_ring *ring)
{
    atomic_fetch_add(&ring->holders, 1);
    return ring;
}

static void destroy(void *argument)
{
    struct weft_ring *ring = argument;

    weft_guard_clear(&ring->guard);
    if (ring->storage)
        ring->storage->unmap(ring);
    if (ring->data)
        munmap(ring->data, sizeof *ring->data);
    if (ring->sentinel >= 0)
        close(ring->sentinel);
    pthread_mutex_destroy(&ring->lock);
    pthread_mutex_destroy(&ring->observer.lock);
    free(ring->data_path);
    free(ring->domain);
    free(ring);
}

/* If the flow has been removed, unmapping it is what frees its memory. */
void weft_ring_release(struct weft_ring *ring)
{
    if (ring && atomic_fetch_sub(&ring->holders, 1) == 1)
        prompt_dispose(destroy, ring);
}

/* The mapping keeps the inode, so no later file can have its number. */
static enum ring_presence presence_of(const struct weft_ring *ring, int result,
                                      const struct stat *named)
{
    if (result != 0)
        return errno == ENOENT || errno == ENOTDIR ? RING_REMOVED : RING_CURRENT;
    return folder_same_file(named, &ring->data_file) ? RING_CURRENT : RING_REPLACED;
}

enum ring_presence ring_presence(const struct weft_ring *ring)
{
    struct stat named;

    return presence_of(ring, stat(ring->data_path, &named), &named);
}

enum ring_presence ring_presence_to_writer(const struct weft_ring *ring)
{
    struct stat named;

    return presence_of(ring, fstatat(AT_FDCWD, ring->data_path, &named, 0), &named);
}

void ring_raise_head(struct weft_ring *ring, uint64_t index)
{
    uint64_t head = ring_head(ring);

    while (head < index &&
           !__atomic_compare_exchange_n(&ring->data->info.runtime.headIndex, &head, index, true,
                                        __ATOMIC_RELEASE, __ATOMIC_RELAXED))
        continue;
}

const struct weft_ring_shape *weft_ring_shape(const struct weft_ring *ring)
{
    return &ring->shape;
}

const char *weft_ring_domain(const struct weft_ring *ring)
{
    return ring->domain;
}

uint64_t weft_ring_head(const struct weft_ring *ring)
{
    shared_after_reading();
    return ring_head(ring);
}

uint64_t weft_ring_front(struct weft_ring *ring)
{
    pthread_mutex_lock(&ring->lock);
    const uint64_t head = ring_head(ring), front = MAX(head, ring->landed_end);
    pthread_mutex_unlock(&ring->lock);
    return front;
}

uint8_t *weft_ring_slot(const struct weft_ring *ring, uint32_t slot)
{
    return (uint8_t *)ring->slots[slot].shared;
}

uint8_t *weft_ring_channels(const struct weft_ring *ring)
{
    return ring->channels;
}

int weft_ring_open_slot(const struct weft_ring *ring, uint32_t slot, int flags)
{
    char folder[PATH_MAX], path[PATH_MAX];
    struct stat opened;

    folder_of_flow(folder, ring->domain, ring->shape.id);
    const int fd = flow_file_open_path(folder_slot(path, folder, slot), flags);
    if (fd < 0 || (fstat(fd, &opened) == 0 && opened.st_dev == ring->data_file.st_dev &&
                   opened.st_ino == ring->slots[slot].inode))
        return fd;
    close(fd);
    errno = ESTALE;
    return -1;
}
