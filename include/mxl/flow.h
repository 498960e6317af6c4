/*
 * Writing and reading flows.
 *
 * A flow is a ring buffer of recent media in shared memory, by default 200 ms of it. A writer fills
 * the ring in place and readers read it in place. Nothing is copied, and a writer never waits for a
 * reader. Media is addressed by index (see mxl/time.h), and the newest index is called the head.
 *
 * Video and data flows are discrete: they consist of grains. A grain is a frame, a field or a
 * frame's ancillary data. It is made of slices, such as the lines of a frame, which may be
 * committed a few at a time.
 *
 * Audio flows are continuous: each channel is a ring of samples. Calls name a window of samples by
 * its end and its length. For example, index 1000 and count 48 mean the samples 952 to 999, written
 * here as [index - count, index).
 *
 * Event flows are queues. Their indices count commits, and their entries are copied in and out.
 *
 * Every call returns MXL_ERR_INVALID_ARG for a NULL that it does not allow. A call on a reader or
 * writer returns MXL_ERR_INVALID_FLOW_READER or MXL_ERR_INVALID_FLOW_WRITER if that handle is NULL,
 * or is for the wrong kind of flow.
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

/* There is no good media for this grain. Do not use its payload. */
#define MXL_GRAIN_FLAG_INVALID 0x00000001

/* Values of `minValidSlices`: ANY accepts a grain with no slices yet, and ALL only a whole one. */
#define MXL_GRAIN_VALID_SLICES_ANY ((uint16_t)0)
#define MXL_GRAIN_VALID_SLICES_ALL ((uint16_t)UINT16_MAX)

/* A grain's header. It is 4096 bytes long, but calls fill in and read only a small part of it. */
typedef struct mxlGrainInfo_t {
    uint32_t version; /* 1 */
    uint32_t size;    /* of this structure */
    uint64_t index;
    uint32_t flags;         /* MXL_GRAIN_FLAG_...; the writer sets these */
    uint32_t grainSize;     /* bytes of payload, over all planes */
    uint16_t totalSlices;   /* in a whole grain */
    uint16_t validSlices;   /* slices written so far, from the first; the writer sets this */
    uint8_t reserved[4068]; /* for the library; leave them unchanged */
} mxlGrainInfo;

/* A contiguous range of `size` bytes. */
typedef struct mxlBufferSlice_t {
    const void *pointer;
    size_t size;
} mxlBufferSlice;

/* A window of one channel. The second fragment is empty unless the window wraps round the ring. */
typedef struct mxlWrappedBufferSlice_t {
    mxlBufferSlice fragments[2];
} mxlWrappedBufferSlice;

/*
 * The same window in each of `count` channels. `base` is channel 0, and the fragments of channel c
 * lie c * stride bytes after those.
 */
typedef struct mxlWrappedMultiBufferSlice_t {
    mxlWrappedBufferSlice base;
    size_t stride;
    size_t count;
} mxlWrappedMultiBufferSlice;

/* The writable forms of the three types above. */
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

/* One entry of an event flow: a whole event, or a fragment of a larger one. 512 bytes. */
typedef struct mxlEventInfo_t {
    uint32_t version;       /* 1 */
    uint32_t size;          /* of this structure */
    uint64_t timestamp;     /* TAI nanoseconds, from the writer; never less than the last entry's */
    uint32_t flags;         /* 0 */
    uint32_t registryType;  /* an mxlEventRegistryType */
    char dataItemType[256]; /* what the payload is. A name that fills the array has no NUL */
    uint32_t eventSize;     /* bytes in this entry's payload, which may be 0 */
    uint32_t offset;        /* where those bytes belong in the whole event */
    uint8_t complete;       /* 0 if the event goes on in the next entry, else 1 */
    uint8_t reserved[215];
    uint64_t
        index; /* the entry's place in the queue, from 0. A read sets it; a commit ignores it */
} mxlEventInfo;

/* Any number of threads may use one reader at once, except to read events. */
typedef struct mxlFlowReader_t *mxlFlowReader;

/* A writer has one grain or window open at a time, so use it from one thread at a time. */
typedef struct mxlFlowWriter_t *mxlFlowWriter;

/* Several threads may wait on a group at once, but not while a reader is added or removed. */
typedef struct mxlFlowSynchronizationGroup_t *mxlFlowSynchronizationGroup;

/* ---- Flows of a domain. A `flowId` is a UUID as text, in either case. ---- */

/*
 * Creates the flow that `flowDef` defines, and allocates all its memory. `flowDef` is an NMOS IS-04
 * flow, as JSON. If a flow with that id and format exists, the writer joins it. If one exists with
 * another format and has no live writer, it is replaced. `*created` tells whether the flow is new.
 *
 * An instance has one writer for each flow. Asking again gives the same handle, which must then be
 * released once more.
 *
 * `options` is NULL, "" or a JSON object with maxCommitBatchSizeHint and maxSyncBatchSizeHint (see
 * mxl/flowinfo.h), which apply only to a new flow, and keepFiles (see weft/flow.h).
 * `configInfo` and `created` may be NULL.
 *
 *   MXL_ERR_INVALID_ARG        the definition, or the domain's options.json, is not usable
 *   MXL_ERR_CONFLICT           the flow has a live writer, and another format
 *   MXL_ERR_FLOW_INVALID       the flow has a live writer, and its files are damaged
 *   MXL_ERR_PERMISSION_DENIED  the domain or the flow cannot be written
 *   MXL_ERR_TIMEOUT            another process has kept the flow locked for 5 s
 *   MXL_ERR_UNKNOWN            bad options, a full domain, or a resource limit of the process
 *
 * A failed call leaves nothing in the domain.
 */
MXL_EXPORT mxlStatus mxlCreateFlowWriter(mxlInstance instance, const char *flowDef,
                                         const char *options, mxlFlowWriter *writer,
                                         mxlFlowConfigInfo *configInfo, bool *created);

/*
 * Releases a writer. If it was the flow's last one, in any process, the flow is removed, unless the
 * writer has the option keepFiles (see weft/flow.h).
 */
MXL_EXPORT mxlStatus mxlReleaseFlowWriter(mxlInstance instance, mxlFlowWriter writer);

/*
 * Opens a flow for reading. The domain may be read-only. `options` is not used.
 *
 * Asking again for the same flow gives the same handle, which must then be released once more. If
 * the flow has been replaced in the meantime, you get a new handle, for the new flow.
 *
 *   MXL_ERR_FLOW_NOT_FOUND     no writer has created the flow yet: try again later
 *   MXL_ERR_FLOW_INVALID       the flow's files are damaged
 *   MXL_ERR_PERMISSION_DENIED  the flow's files cannot be read
 */
MXL_EXPORT mxlStatus mxlCreateFlowReader(mxlInstance instance, const char *flowId,
                                         const char *options, mxlFlowReader *reader);

/*
 * Releases a reader. The last release of a handle removes it from its synchronization groups, and
 * invalidates the pointers that it returned.
 */
MXL_EXPORT mxlStatus mxlReleaseFlowReader(mxlInstance instance, mxlFlowReader reader);

/* Tells whether any process has a writer of the flow, even one that commits nothing. */
MXL_EXPORT mxlStatus mxlIsFlowActive(mxlInstance instance, const char *flowId, bool *isActive);

/*
 * Copies the flow's definition into `buffer`, with a terminating NUL, and sets `*bufferSize` to the
 * number of bytes that this takes. If `buffer` is NULL or `*bufferSize` is too small, it only sets
 * the size, and returns MXL_ERR_INVALID_ARG.
 */
MXL_EXPORT mxlStatus mxlGetFlowDef(mxlInstance instance, const char *flowId, char *buffer,
                                   size_t *bufferSize);

/* These copy the flow's header: all of it, its fixed part, or its changing part. */
MXL_EXPORT mxlStatus mxlFlowReaderGetInfo(mxlFlowReader reader, mxlFlowInfo *info);
MXL_EXPORT mxlStatus mxlFlowReaderGetConfigInfo(mxlFlowReader reader, mxlFlowConfigInfo *info);
MXL_EXPORT mxlStatus mxlFlowReaderGetRuntimeInfo(mxlFlowReader reader, mxlFlowRuntimeInfo *info);

/* ---- Reading grains ---- */

/*
 * Waits up to `timeoutNs` until grain `index` has `minValidSlices` slices or is flagged invalid.
 * Signals do not interrupt the wait.
 *
 * `*payload` points into the ring and is read-only. The writer overwrites it when the ring wraps
 * round. To learn whether that happened while you used it, see weft_flow_read_begin().
 *
 * A grain that was skipped or lost is flagged invalid to a read of some of its slices. To a read of
 * all of them it is too late, or too early while it is the head.
 *
 *   MXL_STATUS_OK                   use the grain, unless `grain->flags` says that it is invalid
 *   MXL_ERR_OUT_OF_RANGE_TOO_EARLY  the timeout passed: ask again
 *   MXL_ERR_OUT_OF_RANGE_TOO_LATE   the grain is gone: try the next, or continue from the head
 *   MXL_ERR_FLOW_INVALID            the flow was removed or replaced: create a new reader
 */
MXL_EXPORT mxlStatus mxlFlowReaderGetGrainSlice(mxlFlowReader reader, uint64_t index,
                                                uint16_t minValidSlices, uint64_t timeoutNs,
                                                mxlGrainInfo *grain, uint8_t **payload);

/* Like mxlFlowReaderGetGrainSlice(), but waits for the whole grain. */
MXL_EXPORT mxlStatus mxlFlowReaderGetGrain(mxlFlowReader reader, uint64_t index, uint64_t timeoutNs,
                                           mxlGrainInfo *grain, uint8_t **payload);

/* Like the two calls above, but these return at once. */
MXL_EXPORT mxlStatus mxlFlowReaderGetGrainSliceNonBlocking(mxlFlowReader reader, uint64_t index,
                                                           uint16_t minValidSlices,
                                                           mxlGrainInfo *grain, uint8_t **payload);
MXL_EXPORT mxlStatus mxlFlowReaderGetGrainNonBlocking(mxlFlowReader reader, uint64_t index,
                                                      mxlGrainInfo *grain, uint8_t **payload);

/* ---- Writing grains: open, fill the payload, set `validSlices` and `flags`, commit ---- */

/*
 * Opens grain `index` for writing, and closes any other grain that this writer has open.
 *
 * If the slot already holds this grain, `grain` gets its current `flags` and `validSlices`.
 * Otherwise both are 0, and the slot's old grain is no longer available to readers. The payload is
 * not cleared.
 *
 * If `index` is older than the whole ring, the ring is emptied and restarts there, as it must after
 * the clock has stepped back. That is refused with MXL_ERR_OUT_OF_RANGE_TOO_LATE if another writer
 * or a target is filling the flow.
 */
MXL_EXPORT mxlStatus mxlFlowWriterOpenGrain(mxlFlowWriter writer, uint64_t index,
                                            mxlGrainInfo *grain, uint8_t **payload);

/*
 * Publishes the open grain with the `flags` and `validSlices` of `grain`, and wakes readers. The
 * head moves up to this grain, and any indices that it skips become gaps. The grain stays
 * open for further commits until all its slices are valid. A data grain also keeps its
 * `grainSize`, if that is no more than opening it gave.
 *
 *   MXL_ERR_INVALID_ARG            `grain->index` is not open, or `validSlices` is too large
 *   MXL_ERR_OUT_OF_RANGE_TOO_LATE  another grain has taken the slot since it was opened
 */
MXL_EXPORT mxlStatus mxlFlowWriterCommitGrain(mxlFlowWriter writer, const mxlGrainInfo *grain);

/* Closes the open grain, if there is one. Slices that were already committed stay. */
MXL_EXPORT mxlStatus mxlFlowWriterCancelGrain(mxlFlowWriter writer);

/*
 * Copies the header in the slot of `index`, and changes nothing. The slot may hold another grain,
 * so check `grain->index`.
 */
MXL_EXPORT mxlStatus mxlFlowWriterGetGrainInfo(mxlFlowWriter writer, uint64_t index,
                                               mxlGrainInfo *grain);

/* ---- Reading samples ---- */

/* Gives the number of samples behind the head that can be read, which is half the ring. */
MXL_EXPORT mxlStatus mxlFlowReaderGetMaxReadLengthSamples(mxlFlowReader reader,
                                                          size_t *maxReadLength);

/*
 * Waits up to `timeoutNs` until the head reaches `index`, and points `window` at the samples [index
 * - count, index) in the ring. Signals do not interrupt the wait. The statuses are those of
 * mxlFlowReaderGetGrainSlice(). The read is too late if any part of the window is more than half
 * the ring behind the head.
 */
MXL_EXPORT mxlStatus mxlFlowReaderGetSamples(mxlFlowReader reader, uint64_t index, size_t count,
                                             uint64_t timeoutNs,
                                             mxlWrappedMultiBufferSlice *window);

/* Like mxlFlowReaderGetSamples(), but returns at once. */
MXL_EXPORT mxlStatus mxlFlowReaderGetSamplesNonBlocking(mxlFlowReader reader, uint64_t index,
                                                        size_t count,
                                                        mxlWrappedMultiBufferSlice *window);

/* ---- Writing samples: open, fill the window, commit ---- */

/* Gives the length of the longest window that can be opened, which is half the ring. */
MXL_EXPORT mxlStatus mxlFlowWriterGetMaxWriteLengthSamples(mxlFlowWriter writer,
                                                           size_t *maxWriteLength);

/*
 * Opens the samples [index - count, index) for writing, and closes any window that is open.
 *
 * Samples that were skipped since the last commit become silence. If the gap is longer than half
 * the ring, the new window would overwrite samples that readers can still read. The head therefore
 * advances into the silence at once, without waiting for the commit, so that reading the samples
 * that are about to be overwritten gives MXL_ERR_OUT_OF_RANGE_TOO_LATE.
 *
 *   MXL_ERR_INVALID_ARG            `count` is more than half the ring
 *   MXL_ERR_OUT_OF_RANGE_TOO_LATE  the window is too old; see mxlFlowWriterOpenGrain()
 */
MXL_EXPORT mxlStatus mxlFlowWriterOpenSamples(mxlFlowWriter writer, uint64_t index, size_t count,
                                              mxlMutableWrappedMultiBufferSlice *window);

/*
 * Publishes and closes the open window, moves the head up to its end, and wakes readers. Returns
 * MXL_ERR_INVALID_ARG if no window is open.
 */
MXL_EXPORT mxlStatus mxlFlowWriterCommitSamples(mxlFlowWriter writer);

/* Closes the open window, if any, without committing it. */
MXL_EXPORT mxlStatus mxlFlowWriterCancelSamples(mxlFlowWriter writer);

/* ---- Reading events ---- */

/*
 * Takes the reader's next entry, and waits up to `timeoutNs` for one. A new reader starts at the
 * oldest entry in the ring. `*payload` is the reader's own copy, which lasts until its next read.
 * A failure changes neither `*event` nor `*payload`.
 *
 * The position belongs to the reader, and an instance has one reader for each flow. So each thread
 * that wants all the entries needs an instance of its own.
 *
 *   MXL_ERR_OUT_OF_RANGE_TOO_EARLY  no entry came in time
 *   MXL_ERR_OUT_OF_RANGE_TOO_LATE   entries were lost, and the reader has moved past them. Drop any
 *                                   unfinished event and read again; `index` then shows how many
 *   MXL_ERR_FLOW_INVALID            the entry is damaged, or the flow has been removed or replaced
 *                                   and all its entries have been read
 */
MXL_EXPORT mxlStatus mxlFlowReaderGetEvent(mxlFlowReader reader, uint64_t timeoutNs,
                                           mxlEventInfo *event, uint8_t **payload);

/* The same with a timeout of 0. */
MXL_EXPORT mxlStatus mxlFlowReaderGetEventNonBlocking(mxlFlowReader reader, mxlEventInfo *event,
                                                      uint8_t **payload);

/* ---- Writing events: open, fill the payload, commit. A flow must have only one writer ---- */

/*
 * Sets `*event` to an empty, complete event, and gives a buffer of eventPayloadSize bytes that no
 * reader sees. The buffer is not cleared. Returns MXL_ERR_INVALID_ARG if an entry is open already.
 */
MXL_EXPORT mxlStatus mxlFlowWriterOpenEvent(mxlFlowWriter writer, mxlEventInfo *event,
                                            uint8_t **payload);

/*
 * Appends the open entry to the queue, and wakes readers. After a failure the entry is still open.
 * Commit the fragments of an event one after another, with no other event between them.
 *
 *   MXL_ERR_INVALID_ARG            no entry is open; `version`, `size` or `flags` was changed;
 *                                  `eventSize` is too large; or the timestamp goes back
 *   MXL_ERR_FLOW_INVALID           another writer has taken the entry's place in the queue
 *   MXL_ERR_OUT_OF_RANGE_TOO_LATE  the flow has used up its 63-bit indices
 */
MXL_EXPORT mxlStatus mxlFlowWriterCommitEvent(mxlFlowWriter writer, const mxlEventInfo *event);

/* Drops the open entry. Returns MXL_ERR_INVALID_ARG if there is none. */
MXL_EXPORT mxlStatus mxlFlowWriterCancelEvent(mxlFlowWriter writer);

/* ---- Waiting for one moment in several flows ---- */

/*
 * A synchronization group lets a program wait until several flows, such as a camera's video and
 * audio, have all reached the same time. It starts empty, and takes readers of the same instance.
 * Releasing a group does not release its readers.
 */
MXL_EXPORT mxlStatus mxlCreateFlowSynchronizationGroup(mxlInstance instance,
                                                       mxlFlowSynchronizationGroup *group);
MXL_EXPORT mxlStatus mxlReleaseFlowSynchronizationGroup(mxlInstance instance,
                                                        mxlFlowSynchronizationGroup group);

/* Adds a reader of video, audio or data. The group will wait for whole grains, or for samples. */
MXL_EXPORT mxlStatus mxlFlowSynchronizationGroupAddReader(mxlFlowSynchronizationGroup group,
                                                          mxlFlowReader reader);

/*
 * Adds a reader of a video or data flow. The group will wait for only `minValidSlices` slices of
 * each grain. Adding a reader again, with either call, only changes how many slices are awaited.
 */
MXL_EXPORT mxlStatus mxlFlowSynchronizationGroupAddPartialGrainReader(
    mxlFlowSynchronizationGroup group, mxlFlowReader reader, uint16_t minValidSlices);

/* Removes a reader from the group. It is no error if the reader was not in it. */
MXL_EXPORT mxlStatus mxlFlowSynchronizationGroupRemoveReader(mxlFlowSynchronizationGroup group,
                                                             mxlFlowReader reader);

/*
 * Waits until every flow of the group has reached the index nearest to `timestamp`, for at most
 * `timeoutNs` in total. A flow that has already overwritten that index counts as having reached it,
 * and reading it will give MXL_ERR_OUT_OF_RANGE_TOO_LATE. The wait fails as a read does, with
 * MXL_ERR_OUT_OF_RANGE_TOO_EARLY or MXL_ERR_FLOW_INVALID.
 */
MXL_EXPORT mxlStatus mxlFlowSynchronizationGroupWaitForDataAt(mxlFlowSynchronizationGroup group,
                                                              uint64_t timestamp,
                                                              uint64_t timeoutNs);

#ifdef __cplusplus
}
#endif

#endif
