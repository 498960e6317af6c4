/* The file of an event flow: a header, and then every slot of its ring. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>

#include "base/hash.h"
#include "flow/epoch.h"
#include "flow/events.h"
#include "flow/folder.h"
#include "flow/storage.h"

/* The MXL SDK's limits. */
enum {
    SLOTS_MIN = 2,
    SLOTS_MAX = 65536,
    PAYLOAD_MAX = 1 << 20,
};

static bool plan(struct weft_ring_shape *shape, uint64_t history_ns)
{
    const uint64_t count = storage_periods(history_ns, shape->format.rate);

    if (count < SLOTS_MIN || count > SLOTS_MAX)
        return FAIL(false,
                    "%" PRIu64 " ms of history at this \"grain_rate\" makes a ring of %" PRIu64
                    " events, outside the limits of %d to %d",
                    history_ns / NS_PER_MS, count, SLOTS_MIN, SLOTS_MAX);
    shape->span = (uint32_t)count;
    return true;
}

static struct media_files files(const struct weft_ring_shape *shape)
{
    return (struct media_files){1, sizeof(struct layout_events) +
                                       shape->span * layout_event_stride(shape->format.grain_size)};
}

static void configure(const struct weft_ring_shape *shape, mxlFlowConfigInfo *config)
{
    config->common.maxCommitBatchSizeHint = config->common.maxSyncBatchSizeHint = 1;
    config->event.eventCount = shape->span;
    config->event.eventPayloadSize = shape->format.grain_size;
}

static struct layout_events header_of(const struct weft_ring_shape *shape)
{
    return (struct layout_events){.version = LAYOUT_EVENT_VERSION,
                                  .size = sizeof(struct layout_events),
                                  .count = shape->span,
                                  .payload_size = shape->format.grain_size};
}

static void empty_mapped_slots(struct layout_events *file, const struct weft_ring_shape *shape)
{
    for (uint32_t i = 0; i < shape->span; i++)
        *layout_event_at(file, shape->format.grain_size, i) = (struct layout_event){
            .version = LAYOUT_EVENT_VERSION,
            .size = sizeof(struct layout_event),
            .tag = EVENT_TAG_EMPTY,
        };
}

static mxlStatus empty_slots(struct flow_file *file, const struct weft_ring_shape *shape)
{
    const size_t size = files(shape).size;
    void *mapping = NULL;

    mxlStatus status = flow_file_open(file, size);
    if (status == MXL_STATUS_OK)
        status = flow_file_map(file, size, &mapping);
    flow_file_close(file);
    if (!mapping)
        return status;
    empty_mapped_slots(mapping, shape);
    munmap(mapping, size);
    return MXL_STATUS_OK;
}

static void clear(const char *folder, int sentinel, const struct weft_ring_shape *shape)
{
    const size_t size = files(shape).size;
    struct stat file;

    (void)folder;
    if (fstat(sentinel, &file) != 0 || (uint64_t)file.st_size < size)
        return;
    void *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, sentinel, 0);
    if (mapping == MAP_FAILED)
        return;
    empty_mapped_slots(mapping, shape);
    munmap(mapping, size);
}

static mxlStatus make_files(const char *draft, const struct weft_ring_shape *shape,
                            bool is_placeholder)
{
    const struct layout_events header = header_of(shape);
    struct flow_file file = {.writable = true, .fd = -1};

    (void)is_placeholder;
    const mxlStatus status = flow_file_make(folder_file(file.path, draft, LAYOUT_EVENTS),
                                            MODE_MAPPED, &header, sizeof header, files(shape).size);
    return status == MXL_STATUS_OK ? empty_slots(&file, shape) : status;
}

static mxlStatus read_config(struct weft_ring_shape *shape, const mxlFlowConfigInfo *config,
                             const char *path)
{
    shape->span = config->event.eventCount;
    shape->format.grain_size = config->event.eventPayloadSize;
    if (shape->span < SLOTS_MIN || shape->span > SLOTS_MAX || shape->format.grain_size == 0 ||
        shape->format.grain_size > PAYLOAD_MAX)
        return DAMAGED(path, "it claims %" PRIu32 " events of %" PRIu32 " bytes", shape->span,
                       shape->format.grain_size);
    return MXL_STATUS_OK;
}

/* An epoch that every process gives the file, and that its successor will not have. */
static uint64_t epoch_of(const struct flow_file *file)
{
    struct statx born = {0};

    statx(file->fd, "", AT_EMPTY_PATH, STATX_BTIME, &born);
    uint64_t hash = hash_more(HASH_START, &file->status.st_dev, sizeof file->status.st_dev);
    hash = hash_more(hash, &file->status.st_ino, sizeof file->status.st_ino);
    return epoch_from_bits(hash_more(hash, &born.stx_btime, sizeof born.stx_btime));
}

static mxlStatus check_headers(const struct weft_ring *ring, const char *path)
{
    const struct layout_events *header = ring->events.file, wanted = header_of(&ring->shape);

    if (header->version != wanted.version || header->size != wanted.size ||
        header->count != wanted.count || header->payload_size != wanted.payload_size)
        return DAMAGED(path,
                       "its header is not that of a ring of version %d with %" PRIu32 " slots",
                       LAYOUT_EVENT_VERSION, wanted.count);
    for (uint32_t i = 0; i < wanted.count; i++) {
        const struct layout_event *slot = events_slot(ring, i);
        if (slot->version != LAYOUT_EVENT_VERSION || slot->size != sizeof *slot)
            return DAMAGED(path, "slot %" PRIu32 " is not of version %d", i, LAYOUT_EVENT_VERSION);
    }
    return MXL_STATUS_OK;
}

static mxlStatus map(struct weft_ring *ring, struct flow_file *file, const char *folder)
{
    const size_t size = files(&ring->shape).size;
    void *mapping = NULL;

    folder_file(file->path, folder, LAYOUT_EVENTS);
    flow_file_expect(file, size);
    mxlStatus status = flow_file_open(file, size);
    if (status == MXL_STATUS_OK)
        status = flow_file_map(file, size, &mapping);
    if (!mapping)
        return status;
    ring->events.file = mapping;
    ring->events.file_epoch = epoch_of(file);
    return check_headers(ring, file->path);
}

static void unmap(struct weft_ring *ring)
{
    event_merge_free(&ring->events.merge);
    if (ring->events.file)
        munmap(ring->events.file, files(&ring->shape).size);
}

static mxlStatus refuse_view(const struct weft_ring *ring, struct weft_ring_position position,
                             uint64_t index, size_t count, weft_flow_view *view)
{
    (void)ring, (void)position, (void)index, (void)count, (void)view;
    return FAIL(MXL_ERR_INVALID_FLOW_READER, "events are read as copies, and have no views");
}

const struct storage_ops event_storage = {
    .units = "events",
    .has_access = true,
    .keeps_memory = true,
    .first_head = MXL_UNDEFINED_INDEX,
    .sole_file = LAYOUT_EVENTS,
    .plan = plan,
    .files = files,
    .configure = configure,
    .make_files = make_files,
    .clear = clear,
    .read_config = read_config,
    .map = map,
    .unmap = unmap,
    .view = refuse_view,
};
