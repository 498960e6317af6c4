/* A route on a lane: its circuit, and the turns that its grains take with those of other flows. */
#include "fabrics/route.h"

/* See slices_a_part(). */
#define PART_TIME (2 * NS_PER_MS)

enum {
    PARTS_MAX = 16,
    PART_SIZE_MIN = 8 << 10,
};

void route_lane_wake(const struct target_route *route)
{
    if (route->circuit)
        route->lane.waker.wake(route->lane.waker.context);
}

static bool awaits_turn(const struct target_route *route)
{
    const struct outbox *outbox = &route->outbox;

    return route->sender.takes_turns && outbox->started < outbox->count &&
           outbox_at(outbox, outbox->started)->index != route->sender.turn;
}

/* The bytes that the link has yet to be given, of the grains that have had their turn. */
static uint64_t promised(const struct target_route *route)
{
    const struct outbox *outbox = &route->outbox;
    uint64_t bytes = 0;

    for (uint32_t i = route->sender.written; route->sender.takes_turns && i < outbox->count; i++) {
        const struct transfer *transfer = outbox_at(outbox, i);
        if (i >= outbox->started && transfer->index != route->sender.turn)
            break;
        bytes += slices_size(outbox->shape, transfer->start, transfer->end) - transfer->done;
    }
    return bytes;
}

/*
 * A grain that takes long to cross goes in parts, so that the mirror's readers, and the next hop,
 * can start on it while the rest is arriving. Returns 0 if it goes whole.
 */
static uint16_t slices_a_part(const struct target_route *route)
{
    const struct flow_format *format = &route->outbox.shape->format;

    if (format->grain_size < 2 * PART_SIZE_MIN)
        return 0;

    const uint64_t carried = mux_measure_rate(route->lane.out->mux) / (NS_PER_S / PART_TIME);
    const uint64_t parts =
        carried > 0 ? MIN(format->grain_size / MAX(carried, PART_SIZE_MIN), PARTS_MAX) : 0;
    return (uint16_t)(parts > 1 ? howmany(format->total_slices, parts) : 0);
}

/*
 * On a path that is too slow, a grain that has waited a quarter of the ring gives way to the
 * newest. That bounds the lag, and leaves each grain that starts the time to finish.
 */
static void start_turn(struct target_route *route)
{
    struct outbox *outbox = &route->outbox;

    if (mux_is_congested(route->lane.out->mux) &&
        outbox->latest - outbox_at(outbox, outbox->started)->index > outbox->shape->span / 4)
        outbox_skip_to_live(outbox);
    if (outbox->started < outbox->count)
        route->sender.turn = outbox_at(outbox, outbox->started)->index;
    route->sender.part = slices_a_part(route);
}

void route_lane_pump(struct target_route *route)
{
    const struct outbox *outbox = &route->outbox;

    mux_set_time(route->lane.out->mux, clock_now_ns());
    route->sender.takes_turns =
        route->lane.out->is_for_video && outbox->shape->storage == STORAGE_DISCRETE;
    while (route->sender.ready) {
        sender_pump(&route->sender);
        const bool awaits = awaits_turn(route);
        circuit_out_set_backlog(route->circuit,
                                (awaits ? outbox->started : outbox->count) > 0 ||
                                    route->sender.owes_stop,
                                promised(route));
        if (!awaits || !circuit_out_take_turn(route->circuit))
            return;
        start_turn(route);
    }
}

static void resume(void *context)
{
    struct target_route *route = context;
    const uint32_t count = route->outbox.count;

    route_lane_pump(route);
    if (route->outbox.count != count)
        route_lane_wake(route);
}

static void release_ring(void *ring)
{
    weft_ring_release(ring);
}

/* The circuit holds the ring too, because its last writes may outlast the initiator. */
mxlStatus route_lane_open(struct target_route *route, const struct dialer_config *link)
{
    struct link_memory sources = *link->sources;
    struct circuit_out_config config = {.description = link->description,
                                        .description_size = link->description_size,
                                        .sources = &sources,
                                        .release = release_ring,
                                        .hooks = link->hooks,
                                        .resume = resume,
                                        .context = route};
    struct weft_ring *ring;

    const mxlStatus status = weft_ring_of_reader(route->lane.reader, &ring);
    if (status != MXL_STATUS_OK)
        return status;
    sources.context = ring;
    route->outbox.sends_all = true;
    memcpy(config.name, route->outbox.shape->id, sizeof config.name);
    route->circuit = circuit_out_open(route->lane.out->mux, &config);
    if (!route->circuit)
        weft_ring_release(ring);
    return route->circuit ? MXL_STATUS_OK : MXL_ERR_INTERNAL;
}
