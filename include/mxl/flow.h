/*
 * Writing and reading flows.
 *
 * A flow is a ring of recent media in shared memory, by default 200 ms of it. A writer fills the
 * ring in place and readers look at it in place; nothing is copied, and a writer never waits for a
 * reader. Media is addressed by index (see mxl/time.h), and the newest index is the head.
 *
 * Video and data flows are discrete: a grain is a frame, a field or a packet of ancillary data, and
 * is made of slices that may be committed a few at a time. Audio flows are continuous: each channel
 * is a ring of samples, and (index, count) names the window [index - count, index).
 *
 * Any call returns MXL_ERR_INVALID_ARG for a NULL that it does not allow. One that works on a
 * reader or writer returns MXL_ERR_INVALID_FLOW_READER or _WRITER if that is NULL, or of the wrong
 * kind.
 */
#ifndef MXL_FLOW_H
#define MXL_FLOW_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <mxl/flowinfo.h>
#include <mxl/mxl.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The grain's time has passed with no good media for it. Do not use its payload. */
#define MXL_GRAIN_FLAG_INVALID 0x00000001

/* For `minValidSlices`: a grain however little of it is there, and only a whole one. */
#define MXL_GRAIN_VALID_SLICES_ANY ((uint16_t)0)
#define MXL_GRAIN_VALID_SLICES_ALL ((uint16_t)UINT16_MAX)

/* A grain's header. 4096 bytes, most of which no call fills in or reads. */
typedef struct mxlGrainInfo_t {
    uint32_t version; /* 1 */
    uint32_t size;    /* of this structure */
    uint64_t index;
    uint32_t flags;         /* MXL_GRAIN_FLAG_...; the writer sets these */
    uint32_t grainSize;     /* bytes of payload, over all planes */
    uint16_t totalSlices;   /* in a whole grain */
    uint16_t validSlices;   /* how many are written, from the first; the writer sets this */
    uint8_t reserved[4068]; /* the library's; commit them as you got them */
} mxlGrainInfo;

/* A run of `size` bytes. */
typedef struct mxlBufferSlice_t {
    const void *pointer;
    size_t size;
} mxlBufferSlice;

/* A window of one ring. The second fragment is empty unless the window wraps round the end. */
typedef struct mxlWrappedBufferSlice_t {
    mxlBufferSlice fragments[2];
} mxlWrappedBufferSlice;

/* One window of `count` channels. Channel c's fragments lie c * stride bytes after `base`'s. */
typedef struct mxlWrappedMultiBufferSlice_t {
    mxlWrappedBufferSlice base;
    size_t stride;
    size_t count;
} mxlWrappedMultiBufferSlice;

/* The same three, for writing. */
typedef struct mxlMutableBufferSlice_t {
    void *pointer;
    size_t size;
} mxlMutableBufferSlice;

typedef struct mxlMutableWrappedBufferSlice_t {
    mxlMutableBufferSlice fragments[2];
} mxlMutableWrappedBufferSlice;

typedef struct mxlMutableWrappedMultiBufferSlice_t {
    mxlMutableWrappedBufferSlice base;
    size_t stride;
    size_t count;
} mxlMutableWrappedMultiBufferSlice;

/* Any number of threads may use one reader at once. */
typedef struct mxlFlowReader_t *mxlFlowReader;

/* A writer has one grain or window open at a time, so use it from one thread at a time. */
typedef struct mxlFlowWriter_t *mxlFlowWriter;

/* Several threads may wait on a group at once, but none while a reader joins or leaves it. */
typedef struct mxlFlowSynchronizationGroup_t *mxlFlowSynchronizationGroup;

/* ---- Flows of a domain. A `flowId` is a UUID as text, in either case. ---- */

/*
 * Makes the flow that `flowDef` defines (an NMOS IS-04 flow, as JSON), with all its memory
 * allocated, or joins the one that has its id and format. A flow of another format that has no live
 * writer is replaced. An instance has one writer a flow: asking again gives the same handle, to be
 * released once more.
 *
 * `options` is NULL, "" or a JSON object with maxCommitBatchSizeHint and maxSyncBatchSizeHint (see
 * mxl/flowinfo.h); they count only for a new flow. `configInfo` and `created` may be NULL.
 *
 *   MXL_ERR_INVALID_ARG        the definition, or the domain's options.json, is not usable
 *   MXL_ERR_CONFLICT           a live writer has the id, with another format
 *   MXL_ERR_FLOW_INVALID       a live writer has the id, and the flow's files are damaged
 *   MXL_ERR_PERMISSION_DENIED  the domain or the flow cannot be written
 *   MXL_ERR_TIMEOUT            another process has kept the flow locked for 5 s
 *   MXL_ERR_UNKNOWN            bad options, a full domain, or a limit of the process
 *
 * A failure leaves nothing in the domain.
 */
MXL_EXPORT mxlStatus mxlCreateFlowWriter(mxlInstance instance, const char *flowDef,
                                         const char *options, mxlFlowWriter *writer,
                                         mxlFlowConfigInfo *configInfo, bool *created);

/* When its last writer, in any process, is released, the flow is removed from the domain. */
MXL_EXPORT mxlStatus mxlReleaseFlowWriter(mxlInstance instance, mxlFlowWriter writer);

/*
 * Opens a flow for reading; the domain may be read-only. Asking again for the same flow gives the
 * same handle, to be released once more, unless the flow has been replaced meanwhile. `options` is
 * not used.
 *
 *   MXL_ERR_FLOW_NOT_FOUND     no writer has made it yet: try again later
 *   MXL_ERR_FLOW_INVALID       its files are damaged
 *   MXL_ERR_PERMISSION_DENIED  its files cannot be read
 */
MXL_EXPORT mxlStatus mxlCreateFlowReader(mxlInstance instance, const char *flowId,
                                         const char *options, mxlFlowReader *reader);

/* The last release takes the reader out of its groups, and ends the pointers that it gave. */
MXL_EXPORT mxlStatus mxlReleaseFlowReader(mxlInstance instance, mxlFlowReader reader);

/* Tells whether some process has a writer of the flow, committing or not. */
MXL_EXPORT mxlStatus mxlIsFlowActive(mxlInstance instance, const char *flowId, bool *isActive);

/*
 * Copies the definition that the flow was made from, with a NUL, and sets `*bufferSize` to the
 * bytes that this takes. If `buffer` is NULL or `*bufferSize` was less, it sets just the size and
 * returns MXL_ERR_INVALID_ARG.
 */
MXL_EXPORT mxlStatus mxlGetFlowDef(mxlInstance instance, const char *flowId, char *buffer,
                                   size_t *bufferSize);

/* Copy what the flow says of itself: all of it, the fixed part, or the changing part. */
MXL_EXPORT mxlStatus mxlFlowReaderGetInfo(mxlFlowReader reader, mxlFlowInfo *info);
MXL_EXPORT mxlStatus mxlFlowReaderGetConfigInfo(mxlFlowReader reader, mxlFlowConfigInfo *info);
MXL_EXPORT mxlStatus mxlFlowReaderGetRuntimeInfo(mxlFlowReader reader, mxlFlowRuntimeInfo *info);

/* ---- Reading grains ---- */

/*
 * Waits up to `timeoutNs`, across signals, until grain `index` has `minValidSlices` slices or is
 * flagged invalid. `*payload` points into the ring and is read-only. The writer overwrites it a lap
 * later; to learn whether that happened while you used it, ask for the grain again afterwards.
 *
 *   MXL_STATUS_OK                   check `grain->flags`: an index that was skipped is invalid
 *   MXL_ERR_OUT_OF_RANGE_TOO_EARLY  the time ran out: ask again
 *   MXL_ERR_OUT_OF_RANGE_TOO_LATE   its slot has gone to a later grain: go on from the head
 *   MXL_ERR_FLOW_INVALID            the flow was removed or replaced: make a new reader
 */
MXL_EXPORT mxlStatus mxlFlowReaderGetGrainSlice(mxlFlowReader reader, uint64_t index,
                                                uint16_t minValidSlices, uint64_t timeoutNs,
                                                mxlGrainInfo *grain, uint8_t **payload);

/* The same for a whole grain. */
MXL_EXPORT mxlStatus mxlFlowReaderGetGrain(mxlFlowReader reader, uint64_t index, uint64_t timeoutNs,
                                           mxlGrainInfo *grain, uint8_t **payload);

/* The same two with no wait. */
MXL_EXPORT mxlStatus mxlFlowReaderGetGrainSliceNonBlocking(mxlFlowReader reader, uint64_t index,
                                                           uint16_t minValidSlices,
                                                           mxlGrainInfo *grain, uint8_t **payload);
MXL_EXPORT mxlStatus mxlFlowReaderGetGrainNonBlocking(mxlFlowReader reader, uint64_t index,
                                                      mxlGrainInfo *grain, uint8_t **payload);

/* ---- Writing grains: open, fill the payload, set `validSlices` and `flags`, commit ---- */

/*
 * Opens grain `index` in place of any other that is open. If its slot holds that grain already,
 * `grain` has its flags and count so far. Otherwise the slot's old grain is withdrawn from readers,
 * and both are 0; the payload is not cleared.
 *
 * MXL_ERR_OUT_OF_RANGE_TOO_LATE: the ring has moved past `index`. Only a flow's sole writer, before
 * its first commit, may go back further, as after a clock step; the ring then starts afresh.
 */
MXL_EXPORT mxlStatus mxlFlowWriterOpenGrain(mxlFlowWriter writer, uint64_t index,
                                            mxlGrainInfo *grain, uint8_t **payload);

/*
 * Shows readers the open grain with the `flags` and `validSlices` of `grain`, and wakes them. The
 * head moves up to it, and indices skipped on the way are flagged invalid. The grain stays open for
 * further commits until all its slices are valid.
 *
 *   MXL_ERR_INVALID_ARG            `grain->index` is not open, or `validSlices` is too large
 *   MXL_ERR_OUT_OF_RANGE_TOO_LATE  the slot has gone to another grain since it was opened
 */
MXL_EXPORT mxlStatus mxlFlowWriterCommitGrain(mxlFlowWriter writer, const mxlGrainInfo *grain);

/* Closes the open grain, if any. What was committed of it stays. */
MXL_EXPORT mxlStatus mxlFlowWriterCancelGrain(mxlFlowWriter writer);

/* Describes what the slot of `index` holds, and changes nothing. `grain->index` may be another. */
MXL_EXPORT mxlStatus mxlFlowWriterGetGrainInfo(mxlFlowWriter writer, uint64_t index,
                                               mxlGrainInfo *grain);

/* ---- Reading samples ---- */

/* How far back from the head samples can be read, and so the longest window: half the ring. */
MXL_EXPORT mxlStatus mxlFlowReaderGetMaxReadLengthSamples(mxlFlowReader reader,
                                                          size_t *maxReadLength);

/*
 * Waits up to `timeoutNs`, across signals, until the head reaches `index`, and points `window` at
 * the samples [index - count, index) in the ring. The statuses are those of
 * mxlFlowReaderGetGrainSlice(); it is too late once any of the window is out of reach.
 */
MXL_EXPORT mxlStatus mxlFlowReaderGetSamples(mxlFlowReader reader, uint64_t index, size_t count,
                                             uint64_t timeoutNs,
                                             mxlWrappedMultiBufferSlice *window);

/* The same with no wait. */
MXL_EXPORT mxlStatus mxlFlowReaderGetSamplesNonBlocking(mxlFlowReader reader, uint64_t index,
                                                        size_t count,
                                                        mxlWrappedMultiBufferSlice *window);

/* ---- Writing samples: open, fill the window, commit ---- */

/* The longest window that can be opened: half the ring. */
MXL_EXPORT mxlStatus mxlFlowWriterGetMaxWriteLengthSamples(mxlFlowWriter writer,
                                                           size_t *maxWriteLength);

/*
 * Opens the samples [index - count, index) in place of any window that is open. Samples skipped
 * since the last commit become silence. After a gap of over half the ring, the head moves into that
 * silence at once, since the window takes the place of samples that readers could still reach.
 *
 *   MXL_ERR_INVALID_ARG            `count` is more than half the ring
 *   MXL_ERR_OUT_OF_RANGE_TOO_LATE  the ring has moved past the window, as for a grain
 */
MXL_EXPORT mxlStatus mxlFlowWriterOpenSamples(mxlFlowWriter writer, uint64_t index, size_t count,
                                              mxlMutableWrappedMultiBufferSlice *window);

/*
 * Closes the open window, moves the head up to its end, and wakes readers. MXL_ERR_INVALID_ARG if
 * none is open.
 */
MXL_EXPORT mxlStatus mxlFlowWriterCommitSamples(mxlFlowWriter writer);

/* Closes the open window, if any, without committing it. */
MXL_EXPORT mxlStatus mxlFlowWriterCancelSamples(mxlFlowWriter writer);

/* ---- Waiting for one moment in several flows ---- */

/* Makes an empty group, for readers of the same instance. Releasing it leaves them open. */
MXL_EXPORT mxlStatus mxlCreateFlowSynchronizationGroup(mxlInstance instance,
                                                       mxlFlowSynchronizationGroup *group);
MXL_EXPORT mxlStatus mxlReleaseFlowSynchronizationGroup(mxlInstance instance,
                                                        mxlFlowSynchronizationGroup group);

/* Adds a reader of any flow, to wait for its whole grains or its samples. */
MXL_EXPORT mxlStatus mxlFlowSynchronizationGroupAddReader(mxlFlowSynchronizationGroup group,
                                                          mxlFlowReader reader);

/*
 * Adds a reader of a discrete flow, to wait for just `minValidSlices` of its grains. A reader is in
 * a group once: adding it again, by either call, only changes how much is waited for.
 */
MXL_EXPORT mxlStatus mxlFlowSynchronizationGroupAddPartialGrainReader(
    mxlFlowSynchronizationGroup group, mxlFlowReader reader, uint16_t minValidSlices);

/* Succeeds also if the reader is not in the group. */
MXL_EXPORT mxlStatus mxlFlowSynchronizationGroupRemoveReader(mxlFlowSynchronizationGroup group,
                                                             mxlFlowReader reader);

/*
 * Waits up to `timeoutNs` in all until each flow has reached its index nearest to `timestamp`. A
 * flow that is past it by more than its ring counts as there, and reading it will say so. Fails
 * with MXL_ERR_OUT_OF_RANGE_TOO_EARLY or MXL_ERR_FLOW_INVALID, as a read would.
 */
MXL_EXPORT mxlStatus mxlFlowSynchronizationGroupWaitForDataAt(mxlFlowSynchronizationGroup group,
                                                              uint64_t timestamp,
                                                              uint64_t timeoutNs);

#ifdef __cplusplus
}
#endif

#endif
