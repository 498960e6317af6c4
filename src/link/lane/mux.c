#include "link/lane/mux.h"

#include <stdlib.h>

#include "link/lane/mux_state.h"

#define LOAD_PERIOD NS_PER_S
#define YIELD_LASTS (250 * NS_PER_MS)

/* A stream may cross a path of any rate. An RDMA NIC sends its least in under a millisecond. */
#define LEAST_WINDOW (2 << 10)
#define LEAST_RDMA_WINDOW (1 << 20)

/* ---- Filling messages ---- */

void mux_end_record(struct mux *mux, enum lane_record type, uint32_t number, size_t size)
{
    struct wire_out header = {.data = mux->message + mux->used, .size = LANE_RECORD_HEADER_SIZE};

    wire_put_u16(&header, type);
    wire_put_u32(&header, number);
    wire_put_u32(&header, size);
    mux->used += LANE_RECORD_HEADER_SIZE + size;
}

/* A probe goes at the end of the message, or in one of its own after a write. */
void mux_flush(struct mux *mux)
{
    struct link_out *link = mux->link;

    if (!link || (!mux->message && !(mux->message = link->ops->buffer(link))))
        return;
    if (congestion_probe(&mux->congestion, mux->now)) {
        struct wire_out probe = {.data = mux->message + mux->used + LANE_RECORD_HEADER_SIZE,
                                 .size = LANE_PROBE_SIZE};
        wire_put_u64(&probe, mux->congestion.sent);
        wire_put_u64(&probe, mux->now);
        mux_end_record(mux, LANE_PROBE, 0, probe.used);
    }
    if (mux->used > 0)
        link->ops->send(link, mux->used);
    mux->message = NULL;
    mux->used = 0;
}

void mux_set_time(struct mux *mux, uint64_t now)
{
    mux->now = now;
}

uint8_t *mux_begin_record(struct mux *mux, size_t size)
{
    if (mux->used + LANE_RECORD_HEADER_SIZE + size + PROBE_ROOM > mux->link->message_size)
        mux_flush(mux);
    if (!mux->message)
        mux->message = mux->link->ops->buffer(mux->link);
    return mux->message ? mux->message + mux->used + LANE_RECORD_HEADER_SIZE : NULL;
}

/* ---- Replies ---- */

static bool on_echo(struct mux *mux, struct wire_in *body)
{
    struct lane_peer *peer = mux->peer;
    const bool yields = mux->is_bulk && mux->now < atomic_load(&peer->late_until);
    struct echo echo = {.on_path = mux->channel->ops->unacknowledged(mux->channel),
                        .urgent_delay = yields ? atomic_load(&peer->late_by) : 0};
    const uint64_t before = mux->congestion.echoed, cross_delay = atomic_load(&peer->cross_delay);

    congestion_set_cross_delay(&mux->congestion, cross_delay);
    if (mux->channel->ops->round_trip)
        echo.round_trip = mux->channel->ops->round_trip(mux->channel);
    echo.sent = wire_get_u64(body);
    echo.sent_at = wire_get_u64(body);
    if (body->overrun || !congestion_echo(&mux->congestion, &echo, mux->now))
        return mux_malformed("ECHO");
    atomic_fetch_add(&peer->carried, echo.sent - before);
    if (mux->congestion.cross_delay != cross_delay) {
        atomic_store(&peer->cross_delay, mux->congestion.cross_delay);
        atomic_store(&peer->late_until, 0); /* it was judged by the old target */
    }
    if (!mux->is_bulk && mux->congestion.shrunk_at == mux->now) {
        atomic_store(&peer->late_by, mux->congestion.smoothed_delay);
        atomic_store(&peer->late_until, mux->now + YIELD_LASTS);
    }
    return true;
}

bool mux_hear(struct mux *mux, const uint8_t *reply, size_t size)
{
    struct wire_in body = {.data = reply, .left = size};
    const uint16_t type = wire_get_u16(&body);
    const uint32_t number = wire_get_u32(&body);
    struct circuit_out *circuit = mux->circuits[circuit_place(number)];

    if (body.overrun)
        return mux_malformed("reply");
    if (type == LANE_REPLY_START)
        mux->is_started = true;
    if (type == LANE_REPLY_ECHO)
        return on_echo(mux, &body);
    return !circuit || circuit->number != number || circuit_out_hear(circuit, type, &body);
}

/* ---- The lane ---- */

/*
 * Frames are finished in the order in which they were started. On a lane for small media, a circuit
 * that has sent something and has more goes to the back.
 */
static void resume_blocked(struct mux *mux)
{
    struct circuit_out *first_moved = NULL;

    for (struct circuit_out *circuit = TAILQ_FIRST(&mux->lists[BLOCKED]), *next;
         circuit && circuit != first_moved; circuit = next) {
        const uint64_t sent = mux->congestion.sent;
        next = TAILQ_NEXT(circuit, entries[BLOCKED]);
        circuit_out_resume(circuit);
        if (mux->is_bulk || !circuit->is_listed[BLOCKED] || mux->congestion.sent == sent)
            continue;
        set_listed(circuit, BLOCKED, false);
        set_listed(circuit, BLOCKED, true);
        first_moved = first_moved ? first_moved : circuit;
    }
}

static void give_turns(struct mux *mux)
{
    for (struct circuit_out *first; (first = TAILQ_FIRST(&mux->lists[WAITING])) &&
                                    congestion_has_room(&mux->congestion, mux->promised);) {
        circuit_out_resume(first);
        /* It may have had nothing left to start. One that took its turn and wants more has no room.
         */
        if (first == TAILQ_FIRST(&mux->lists[WAITING]) &&
            congestion_has_room(&mux->congestion, mux->promised))
            set_listed(first, WAITING, false);
    }
}

static void measure_load(struct mux *mux)
{
    const uint64_t carried = atomic_load(&mux->peer->carried);
    const double seconds = (double)(mux->now - mux->measured_at) / NS_PER_S;
    struct lane_load load = {.is_congested = mux_is_congested(mux)};

    if (load.is_congested)
        load.bits_per_second = (uint64_t)(8 * (double)(carried - mux->carried_then) / seconds);
    if (load.is_congested || mux->load.is_congested) {
        struct wire_out body = {.data = mux_begin_record(mux, LANE_LOAD_SIZE),
                                .size = LANE_LOAD_SIZE};
        if (body.data) {
            wire_put_u8(&body, load.is_congested);
            wire_put_u64(&body, load.bits_per_second);
            mux_end_record(mux, LANE_LOAD, 0, body.used);
            mux->load = load;
        }
    }
    mux->measured_at = mux->now;
    mux->carried_then = carried;
}

uint64_t mux_pump(struct mux *mux)
{
    mux_flush(mux);
    if (mux->link && mux->now >= mux->measured_at + LOAD_PERIOD)
        measure_load(mux);

    uint64_t deadline = mux->load.is_congested ? mux->measured_at + LOAD_PERIOD : CLOCK_NEVER;
    for (struct circuit_out *circuit = TAILQ_FIRST(&mux->lists[UNSETTLED]), *next; circuit;
         circuit = next) {
        next = TAILQ_NEXT(circuit, entries[UNSETTLED]);
        const uint64_t own = circuit_out_settle(circuit);
        deadline = MIN(deadline, own);
    }
    resume_blocked(mux);
    give_turns(mux);
    mux_flush(mux);
    return deadline;
}

bool mux_awaits_start(const struct mux *mux)
{
    return mux->link && !mux->is_started;
}

bool mux_is_congested(const struct mux *mux)
{
    return congestion_is_present(&mux->congestion, mux->now);
}

/* A sample is too low if the receiver was busy, so the estimate falls only slowly. */
uint64_t mux_measure_rate(struct mux *mux)
{
    const struct channel_ops *ops = mux->channel->ops;
    const uint64_t sample = ops->delivery_rate ? ops->delivery_rate(mux->channel) : 0;

    mux->rate = MAX(sample, mux->rate - mux->rate / 8);
    return mux->rate;
}

struct lane_load mux_load(const struct mux *mux)
{
    return mux->load;
}

void mux_attach(struct mux *mux, struct link_out *link, struct channel *channel,
                const struct link_params *params)
{
    mux->link = link;
    mux->channel = channel;
    mux->params = *params;
    mux->rate = 0;
    congestion_start(&mux->congestion, mux->is_bulk,
                     channel->one_stream ? LEAST_WINDOW : LEAST_RDMA_WINDOW, params->round_trip);
}

/* The channel is still open, so sources are released only at the next pump. */
void mux_detach(struct mux *mux, enum link_refusal refusal, const char *reason)
{
    mux->link = NULL;
    mux->is_started = false;
    mux->load = (struct lane_load){0};
    mux->message = NULL;
    mux->used = 0;
    for (uint32_t place = 0; place < mux->places_used; place++) {
        if (mux->circuits[place])
            circuit_out_detach(mux->circuits[place], refusal, reason);
    }
}

struct mux *mux_open(bool is_bulk, struct lane_peer *peer)
{
    struct mux *mux = calloc(1, sizeof *mux);
    const uint32_t count = is_bulk ? LANE_REGIONS_MAX : 0;
    struct link_region *regions = calloc(count + 1, sizeof *regions);

    if (!mux || !regions) {
        free(mux);
        free(regions);
        return FAIL(NULL, "out of memory");
    }
    mux->is_bulk = is_bulk;
    mux->peer = peer;
    mux->regions = regions;
    mux->sources = (struct link_memory){regions, count, mux_open_source, mux, .changes = true};
    for (size_t list = 0; list < LIST_COUNT; list++)
        TAILQ_INIT(&mux->lists[list]);
    return mux;
}

const struct link_memory *mux_sources(const struct mux *mux)
{
    return &mux->sources;
}

void mux_close(struct mux *mux)
{
    if (!mux)
        return;
    mux_detach(mux, LINK_NOT_REFUSED, "");
    mux_pump(mux);
    free(mux->regions);
    free(mux);
}
