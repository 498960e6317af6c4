#include "fabrics/route.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "fabrics/weft/events.h"

static void connected(struct target_route *route, weft_link_path path,
                      const struct link_params *params)
{
    route->refusal = LINK_NOT_REFUSED;
    health_set(&route->health, HEALTH_UP);
    report_connected(&route->report, path, params);
    route_lane_wake(route);
}

static void link_up(void *context, struct link_out *link, uint32_t region_count,
                    const struct link_params *params)
{
    struct target_route *route = context;

    route->params = *params;
    if (link)
        sender_attach(&route->sender, &route->outbox, link, region_count);
    else
        connected(route, WEFT_PATH_SDK, params);
}

/* The target's first reply shows that it is up too. */
static bool on_reply(void *context, const uint8_t *reply, size_t size)
{
    struct target_route *route = context;
    const bool first = !route->sender.ready, stood_by = route->report.status.standby;

    if (!sender_hear(&route->sender, reply, size))
        return false;
    if (first)
        connected(route, route->params.writes ? WEFT_PATH_WRITE : WEFT_PATH_MESSAGES,
                  &route->params);
    /* The target awaits an answer, though the source may never commit again. */
    else if (stood_by != route->report.status.standby)
        route_lane_wake(route);
    return true;
}

static void link_down(void *context, enum link_refusal refusal, const char *reason)
{
    struct target_route *route = context;

    sender_detach(&route->sender);
    health_set(&route->health, HEALTH_DOWN);
    route->refusal = refusal;
    if (refusal)
        report_refusal(&route->report, route->info->name, reason, true);
    else
        report_state(&route->report, WEFT_LINK_CONNECTING, reason);
    route_lane_wake(route);
}

static mxlStatus open_link(struct target_route *route, const struct dialer_config *common)
{
    static const struct dialer_hooks hooks = {link_up, on_reply, link_down};
    struct dialer_config config = *common;

    config.hooks = &hooks;
    config.context = route;
    if (route->lane.out)
        return route_lane_open(route, &config);
    if (!route->info->has_weft) {
        route->sdk = sdk_sender_open(&config, route->info, &route->outbox);
        return route->sdk ? MXL_STATUS_OK : MXL_ERR_INTERNAL;
    }

    if (!info_control_address(route->info, &config.to))
        return FAIL_IN(MXL_ERR_INVALID_ARG, "the target info");
    memcpy(config.secret, route->info->secret, sizeof config.secret);
    route->dialer = dialer_open(&config);
    return route->dialer ? MXL_STATUS_OK : MXL_ERR_INTERNAL;
}

mxlStatus route_open(const struct dialer_config *config, const struct route_lane *lane,
                     struct weft_ring *ring, const struct mxlFabricsTargetInfo_t *info,
                     struct target_route **route)
{
    struct target_route *opened = calloc(1, sizeof *opened);
    if (!opened)
        return FAIL(MXL_ERR_INTERNAL, "out of memory");

    weft_link_status *status = &opened->report.status;
    report_init(&opened->report, "initiator", weft_ring_shape(ring), WEFT_LINK_CONNECTING,
                clock_now_ns());
    text_copy(status->peer, sizeof status->peer, info->name);
    text_copy(status->provider, sizeof status->provider, config->provider);
    opened->health.stall_timeout = ring_duration_ns(weft_ring_shape(ring)) / 3;
    opened->info = info_copy(info);
    opened->lane = *lane;

    const mxlStatus result = opened->info && outbox_init(&opened->outbox, ring, status)
                                 ? open_link(opened, config)
                                 : MXL_ERR_INTERNAL;
    if (result == MXL_STATUS_OK)
        *route = opened;
    else
        route_close(opened);
    return result;
}

void route_close(struct target_route *route)
{
    circuit_out_close(route->circuit);
    dialer_close(route->dialer);
    sdk_sender_close(route->sdk);
    outbox_free(&route->outbox);
    info_free(route->info);
    free(route);
}

void route_push(struct target_route *route, const struct transfer *transfer)
{
    outbox_push(&route->outbox, transfer);
    if (!health_takes_work(&route->health))
        outbox_lose_all(&route->outbox);
    if (!route->circuit)
        sender_pump(&route->sender);
}

static bool has_work(const struct target_route *route)
{
    if (route->circuit)
        return route->outbox.count > 0;
    return route->outbox.count > 0 ||
           (route->dialer ? dialer_busy(route->dialer) : sdk_sender_busy(route->sdk));
}

bool route_is_pending(const struct target_route *route)
{
    return route->health.state == HEALTH_NEW || route->health.state == HEALTH_DOWN ||
           has_work(route);
}

bool route_is_healthy(const struct target_route *route)
{
    return health_is_good(&route->health) && !(route->health.state == HEALTH_UP &&
                                               has_work(route) && outbox_is_outrun(&route->outbox));
}

/* Whether the sender can get no further without word from the target. */
static bool awaits_reply(const struct target_route *route)
{
    return route->sender.link && (!route->sender.ready || route->outbox.count > 0);
}

/* Its own dialer, or its lane's. It has neither on the SDK's protocol. */
static const struct dialer *dialer_of(const struct target_route *route)
{
    return route->circuit ? route->lane.out->dialer : route->dialer;
}

static void update_status(struct target_route *route)
{
    const enum health_state state = route->health.state;
    const bool silent = !route->sdk && dialer_unanswered(dialer_of(route));
    const weft_link_state shown =
        state == HEALTH_STALLED || silent ? WEFT_LINK_STALLED : WEFT_LINK_CONNECTED;

    if ((state == HEALTH_UP || state == HEALTH_STALLED) && shown != route->report.status.state)
        report_state(&route->report, shown,
                     shown == WEFT_LINK_STALLED ? "the target takes nothing in" : "");
}

void route_step(struct target_route *route, uint64_t now, bool sweep)
{
    event_sender_tick(&route->sender, now);
    if (route->circuit) {
        route_lane_pump(route);
        report_load(&route->report, mux_load(route->lane.out->mux));
    } else if (route->dialer) {
        do {
            dialer_step(route->dialer, now, sweep, awaits_reply(route));
            sweep = false;
        } while (sender_pump(&route->sender));
        dialer_flush(route->dialer);
    } else {
        sdk_sender_step(route->sdk, now, sweep);
    }

    route->health.round_trip = route->sdk ? 0 : dialer_round_trip(dialer_of(route));
    health_update(&route->health, has_work(route),
                  route->sdk ? sdk_sender_progress(route->sdk) : dialer_progress(dialer_of(route)),
                  now);
    if (!health_takes_work(&route->health))
        outbox_lose_all(&route->outbox);
    update_status(route);
    report_tick(&route->report, now);
}

uint64_t route_deadline(struct target_route *route, uint64_t now)
{
    const uint64_t own =
        MIN(health_deadline(&route->health), event_sender_deadline(&route->sender));

    if (route->circuit)
        return own;

    const uint64_t link = route->dialer ? dialer_deadline(route->dialer, now, awaits_reply(route))
                                        : sdk_sender_deadline(route->sdk, now);

    return MIN(link, own);
}
