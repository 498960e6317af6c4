/* Writes a flow's files in a draft folder, with all their memory allocated, and publishes it. */
#include "flow/create.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <mxl/time.h>

#include "base/file.h"
#include "base/text.h"
#include "base/tree.h"
#include "flow/folder.h"
#include "flow/mapped.h"
#include "flow/status.h"

/* The SDK's modes. The umask applies to all but the flow's folder. */
enum {
    MODE_FOLDER = 0755,
    MODE_GRAINS = 0777,
    MODE_MAPPED = 0664,
    MODE_PLAIN = 0666,
};

/* Older kernels undo a tmpfs allocation that a signal interrupts, so each is kept short. */
#define ALLOCATION_STEP ((size_t)1 << 20)

static bool allocate(int fd, size_t size)
{
    for (size_t done = 0; done < size;) {
        const size_t step = MIN(size - done, ALLOCATION_STEP);

        errno = posix_fallocate(fd, (off_t)done, (off_t)step);
        if (errno == 0)
            done += step;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

/* Makes a file of `size` bytes that starts with `start`. */
static mxlStatus make_file(const char *path, mode_t mode, const void *start, size_t start_size,
                           size_t size)
{
    const int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, mode);
    if (fd < 0)
        return status_of_errno("create", path);

    const mxlStatus status = allocate(fd, size) && file_write_all(fd, start, start_size)
                                 ? MXL_STATUS_OK
                                 : status_of_errno("write", path);
    close(fd);
    return status;
}

static mxlFlowConfigInfo config_of(const struct weft_ring_shape *shape,
                                   struct writer_options options)
{
    const bool audio = shape->format == MXL_DATA_FORMAT_AUDIO;
    const uint32_t ten_ms = (uint32_t)(shape->rate.numerator / (100 * shape->rate.denominator));
    const uint32_t batch = audio ? MAX(ten_ms, 1) : shape->total_slices;
    mxlFlowConfigInfo config = {
        .common = {.format = shape->format,
                   .grainRate = shape->rate,
                   .maxCommitBatchSizeHint = options.commit_batch ? options.commit_batch : batch,
                   .maxSyncBatchSizeHint = options.sync_batch ? options.sync_batch : batch,
                   .payloadLocation = MXL_PAYLOAD_LOCATION_HOST_MEMORY,
                   .deviceIndex = -1},
    };

    memcpy(config.common.id, shape->id, sizeof shape->id);
    if (audio) {
        config.continuous.channelCount = shape->channel_count;
        config.continuous.bufferLength = shape->buffer_length;
    } else {
        memcpy(config.discrete.sliceSizes, shape->slice_sizes, sizeof shape->slice_sizes);
        config.discrete.grainCount = shape->grain_count;
    }
    return config;
}

/* The lock comes first, so that garbage collection leaves the draft alone however long it takes. */
static mxlStatus make_data(const char *draft, mxlFlowConfigInfo config, int *lock)
{
    char path[PATH_MAX];
    struct stat file;

    *lock = open(folder_file(path, draft, LAYOUT_DATA), O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                 MODE_MAPPED);
    if (*lock < 0 || !folder_lock_shared(*lock) || fstat(*lock, &file) != 0)
        return status_of_errno("create", path);

    const uint64_t now = mxlGetTime();
    const struct layout_data data = {
        .info = {.version = LAYOUT_FLOW_VERSION,
                 .size = sizeof data.info,
                 .config = config,
                 .runtime = {.lastWriteTime = now, .lastReadTime = now}},
        .inode = file.st_ino,
    };
    return make_file(path, MODE_MAPPED, &data, sizeof data, sizeof data);
}

/* Without a byte order mark, which the SDK's tools cannot parse. */
static mxlStatus make_definition(const char *draft, const char *text)
{
    char path[PATH_MAX];

    text = text_skip_bom(text);
    return make_file(folder_file(path, draft, LAYOUT_DEFINITION), MODE_PLAIN, text, strlen(text),
                     0);
}

static mxlStatus make_grains(const char *draft, const struct weft_ring_shape *shape)
{
    char path[PATH_MAX];
    const mxlGrainInfo header = {
        .version = LAYOUT_GRAIN_VERSION,
        .size = sizeof header,
        .grainSize = shape->grain_size,
        .totalSlices = shape->total_slices,
    };

    if (mkdir(folder_file(path, draft, LAYOUT_GRAINS), MODE_GRAINS) != 0)
        return status_of_errno("create", path);

    mxlStatus status = make_file(folder_file(path, draft, LAYOUT_ACCESS), MODE_PLAIN, NULL, 0, 0);
    for (uint32_t slot = 0; slot < shape->grain_count && status == MXL_STATUS_OK; slot++)
        status = make_file(folder_slot(path, draft, slot), MODE_MAPPED, &header, sizeof header,
                           ring_slot_size(shape));
    return status;
}

static mxlStatus make_files(const char *draft, const struct flow_request *request,
                            const struct weft_ring_shape *shape, int *lock)
{
    char path[PATH_MAX];

    mxlStatus status = make_data(draft, config_of(shape, request->options), lock);
    if (status == MXL_STATUS_OK)
        status = make_definition(draft, request->definition);
    if (status != MXL_STATUS_OK)
        return status;
    if (shape->format != MXL_DATA_FORMAT_AUDIO)
        return make_grains(draft, shape);
    return make_file(folder_file(path, draft, LAYOUT_CHANNELS), MODE_MAPPED, NULL, 0,
                     ring_channels_size(shape));
}

/* Finding out by trying would fill the domain for a moment, or raise SIGXFSZ. */
static mxlStatus check_room(const char *domain, const struct weft_ring_shape *shape)
{
    const bool audio = shape->format == MXL_DATA_FORMAT_AUDIO;
    const uint64_t file_size = audio ? ring_channels_size(shape) : ring_slot_size(shape);
    const uint64_t needed = file_size * (audio ? 1 : shape->grain_count);
    struct statvfs space;
    struct rlimit limit;

    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && file_size > limit.rlim_cur)
        return FAIL(MXL_ERR_UNKNOWN,
                    "the flow needs a file of %" PRIu64 " bytes, past the limit of ulimit -f",
                    file_size);
    /* A tmpfs with no size set, and ramfs, count no blocks. */
    if (statvfs(domain, &space) == 0 && space.f_blocks != 0 &&
        needed > (uint64_t)space.f_bavail * space.f_frsize)
        return FAIL(MXL_ERR_UNKNOWN,
                    "no space for the flow: it needs %" PRIu64 " bytes, and %s has %" PRIu64
                    " free",
                    needed, domain, (uint64_t)space.f_bavail * space.f_frsize);
    return MXL_STATUS_OK;
}

static mxlStatus publish(const char *draft, const char *domain, const uint8_t id[16])
{
    char folder[PATH_MAX];

    folder_of_flow(folder, domain, id);
    if (chmod(draft, MODE_FOLDER) == 0 && rename(draft, folder) == 0)
        return MXL_STATUS_OK;
    return errno == ENOTEMPTY || errno == EEXIST ? MXL_ERR_EXISTS
                                                 : status_of_errno("create", folder);
}

mxlStatus create_flow(const char *domain, const struct flow_request *request,
                      struct weft_ring **ring, int *lock)
{
    struct weft_ring_shape shape = request->shape;
    char draft[PATH_MAX];

    *ring = NULL;
    *lock = -1;
    if (!options_size_ring(domain, &shape))
        return MXL_ERR_INVALID_ARG;
    if (!folder_of_draft(draft, domain))
        return MXL_ERR_UNKNOWN;
    if (mkdir(draft, S_IRWXU) != 0)
        return status_of_errno("create a flow in", domain);

    mxlStatus status = check_room(domain, &shape);
    if (status == MXL_STATUS_OK)
        status = make_files(draft, request, &shape, lock);
    if (status == MXL_STATUS_OK)
        status = ring_open(domain, shape.id, draft, true, ring);
    if (status == MXL_STATUS_OK)
        status = publish(draft, domain, shape.id);
    if (status == MXL_STATUS_OK)
        return status;

    weft_ring_release(*ring);
    folder_unlock(*lock);
    *ring = NULL;
    *lock = -1;
    tree_remove(draft);
    return status;
}
