/* Sleeps and wakes on the futex word of a flow's `data` file. */
#include "flow/wait.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <uuid.h>

#include <mxl/time.h>

#include "base/error.h"
#include "flow/damage.h"

void wait_note_write(struct weft_ring *ring)
{
    SHARED_STORE(ring->data->info.runtime.lastWriteTime, mxlGetTime());
}

/* Readers cannot write to the flow, so there is no knowing whether any sleeps. */
void wait_wake_readers(struct weft_ring *ring)
{
    __atomic_fetch_add(&ring->data->futex, 1, __ATOMIC_RELEASE);
    syscall(SYS_futex, &ring->data->futex, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

mxlStatus wait_fail_gone(const struct weft_ring *ring, enum ring_presence presence)
{
    char id[UUID_STR_LEN];

    uuid_unparse_lower(ring->shape.id, id);
    return FAIL(MXL_ERR_FLOW_INVALID, "flow %s in %s has been %s", id, ring->domain,
                presence == RING_REPLACED ? "made anew; open it again" : "removed");
}

/* Changes with each commit. The SDK's audio writers move only the head. */
static uint64_t activity(const struct weft_ring *ring)
{
    return ring_head(ring) + SHARED_LOAD(ring->data->info.runtime.lastWriteTime);
}

/* Sleeps until the futex word is no longer `seen`, or for a while. False if the time was up. */
static bool sleep_once(const struct weft_ring *ring, struct wait *wait, uint32_t seen)
{
    if (wait->timeout_ns == 0)
        return false;
    if (wait->deadline == 0)
        wait->deadline = clock_deadline(wait->timeout_ns);

    const uint64_t now = clock_now_ns();
    if (now >= wait->deadline)
        return false;
    const struct timespec most = clock_timespec(MIN(wait->deadline - now, WAIT_CHECK_INTERVAL_NS));
    syscall(SYS_futex, &ring->data->futex, FUTEX_WAIT, seen, &most, NULL, 0);
    return true;
}

mxlStatus wait_for(const struct weft_ring *ring, struct wait *wait, wait_look *look, void *wanted)
{
    enum ring_presence presence = RING_CURRENT;

    for (;;) {
        if (damage_or(ring, MXL_STATUS_OK) != MXL_STATUS_OK)
            return MXL_ERR_FLOW_INVALID;
        /* Before the look, so that a commit just after it cuts the sleep short. */
        const uint32_t seen = SHARED_LOAD(ring->data->futex);
        const uint64_t before = activity(ring);
        const mxlStatus status = look(ring, wanted);

        if (status == MXL_STATUS_OK || guard_is_damaged(&ring->guard))
            return damage_or(ring, status);
        /* After one more look, since the last commit may have come just before the removal. */
        if (presence != RING_CURRENT)
            return wait_fail_gone(ring, presence);

        const bool slept = status == MXL_ERR_OUT_OF_RANGE_TOO_EARLY && sleep_once(ring, wait, seen);
        if (!slept || activity(ring) == before)
            presence = ring_presence(ring);
        if (!slept && presence == RING_CURRENT)
            return status;
    }
}
