/*
 * Weft's additions to the MXL Flow API: reads that can be checked, flows that outlast their writer,
 * and waiting on many flows at once.
 *
 * mxlCreateFlowWriter() also takes this member in its JSON options:
 *
 *   "keepFiles"  bool  true: releasing the writer leaves the flow in its domain, as a crash would.
 *                      Its readers wait, and carry on when a writer of the same format comes. If
 *                      mxlGarbageCollectFlows() runs first, they get MXL_ERR_FLOW_INVALID.
 *                      Default false.
 */
#ifndef WEFT_FLOW_H
#define WEFT_FLOW_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <mxl/flow.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What a flow held at one index when a read began. */
typedef struct weft_flow_view {
    /*
     * Names one unbroken run of one writer's indices, and is the same on every mirror of the flow.
     * It changes when another writer takes over, or the index steps back. For a writer on the MXL
     * SDK it is inferred, and two readers may be given different ones.
     */
    uint64_t epoch;
    uint64_t generation; /* for weft_flow_read_validate() */
    uint64_t index;      /* the grain, or the end of the samples that the view covers */
    uint32_t count;      /* those samples; 0 for a grain */

    /* A grain as its writer committed it. */
    uint32_t flags;
    uint32_t grainSize;
    uint16_t validSlices; /* the slices that are good, counted from the first */
    uint16_t
        receivedSlices; /* if `lost`, also those after them that arrived but cannot be trusted */

    /* The writer skipped it, or it was lost on its way here. Lost samples read as silence. */
    bool lost;
    /* A mirror made the grain up, in place of one that did not come in time. */
    bool concealed;
    uint8_t reserved[22];
} weft_flow_view;

/*
 * Begins a read that weft_flow_read_validate() can check. The writer never waits for a reader, so
 * this pair is the way to be sure of a copy. Neither call waits, and both are thread-safe. Wait,
 * and get the pointers, with the reader's usual calls:
 *
 *     mxlFlowReaderGetGrain(reader, index, timeoutNs, &grain, &payload);
 *     weft_flow_read_begin(reader, index, 0, &view);
 *     memcpy(copy, payload, view.grainSize);
 *     good = view.validSlices == grain.totalSlices && !(view.flags & MXL_GRAIN_FLAG_INVALID) &&
 *            weft_flow_read_validate(reader, &view) == MXL_STATUS_OK;
 *
 * For a grain, `count` is 0. For audio, the call asks about the samples [index - count, index). The
 * view then covers them from the first on, for as long as they are all good or all lost, and no
 * further than the head. Ask again for the rest. A flow remembers 32 gaps; past that, it counts the
 * samples between the two closest as lost too. Writers on the MXL SDK record no gaps in audio.
 * A view also ends where the epoch changes, and samples older than the last two epochs are lost.
 *
 *   MXL_ERR_OUT_OF_RANGE_TOO_EARLY  the head has not reached the grain, or the first sample
 *   MXL_ERR_OUT_OF_RANGE_TOO_LATE   it has left the ring
 */
mxlStatus weft_flow_read_begin(mxlFlowReader reader, uint64_t index, size_t count,
                               weft_flow_view *view);

/*
 * Returns MXL_STATUS_OK if the media that the view called good has stayed in place since the read
 * began, and otherwise MXL_ERR_OUT_OF_RANGE_TOO_LATE. If the flow's files are known to have been
 * cut short, this call and weft_flow_read_begin() return MXL_ERR_FLOW_INVALID.
 */
mxlStatus weft_flow_read_validate(mxlFlowReader reader, const weft_flow_view *view);

/*
 * Copies the entry `index` of an event flow, and waits up to `timeoutNs` for it. This does not use
 * or move the reader's position, so it is thread-safe. `payload` has room for eventPayloadSize
 * bytes, or is NULL. The statuses are those of mxlFlowReaderGetEvent().
 */
mxlStatus weft_flow_read_event(mxlFlowReader reader, uint64_t index, uint64_t timeoutNs,
                               mxlEventInfo *event, uint8_t *payload);

/*
 * Removes one flow that has no writer, such as one left by "keepFiles". Thread-safe.
 *
 *   MXL_ERR_CONFLICT        the flow has a writer
 *   MXL_ERR_FLOW_NOT_FOUND  there is no such flow
 */
mxlStatus weft_flow_remove(mxlInstance instance, const char *flowId);

/*
 * Returns MXL_STATUS_OK if the flow still exists and this is its only writer. The check costs
 * several system calls.
 *
 *   MXL_ERR_CONFLICT      another instance or process has a writer of the flow
 *   MXL_ERR_FLOW_INVALID  the flow's files were removed, replaced or cut short
 */
mxlStatus weft_flow_writer_check(mxlFlowWriter writer);

/*
 * For the writer of a Fabrics API target: keeps the flow going when media does not come in time.
 * It takes the head to `index`, and makes up what is missing from the old head on. `*count` is set
 * to the number of grains or samples that it made up.
 *
 * Missing samples read as silence, and their views say `lost`. Missing slices are copied from
 * `slate`, which has the size of a grain, or with `repeats` from the frame before if that is whole.
 * To the MXL API such a grain is a good one. Its view says `concealed`, Weft's initiators send it
 * on as lost, and the real grain is ignored if it still comes.
 *
 *   MXL_ERR_INVALID_STATE  the target takes remote writes, which could land in a made-up grain
 */
mxlStatus weft_flow_writer_conceal(mxlFlowWriter writer, uint64_t index, const uint8_t *slate,
                                   bool repeats, uint64_t *count);

/*
 * Returns MXL_ERR_FLOW_INVALID if a file of the flow has been cut short since it was opened. Later
 * reads then fail in the same way, where they would have raised SIGBUS. Thread-safe.
 *
 * This call and weft_flow_writer_check() each look at up to 16 of a flow's grains, in turn, and
 * take a system call for each.
 */
mxlStatus weft_flow_reader_check(mxlFlowReader reader);

/*
 * A set of flows to wait on together, as epoll does for descriptors. It may hold any number of
 * flows, from any domains. All its calls are thread-safe, except weft_flow_set_destroy().
 *
 * A set runs one thread for each 127 flows, which blocks all signals but SIGBUS, and sleeps in
 * futex_waitv(2). If the kernel lacks that call (before Linux 5.16) or a seccomp filter forbids it,
 * the thread sleeps on the flow that was last active. It then polls the others every 1 ms, or every
 * 10 ms once all have been idle for a second. A thread with over 16 flows also polls, every 0.2 ms,
 * for as long as it finds that several have changed. These threads take the CPU affinity and the
 * priority of the thread that created the set.
 */
typedef struct weft_flow_set_t *weft_flow_set;

mxlStatus weft_flow_set_create(weft_flow_set *set);
void weft_flow_set_destroy(weft_flow_set set); /* `set` may be NULL */

/*
 * Adds the reader's flow to the set. `tag` is any pointer, by which waits will report the flow. A
 * flow may be added under several tags, and its reader may be released while it is in the set.
 * Returns MXL_ERR_EXISTS if the set already has that tag.
 */
mxlStatus weft_flow_set_add(weft_flow_set set, mxlFlowReader reader, void *tag);

/*
 * Removes `tag`, so that no wait that starts later reports it. Returns MXL_ERR_NOT_FOUND if the set
 * does not have it.
 */
mxlStatus weft_flow_set_remove(weft_flow_set set, void *tag);

/*
 * Waits up to `timeoutNs` until a flow of the set has woken its readers, as a commit does, since it
 * was added or last reported. Signals do not interrupt the wait. Returns MXL_ERR_TIMEOUT if no flow
 * has.
 *
 * It puts the tags of up to `capacity` such flows in `tags`, the longest waiting first, and their
 * number in `*count`. One tag may stand for many commits, so read each flow until it has no more.
 *
 * A writer on the MXL SDK wakes nobody when it removes its flow, so a wait does not report that.
 */
mxlStatus weft_flow_set_wait(weft_flow_set set, uint64_t timeoutNs, void **tags, size_t capacity,
                             size_t *count);

/*
 * Returns a descriptor that is readable whenever weft_flow_set_wait() would return at once, so that
 * you can sleep on flows and sockets together. It belongs to the set, so only poll it. Returns -1
 * if `set` is NULL.
 */
int weft_flow_set_fd(weft_flow_set set);

#ifdef __cplusplus
}
#endif

#endif
