/*
 * The target's half of the Fabrics API. A target receives one flow, from an initiator on either
 * Weft's protocol or the MXL SDK's.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/error.h"
#include "base/log.h"
#include "fabrics/endpoints.h"
#include "fabrics/instance.h"
#include "fabrics/lane_in.h"
#include "fabrics/link_status.h"
#include "fabrics/paths.h"
#include "fabrics/sdk/receiver.h"
#include "fabrics/weft/messages.h"
#include "link/listener.h"

struct mxlFabricsTarget_t {
    struct instance_member member;
    struct settings settings;
    struct weft_ring *ring;
    struct report report;
    struct inbox inbox;
    struct poller poller;
    struct ofi_pool *pool;
    struct listening_endpoints endpoints;

    struct link_memory payloads;
    struct listener *listener;
    struct path_member path;
    int nudge_fd; /* an eventfd, if it is one of several paths; or -1 */
    atomic_bool is_nudged;
    struct sdk_receiver *sdk; /* NULL if that protocol is not served */
    bool just_delivered;

    /* On a lane it has these, and no poller, endpoints or listener. */
    struct circuit_in *circuit;
    struct weft_lane_waker waker;
};

/* ---- The listener's hooks ---- */

static void wake(void *context)
{
    const struct weft_lane_waker *waker = &((mxlFabricsTarget)context)->waker;

    if (waker->wake)
        waker->wake(waker->context);
}

static bool check_format(void *context, const uint8_t *description, size_t size)
{
    return format_matches(((mxlFabricsTarget)context)->inbox.shape, description, size);
}

static bool admit(void *context)
{
    mxlFabricsTarget target = context;

    if (!inbox_reserve(&target->inbox))
        return false;
    sdk_receiver_shut(target->sdk);
    return true;
}

static void link_up(void *context, struct link_in *link, const struct link_params *params)
{
    mxlFabricsTarget target = context;
    const bool writes = params->writes && !target->path.receiver.merger;

    paths_attach(&target->path, link, writes, params->round_trip);
    report_connected(&target->report, writes ? WEFT_PATH_WRITE : WEFT_PATH_MESSAGES, params);
    wake(target);
}

static void link_down(void *context, const char *reason)
{
    mxlFabricsTarget target = context;

    if (target->path.receiver.link)
        report_state(&target->report, WEFT_LINK_LISTENING, reason);
    paths_detach(&target->path);
    inbox_unreserve(&target->inbox);
    sdk_receiver_reopen(target->sdk);
    wake(target);
}

static void refused(void *context, const char *peer, const char *reason)
{
    mxlFabricsTarget target = context;

    report_refusal(&target->report, peer, reason,
                   target->report.status.state != WEFT_LINK_CONNECTED);
    wake(target);
}

static const struct listener_hooks hooks = {check_format, admit, link_up, link_down, refused};

/* ---- Setting up ---- */

static void close_target(void *whole)
{
    mxlFabricsTarget target = whole;

    sdk_receiver_close(target->sdk);
    target->sdk = NULL;
    target->waker.wake = NULL;
    circuit_in_close(target->circuit);
    listener_close(target->listener);
    paths_leave(&target->path);
    if (target->nudge_fd >= 0)
        close(target->nudge_fd);
    free((void *)target->payloads.regions);
    endpoints_close(&target->endpoints);
    poller_close(&target->poller);
    weft_ring_release(target->ring);
}

/* Only the payload of video is written to, and not where two paths could write to one slot. */
static bool list_payloads(mxlFabricsTarget target)
{
    const struct weft_ring_shape *shape = target->inbox.shape;
    const uint32_t count =
        shape->format.kind == MXL_DATA_FORMAT_VIDEO && !target->path.receiver.merger
            ? shape->grain_count
            : 0;
    struct link_region *regions = calloc(count + 1, sizeof *regions);

    if (!regions)
        return FAIL(false, "out of memory");
    for (uint32_t slot = 0; slot < count; slot++)
        regions[slot] =
            (struct link_region){weft_ring_slot(target->ring, slot) + WEFT_GRAIN_PAYLOAD_OFFSET,
                                 shape->format.grain_size};
    target->payloads = (struct link_memory){.regions = regions, .count = count};
    return true;
}

static bool start_listener(mxlFabricsTarget target)
{
    struct listener_config config =
        endpoints_listener_config(&target->endpoints, &target->settings, &target->poller);

    config.message_size = message_size_for(target->inbox.shape);
    config.memory = &target->payloads;
    config.resources.pool = target->pool;
    config.hooks = &hooks;
    config.context = target;
    target->listener = listener_open(&config);
    return target->listener != NULL;
}

/* A target that cannot serve the SDK's protocol still works for Weft's initiators. */
static void serve_sdk_protocol(mxlFabricsTarget target, struct mxlFabricsTargetInfo_t *info)
{
    char segment[32];
    const struct ofi_channel_config config = {.provider = target->endpoints.provider,
                                              .poller = &target->poller,
                                              .queue_depth = target->settings.queue_depth,
                                              .port = target->endpoints.port,
                                              .segment = segment};

    snprintf(segment, sizeof segment, "%016" PRIx64, target->endpoints.identity.id);
    target->sdk = sdk_receiver_open(&config, &target->inbox, &target->report, info);
    if (!target->sdk)
        weft_log(WEFT_LOG_WARNING, "%s: only Weft's initiators can connect, not the MXL SDK's: %s",
                 target->report.name, weft_last_error());
}

static void nudge(void *context)
{
    mxlFabricsTarget target = context;

    if (target->waker.nudge) {
        target->waker.nudge(target->waker.context);
        return;
    }
    eventfd_write(target->nudge_fd, 1);
    atomic_store(&target->is_nudged, true);
}

static bool watch_nudges(mxlFabricsTarget target)
{
    if (!target->settings.is_path)
        return true;
    target->nudge_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    return target->nudge_fd >= 0 ? poller_watch_data(&target->poller, target->nudge_fd)
                                 : FAIL(false, "cannot make a descriptor to wait on: %m");
}

static mxlStatus open_flow(mxlFabricsTarget target, mxlFlowWriter writer)
{
    const mxlStatus status = weft_ring_of_writer(writer, &target->ring);
    if (status != MXL_STATUS_OK)
        return status;

    if (!inbox_init(&target->inbox, target->ring, &target->report.status))
        return MXL_ERR_INTERNAL;
    target->path.receiver.inbox = &target->inbox;
    report_init(&target->report, "target", target->inbox.shape, WEFT_LINK_LISTENING,
                clock_now_ns());
    target->path.nudge = nudge;
    target->path.context = target;
    if (target->settings.is_path &&
        !paths_join(&target->path, target->settings.mode, target->settings.priority))
        return MXL_ERR_INVALID_ARG;
    return list_payloads(target) ? MXL_STATUS_OK : MXL_ERR_INTERNAL;
}

static mxlStatus open_target(mxlFabricsTarget target, const mxlFabricsTargetConfig *config,
                             const char *options, mxlFabricsTargetInfo *info)
{
    struct mxlFabricsTargetInfo_t described = {0};
    mxlStatus status = settings_read(&config->interface, options, &target->settings);

    if (status != MXL_STATUS_OK)
        return status;
    if (!poller_open(&target->poller) || !watch_nudges(target))
        return MXL_ERR_INTERNAL;
    status = open_flow(target, config->writer);
    if (status != MXL_STATUS_OK)
        return status;

    status = endpoints_open(&target->endpoints, &target->settings, target->ring, &target->poller);
    if (status != MXL_STATUS_OK)
        return status;
    if (!start_listener(target))
        return MXL_ERR_INTERNAL;

    if (target->settings.sdk_protocol && target->inbox.shape->storage != STORAGE_EVENTS)
        serve_sdk_protocol(target, &described);
    endpoints_describe(&target->endpoints, &target->settings, &described);
    text_copy(target->report.status.provider, sizeof target->report.status.provider,
              target->settings.provider);
    *info = info_copy(&described);
    free(described.regions);
    return *info ? MXL_STATUS_OK : MXL_ERR_INTERNAL;
}

mxlStatus mxlFabricsCreateTarget(mxlFabricsInstance fabrics, mxlFabricsTarget *target)
{
    struct instance_member *member;

    if (!target)
        return FAIL(MXL_ERR_INVALID_ARG, "the place for the target is NULL");
    const mxlStatus status = member_create(fabrics, sizeof **target, close_target, &member);
    if (status == MXL_STATUS_OK)
        *target = (mxlFabricsTarget)member;
    return status;
}

mxlStatus mxlFabricsDestroyTarget(mxlFabricsInstance fabrics, mxlFabricsTarget target)
{
    return member_destroy(fabrics, (struct instance_member *)target);
}

static void begin_set_up(mxlFabricsTarget target)
{
    member_undo(&target->member);
    target->member.is_set_up = true;
    target->poller.fd = target->nudge_fd = -1;
    target->pool = instance_pool(target->member.instance);
    target->endpoints = ENDPOINTS_CLOSED;
}

mxlStatus mxlFabricsTargetSetup(mxlFabricsTarget target, const mxlFabricsTargetConfig *config,
                                const char *options, mxlFabricsTargetInfo *info)
{
    if (!target || !config || !info)
        return FAIL(MXL_ERR_INVALID_ARG,
                    "the target, its configuration or the place for its info is NULL");
    begin_set_up(target);

    const mxlStatus status = open_target(target, config, options, info);
    if (status != MXL_STATUS_OK)
        member_undo(&target->member);
    return status;
}

mxlStatus weft_lane_in_add(struct weft_lane_in *lane, mxlFabricsTarget target,
                           const mxlFabricsTargetConfig *config, const char *options,
                           struct weft_lane_waker waker)
{
    struct circuit_in_config circuit = {
        .memory = &target->payloads, .hooks = &hooks, .readable = wake, .context = target};

    begin_set_up(target);
    target->waker = waker;
    if (settings_read(&config->interface, options, &target->settings) == MXL_STATUS_OK &&
        open_flow(target, config->writer) == MXL_STATUS_OK) {
        memcpy(circuit.name, target->inbox.shape->id, sizeof circuit.name);
        target->circuit = circuit_in_open(lane_in_demux(lane), &circuit);
    }
    if (target->circuit)
        return MXL_STATUS_OK;
    member_undo(&target->member);
    return MXL_ERR_INTERNAL;
}

void weft_lane_set_priority(mxlFabricsTarget target, uint32_t priority)
{
    paths_set_priority(&target->path, priority);
}

bool weft_lane_in_stop(mxlFabricsTarget target)
{
    return !target->circuit || circuit_in_stop(target->circuit);
}

/* ---- Reading ---- */

static void sweep(mxlFabricsTarget target, uint64_t now)
{
    struct ofi_request request;

    /* The listener has reserved its own requests. One with no token is of the SDK's protocol. */
    while (ofi_passive_next(&target->endpoints.passive, &request)) {
        if (request.token == 0)
            sdk_receiver_take_request(target->sdk, &request, now);
        ofi_request_finish(&request);
    }
    listener_sweep(target->listener, now);
}

static bool receive(mxlFabricsTarget target, uint64_t now, struct arrival *arrival)
{
    static const char expelled[] = "it has fallen silent, and another path is taking over";
    const enum receiver_result result = paths_next(&target->path, now, arrival);

    if (result == RECEIVER_EXPELLED && target->circuit)
        circuit_in_drop(target->circuit, expelled);
    else if (result == RECEIVER_EXPELLED)
        listener_drop(target->listener, expelled);
    if (result == RECEIVER_FAULT) {
        weft_log(WEFT_LOG_WARNING, "%s: %s", target->report.name, weft_last_error());
        if (target->circuit)
            circuit_in_fail(target->circuit, weft_last_error());
        else
            listener_drop(target->listener, weft_last_error());
    }
    return result == RECEIVER_ARRIVAL;
}

static bool take(mxlFabricsTarget target, bool swept, uint64_t now, struct arrival *arrival)
{
    listener_poll(target->listener);
    return receive(target, now, arrival) || sdk_receiver_next(target->sdk, swept, now, arrival);
}

/* Looks for an arrival before it sweeps, for latency; but never twice in a row, so sweeps go on. */
static bool step(mxlFabricsTarget target, uint64_t now, struct arrival *arrival)
{
    if (target->circuit) {
        report_load(&target->report, circuit_in_load(target->circuit));
        report_tick(&target->report, now);
        return receive(target, now, arrival);
    }

    if (atomic_load_explicit(&target->is_nudged, memory_order_relaxed) &&
        atomic_exchange(&target->is_nudged, false))
        eventfd_read(target->nudge_fd, &(eventfd_t){0});

    const bool looked = !target->just_delivered;
    bool arrived = looked && take(target, false, now, arrival);

    if (!arrived) {
        const bool sweeps = poller_sweep_due(&target->poller, now, target->path.receiver.link);
        if (sweeps)
            sweep(target, now);
        listener_flush(target->listener, now);
        arrived = (sweeps || !looked) && take(target, sweeps, now, arrival);
    }
    if (!arrived)
        listener_flush(target->listener, now);
    report_tick(&target->report, now);
    target->just_delivered = arrived;
    return arrived;
}

static uint64_t next_deadline(mxlFabricsTarget target, uint64_t now)
{
    listener_flush(target->listener, now);

    const uint64_t listener = listener_deadline(target->listener, now);
    const uint64_t passive = ofi_passive_deadline(&target->endpoints.passive, now);
    const uint64_t sdk = sdk_receiver_deadline(target->sdk, now);
    return MIN(MIN(listener, target->inbox.events.deadline), MIN(passive, sdk));
}

/* `count` is NULL for a grain. */
static mxlStatus read_arrival(mxlFabricsTarget target, enum flow_storage storage,
                              uint16_t timeout_ms, uint64_t *index, size_t *count)
{
    const mxlStatus status = member_check(target, "target", index);
    if (status != MXL_STATUS_OK)
        return status;

    if (target->inbox.shape->storage != storage)
        return FAIL(MXL_ERR_INVALID_STATE, "the target's flow has %s, not %s",
                    storage_units(target->inbox.shape->storage), storage_units(storage));

    struct arrival arrival;
    uint64_t now = clock_now_ns();
    const uint64_t deadline = now + timeout_ms * NS_PER_MS;
    for (; !step(target, now, &arrival); now = clock_now_ns()) {
        if (now >= deadline)
            return MXL_ERR_NOT_READY;
        const uint64_t next = next_deadline(target, now);
        poller_sleep(&target->poller, MIN(next, deadline));
    }
    *index = arrival.index;
    if (count)
        *count = arrival.count;
    return MXL_STATUS_OK;
}

mxlStatus mxlFabricsTargetReadGrain(mxlFabricsTarget target, uint16_t timeoutMs, uint64_t *index)
{
    return read_arrival(target, STORAGE_DISCRETE, timeoutMs, index, NULL);
}

mxlStatus mxlFabricsTargetReadGrainNonBlocking(mxlFabricsTarget target, uint64_t *index)
{
    return read_arrival(target, STORAGE_DISCRETE, 0, index, NULL);
}

mxlStatus mxlFabricsTargetReadSamples(mxlFabricsTarget target, uint16_t timeoutMs,
                                      uint64_t *headIndex, size_t *count)
{
    return read_arrival(target, STORAGE_CONTINUOUS, timeoutMs, count ? headIndex : NULL, count);
}

mxlStatus mxlFabricsTargetReadSamplesNonBlocking(mxlFabricsTarget target, uint64_t *headIndex,
                                                 size_t *count)
{
    return mxlFabricsTargetReadSamples(target, 0, headIndex, count);
}

mxlStatus weft_target_read_events(mxlFabricsTarget target, uint16_t timeoutMs, uint64_t *headIndex,
                                  size_t *count)
{
    return read_arrival(target, STORAGE_EVENTS, timeoutMs, count ? headIndex : NULL, count);
}

mxlStatus weft_target_prepare_wait(mxlFabricsTarget target, int *fd, int *timeout_ms)
{
    const mxlStatus status = member_check(target, "target", fd && timeout_ms);
    if (status != MXL_STATUS_OK)
        return status;

    *fd = target->poller.fd;
    *timeout_ms = poller_lend(&target->poller, next_deadline(target, clock_now_ns()));
    return MXL_STATUS_OK;
}

mxlStatus weft_target_status(mxlFabricsTarget target, weft_link_status *status, size_t size)
{
    const mxlStatus checked = member_check(target, "target", status);

    if (checked != MXL_STATUS_OK)
        return checked;
    paths_describe_path(&target->path, &target->report.status);
    return report_export(&target->report, NULL, status, size);
}

mxlStatus weft_target_flow_status(mxlFabricsTarget target, weft_link_status *status, size_t size)
{
    const mxlStatus checked = member_check(target, "target", status);
    if (checked != MXL_STATUS_OK)
        return checked;

    weft_link_status totals;
    link_status_copy_totals(&totals, &target->report.status);
    paths_describe_flow(&target->path, &totals);
    return report_export(&target->report, &totals, status, size);
}
