/* Decides which writer makes, replaces or removes a flow, when several processes try at once. */
#include "flow/writer_lock.h"

#include <errno.h>
#include <uuid.h>

#include "base/log.h"
#include "flow/folder.h"
#include "flow/prompt.h"
#include "flow/status.h"
#include "flow/wait.h"

#define SETTLE_TIMEOUT_NS (5 * NS_PER_S)
#define SETTLE_RETRY_NS NS_PER_MS

mxlStatus writer_lock_check_format(const struct weft_ring *ring,
                                   const struct weft_ring_shape *wanted)
{
    char id[UUID_STR_LEN], has[FORMAT_TEXT_SIZE], asked[FORMAT_TEXT_SIZE];

    if (format_equal(&ring->shape.format, &wanted->format))
        return MXL_STATUS_OK;
    uuid_unparse_lower(wanted->id, id);
    return FAIL(MXL_ERR_CONFLICT, "flow %s in %s is being written as %s, not %s", id, ring->domain,
                format_describe(&ring->shape.format, FORMAT_DEFINED, has),
                format_describe(&wanted->format, FORMAT_DEFINED, asked));
}

static mxlStatus make_way(const char *domain, const char *folder)
{
    weft_log(WEFT_LOG_INFO, "replacing %s, which has no writer", folder);

    const mxlStatus status = folder_remove(domain, folder);
    return status == MXL_STATUS_OK ? MXL_ERR_FLOW_NOT_FOUND : status;
}

/* MXL_ERR_FLOW_NOT_FOUND: the way is clear to make it. MXL_ERR_NOT_READY: it is being removed. */
static mxlStatus join_locked(struct writer_lock *lock, const char *domain, const char *folder,
                             int guard, const struct flow_request *request)
{
    const struct weft_ring_shape *wanted = &request->shape;
    char data[PATH_MAX];

    lock->fd = folder_open_data_at(guard);
    if (lock->fd < 0 && errno != ENOENT)
        return status_of_errno("open", folder);
    /* The SDK removes a flow file by file, and may have died at it. */
    if (lock->fd < 0)
        return folder_is_older(folder, 1) ? make_way(domain, folder) : MXL_ERR_NOT_READY;
    if (!folder_lock_shared(lock->fd) ||
        !folder_names(folder_file(data, folder, LAYOUT_DATA), lock->fd))
        return MXL_ERR_NOT_READY;

    mxlStatus status = ring_open(domain, wanted->id, folder, request_access(request), &lock->ring);
    if (status == MXL_STATUS_OK)
        status = writer_lock_check_format(lock->ring, wanted);
    if ((status == MXL_ERR_CONFLICT || status == MXL_ERR_FLOW_INVALID) &&
        folder_try_claim(folder, lock->fd))
        return make_way(domain, folder);
    return status;
}

static void let_go(struct writer_lock *lock)
{
    weft_ring_release(lock->ring);
    folder_unlock(lock->fd);
    *lock = (struct writer_lock){.fd = -1};
}

static mxlStatus join(struct writer_lock *lock, const char *domain, const char *folder,
                      const struct flow_request *request)
{
    const int guard = folder_lock(folder);
    if (guard < 0)
        return errno == ENOENT ? MXL_ERR_FLOW_NOT_FOUND : status_of_errno("open", folder);

    const mxlStatus status = join_locked(lock, domain, folder, guard, request);
    if (status != MXL_STATUS_OK)
        let_go(lock);
    folder_unlock(guard);
    return status;
}

mxlStatus writer_lock_acquire(struct writer_lock *lock, const char *domain,
                              const struct flow_request *request, bool *created)
{
    const uint64_t deadline = clock_deadline(SETTLE_TIMEOUT_NS);
    char folder[PATH_MAX];

    *lock = (struct writer_lock){.fd = -1};
    folder_of_flow(folder, domain, request->shape.id);
    for (bool last_try = false; !last_try;) {
        last_try = clock_now_ns() > deadline;

        mxlStatus status = join(lock, domain, folder, request);
        *created = status == MXL_ERR_FLOW_NOT_FOUND;
        if (*created)
            status = create_flow(domain, request, &lock->ring, &lock->fd);
        if (status != MXL_ERR_NOT_READY && status != MXL_ERR_EXISTS)
            return status;
        if (!prompt_pause(SETTLE_RETRY_NS))
            break;
    }
    return FAIL(MXL_ERR_TIMEOUT, "another process keeps %s locked, or half removed", folder);
}

bool writer_lock_is_sole(const struct writer_lock *lock)
{
    char folder[PATH_MAX];
    const struct weft_ring *ring = lock->ring;

    const int guard = folder_lock(folder_of_flow(folder, ring->domain, ring->shape.id));
    const bool sole = folder_try_exclusive(lock->fd);
    if (!folder_lock_shared(lock->fd))
        weft_log(WEFT_LOG_WARNING, "lost the writer's lock on %s: %m", folder);
    folder_unlock(guard);
    return sole;
}

void writer_lock_release(struct writer_lock *lock)
{
    char folder[PATH_MAX];
    struct weft_ring *ring = lock->ring;

    const int guard = folder_lock(folder_of_flow(folder, ring->domain, ring->shape.id));
    if (!lock->keeps_files && folder_try_claim(folder, lock->fd)) {
        if (folder_remove(ring->domain, folder) != MXL_STATUS_OK)
            weft_log(WEFT_LOG_WARNING, "%s", weft_last_error());
        wait_wake_readers(ring);
    }
    let_go(lock);
    folder_unlock(guard);
}
