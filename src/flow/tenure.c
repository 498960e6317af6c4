/* Settles who makes, replaces and removes a flow, among writers in any number of processes. */
#include "flow/tenure.h"

#include <errno.h>
#include <unistd.h>
#include <uuid.h>

#include "base/log.h"
#include "flow/definition.h"
#include "flow/folder.h"
#include "flow/status.h"
#include "flow/wait.h"

#define SETTLE_PATIENCE_NS (5 * NS_PER_S)
#define SETTLE_RETRY_US 1000

mxlStatus tenure_check_format(const struct weft_ring *ring, const struct weft_ring_shape *wanted)
{
    char id[UUID_STR_LEN], has[128], asked[128];

    if (definition_same_format(&ring->shape, wanted))
        return MXL_STATUS_OK;
    uuid_unparse_lower(wanted->id, id);
    return FAIL(MXL_ERR_CONFLICT, "flow %s in %s is being written as %s, not %s", id, ring->domain,
                definition_describe(&ring->shape, has, sizeof has),
                definition_describe(wanted, asked, sizeof asked));
}

static mxlStatus make_way(const char *domain, const char *folder)
{
    weft_log(WEFT_LOG_INFO, "replacing %s, which has no writer", folder);

    const mxlStatus status = folder_remove(domain, folder);
    return status == MXL_STATUS_OK ? MXL_ERR_FLOW_NOT_FOUND : status;
}

/* MXL_ERR_FLOW_NOT_FOUND: the way is clear to make it. MXL_ERR_NOT_READY: it is being removed. */
static mxlStatus join_in_turn(struct tenure *tenure, const char *domain, const char *folder,
                              const struct weft_ring_shape *wanted)
{
    char data[PATH_MAX];

    tenure->lock = folder_open_lock(folder);
    if (tenure->lock < 0 && errno != ENOENT)
        return status_of_errno("open", folder);
    /* The SDK removes a flow file by file, and may have died at it. */
    if (tenure->lock < 0)
        return folder_is_older(folder, 1) ? make_way(domain, folder) : MXL_ERR_NOT_READY;
    if (!folder_lock_shared(tenure->lock) ||
        !folder_names(folder_file(data, folder, LAYOUT_DATA), tenure->lock))
        return MXL_ERR_NOT_READY;

    mxlStatus status = ring_open(domain, wanted->id, folder, true, &tenure->ring);
    if (status == MXL_STATUS_OK)
        status = tenure_check_format(tenure->ring, wanted);
    if ((status == MXL_ERR_CONFLICT || status == MXL_ERR_FLOW_INVALID) &&
        folder_lock_alone(tenure->lock))
        return make_way(domain, folder);
    return status;
}

static void let_go(struct tenure *tenure)
{
    weft_ring_release(tenure->ring);
    folder_unlock(tenure->lock);
    *tenure = (struct tenure){.lock = -1};
}

static mxlStatus join(struct tenure *tenure, const char *domain, const char *folder,
                      const struct weft_ring_shape *wanted)
{
    const int turn = folder_take_turn(folder);
    if (turn < 0)
        return errno == ENOENT ? MXL_ERR_FLOW_NOT_FOUND : status_of_errno("open", folder);

    const mxlStatus status = join_in_turn(tenure, domain, folder, wanted);
    if (status != MXL_STATUS_OK)
        let_go(tenure);
    folder_unlock(turn);
    return status;
}

mxlStatus tenure_begin(struct tenure *tenure, const char *domain,
                       const struct flow_request *request, bool *created)
{
    const uint64_t deadline = clock_deadline(SETTLE_PATIENCE_NS);
    char folder[PATH_MAX];

    *tenure = (struct tenure){.lock = -1};
    folder_of_flow(folder, domain, request->shape.id);
    for (bool last_try = false; !last_try; usleep(SETTLE_RETRY_US)) {
        last_try = clock_now_ns() > deadline;

        mxlStatus status = join(tenure, domain, folder, &request->shape);
        *created = status == MXL_ERR_FLOW_NOT_FOUND;
        if (*created)
            status = create_flow(domain, request, &tenure->ring, &tenure->lock);
        if (status != MXL_ERR_NOT_READY && status != MXL_ERR_EXISTS)
            return status;
    }
    return FAIL(MXL_ERR_TIMEOUT, "another process keeps %s locked, or half removed", folder);
}

bool tenure_is_sole(const struct tenure *tenure)
{
    char folder[PATH_MAX];
    const struct weft_ring *ring = tenure->ring;

    const int turn = folder_take_turn(folder_of_flow(folder, ring->domain, ring->shape.id));
    const bool sole = folder_lock_alone(tenure->lock);
    if (!folder_lock_shared(tenure->lock))
        weft_log(WEFT_LOG_WARNING, "lost the writer's lock on %s: %m", folder);
    folder_unlock(turn);
    return sole;
}

void tenure_end(struct tenure *tenure)
{
    char folder[PATH_MAX];
    struct weft_ring *ring = tenure->ring;

    const int turn = folder_take_turn(folder_of_flow(folder, ring->domain, ring->shape.id));
    if (!tenure->keeps_files && folder_lock_alone(tenure->lock) &&
        ring_standing(ring) == RING_CURRENT) {
        if (folder_remove(ring->domain, folder) != MXL_STATUS_OK)
            weft_log(WEFT_LOG_WARNING, "%s", weft_last_error());
        wait_wake_readers(ring);
    }
    let_go(tenure);
    folder_unlock(turn);
}
