/* The files of a discrete flow (video or data): one for each slot of its ring of grains. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "flow/folder.h"
#include "flow/grains.h"
#include "flow/storage.h"

enum {
    MIN_GRAINS = 2, /* so that readers keep the head while the writer opens the next grain */
};

static bool plan(struct weft_ring_shape *shape, uint64_t history_ns)
{
    const uint64_t count = MAX(storage_periods(history_ns, shape->format.rate), MIN_GRAINS);

    if (count > STORAGE_MAX_GRAINS)
        return FAIL(false,
                    "%" PRIu64 " ms of history at this \"grain_rate\" is %" PRIu64
                    " grains; the limit is %u",
                    history_ns / NS_PER_MS, count, STORAGE_MAX_GRAINS);
    shape->grain_count = (uint32_t)count;
    return true;
}

static struct media_files files(const struct weft_ring_shape *shape)
{
    return (struct media_files){shape->grain_count,
                                (size_t)WEFT_GRAIN_PAYLOAD_OFFSET + shape->format.grain_size};
}

static void configure(const struct weft_ring_shape *shape, mxlFlowConfigInfo *config)
{
    config->common.maxCommitBatchSizeHint = shape->format.total_slices;
    config->common.maxSyncBatchSizeHint = shape->format.total_slices;
    memcpy(config->discrete.sliceSizes, shape->format.slice_sizes,
           sizeof shape->format.slice_sizes);
    config->discrete.grainCount = shape->grain_count;
}

static struct layout_grain header_of(const struct weft_ring_shape *shape)
{
    return (struct layout_grain){.info = {.version = LAYOUT_GRAIN_VERSION,
                                          .size = sizeof(mxlGrainInfo),
                                          .grainSize = shape->format.grain_size,
                                          .totalSlices = shape->format.total_slices}};
}

/* Readers check each slot's first page. While the head is 0, they read on only in slot 0. */
static size_t header_size(uint32_t slot)
{
    return slot == 0 ? sizeof(struct layout_grain) : sizeof(mxlGrainInfo);
}

static mxlStatus make_files(const char *draft, const struct weft_ring_shape *shape,
                            bool is_placeholder)
{
    const struct layout_grain header = header_of(shape);
    const size_t size = files(shape).size;
    char path[PATH_MAX];

    if (mkdir(folder_file(path, draft, LAYOUT_GRAINS), MODE_GRAINS) != 0)
        return status_of_errno("create", path);

    mxlStatus status = MXL_STATUS_OK;
    for (uint32_t slot = 0; slot < shape->grain_count && status == MXL_STATUS_OK; slot++) {
        folder_slot(path, draft, slot);
        status = is_placeholder
                     ? flow_file_make_sparse(path, &header, header_size(slot), size)
                     : flow_file_make(path, MODE_MAPPED, &header, header_size(slot), size);
    }
    return status;
}

static void clear(const char *folder, int sentinel, const struct weft_ring_shape *shape)
{
    const struct layout_grain header = header_of(shape);
    char path[PATH_MAX];

    flow_file_clear(sentinel, &header, header_size(0), files(shape).size);
    for (uint32_t slot = 1; slot < shape->grain_count; slot++) {
        const int fd = flow_file_open_path(folder_slot(path, folder, slot), O_WRONLY);
        if (fd < 0)
            continue;
        flow_file_clear(fd, &header, header_size(slot), files(shape).size);
        close(fd);
    }
}

static mxlStatus read_config(struct weft_ring_shape *shape, const mxlFlowConfigInfo *config,
                             const char *path)
{
    shape->span = shape->grain_count = config->discrete.grainCount;
    memcpy(shape->format.slice_sizes, config->discrete.sliceSizes,
           sizeof shape->format.slice_sizes);
    if (shape->grain_count == 0 || shape->grain_count > STORAGE_MAX_GRAINS)
        return DAMAGED(path, "it claims %" PRIu32 " grains; the limit is 1 to %u",
                       shape->grain_count, STORAGE_MAX_GRAINS);
    return MXL_STATUS_OK;
}

/* Only the grains' own headers say how large a grain is. */
static mxlStatus read_grain_size(struct weft_ring_shape *shape, struct flow_file *file)
{
    mxlGrainInfo header;
    uint64_t slice_size = 0;

    const mxlStatus status = flow_file_open(file, WEFT_GRAIN_PAYLOAD_OFFSET);
    if (status != MXL_STATUS_OK)
        return status;
    if (pread(file->fd, &header, sizeof header, 0) != sizeof header)
        return status_of_errno("read", file->path);

    for (size_t plane = 0; plane < MXL_MAX_PLANES_PER_GRAIN; plane++)
        slice_size += shape->format.slice_sizes[plane];
    const uint64_t size = slice_size * header.totalSlices;
    shape->format.grain_size = (uint32_t)size;
    shape->format.total_slices = header.totalSlices;
    if (size == 0 || size > UINT32_MAX ||
        header.grainSize != format_grain_size(&shape->format, header.grainSize))
        return DAMAGED(file->path, "%u slices of %" PRIu64 " bytes are not its %" PRIu32 " bytes",
                       header.totalSlices, slice_size, header.grainSize);
    return MXL_STATUS_OK;
}

static mxlStatus map_slot(struct slot *slot, struct flow_file *file, size_t size)
{
    void *mapping = NULL;

    mxlStatus status = flow_file_open(file, size);
    if (status == MXL_STATUS_OK)
        status = flow_file_map(file, size, &mapping);
    if (!mapping)
        return status;
    slot->shared = mapping;
    slot->inode = file->status.st_ino;
    if (slot->shared->info.version != LAYOUT_GRAIN_VERSION)
        return DAMAGED(file->path, "its version is %" PRIu32 ", not %d", slot->shared->info.version,
                       LAYOUT_GRAIN_VERSION);
    return MXL_STATUS_OK;
}

static mxlStatus map(struct weft_ring *ring, struct flow_file *file, const char *folder)
{
    const uint32_t count = ring->shape.grain_count;

    ring->slots = calloc(count, sizeof *ring->slots);
    if (!ring->slots)
        return FAIL_NO_MEMORY();
    folder_slot(file->path, folder, 0);
    mxlStatus status = read_grain_size(&ring->shape, file);

    const size_t size = files(&ring->shape).size;
    flow_file_expect(file, size * count);
    for (uint32_t i = 0; i < count && status == MXL_STATUS_OK; i++) {
        folder_slot(file->path, folder, i);
        status = map_slot(&ring->slots[i], file, size);
    }
    return status;
}

static void unmap(struct weft_ring *ring)
{
    for (uint32_t i = 0; ring->slots && i < ring->shape.grain_count && ring->slots[i].shared; i++)
        munmap(ring->slots[i].shared, files(&ring->shape).size);
    free(ring->slots);
    free(ring->slice_sets);
}

static mxlStatus wait_until(const struct weft_ring *ring, struct wait *wait, uint64_t index,
                            uint16_t min_slices)
{
    return wait_for(
        ring, wait, grains_look,
        &(struct grain_request){.index = index, .min_slices = min_slices, .takes_gap = true});
}

const struct storage_ops discrete_storage = {
    .units = "grains",
    .has_access = true,
    .plan = plan,
    .files = files,
    .configure = configure,
    .make_files = make_files,
    .clear = clear,
    .read_config = read_config,
    .map = map,
    .unmap = unmap,
    .wait_until = wait_until,
    .view = grains_view,
    .rewind = grains_rewind,
};
