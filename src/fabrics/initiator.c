/* The initiator's half of the Fabrics API. An initiator sends one flow to any number of targets. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "fabrics/instance.h"
#include "fabrics/lane_out.h"
#include "fabrics/route.h"
#include "fabrics/settings.h"
#include "fabrics/weft/messages.h"
#include "link/ofi/provider.h"

struct mxlFabricsInitiator_t {
    struct instance_member member;
    struct settings settings;
    struct weft_ring *ring;
    const struct weft_ring_shape *shape;
    struct poller poller;
    struct ofi_pool *pool;
    struct ofi_providers providers;
    struct link_memory slots, no_slots;
    uint8_t format[FORMAT_WIRE_SIZE];
    TAILQ_HEAD(, target_route) routes;
    struct route_lane lane; /* if it is on one, it has no poller or providers */
};

/* ---- Setting up ---- */

static void drop_route(mxlFabricsInitiator initiator, struct target_route *route)
{
    TAILQ_REMOVE(&initiator->routes, route, siblings);
    route_close(route);
}

static void close_initiator(void *whole)
{
    mxlFabricsInitiator initiator = whole;

    for (struct target_route *route = TAILQ_FIRST(&initiator->routes), *next; route; route = next) {
        next = TAILQ_NEXT(route, siblings);
        route_close(route);
    }
    ofi_providers_close(&initiator->providers);
    free((void *)initiator->slots.regions);
    poller_close(&initiator->poller);
    weft_ring_release(initiator->ring);
}

static int open_slot(void *context, uint32_t slot, int flags)
{
    return weft_ring_open_slot(context, slot, flags);
}

static bool list_slots(mxlFabricsInitiator initiator)
{
    const struct weft_ring_shape *shape = initiator->shape;
    const uint32_t count = shape->grain_count;
    struct link_region *regions = calloc(count + 1, sizeof *regions);

    if (!regions)
        return FAIL(false, "out of memory");
    for (uint32_t slot = 0; slot < count; slot++)
        regions[slot] =
            (struct link_region){weft_ring_slot(initiator->ring, slot),
                                 WEFT_GRAIN_PAYLOAD_OFFSET + (size_t)shape->format.grain_size};
    initiator->slots = (struct link_memory){
        .regions = regions, .count = count, .open = open_slot, .context = initiator->ring};
    return true;
}

static mxlStatus open_flow(mxlFabricsInitiator initiator, mxlFlowReader reader)
{
    const mxlStatus status = weft_ring_of_reader(reader, &initiator->ring);
    if (status != MXL_STATUS_OK)
        return status;

    initiator->shape = weft_ring_shape(initiator->ring);
    format_encode(initiator->shape, initiator->format);
    return list_slots(initiator) ? MXL_STATUS_OK : MXL_ERR_INTERNAL;
}

static mxlStatus open_initiator(mxlFabricsInitiator initiator,
                                const mxlFabricsInitiatorConfig *config, const char *options)
{
    mxlStatus status = settings_read(&config->interface, options, &initiator->settings);

    if (status == MXL_STATUS_OK)
        status = open_flow(initiator, config->reader);
    if (status != MXL_STATUS_OK)
        return status;

    if (!settings_check_interface(&initiator->settings, &initiator->providers))
        return MXL_ERR_NO_FABRIC;
    return poller_open(&initiator->poller) ? MXL_STATUS_OK : MXL_ERR_INTERNAL;
}

mxlStatus mxlFabricsCreateInitiator(mxlFabricsInstance fabrics, mxlFabricsInitiator *initiator)
{
    struct instance_member *member;

    if (!initiator)
        return FAIL(MXL_ERR_INVALID_ARG, "the place for the initiator is NULL");
    const mxlStatus status = member_create(fabrics, sizeof **initiator, close_initiator, &member);
    if (status == MXL_STATUS_OK)
        *initiator = (mxlFabricsInitiator)member;
    return status;
}

mxlStatus mxlFabricsDestroyInitiator(mxlFabricsInstance fabrics, mxlFabricsInitiator initiator)
{
    return member_destroy(fabrics, (struct instance_member *)initiator);
}

static void begin_set_up(mxlFabricsInitiator initiator)
{
    member_undo(&initiator->member);
    initiator->member.is_set_up = true;
    initiator->poller.fd = -1;
    initiator->pool = instance_pool(initiator->member.instance);
    TAILQ_INIT(&initiator->routes);
}

mxlStatus mxlFabricsInitiatorSetup(mxlFabricsInitiator initiator,
                                   const mxlFabricsInitiatorConfig *config, const char *options)
{
    if (!initiator || !config)
        return FAIL(MXL_ERR_INVALID_ARG, "the initiator or its configuration is NULL");
    begin_set_up(initiator);

    const mxlStatus status = open_initiator(initiator, config, options);
    if (status != MXL_STATUS_OK)
        member_undo(&initiator->member);
    return status;
}

mxlStatus weft_lane_out_add(struct weft_lane_out *lane, mxlFabricsInitiator initiator,
                            mxlFlowReader reader, struct weft_lane_waker waker)
{
    begin_set_up(initiator);
    initiator->settings = lane->settings;
    initiator->lane = (struct route_lane){lane, reader, waker};

    const mxlStatus status = open_flow(initiator, reader);
    if (status != MXL_STATUS_OK)
        member_undo(&initiator->member);
    return status;
}

/* ---- Targets ---- */

/*
 * Finds the route that was added with this same info. Unless `exact` is set, a route with other
 * info for the same target will do.
 */
static struct target_route *find_route(const struct mxlFabricsInitiator_t *initiator,
                                       mxlFabricsTargetInfo info, bool exact)
{
    struct target_route *route, *same_target = NULL;

    TAILQ_FOREACH (route, &initiator->routes, siblings) {
        if (info_is_same(route->info, info))
            return route;
        if (!exact && !route->leaving && route->info->id == info->id)
            same_target = route;
    }
    return same_target;
}

static mxlStatus add_route(mxlFabricsInitiator initiator, mxlFabricsTargetInfo info)
{
    /* On Weft's protocol, data grains are too small to be worth a write. */
    const bool written = initiator->shape->format.kind == MXL_DATA_FORMAT_VIDEO || !info->has_weft;
    struct dialer_config config =
        settings_dialer_config(&initiator->settings, &initiator->poller, &initiator->providers);
    struct target_route *route;

    config.message_size = message_size_for(initiator->shape);
    config.description = initiator->format;
    config.description_size = sizeof initiator->format;
    config.sources = written ? &initiator->slots : &initiator->no_slots;
    config.resources.pool = initiator->pool;
    if (!info->has_weft && initiator->settings.encrypt)
        return FAIL(MXL_ERR_UNSUPPORTED_OPERATION,
                    "%s speaks only the MXL SDK's protocol, which cannot be encrypted", info->name);
    if (!info->has_weft && initiator->shape->storage == STORAGE_EVENTS)
        return FAIL(MXL_ERR_UNSUPPORTED_OPERATION,
                    "%s speaks only the MXL SDK's protocol, which has no events", info->name);
    if (!info->has_weft && !initiator->settings.sdk_protocol)
        return FAIL(MXL_ERR_UNSUPPORTED_OPERATION,
                    "%s speaks only the MXL SDK's protocol, and %s is turned off", info->name,
                    initiator->settings.writes ? "that" : "remote write, which that needs,");
    const mxlStatus status = route_open(&config, &initiator->lane, initiator->ring, info, &route);
    if (status == MXL_STATUS_OK)
        TAILQ_INSERT_TAIL(&initiator->routes, route, siblings);
    return status;
}

mxlStatus mxlFabricsInitiatorAddTarget(mxlFabricsInitiator initiator, mxlFabricsTargetInfo info)
{
    const mxlStatus status = member_check(initiator, "initiator", info);
    if (status != MXL_STATUS_OK)
        return status;

    struct target_route *route = find_route(initiator, info, true);
    if (route && !route->leaving)
        return FAIL(MXL_ERR_EXISTS, "%s is a target of this initiator already", info->name);
    if (!route)
        return add_route(initiator, info);
    route->leaving = false;
    return MXL_STATUS_OK;
}

static mxlStatus need_route(mxlFabricsInitiator initiator, mxlFabricsTargetInfo info,
                            struct target_route **route)
{
    const mxlStatus status = member_check(initiator, "initiator", info);
    if (status != MXL_STATUS_OK)
        return status;

    *route = find_route(initiator, info, false);
    return *route && !(*route)->leaving
               ? MXL_STATUS_OK
               : FAIL(MXL_ERR_NOT_FOUND, "%s is no target of this initiator", info->name);
}

static bool has_left(const struct target_route *route)
{
    return route->leaving && (!health_is_good(&route->health) || !route_is_pending(route) ||
                              (route->health.state == HEALTH_NEW && route->outbox.count == 0));
}

mxlStatus mxlFabricsInitiatorRemoveTarget(mxlFabricsInitiator initiator, mxlFabricsTargetInfo info)
{
    struct target_route *route;
    const mxlStatus status = need_route(initiator, info, &route);
    if (status != MXL_STATUS_OK)
        return status;

    route->leaving = true;
    if (has_left(route))
        drop_route(initiator, route);
    return MXL_STATUS_OK;
}

mxlStatus weft_initiator_status(mxlFabricsInitiator initiator, mxlFabricsTargetInfo target,
                                weft_link_status *status, size_t size)
{
    struct target_route *route;
    const mxlStatus found = need_route(initiator, status ? target : NULL, &route);
    if (found != MXL_STATUS_OK)
        return found;

    weft_link_status *kept = &route->report.status;
    const uint64_t head = weft_ring_head(initiator->ring);
    kept->lag = kept->transfers > 0 ? head - MIN(head, kept->last_index) : 0;
    return report_export(&route->report, NULL, status, size);
}

/* ---- Progress ---- */

static void step(mxlFabricsInitiator initiator, uint64_t now)
{
    /*
     * No handshake depends on sweeps here: a dialer that is not up reads its socket at every step.
     */
    const bool sweep = poller_sweep_due(&initiator->poller, now, true);

    for (struct target_route *route = TAILQ_FIRST(&initiator->routes), *next; route; route = next) {
        next = TAILQ_NEXT(route, siblings);
        route_step(route, now, sweep);
        if (has_left(route))
            drop_route(initiator, route);
    }
}

static mxlStatus report_refusal_status(const struct target_route *route)
{
    static const mxlStatus statuses[] = {
        [LINK_REFUSED_VERSION] = MXL_ERR_UNSUPPORTED_OPERATION,
        [LINK_REFUSED_SECRET] = MXL_ERR_PERMISSION_DENIED,
        [LINK_REFUSED_FORMAT] = MXL_ERR_CONFLICT,
        [LINK_REFUSED_BUSY] = MXL_ERR_EXISTS,
        [LINK_REFUSED_PROVIDER] = MXL_ERR_NO_FABRIC,
        [LINK_REFUSED_ENCRYPTION] = MXL_ERR_UNSUPPORTED_OPERATION,
    };

    return FAIL(statuses[route->refusal], "the link with %s is refused: %s", route->info->name,
                route->report.status.reason);
}

static mxlStatus progress_status(const struct mxlFabricsInitiator_t *initiator)
{
    const struct target_route *route, *first = TAILQ_FIRST(&initiator->routes);
    bool any_healthy = false, all_refused = true;

    TAILQ_FOREACH (route, &initiator->routes, siblings) {
        const bool healthy = route_is_healthy(route);
        if (healthy && route_is_pending(route))
            return MXL_ERR_NOT_READY;
        any_healthy |= healthy;
        all_refused &= route->refusal != LINK_NOT_REFUSED;
    }
    if (!first || any_healthy)
        return MXL_STATUS_OK;
    return all_refused ? report_refusal_status(first) : MXL_ERR_NOT_READY;
}

static uint64_t next_deadline(mxlFabricsInitiator initiator, uint64_t now)
{
    uint64_t deadline = CLOCK_NEVER;
    struct target_route *route;

    TAILQ_FOREACH (route, &initiator->routes, siblings) {
        const uint64_t own = route_deadline(route, now);
        deadline = MIN(deadline, own);
    }
    return deadline;
}

mxlStatus mxlFabricsInitiatorMakeProgressBlocking(mxlFabricsInitiator initiator, uint16_t timeoutMs)
{
    mxlStatus status = member_check(initiator, "initiator", true);
    if (status != MXL_STATUS_OK)
        return status;

    uint64_t now = clock_now_ns();
    for (const uint64_t deadline = now + timeoutMs * NS_PER_MS;; now = clock_now_ns()) {
        step(initiator, now);
        status = progress_status(initiator);
        if (status != MXL_ERR_NOT_READY || now >= deadline)
            return status;
        const uint64_t next = next_deadline(initiator, now);
        poller_sleep(&initiator->poller, MIN(next, deadline));
    }
}

mxlStatus mxlFabricsInitiatorMakeProgressNonBlocking(mxlFabricsInitiator initiator)
{
    return mxlFabricsInitiatorMakeProgressBlocking(initiator, 0);
}

mxlStatus weft_initiator_prepare_wait(mxlFabricsInitiator initiator, int *fd, int *timeout_ms)
{
    const mxlStatus status = member_check(initiator, "initiator", fd && timeout_ms);
    if (status != MXL_STATUS_OK)
        return status;

    *fd = initiator->poller.fd;
    *timeout_ms = poller_lend(&initiator->poller, next_deadline(initiator, clock_now_ns()));
    return MXL_STATUS_OK;
}

/* ---- Transfers ---- */

static bool has_room(const struct mxlFabricsInitiator_t *initiator)
{
    const struct target_route *route;

    TAILQ_FOREACH (route, &initiator->routes, siblings)
        if (route->health.state == HEALTH_UP && route->outbox.count == OUTBOX_CAPACITY)
            return false;
    return true;
}

static mxlStatus transfer_to_all(mxlFabricsInitiator initiator, const struct transfer *transfer)
{
    const bool fits = has_room(initiator);
    struct target_route *route;

    if (transfer->index > INDEX_LIMIT)
        return FAIL(MXL_ERR_INVALID_ARG, "the index %" PRIu64 " is past the limit of %" PRIu64,
                    transfer->index, INDEX_LIMIT);
    TAILQ_FOREACH (route, &initiator->routes, siblings)
        if (fits && !route->leaving)
            route_push(route, transfer);
    step(initiator, clock_now_ns());
    return fits ? MXL_STATUS_OK : MXL_ERR_NOT_READY;
}

mxlStatus mxlFabricsInitiatorTransferGrain(mxlFabricsInitiator initiator, uint64_t index,
                                           uint16_t startSlice, uint16_t endSlice)
{
    const mxlStatus status = member_check(initiator, "initiator", true);
    if (status != MXL_STATUS_OK)
        return status;

    const struct weft_ring_shape *shape = initiator->shape;
    const uint16_t end =
        endSlice == MXL_GRAIN_VALID_SLICES_ALL ? shape->format.total_slices : endSlice;
    if (shape->storage != STORAGE_DISCRETE)
        return FAIL(MXL_ERR_INVALID_STATE, "the initiator's flow has %s, not grains",
                    storage_units(shape->storage));
    if (startSlice > end || end > shape->format.total_slices)
        return FAIL(MXL_ERR_INVALID_ARG, "[%u, %u) is no range of a grain's %u slices", startSlice,
                    end, shape->format.total_slices);
    return transfer_to_all(initiator,
                           &(struct transfer){.index = index, .start = startSlice, .end = end});
}

mxlStatus mxlFabricsInitiatorTransferSamples(mxlFabricsInitiator initiator, uint64_t headIndex,
                                             size_t count)
{
    const mxlStatus status = member_check(initiator, "initiator", true);
    if (status != MXL_STATUS_OK)
        return status;

    const struct weft_ring_shape *shape = initiator->shape;
    if (shape->storage != STORAGE_CONTINUOUS)
        return FAIL(MXL_ERR_INVALID_STATE, "the initiator's flow has %s, not samples",
                    storage_units(shape->storage));
    if (count == 0 || count > shape->span)
        return FAIL(MXL_ERR_INVALID_ARG, "a transfer has 1 to %u samples, not %zu", shape->span,
                    count);
    return transfer_to_all(initiator,
                           &(struct transfer){.index = headIndex, .count = (uint32_t)count});
}

mxlStatus weft_initiator_transfer_events(mxlFabricsInitiator initiator)
{
    const mxlStatus status = member_check(initiator, "initiator", true);
    if (status != MXL_STATUS_OK)
        return status;

    if (initiator->shape->storage != STORAGE_EVENTS)
        return FAIL(MXL_ERR_INVALID_STATE, "the initiator's flow has %s, not events",
                    storage_units(initiator->shape->storage));
    return transfer_to_all(initiator, &(struct transfer){0});
}
