/* Checks a flow's files and maps them. */
#include "flow/mapped.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/pages.h"
#include "flow/definition.h"
#include "flow/folder.h"
#include "flow/options.h"
#include "flow/status.h"

#define DAMAGED(path, format, ...)                                                                 \
    FAIL(MXL_ERR_FLOW_INVALID, "%s is damaged: " format, path, ##__VA_ARGS__)

/* Readers may want just a look at a flow, so they fault in no more than this ahead of use. */
#define READER_PREFAULT_LIMIT (UINT64_C(1) << 30)

/* One file of the flow that is being opened. It is closed as soon as it is mapped. */
struct part {
    char path[PATH_MAX];
    bool writable;
    bool prefault;
    int fd;
    struct stat status;
};

static void close_part(struct part *part)
{
    if (part->fd >= 0)
        close(part->fd);
    part->fd = -1;
}

static mxlStatus open_part(struct part *part, size_t least_size)
{
    close_part(part);
    part->fd = open(part->path, (part->writable ? O_RDWR : O_RDONLY) | O_NONBLOCK | O_CLOEXEC);
    if (part->fd < 0 && (errno == ENOENT || errno == ENOTDIR || errno == EISDIR))
        return FAIL(MXL_ERR_FLOW_INVALID, "the flow is damaged: cannot open %s: %m", part->path);
    if (part->fd < 0 || fstat(part->fd, &part->status) != 0)
        return status_of_errno("open", part->path);
    if (!S_ISREG(part->status.st_mode))
        return DAMAGED(part->path, "it is not a file");
    if ((uint64_t)part->status.st_size < least_size)
        return DAMAGED(part->path, "it is cut short, at %jd of %zu bytes",
                       (intmax_t)part->status.st_size, least_size);
    return MXL_STATUS_OK;
}

static mxlStatus map_part(const struct part *part, size_t size, void **mapping)
{
    /* A copy of a flow may have holes, and writing to one in a full tmpfs raises SIGBUS. */
    if (part->writable && (uint64_t)part->status.st_blocks * S_BLKSIZE < size &&
        fallocate(part->fd, 0, 0, (off_t)size) != 0 && errno == ENOSPC)
        return status_of_errno("allocate", part->path);

    void *address = pages_map(part->fd, size, PROT_READ | (part->writable ? PROT_WRITE : 0),
                              part->prefault ? MAP_POPULATE : 0);
    if (address == MAP_FAILED)
        return status_of_errno("map", part->path);
    if (part->writable)
        pages_enlarge(address, size);
    *mapping = address;
    return MXL_STATUS_OK;
}

static mxlStatus read_config(struct weft_ring_shape *shape, const mxlFlowInfo *info,
                             const char *path)
{
    const mxlFlowConfigInfo config = info->config;

    if (info->version != LAYOUT_FLOW_VERSION)
        return DAMAGED(path, "its version is %" PRIu32 ", not %d", info->version,
                       LAYOUT_FLOW_VERSION);
    if (!mxlIsSupportedDataFormat((int)config.common.format) ||
        config.common.payloadLocation != MXL_PAYLOAD_LOCATION_HOST_MEMORY)
        return DAMAGED(path, "it is not video, audio or data in host memory");
    if (config.common.grainRate.numerator <= 0 || config.common.grainRate.denominator <= 0)
        return DAMAGED(path, "its rate is not above zero");
    shape->format = (mxlDataFormat)config.common.format;
    shape->rate = config.common.grainRate;
    shape->sync_batch = config.common.maxSyncBatchSizeHint;

    if (shape->format == MXL_DATA_FORMAT_AUDIO) {
        shape->channel_count = config.continuous.channelCount;
        shape->buffer_length = config.continuous.bufferLength;
        if (shape->channel_count == 0 || shape->buffer_length < 2 ||
            shape->buffer_length > OPTIONS_MAX_SAMPLES / shape->channel_count)
            return DAMAGED(path, "it claims %" PRIu32 " channels of %" PRIu32 " samples",
                           shape->channel_count, shape->buffer_length);
        return MXL_STATUS_OK;
    }
    shape->grain_count = config.discrete.grainCount;
    memcpy(shape->slice_sizes, config.discrete.sliceSizes, sizeof shape->slice_sizes);
    if (shape->grain_count == 0 || shape->grain_count > OPTIONS_MAX_GRAINS)
        return DAMAGED(path, "it claims %" PRIu32 " grains; the limit is 1 to %u",
                       shape->grain_count, OPTIONS_MAX_GRAINS);
    return MXL_STATUS_OK;
}

static mxlStatus map_data(struct weft_ring *ring, struct part *part, const char *folder)
{
    void *mapping = NULL;

    folder_file(part->path, folder, LAYOUT_DATA);
    mxlStatus status = open_part(part, sizeof *ring->data);
    if (status == MXL_STATUS_OK)
        status = map_part(part, sizeof *ring->data, &mapping);
    if (!mapping)
        return status;
    ring->data = mapping;
    ring->data_file = part->status;
    return read_config(&ring->shape, &ring->data->info, part->path);
}

/* Only the grains' own headers say how large a grain is. */
static mxlStatus read_grain_size(struct weft_ring_shape *shape, struct part *part)
{
    mxlGrainInfo header;
    uint64_t slice_size = 0;

    const mxlStatus status = open_part(part, WEFT_GRAIN_PAYLOAD_OFFSET);
    if (status != MXL_STATUS_OK)
        return status;
    if (pread(part->fd, &header, sizeof header, 0) != sizeof header)
        return status_of_errno("read", part->path);

    for (size_t plane = 0; plane < MXL_MAX_PLANES_PER_GRAIN; plane++)
        slice_size += shape->slice_sizes[plane];
    if (header.grainSize == 0 || header.grainSize != slice_size * header.totalSlices)
        return DAMAGED(part->path, "%u slices of %" PRIu64 " bytes are not its %" PRIu32 " bytes",
                       header.totalSlices, slice_size, header.grainSize);
    shape->grain_size = header.grainSize;
    shape->total_slices = header.totalSlices;
    return MXL_STATUS_OK;
}

static mxlStatus map_slot(struct slot *slot, struct part *part, size_t size)
{
    void *mapping = NULL;

    mxlStatus status = open_part(part, size);
    if (status == MXL_STATUS_OK)
        status = map_part(part, size, &mapping);
    if (!mapping)
        return status;
    slot->header = mapping;
    slot->inode = part->status.st_ino;
    if (slot->header->version != LAYOUT_GRAIN_VERSION)
        return DAMAGED(part->path, "its version is %" PRIu32 ", not %d", slot->header->version,
                       LAYOUT_GRAIN_VERSION);
    return MXL_STATUS_OK;
}

static mxlStatus map_slots(struct weft_ring *ring, struct part *part, const char *folder)
{
    const uint32_t count = ring->shape.grain_count;

    ring->slots = calloc(count, sizeof *ring->slots);
    if (!ring->slots)
        return FAIL_NO_MEMORY();
    folder_slot(part->path, folder, 0);
    mxlStatus status = read_grain_size(&ring->shape, part);

    const size_t size = ring_slot_size(&ring->shape);
    part->prefault = part->writable || size * count <= READER_PREFAULT_LIMIT;
    for (uint32_t i = 0; i < count && status == MXL_STATUS_OK; i++) {
        folder_slot(part->path, folder, i);
        status = map_slot(&ring->slots[i], part, size);
    }
    return status;
}

/* Without a definition, the size of a sample shows only in the size of the file. */
static mxlStatus map_channels(struct weft_ring *ring, struct part *part, const char *folder)
{
    struct weft_ring_shape *shape = &ring->shape;
    const size_t samples = (size_t)shape->channel_count * shape->buffer_length;
    void *mapping = NULL;

    folder_file(part->path, folder, LAYOUT_CHANNELS);
    mxlStatus status = open_part(part, samples * MAX(shape->sample_size, sizeof(float)));
    if (status != MXL_STATUS_OK)
        return status;

    const size_t size = (size_t)part->status.st_size;
    if (size != samples * sizeof(float) && size != samples * sizeof(double))
        return DAMAGED(part->path, "%zu bytes are not %zu samples", size, samples);
    shape->sample_size = (uint32_t)(size / samples);
    part->prefault = part->writable || size <= READER_PREFAULT_LIMIT;
    status = map_part(part, size, &mapping);
    ring->channels = mapping;
    return status;
}

/* Adds what only the definition says. A flow works without it. */
static void read_definition(struct weft_ring_shape *shape, const char *folder)
{
    struct weft_ring_shape defined;
    char *text = folder_read_definition(folder, NULL);

    if (text && definition_parse(text, &defined) && defined.format == shape->format &&
        defined.slice_sizes[0] == shape->slice_sizes[0]) {
        shape->frame_width = defined.frame_width;
        shape->field_order = defined.field_order;
        shape->sample_size = defined.sample_size;
    }
    free(text);
}

static mxlStatus map_all(struct weft_ring *ring, const char *folder, bool writable)
{
    struct part part = {.writable = writable, .prefault = true, .fd = -1};

    mxlStatus status = map_data(ring, &part, folder);
    close_part(&part);
    if (status != MXL_STATUS_OK)
        return status;

    read_definition(&ring->shape, folder);
    status =
        ring_is_audio(ring) ? map_channels(ring, &part, folder) : map_slots(ring, &part, folder);
    close_part(&part);
    return status;
}

mxlStatus ring_open(const char *domain, const uint8_t id[16], const char *folder, bool writable,
                    struct weft_ring **ring)
{
    char home[PATH_MAX], path[PATH_MAX];
    struct weft_ring *opened = calloc(1, sizeof *opened);

    if (!opened)
        return FAIL_NO_MEMORY();
    atomic_init(&opened->holders, 1);
    pthread_mutex_init(&opened->lock, NULL);
    memcpy(opened->shape.id, id, sizeof opened->shape.id);
    opened->domain = strdup(domain);
    opened->data_path = strdup(folder_file(path, folder_of_flow(home, domain, id), LAYOUT_DATA));
    if (!opened->domain || !opened->data_path) {
        weft_ring_release(opened);
        return FAIL_NO_MEMORY();
    }

    const mxlStatus status = map_all(opened, folder, writable);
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

void weft_ring_release(struct weft_ring *ring)
{
    if (!ring || atomic_fetch_sub(&ring->holders, 1) > 1)
        return;

    for (uint32_t i = 0; ring->slots && i < ring->shape.grain_count && ring->slots[i].header; i++)
        munmap(ring->slots[i].header, ring_slot_size(&ring->shape));
    if (ring->channels)
        munmap(ring->channels, ring_channels_size(&ring->shape));
    if (ring->data)
        munmap(ring->data, sizeof *ring->data);
    pthread_mutex_destroy(&ring->lock);
    free(ring->slots);
    free(ring->data_path);
    free(ring->domain);
    free(ring);
}

/* The mapping keeps the inode, so no later file can have its number. */
enum ring_standing ring_standing(const struct weft_ring *ring)
{
    struct stat named;

    if (stat(ring->data_path, &named) != 0)
        return errno == ENOENT || errno == ENOTDIR ? RING_REMOVED : RING_CURRENT;
    return folder_same_file(&named, &ring->data_file) ? RING_CURRENT : RING_REPLACED;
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
    return (uint8_t *)ring->slots[slot].header;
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
    const int fd = open(folder_slot(path, folder, slot), flags | O_CLOEXEC);
    if (fd < 0 || (fstat(fd, &opened) == 0 && opened.st_dev == ring->data_file.st_dev &&
                   opened.st_ino == ring->slots[slot].inode))
        return fd;
    close(fd);
    errno = ESTALE;
    return -1;
}
