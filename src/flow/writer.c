/* The mxlFlowWriter calls. They check their arguments, and leave the rest to grains.c, samples.c
 * and events.c. */
#include "flow/writer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <weft/flow.h>

#include "base/log.h"
#include "flow/damage.h"
#include "flow/epoch.h"
#include "flow/events.h"
#include "flow/grains.h"
#include "flow/samples.h"
#include "flow/storage.h"
#include "format/definition.h"

#define NOTHING_OPEN MXL_UNDEFINED_INDEX

static void destroy(mxlInstance instance, struct handle *handle)
{
    mxlFlowWriter writer = CONTAINER_OF(handle, struct mxlFlowWriter_t, handle);

    (void)instance;
    watcher_remove(&writer->watch);
    writer_lock_release(&writer->lock);
    free(writer->event_payload);
    free(writer);
}

void writer_take_ring(mxlFlowWriter writer, bool is_sole)
{
    struct weft_ring *ring = writer->lock.ring;

    writer->open_index = NOTHING_OPEN;
    writer->own_head = is_sole ? ring_head(ring) : MXL_UNDEFINED_INDEX;
    if (ring->is_bare)
        return;
    if (ring->shape.storage == STORAGE_EVENTS)
        events_join(ring, is_sole);
    else
        epoch_join(ring, is_sole);
    if (ring->storage->has_access)
        watcher_add(&writer->watch, ring);
}

static mxlStatus make_writer(mxlInstance instance, const struct flow_request *request,
                             struct handle **handle, bool *created)
{
    mxlFlowWriter writer = calloc(1, sizeof *writer);
    if (!writer)
        return FAIL_NO_MEMORY();

    const mxlStatus status = writer_lock_acquire(&writer->lock, instance->domain, request, created);
    if (status != MXL_STATUS_OK) {
        free(writer);
        return status;
    }
    struct weft_ring *ring = writer->lock.ring;
    const uint32_t commit_batch = ring->config.common.maxCommitBatchSizeHint;

    writer->handle.ring = ring;
    writer->handle.destroy = destroy;
    const bool is_sole = *created || writer_lock_is_sole(&writer->lock);
    /* Whoever takes a flow over decides whether it is a placeholder. */
    if (is_sole && ring->is_bare != (ring_demand(ring) != WEFT_DEMAND_IGNORED))
        SHARED_STORE(ring->data->weft.demand,
                     ring->is_bare ? WEFT_DEMAND_LINGERING : WEFT_DEMAND_IGNORED);
    writer_take_ring(writer, is_sole);
    if (request->options.sync_batch > commit_batch)
        writer->may_gather = request->options.sync_batch - commit_batch;
    *handle = &writer->handle;
    return MXL_STATUS_OK;
}

struct acquisition {
    LIST_ENTRY(acquisition) link;
    const uint8_t *id;
};

static bool is_being_acquired(mxlInstance instance, const uint8_t id[16])
{
    const struct acquisition *acquisition;

    LIST_FOREACH (acquisition, &instance->acquisitions, link)
        if (memcmp(acquisition->id, id, 16) == 0)
            return true;
    return false;
}

/* Needs the instance's lock. It lets go of that meanwhile, since a large flow takes seconds. */
static mxlStatus add_writer(mxlInstance instance, const struct flow_request *request,
                            struct handle **handle, bool *created)
{
    struct acquisition acquisition = {.id = request->shape.id};

    LIST_INSERT_HEAD(&instance->acquisitions, &acquisition, link);
    pthread_mutex_unlock(&instance->lock);
    const mxlStatus status = make_writer(instance, request, handle, created);
    pthread_mutex_lock(&instance->lock);
    LIST_REMOVE(&acquisition, link);
    pthread_cond_broadcast(&instance->has_acquired);
    if (status == MXL_STATUS_OK)
        LIST_INSERT_HEAD(&instance->writers, *handle, link);
    return status;
}

static mxlStatus get_writer(mxlInstance instance, const char *definition, const char *options,
                            mxlFlowWriter *writer, bool *created)
{
    struct flow_request request = {.definition = definition};

    if (!definition_parse(definition, request.shape.id, &request.shape.format))
        return MXL_ERR_INVALID_ARG;
    /* The SDK's tests pin this status. */
    if (!options_parse_writer(options, &request.options))
        return MXL_ERR_UNKNOWN;

    pthread_mutex_lock(&instance->lock);
    while (is_being_acquired(instance, request.shape.id))
        pthread_cond_wait(&instance->has_acquired, &instance->lock);
    struct handle *handle = instance_find(&instance->writers, request.shape.id);
    const mxlStatus status = handle ? writer_lock_check_format(handle->ring, &request.shape)
                                    : add_writer(instance, &request, &handle, created);
    if (status == MXL_STATUS_OK) {
        handle->uses++;
        *writer = CONTAINER_OF(handle, struct mxlFlowWriter_t, handle);
        (*writer)->lock.keeps_files |= request.options.keep_files;
    }
    pthread_mutex_unlock(&instance->lock);
    return status;
}

mxlStatus mxlCreateFlowWriter(mxlInstance instance, const char *flowDef, const char *options,
                              mxlFlowWriter *writer, mxlFlowConfigInfo *configInfo, bool *created)
{
    bool is_new = false;

    if (!instance || !flowDef || !writer)
        return FAIL_NULL(!instance ? "instance" : !flowDef ? "flowDef" : "writer");

    const mxlStatus status = get_writer(instance, flowDef, options, writer, &is_new);
    if (status != MXL_STATUS_OK) {
        weft_log(WEFT_LOG_INFO, "%s", weft_last_error());
        return status;
    }
    if (configInfo)
        *configInfo = (*writer)->handle.ring->config;
    if (created)
        *created = is_new;
    return MXL_STATUS_OK;
}

mxlStatus mxlReleaseFlowWriter(mxlInstance instance, mxlFlowWriter writer)
{
    if (!instance)
        return FAIL_NULL("instance");
    return instance_release(instance, &instance->writers, writer, "writer");
}

#define FAIL_NO_WRITER() FAIL(MXL_ERR_INVALID_FLOW_WRITER, "writer is NULL")
#define FAIL_PLACEHOLDER() FAIL(MXL_ERR_INVALID_STATE, "the flow is a placeholder")
#define FAIL_UNDEFINED_INDEX() FAIL(MXL_ERR_INVALID_ARG, "the index is MXL_UNDEFINED_INDEX")

mxlStatus weft_ring_of_writer(mxlFlowWriter writer, struct weft_ring **ring)
{
    if (!writer)
        return FAIL_NO_WRITER();
    if (writer->handle.ring->is_bare)
        return FAIL_PLACEHOLDER();
    *ring = ring_hold(writer->handle.ring);
    return MXL_STATUS_OK;
}

mxlStatus weft_flow_writer_check(mxlFlowWriter writer)
{
    if (!writer)
        return FAIL_NO_WRITER();

    if (damage_search(writer->handle.ring, true) != MXL_STATUS_OK)
        return MXL_ERR_FLOW_INVALID;
    const enum ring_presence presence = ring_presence_to_writer(writer->handle.ring);
    if (presence != RING_CURRENT)
        return wait_fail_gone(writer->handle.ring, presence);
    return writer_lock_is_sole(&writer->lock)
               ? MXL_STATUS_OK
               : FAIL(MXL_ERR_CONFLICT, "the flow has another writer");
}

mxlStatus weft_flow_writer_conceal(mxlFlowWriter writer, uint64_t index, const uint8_t *slate,
                                   bool repeats, uint64_t *count)
{
    if (!writer)
        return FAIL_NO_WRITER();

    struct weft_ring *ring = writer->handle.ring;
    const bool has_grains = ring->shape.storage == STORAGE_DISCRETE;
    if (ring->shape.storage == STORAGE_EVENTS)
        return FAIL(MXL_ERR_INVALID_FLOW_WRITER, "events cannot be made up");
    if (ring->is_bare)
        return FAIL_PLACEHOLDER();
    if (!count || (has_grains && !slate))
        return FAIL_NULL(count ? "slate" : "count");
    if (index == MXL_UNDEFINED_INDEX)
        return FAIL_UNDEFINED_INDEX();

    /* A flow that has never had media has nothing to carry on from. */
    *count = 0;
    pthread_mutex_lock(&ring->lock);
    const bool has_claims = ring->has_claims,
               is_due = ring_head(ring) > 0 && index >= ring_head(ring);
    if (!has_claims && is_due)
        *count =
            has_grains ? grains_conceal(ring, index, slate, repeats) : samples_conceal(ring, index);
    pthread_mutex_unlock(&ring->lock);
    if (has_claims)
        return FAIL(MXL_ERR_INVALID_STATE,
                    "the flow's target takes remote writes; set \"remoteWrite\" to false");
    if (is_due) {
        wait_note_write(ring);
        wait_wake_readers(ring);
    }
    return damage_or(ring, MXL_STATUS_OK);
}

/* ---- What grains and samples have in common ---- */

static mxlStatus check_kind(mxlFlowWriter writer, enum flow_storage storage)
{
    if (!writer)
        return FAIL_NO_WRITER();
    if (writer->handle.ring->shape.storage != storage)
        return FAIL(MXL_ERR_INVALID_FLOW_WRITER, "the writer's flow has no %s",
                    storage_ops(storage)->units);
    if (writer->handle.ring->is_bare)
        return FAIL_PLACEHOLDER();
    return damage_or(writer->handle.ring, MXL_STATUS_OK);
}

/*
 * A writer that opens an index behind the ring has had its clock stepped, or has started another
 * clip. It may begin a new epoch there if nobody else is writing. Its lock can tell that, unless
 * the program holds a second one, as Go's do; so a head that nobody else has moved tells it too. A
 * writer whose ring the network fills is merely late.
 */
static void step_back_if_alone(mxlFlowWriter writer, uint64_t first)
{
    struct weft_ring *ring = writer->handle.ring;

    if (ring->is_fed ||
        (ring_head(ring) != writer->own_head && !writer_lock_is_sole(&writer->lock)))
        return;
    ring->own_epoch = weft_ring_new_epoch();
    epoch_rewind(ring, (struct weft_slot_key){ring->own_epoch, first});
    writer->own_head = ring_head(ring);
}

/* Needs the ring's lock. */
static void note_commit(mxlFlowWriter writer, uint64_t index)
{
    writer->own_head = MAX(writer->own_head, index);
}

static mxlStatus check_opening(mxlFlowWriter writer, enum flow_storage storage, uint64_t index)
{
    const mxlStatus status = check_kind(writer, storage);

    if (status == MXL_STATUS_OK && index == MXL_UNDEFINED_INDEX)
        return FAIL_UNDEFINED_INDEX();
    return status;
}

static void note_opening(mxlFlowWriter writer, uint64_t index, mxlStatus status)
{
    writer->open_index = status == MXL_STATUS_OK ? index : NOTHING_OPEN;
    writer->open_rewinds = writer->handle.ring->rewinds;
}

static mxlStatus check_committing(mxlFlowWriter writer)
{
    damage_probe(writer->handle.ring, writer->open_index);
    if (damage_or(writer->handle.ring, MXL_STATUS_OK) != MXL_STATUS_OK)
        return MXL_ERR_FLOW_INVALID;
    if (writer->open_rewinds == writer->handle.ring->rewinds)
        return MXL_STATUS_OK;
    return FAIL(MXL_ERR_OUT_OF_RANGE_TOO_LATE,
                "the flow's index has gone back since %" PRIu64 " was opened", writer->open_index);
}

static mxlStatus cancel(mxlFlowWriter writer, enum flow_storage storage)
{
    const mxlStatus status = check_kind(writer, storage);

    if (status == MXL_STATUS_OK)
        writer->open_index = NOTHING_OPEN;
    return status;
}

/* ---- Grains ---- */

mxlStatus mxlFlowWriterGetGrainInfo(mxlFlowWriter writer, uint64_t index, mxlGrainInfo *grain)
{
    if (!grain)
        return FAIL_NULL("grain");
    const mxlStatus status = check_kind(writer, STORAGE_DISCRETE);
    if (status != MXL_STATUS_OK)
        return status;

    struct weft_ring *ring = writer->handle.ring;
    pthread_mutex_lock(&ring->lock);
    grains_get_info(ring, index, grain);
    pthread_mutex_unlock(&ring->lock);
    return MXL_STATUS_OK;
}

mxlStatus mxlFlowWriterOpenGrain(mxlFlowWriter writer, uint64_t index, mxlGrainInfo *grain,
                                 uint8_t **payload)
{
    if (!grain || !payload)
        return FAIL_NULL(grain ? "payload" : "grain");
    mxlStatus status = check_opening(writer, STORAGE_DISCRETE, index);
    if (status != MXL_STATUS_OK)
        return status;

    struct weft_ring *ring = writer->handle.ring;
    pthread_mutex_lock(&ring->lock);
    if (grains_passed(ring, index))
        step_back_if_alone(writer, index);
    status = damage_or(ring, grains_open(ring, index, grain));
    note_opening(writer, index, status);
    pthread_mutex_unlock(&ring->lock);

    if (status == MXL_STATUS_OK)
        *payload = grains_payload(ring, index);
    return status;
}

mxlStatus mxlFlowWriterCommitGrain(mxlFlowWriter writer, const mxlGrainInfo *grain)
{
    if (!grain)
        return FAIL_NULL("grain");
    mxlStatus status = check_kind(writer, STORAGE_DISCRETE);
    if (status != MXL_STATUS_OK)
        return status;
    if (writer->open_index == NOTHING_OPEN || grain->index != writer->open_index)
        return FAIL(MXL_ERR_INVALID_ARG, "grain %" PRIu64 " is not open", grain->index);

    struct weft_ring *ring = writer->handle.ring;
    pthread_mutex_lock(&ring->lock);
    status = check_committing(writer);
    if (status == MXL_STATUS_OK)
        status = damage_or(ring, grains_commit(ring, grain));
    if (status == MXL_STATUS_OK)
        note_commit(writer, grain->index);
    pthread_mutex_unlock(&ring->lock);
    if (status != MXL_STATUS_OK)
        return status;

    if (grain->validSlices == ring->shape.format.total_slices)
        writer->open_index = NOTHING_OPEN;
    wait_note_write(ring);
    wait_wake_readers(ring);
    return MXL_STATUS_OK;
}

mxlStatus mxlFlowWriterCancelGrain(mxlFlowWriter writer)
{
    return cancel(writer, STORAGE_DISCRETE);
}

/* ---- Samples ---- */

mxlStatus mxlFlowWriterGetMaxWriteLengthSamples(mxlFlowWriter writer, size_t *maxWriteLength)
{
    if (!maxWriteLength)
        return FAIL_NULL("maxWriteLength");

    const mxlStatus status = check_kind(writer, STORAGE_CONTINUOUS);
    if (status == MXL_STATUS_OK)
        *maxWriteLength = samples_reach(writer->handle.ring);
    return status;
}

mxlStatus mxlFlowWriterOpenSamples(mxlFlowWriter writer, uint64_t index, size_t count,
                                   mxlMutableWrappedMultiBufferSlice *window)
{
    const struct sample_range range = {index, count};

    if (!window)
        return FAIL_NULL("window");
    mxlStatus status = check_opening(writer, STORAGE_CONTINUOUS, index);
    if (status != MXL_STATUS_OK)
        return status;

    struct weft_ring *ring = writer->handle.ring;
    pthread_mutex_lock(&ring->lock);
    if (samples_passed(ring, range))
        step_back_if_alone(writer, index - MIN(index, count));
    status = damage_or(ring, samples_open(ring, range, window));
    writer->open_count = count;
    note_opening(writer, index, status);
    pthread_mutex_unlock(&ring->lock);
    return status;
}

mxlStatus mxlFlowWriterCommitSamples(mxlFlowWriter writer)
{
    mxlStatus status = check_kind(writer, STORAGE_CONTINUOUS);
    if (status != MXL_STATUS_OK)
        return status;
    if (writer->open_index == NOTHING_OPEN)
        return FAIL(MXL_ERR_INVALID_ARG, "no samples are open");

    struct weft_ring *ring = writer->handle.ring;
    const uint64_t index = writer->open_index;
    pthread_mutex_lock(&ring->lock);
    status = check_committing(writer);
    if (status == MXL_STATUS_OK) {
        samples_commit(ring, (struct sample_range){index, writer->open_count});
        note_commit(writer, index);
    }
    pthread_mutex_unlock(&ring->lock);
    writer->open_index = NOTHING_OPEN;
    if (status != MXL_STATUS_OK)
        return status;

    wait_note_write(ring);
    /* An index that went back wraps round to a large difference. */
    if (index - writer->woken_at > writer->may_gather) {
        writer->woken_at = index;
        wait_wake_readers(ring);
    }
    return damage_or(ring, MXL_STATUS_OK);
}

mxlStatus mxlFlowWriterCancelSamples(mxlFlowWriter writer)
{
    return cancel(writer, STORAGE_CONTINUOUS);
}

/* ---- Events ---- */

mxlStatus mxlFlowWriterOpenEvent(mxlFlowWriter writer, mxlEventInfo *event, uint8_t **payload)
{
    if (!event || !payload)
        return FAIL_NULL(event ? "payload" : "event");
    const mxlStatus status = check_kind(writer, STORAGE_EVENTS);
    if (status != MXL_STATUS_OK)
        return status;
    if (writer->has_open_event)
        return FAIL(MXL_ERR_INVALID_ARG, "an event is open already; commit or cancel it first");
    if (!writer->event_payload)
        writer->event_payload = calloc(1, writer->handle.ring->shape.format.grain_size);
    if (!writer->event_payload)
        return FAIL_NO_MEMORY();

    writer->has_open_event = true;
    *event = (mxlEventInfo){.version = LAYOUT_EVENT_VERSION,
                            .size = sizeof *event,
                            .complete = 1,
                            .index = MXL_UNDEFINED_INDEX};
    *payload = writer->event_payload;
    return MXL_STATUS_OK;
}

static mxlStatus check_open_event(mxlFlowWriter writer)
{
    const mxlStatus status = check_kind(writer, STORAGE_EVENTS);

    if (status == MXL_STATUS_OK && !writer->has_open_event)
        return FAIL(MXL_ERR_INVALID_ARG, "no event is open");
    return status;
}

mxlStatus mxlFlowWriterCommitEvent(mxlFlowWriter writer, const mxlEventInfo *event)
{
    if (!event)
        return FAIL_NULL("event");
    mxlStatus status = check_open_event(writer);
    if (status != MXL_STATUS_OK)
        return status;

    struct weft_ring *ring = writer->handle.ring;
    pthread_mutex_lock(&ring->lock);
    status = damage_or(ring, events_commit(ring, event, writer->event_payload));
    pthread_mutex_unlock(&ring->lock);
    if (status != MXL_STATUS_OK)
        return status;
    writer->has_open_event = false;
    wait_wake_readers(ring);
    return MXL_STATUS_OK;
}

mxlStatus mxlFlowWriterCancelEvent(mxlFlowWriter writer)
{
    const mxlStatus status = check_open_event(writer);

    if (status == MXL_STATUS_OK)
        writer->has_open_event = false;
    return status;
}
