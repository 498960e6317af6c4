/*
 * Makes a flow. Its files are written in a temporary folder, the draft, with all their memory
 * allocated. Renaming that folder then shows readers the whole flow at once.
 */
#include "flow/create.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <mxl/time.h>

#include "base/log.h"
#include "base/text.h"
#include "flow/folder.h"
#include "flow/prompt.h"
#include "flow/storage.h"
#include "format/definition.h"

#define ROOM_RETRY_NS (10 * NS_PER_MS)

static mxlFlowConfigInfo config_of(const struct weft_ring_shape *shape,
                                   struct writer_options options)
{
    mxlFlowConfigInfo config = {
        .common = {.format = shape->format.kind,
                   .grainRate = shape->format.rate,
                   .payloadLocation = MXL_PAYLOAD_LOCATION_HOST_MEMORY,
                   .deviceIndex = -1},
    };

    memcpy(config.common.id, shape->id, sizeof shape->id);
    storage_ops(shape->storage)->configure(shape, &config);
    if (options.commit_batch)
        config.common.maxCommitBatchSizeHint = options.commit_batch;
    if (options.sync_batch)
        config.common.maxSyncBatchSizeHint = options.sync_batch;
    return config;
}

/* The lock comes first, so that garbage collection leaves the draft alone however long it takes. */
static mxlStatus make_data(const char *draft, mxlFlowConfigInfo config, bool is_placeholder,
                           int *lock)
{
    char path[PATH_MAX];
    struct stat file;

    *lock = open(folder_file(path, draft, LAYOUT_DATA), O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                 MODE_MAPPED);
    if (*lock < 0 || !folder_lock_shared(*lock) || fstat(*lock, &file) != 0)
        return status_of_errno("create", path);

    const uint64_t now = mxlGetTime();
    const uint64_t head = storage_ops(kind_by_id(config.common.format)->storage)->first_head;
    struct layout_data data = {
        .info = {.version = LAYOUT_FLOW_VERSION,
                 .size = sizeof data.info,
                 .config = config,
                 .runtime = {.headIndex = head, .lastWriteTime = now, .lastReadTime = now}},
        .inode = file.st_ino,
    };
    data.weft.demand = is_placeholder ? WEFT_DEMAND_NONE : WEFT_DEMAND_IGNORED;
    return flow_file_make(path, MODE_MAPPED, &data, sizeof data, sizeof data);
}

/* It is stored as proper JSON, so that every reader's parser takes it. */
static mxlStatus make_definition(const char *draft, const char *given)
{
    char path[PATH_MAX];
    char *text = definition_repair(given);

    if (!text)
        return MXL_ERR_UNKNOWN;
    if (strcmp(text, text_skip_bom(given)) != 0)
        weft_log(WEFT_LOG_WARNING, "the flow definition has bytes that are not UTF-8, or text "
                                   "after its end; storing it without them");
    const mxlStatus status = flow_file_make(folder_file(path, draft, LAYOUT_DEFINITION), MODE_PLAIN,
                                            text, strlen(text), 0);
    free(text);
    return status;
}

static mxlStatus make_files(const char *draft, const struct flow_request *request,
                            const struct weft_ring_shape *shape, int *lock)
{
    const struct storage_ops *storage = storage_ops(shape->storage);
    const bool is_placeholder = request->options.is_placeholder;
    char path[PATH_MAX];

    mxlStatus status = make_data(draft, config_of(shape, request->options), is_placeholder, lock);
    if (status == MXL_STATUS_OK)
        status = make_definition(draft, request->definition);
    if (status == MXL_STATUS_OK && storage->has_access)
        status = flow_file_make(folder_file(path, draft, LAYOUT_ACCESS), MODE_PLAIN, NULL, 0, 0);
    return status == MXL_STATUS_OK ? storage->make_files(draft, shape, is_placeholder) : status;
}

/* A tmpfs with no size set, and ramfs, count no blocks. */
static uint64_t free_space(const char *domain)
{
    struct statvfs space;

    return statvfs(domain, &space) == 0 && space.f_blocks != 0
               ? (uint64_t)space.f_bavail * space.f_frsize
               : UINT64_MAX;
}

/* Finding out by trying would fill the domain for a moment, or raise SIGXFSZ. */
mxlStatus create_check_room(const char *domain, const struct weft_ring_shape *shape)
{
    const struct media_files files = storage_ops(shape->storage)->files(shape);
    const uint64_t file_size = files.size, needed = file_size * files.count;
    struct rlimit limit;

    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && file_size > limit.rlim_cur)
        return FAIL(MXL_ERR_UNKNOWN,
                    "the flow needs a file of %" PRIu64 " bytes, past the limit of ulimit -f",
                    file_size);

    uint64_t available = free_space(domain);
    while (!prompt_book(needed, available) && prompt_pause(ROOM_RETRY_NS))
        available = free_space(domain);
    if (needed > available)
        return FAIL(MXL_ERR_UNKNOWN,
                    "no space for the flow: it needs %" PRIu64 " bytes, and %s has %" PRIu64
                    " free",
                    needed, domain, available);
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

    mxlStatus status = request->options.is_placeholder && !storage_ops(shape.storage)->keeps_memory
                           ? MXL_STATUS_OK
                           : create_check_room(domain, &shape);
    if (status == MXL_STATUS_OK)
        status = mkdir(draft, S_IRWXU) == 0 ? make_files(draft, request, &shape, lock)
                                            : status_of_errno("create a flow in", domain);
    prompt_unbook();
    if (status == MXL_STATUS_OK)
        status = ring_open(domain, shape.id, draft, request_access(request), ring);
    if (status == MXL_STATUS_OK)
        status = publish(draft, domain, shape.id);
    if (status == MXL_STATUS_OK)
        return status;

    weft_ring_release(*ring);
    folder_unlock(*lock);
    *ring = NULL;
    *lock = -1;
    /* A failure to make the draft leaves nothing to wait for. */
    if (rmdir(draft) != 0 && errno != ENOENT)
        folder_delete_draft(draft);
    return status;
}
