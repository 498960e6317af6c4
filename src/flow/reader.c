/* The mxlFlowReader calls. They check their arguments, and leave the rest to grains.c, samples.c
 * and events.c. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "flow/damage.h"
#include "flow/events.h"
#include "flow/folder.h"
#include "flow/grains.h"
#include "flow/instance.h"
#include "flow/prompt.h"
#include "flow/samples.h"
#include "flow/storage.h"

/* How fine lastReadTime is. Each touch is a system call, and wakes a thread of the writer's. */
#define TOUCH_INTERVAL_NS NS_PER_MS
#define COARSE_INTERVAL_NS (500 * NS_PER_MS)

struct mxlFlowReader_t {
    struct handle handle;
    int access;            /* -1 for audio, and where the reader may not write */
    atomic_bool is_coarse; /* see weft_flow_coarsen() */
    _Atomic uint64_t next_touch;
    _Atomic uint64_t next_check;

    uint64_t next_event;
    uint8_t *event_payload; /* the copy that the last read returned */
};

static void destroy(mxlInstance instance, struct handle *handle)
{
    mxlFlowReader reader = CONTAINER_OF(handle, struct mxlFlowReader_t, handle);

    group_forget(instance, handle->ring);
    weft_ring_release(handle->ring);
    if (reader->access >= 0)
        close(reader->access);
    free(reader->event_payload);
    free(reader);
}

/* The files are opened one by one, so they are one flow's only if the same flow is there after. */
static mxlStatus open_whole(const char *domain, const uint8_t id[16], const char *folder,
                            enum ring_access access, struct weft_ring **ring)
{
    char data[PATH_MAX];

    const int before = folder_open_data(folder);
    if (before < 0)
        return errno == ENOENT || errno == ENOTDIR ? MXL_ERR_FLOW_NOT_FOUND
                                                   : status_of_errno("open", folder);

    mxlStatus status = ring_open(domain, id, folder, access, ring);
    if (!folder_names(folder_file(data, folder, LAYOUT_DATA), before))
        status = MXL_ERR_FLOW_NOT_FOUND;
    close(before);
    return status;
}

static mxlStatus start_at_oldest_event(mxlFlowReader reader)
{
    const struct weft_ring *ring = reader->handle.ring;

    reader->next_event = events_skip_lost(ring, 0);
    reader->event_payload = malloc(ring->shape.format.grain_size);
    return reader->event_payload ? MXL_STATUS_OK : FAIL_NO_MEMORY();
}

static mxlStatus add_reader(mxlInstance instance, const uint8_t id[16], enum ring_access access,
                            struct handle **handle)
{
    char folder[PATH_MAX], path[PATH_MAX];
    mxlFlowReader reader = calloc(1, sizeof *reader);

    if (!reader)
        return FAIL_NO_MEMORY();
    reader->handle.destroy = destroy;
    reader->access = -1;

    folder_of_flow(folder, instance->domain, id);
    mxlStatus status = open_whole(instance->domain, id, folder, access, &reader->handle.ring);
    const struct weft_ring *ring = reader->handle.ring;
    if (status == MXL_STATUS_OK && ring && !ring->is_bare && ring->shape.storage == STORAGE_EVENTS)
        status = start_at_oldest_event(reader);
    if (status != MXL_STATUS_OK) {
        destroy(instance, &reader->handle);
        return status;
    }
    reader->handle.is_private = ring && (ring->is_bare || ring->sentinel >= 0);
    if (!reader->handle.is_private)
        reader->access =
            open(folder_file(path, folder, LAYOUT_ACCESS), O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    *handle = &reader->handle;
    LIST_INSERT_HEAD(&instance->readers, *handle, link);
    return MXL_STATUS_OK;
}

static mxlStatus get_reader(mxlInstance instance, const char *flowId, enum ring_access access,
                            mxlFlowReader *reader)
{
    uint8_t id[16];

    mxlStatus status = instance_parse_id(instance, flowId, id);
    if (status != MXL_STATUS_OK)
        return status;
    if (!reader)
        return FAIL_NULL("reader");

    pthread_mutex_lock(&instance->lock);
    struct handle *handle = instance_find(&instance->readers, id);
    if (handle && access != RING_READ && ring_demand(handle->ring) != WEFT_DEMAND_IGNORED)
        handle = NULL;
    if (!handle)
        status = add_reader(instance, id, access, &handle);
    if (handle) {
        handle->uses++;
        *reader = CONTAINER_OF(handle, struct mxlFlowReader_t, handle);
    }
    pthread_mutex_unlock(&instance->lock);
    return status == MXL_ERR_FLOW_NOT_FOUND ? instance_fail_no_flow(instance, flowId) : status;
}

mxlStatus mxlCreateFlowReader(mxlInstance instance, const char *flowId, const char *options,
                              mxlFlowReader *reader)
{
    (void)options;
    return get_reader(instance, flowId, RING_READ, reader);
}

mxlStatus weft_flow_look(mxlInstance instance, const char *id, enum weft_look look,
                         mxlFlowReader *reader)
{
    return get_reader(instance, id, look == WEFT_LOOK_GLANCE ? RING_READ_GLANCE : RING_READ_HEADER,
                      reader);
}

enum weft_demand weft_flow_demand(mxlFlowReader reader)
{
    return ring_demand(reader->handle.ring);
}

bool weft_flow_is_same(mxlFlowReader a, mxlFlowReader b)
{
    return folder_same_file(&a->handle.ring->data_file, &b->handle.ring->data_file);
}

void weft_flow_coarsen(mxlFlowReader reader)
{
    reader->is_coarse = true;
}

mxlStatus mxlReleaseFlowReader(mxlInstance instance, mxlFlowReader reader)
{
    if (!instance)
        return FAIL_NULL("instance");
    return instance_release(instance, &instance->readers, reader, "reader");
}

#define FAIL_NO_READER() FAIL(MXL_ERR_INVALID_FLOW_READER, "reader is NULL")

mxlStatus weft_ring_of_reader(mxlFlowReader reader, struct weft_ring **ring)
{
    if (!reader)
        return FAIL_NO_READER();
    *ring = ring_hold(reader->handle.ring);
    return MXL_STATUS_OK;
}

/* ---- What a flow says of itself ---- */

mxlStatus mxlFlowReaderGetConfigInfo(mxlFlowReader reader, mxlFlowConfigInfo *info)
{
    if (!info)
        return FAIL_NULL("info");
    if (!reader)
        return FAIL_NO_READER();
    *info = reader->handle.ring->config;
    return MXL_STATUS_OK;
}

mxlStatus mxlFlowReaderGetRuntimeInfo(mxlFlowReader reader, mxlFlowRuntimeInfo *info)
{
    if (!info)
        return FAIL_NULL("info");
    if (!reader)
        return FAIL_NO_READER();

    const mxlFlowRuntimeInfo *shared = &reader->handle.ring->data->info.runtime;
    *info = (mxlFlowRuntimeInfo){
        .headIndex = SHARED_LOAD(shared->headIndex),
        .lastWriteTime = SHARED_LOAD(shared->lastWriteTime),
        .lastReadTime = SHARED_LOAD(shared->lastReadTime),
    };
    return damage_or(reader->handle.ring, MXL_STATUS_OK);
}

mxlStatus mxlFlowReaderGetInfo(mxlFlowReader reader, mxlFlowInfo *info)
{
    if (!info)
        return FAIL_NULL("info");
    if (!reader)
        return FAIL_NO_READER();
    *info = (mxlFlowInfo){
        .version = LAYOUT_FLOW_VERSION,
        .size = sizeof *info,
        .config = reader->handle.ring->config,
    };
    return mxlFlowReaderGetRuntimeInfo(reader, &info->runtime);
}

mxlStatus weft_flow_reader_check(mxlFlowReader reader)
{
    if (!reader)
        return FAIL_NO_READER();
    return damage_search(reader->handle.ring, false);
}

/* ---- Reading ---- */

static mxlStatus check_kind(mxlFlowReader reader, enum flow_storage storage)
{
    if (!reader)
        return FAIL_NO_READER();
    if (reader->handle.ring->shape.storage != storage)
        return FAIL(MXL_ERR_INVALID_FLOW_READER, "the reader's flow has no %s",
                    storage_ops(storage)->units);
    if (reader->handle.ring->is_bare)
        return FAIL(MXL_ERR_OUT_OF_RANGE_TOO_EARLY, "the flow is a placeholder, with no media");
    return MXL_STATUS_OK;
}

static uint64_t interval(mxlFlowReader reader, uint64_t usual)
{
    return atomic_load_explicit(&reader->is_coarse, memory_order_relaxed) ? COARSE_INTERVAL_NS
                                                                          : usual;
}

/*
 * What is left in a removed flow can still be read. Once it is replaced it cannot, or one who
 * always reads at the head would show the last picture for ever.
 */
static mxlStatus check_not_replaced(mxlFlowReader reader, uint64_t now)
{
    if (now < atomic_load_explicit(&reader->next_check, memory_order_relaxed))
        return MXL_STATUS_OK;

    const enum ring_presence presence = ring_presence(reader->handle.ring);
    if (presence == RING_REPLACED)
        return wait_fail_gone(reader->handle.ring, presence);
    atomic_store_explicit(&reader->next_check, now + interval(reader, WAIT_CHECK_INTERVAL_NS),
                          memory_order_relaxed);
    return MXL_STATUS_OK;
}

static void touch(mxlFlowReader reader, uint64_t now)
{
    if (reader->access < 0 || now < atomic_load_explicit(&reader->next_touch, memory_order_relaxed))
        return;
    atomic_store_explicit(&reader->next_touch, now + interval(reader, TOUCH_INTERVAL_NS),
                          memory_order_relaxed);
    futimens(reader->access, NULL);
}

static mxlStatus read_media(mxlFlowReader reader, uint64_t timeout_ns, wait_look *look,
                            void *wanted)
{
    struct wait wait = {.timeout_ns = timeout_ns};

    const mxlStatus status = wait_for(reader->handle.ring, &wait, look, wanted);
    if (status == MXL_ERR_FLOW_INVALID)
        atomic_store_explicit(&reader->next_check, 0, memory_order_relaxed);
    if (status != MXL_STATUS_OK)
        return status;

    /* The coarse clock is cheaper, and fine enough for all but touching. */
    const uint64_t now =
        clock_read_ns(reader->access >= 0 ? CLOCK_MONOTONIC : CLOCK_MONOTONIC_COARSE);
    touch(reader, now);
    return check_not_replaced(reader, now);
}

mxlStatus mxlFlowReaderGetGrainSlice(mxlFlowReader reader, uint64_t index, uint16_t minValidSlices,
                                     uint64_t timeoutNs, mxlGrainInfo *grain, uint8_t **payload)
{
    struct grain_request request = {.index = index, .min_slices = minValidSlices};

    if (!grain || !payload)
        return FAIL_NULL(grain ? "payload" : "grain");

    mxlStatus status = check_kind(reader, STORAGE_DISCRETE);
    if (status == MXL_STATUS_OK)
        status = read_media(reader, timeoutNs, grains_look, &request);
    if (status != MXL_STATUS_OK)
        return status;
    grains_describe(reader->handle.ring, &request.found, grain);
    *payload = grains_payload(reader->handle.ring, index);
    return MXL_STATUS_OK;
}

mxlStatus mxlFlowReaderGetGrain(mxlFlowReader reader, uint64_t index, uint64_t timeoutNs,
                                mxlGrainInfo *grain, uint8_t **payload)
{
    return mxlFlowReaderGetGrainSlice(reader, index, MXL_GRAIN_VALID_SLICES_ALL, timeoutNs, grain,
                                      payload);
}

mxlStatus mxlFlowReaderGetGrainSliceNonBlocking(mxlFlowReader reader, uint64_t index,
                                                uint16_t minValidSlices, mxlGrainInfo *grain,
                                                uint8_t **payload)
{
    return mxlFlowReaderGetGrainSlice(reader, index, minValidSlices, 0, grain, payload);
}

mxlStatus mxlFlowReaderGetGrainNonBlocking(mxlFlowReader reader, uint64_t index,
                                           mxlGrainInfo *grain, uint8_t **payload)
{
    return mxlFlowReaderGetGrain(reader, index, 0, grain, payload);
}

mxlStatus mxlFlowReaderGetMaxReadLengthSamples(mxlFlowReader reader, size_t *maxReadLength)
{
    if (!maxReadLength)
        return FAIL_NULL("maxReadLength");

    const mxlStatus status = check_kind(reader, STORAGE_CONTINUOUS);
    if (status == MXL_STATUS_OK)
        *maxReadLength = samples_reach(reader->handle.ring);
    return status;
}

mxlStatus mxlFlowReaderGetSamples(mxlFlowReader reader, uint64_t index, size_t count,
                                  uint64_t timeoutNs, mxlWrappedMultiBufferSlice *window)
{
    struct sample_range range = {index, count};

    if (!window)
        return FAIL_NULL("window");

    mxlStatus status = check_kind(reader, STORAGE_CONTINUOUS);
    if (status == MXL_STATUS_OK)
        status = read_media(reader, timeoutNs, samples_look, &range);
    if (status != MXL_STATUS_OK)
        return status;

    const mxlMutableWrappedMultiBufferSlice found = samples_window(reader->handle.ring, range);
    const mxlMutableBufferSlice *parts = found.base.fragments;
    *window = (mxlWrappedMultiBufferSlice){
        .base.fragments = {{parts[0].pointer, parts[0].size}, {parts[1].pointer, parts[1].size}},
        .stride = found.stride,
        .count = found.count,
    };
    return MXL_STATUS_OK;
}

mxlStatus mxlFlowReaderGetSamplesNonBlocking(mxlFlowReader reader, uint64_t index, size_t count,
                                             mxlWrappedMultiBufferSlice *window)
{
    return mxlFlowReaderGetSamples(reader, index, count, 0, window);
}

mxlStatus weft_flow_read_begin(mxlFlowReader reader, uint64_t index, size_t count,
                               weft_flow_view *view)
{
    if (!view)
        return FAIL_NULL("view");

    const mxlStatus status = check_kind(reader, count > 0 ? STORAGE_CONTINUOUS : STORAGE_DISCRETE);
    return status == MXL_STATUS_OK ? weft_ring_read_begin(reader->handle.ring, index, count, view)
                                   : status;
}

mxlStatus weft_flow_read_validate(mxlFlowReader reader, const weft_flow_view *view)
{
    if (!view)
        return FAIL_NULL("view");
    if (!reader)
        return FAIL_NO_READER();
    if (weft_ring_read_validate(reader->handle.ring, view))
        return MXL_STATUS_OK;
    return damage_or(reader->handle.ring, FAIL(MXL_ERR_OUT_OF_RANGE_TOO_LATE,
                                               "the media was overwritten while it was read"));
}

/* ---- Events ---- */

mxlStatus weft_flow_read_event(mxlFlowReader reader, uint64_t index, uint64_t timeoutNs,
                               mxlEventInfo *event, uint8_t *payload)
{
    struct weft_event found;

    if (!event)
        return FAIL_NULL("event");
    mxlStatus status = check_kind(reader, STORAGE_EVENTS);
    if (status == MXL_STATUS_OK)
        status = events_wait(reader->handle.ring, index, timeoutNs, &found, payload);
    if (status != MXL_STATUS_OK)
        return status;
    *event = found.info;
    touch(reader, clock_now_ns());
    return MXL_STATUS_OK;
}

mxlStatus mxlFlowReaderGetEvent(mxlFlowReader reader, uint64_t timeoutNs, mxlEventInfo *event,
                                uint8_t **payload)
{
    if (!event || !payload)
        return FAIL_NULL(event ? "payload" : "event");
    if (!reader)
        return FAIL_NO_READER();

    const mxlStatus status =
        weft_flow_read_event(reader, reader->next_event, timeoutNs, event, reader->event_payload);
    if (status == MXL_ERR_OUT_OF_RANGE_TOO_LATE)
        reader->next_event = events_skip_lost(reader->handle.ring, reader->next_event + 1);
    if (status != MXL_STATUS_OK)
        return status;
    reader->next_event++;
    *payload = reader->event_payload;
    return MXL_STATUS_OK;
}

mxlStatus mxlFlowReaderGetEventNonBlocking(mxlFlowReader reader, mxlEventInfo *event,
                                           uint8_t **payload)
{
    return mxlFlowReaderGetEvent(reader, 0, event, payload);
}
