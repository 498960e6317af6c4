/*
 * What libmxl offers beyond the MXL Flow API: flows that outlast their writer, and a wait on any of
 * many flows.
 *
 * mxlCreateFlowWriter() also takes this member in its JSON options:
 *
 *   "keepFiles"  bool  true: releasing the writer leaves the flow in its domain, as a crash would.
 *                      Its readers wait, and carry on when a writer of the same format comes. If
 *                      mxlGarbageCollectFlows() comes first, they get MXL_ERR_FLOW_INVALID.
 *                      Default false.
 */
#ifndef WEFT_FLOW_H
#define WEFT_FLOW_H

#include <stddef.h>
#include <stdint.h>

#include <mxl/flow.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Removes one flow that has no writer, such as one that was kept. MXL_ERR_CONFLICT if it has one,
 * and MXL_ERR_FLOW_NOT_FOUND if it is not there. Thread-safe.
 */
mxlStatus weft_flow_remove(mxlInstance instance, const char *flowId);

/*
 * Tells whether a writer still has its flow to itself. It takes several system calls.
 *
 *   MXL_ERR_CONFLICT      another instance or process has a writer of the flow
 *   MXL_ERR_FLOW_INVALID  the flow's files were removed or replaced
 */
mxlStatus weft_flow_writer_check(mxlFlowWriter writer);

/*
 * Any number of flows, of any domains, to wait on at once. All calls but the destroying one are
 * thread-safe.
 *
 * A set runs a thread, with signals blocked, for each 127 flows, which sleeps in futex_waitv(2).
 * Where the kernel lacks that (before Linux 5.16) or forbids it, the thread sleeps on the flow that
 * was last active and looks at the others every millisecond, or every 10 ms once all are quiet.
 */
typedef struct weft_flow_set_t *weft_flow_set;

mxlStatus weft_flow_set_create(weft_flow_set *set);
void weft_flow_set_destroy(weft_flow_set set); /* takes NULL */

/*
 * Adds the reader's flow under `tag`, which is the caller's name for it; MXL_ERR_EXISTS if the set
 * has that tag. A flow may be there under several tags, and its reader may be released meanwhile.
 */
mxlStatus weft_flow_set_add(weft_flow_set set, mxlFlowReader reader, void *tag);

/* No wait that starts after this gives `tag`. MXL_ERR_NOT_FOUND if the set lacks it. */
mxlStatus weft_flow_set_remove(weft_flow_set set, void *tag);

/*
 * Waits up to `timeoutNs`, across signals, until some flows have woken their readers since they
 * were added or last given. Puts up to `capacity` of their tags in `tags`, oldest news first, and
 * their number in `*count`. Read each until it has no more: one tag may stand for many commits.
 * MXL_ERR_TIMEOUT: there was no news. The MXL SDK's writers wake nobody when they remove a flow.
 */
mxlStatus weft_flow_set_wait(weft_flow_set set, uint64_t timeoutNs, void **tags, size_t capacity,
                             size_t *count);

/*
 * A descriptor that is readable while a wait would return at once, to sleep on flows and sockets
 * together. It belongs to the set: poll it, and do nothing else with it. -1 for NULL.
 */
int weft_flow_set_fd(weft_flow_set set);

#ifdef __cplusplus
}
#endif

#endif
