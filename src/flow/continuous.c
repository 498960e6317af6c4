/* The file of a continuous flow (audio): the ring of each channel, one after another. */
#include <inttypes.h>
#include <sys/mman.h>

#include "flow/folder.h"
#include "flow/samples.h"
#include "flow/storage.h"

enum {
    CHANNEL_ROUNDING = 4096, /* bytes; the MXL SDK uses this, whatever the size of a page */
};

static bool plan(struct weft_ring_shape *shape, uint64_t history_ns)
{
    /* Twice the history, since only half of the ring can be read. */
    const uint64_t wanted = MAX(storage_periods(2 * history_ns, shape->format.rate), 1);
    const uint64_t length = roundup(wanted, CHANNEL_ROUNDING / shape->format.sample_size);

    if (length > STORAGE_MAX_SAMPLES / shape->format.channel_count)
        return FAIL(false,
                    "%" PRIu64 " ms of history at this \"sample_rate\" and \"channel_count\" is "
                    "past the limit of %u samples",
                    history_ns / NS_PER_MS, STORAGE_MAX_SAMPLES);
    shape->buffer_length = (uint32_t)length;
    return true;
}

static struct media_files files(const struct weft_ring_shape *shape)
{
    return (struct media_files){1, format_sample_frame_size(&shape->format) * shape->buffer_length};
}

static void configure(const struct weft_ring_shape *shape, mxlFlowConfigInfo *config)
{
    const uint32_t ten_ms = (uint32_t)MAX(storage_periods(10 * NS_PER_MS, shape->format.rate), 1);

    config->common.maxCommitBatchSizeHint = config->common.maxSyncBatchSizeHint = ten_ms;
    config->continuous.channelCount = shape->format.channel_count;
    config->continuous.bufferLength = shape->buffer_length;
}

static mxlStatus make_files(const char *draft, const struct weft_ring_shape *shape,
                            bool is_placeholder)
{
    char path[PATH_MAX];

    folder_file(path, draft, LAYOUT_CHANNELS);
    return is_placeholder ? flow_file_make_sparse(path, NULL, 0, files(shape).size)
                          : flow_file_make(path, MODE_MAPPED, NULL, 0, files(shape).size);
}

static void clear(const char *folder, int sentinel, const struct weft_ring_shape *shape)
{
    (void)folder;
    flow_file_clear(sentinel, "", 0, files(shape).size);
}

static mxlStatus read_config(struct weft_ring_shape *shape, const mxlFlowConfigInfo *config,
                             const char *path)
{
    const uint32_t channels = config->continuous.channelCount;

    shape->format.channel_count = channels;
    shape->buffer_length = config->continuous.bufferLength;
    shape->span = shape->buffer_length / 2;
    if (channels == 0 || shape->span == 0 || shape->buffer_length > STORAGE_MAX_SAMPLES / channels)
        return DAMAGED(path, "it claims %" PRIu32 " channels of %" PRIu32 " samples", channels,
                       shape->buffer_length);
    return MXL_STATUS_OK;
}

/* Without a definition, the size of a sample shows only in the size of the file. */
static mxlStatus map(struct weft_ring *ring, struct flow_file *file, const char *folder)
{
    struct weft_ring_shape *shape = &ring->shape;
    const size_t samples = (size_t)shape->format.channel_count * shape->buffer_length;
    void *mapping = NULL;

    folder_file(file->path, folder, LAYOUT_CHANNELS);
    mxlStatus status =
        flow_file_open(file, samples * MAX(shape->format.sample_size, sizeof(float)));
    if (status != MXL_STATUS_OK)
        return status;

    const size_t size = (size_t)file->status.st_size;
    if (size != samples * sizeof(float) && size != samples * sizeof(double))
        return DAMAGED(file->path, "%zu bytes are not %zu samples", size, samples);
    shape->format.sample_size = (uint32_t)(size / samples);
    flow_file_expect(file, size);
    status = flow_file_map(file, size, &mapping);
    ring->channels = mapping;
    return status;
}

static void unmap(struct weft_ring *ring)
{
    if (ring->channels)
        munmap(ring->channels, files(&ring->shape).size);
}

static mxlStatus wait_until(const struct weft_ring *ring, struct wait *wait, uint64_t index,
                            uint16_t min_slices)
{
    (void)min_slices;
    return wait_for(ring, wait, samples_look, &(struct sample_range){.index = index});
}

const struct storage_ops continuous_storage = {
    .units = "samples",
    .has_access = false,
    .sole_file = LAYOUT_CHANNELS,
    .plan = plan,
    .files = files,
    .configure = configure,
    .make_files = make_files,
    .clear = clear,
    .read_config = read_config,
    .map = map,
    .unmap = unmap,
    .wait_until = wait_until,
    .view = samples_view,
    .rewind = samples_rewind,
};
