/*
 * Runs the slots, the media protocol, the routes and the liveness state machine through seeded
 * histories of stalls, overruns, cuts, restarts and clock steps, and checks the guarantees after
 * every change to a mirror. sim/world.h draws the network.
 *
 * A run is a spell of random steps, after which the faults end and every mirror must come back to
 * live. A seed makes a world, in which a hundred runs follow one another. WEFT_RUNS sets the number
 * of runs, and WEFT_SEED the first seed.
 */
#include "support/test.h"

#include <inttypes.h>
#include <stdio.h>

#include "fabrics/sim/world.h"
#include "flow/mapped.h"

enum {
    RUNS_PER_WORLD = 100,
    STEPS = 300, /* of a run, for each hop */
    PHASE = 100, /* steps for which the actors keep their pace */
};

struct world world;
struct totals totals;

static void open_host(struct host *host, size_t role)
{
    static const unsigned histories[] = {20, 40, 60, 80, 140, 20 * WORLD_GRAINS_MAX};

    host_open(host, role, histories[below(COUNT_OF(histories))]);
}

static void open_world(uint64_t seed)
{
    static const enum kind kinds[] = {V210, V210, V210, V210A, DATA, AUDIO, AUDIO};

    world = (struct world){.seed = seed, .random = seed << 32, .now = NS_PER_S};
    world.format = (struct format){kinds[seed % COUNT_OF(kinds)], 48, WORLD_PARTS, .channels = 2};
    world.format.rate = is_audio() ? 2000 : 50;
    world.hop_count = one_in(8) ? WORLD_HOPS_MAX : 1 + below(2);
    world.has_hidden_epochs = one_in(4);
    for (size_t i = 0; i < WORLD_SOURCES; i++) {
        open_host(&world.sources[i].host, i);
        world.sources[i].is_on_sdk = one_in(3);
        source_start(&world.sources[i]);
    }
    for (size_t i = 0; i < world.hop_count; i++) {
        struct hop *hop = &world.hops[i];
        open_host(&hop->to, WORLD_SOURCES + i);
        hop->channel = one_in(2) ? LIVENESS_STREAM : LIVENESS_FABRIC;
        hop_start_initiator(hop);
        hop_start_target(hop);
        hop_connect(hop);
        readers_start(hop);
    }
}

static void close_world(void)
{
    for (struct hop *hop = world.hops; hop < world.hops + world.hop_count; hop++) {
        totals.whole += is_audio() ? 0 : hop->status.units;
        totals.flagged += is_audio() ? 0 : hop->status.flagged;
        totals.lost += is_audio() ? 0 : hop->status.lost;
        totals.rewinds += hop->status.new_runs;
        route_close(hop->route);
        host_close(&hop->to);
    }
    for (size_t i = 0; i < WORLD_SOURCES; i++)
        host_close(&world.sources[i].host);
    totals.steps += world.step;
}

static struct source *live_source(void)
{
    return CONTAINER_OF(world.hops[0].from, struct source, host);
}

static void act_source(struct hop *hop)
{
    if (hop == world.hops)
        source_act(one_in(2) ? live_source() : &world.sources[below(WORLD_SOURCES)]);
}

static void live_through_faults(void)
{
    static const struct {
        void (*act)(struct hop *);
        unsigned pace;
    } actors[] = {{act_source, 4},      {hop_act_sender, 5}, {hop_act_initiator, 6},
                  {hop_act_network, 8}, {mirror_act, 8},     {readers_act, 3},
                  {hop_act_fault, 1}};
    struct {
        void (*act)(struct hop *);
        struct hop *hop;
    } lots[WORLD_HOPS_MAX * COUNT_OF(actors) * 16];
    size_t count = 0;

    for (size_t step = 0; step < STEPS * world.hop_count; step++, world.step++) {
        /* An actor with no lots is stalled, and the others lap it. */
        for (count = step % (PHASE * world.hop_count) == 0 ? 0 : count; count == 0;)
            for (struct hop *hop = world.hops; hop < world.hops + world.hop_count; hop++)
                for (size_t i = 0; i < COUNT_OF(actors); i++)
                    for (uint64_t n = one_in(12) ? 0 : 1 + below(2ul * actors[i].pace); n > 0;
                         n--) {
                        lots[count].act = actors[i].act;
                        lots[count++].hop = hop;
                    }
        world.now += below(NS_PER_MS);

        const size_t lot = below(count);
        lots[lot].act(lots[lot].hop);
    }
}

static void transfer_live(struct hop *hop)
{
    hop_transfer(hop, (struct transfer){.index = live_source()->index,
                                        .count = hop->from->shape->buffer_length / 16,
                                        .end = world.total});
}

static void stream_once(void)
{
    for (size_t i = 0; i < WORLD_SOURCES; i++)
        source_write_live(&world.sources[i]);
    for (struct hop *hop = world.hops; hop < world.hops + world.hop_count; hop++) {
        transfer_live(hop);
        hop_settle(hop);
    }
}

/*
 * A mirror that is not ahead of its own source does not go back. If its samples are of another
 * epoch, the new one then begins only after them, which is less than a ring later.
 */
static bool is_next_block_taken(void)
{
    const uint64_t next = live_source()->index + live_source()->host.shape->span / 8;

    for (const struct hop *hop = world.hops; hop < world.hops + world.hop_count; hop++) {
        const uint64_t front = inbox_front(&hop->inbox);
        const bool stays = front <= MAX(next, weft_ring_head(hop->from->ring)) ||
                           next <= hop->to.ring->data->weft.epoch_start;
        if (stays && front >= next && front < next + hop->to.shape->span)
            return true;
    }
    return false;
}

/*
 * A program may send a grain before its source has written it, which takes the first mirror's head
 * ahead. A shorter ring further on then has no place for the next few grains, and does not go back.
 */
static bool is_next_grain_passed(void)
{
    const struct host *first = &world.hops[0].to;
    const uint64_t next = live_source()->index + 1, head = weft_ring_head(first->ring);
    weft_flow_view view;

    if (head <= next || head - next >= first->shape->span ||
        weft_flow_read_begin(first->reader, head, 0, &view) != MXL_STATUS_OK || !view.lost)
        return false;
    for (const struct hop *hop = world.hops + 1; hop < world.hops + world.hop_count; hop++)
        if (inbox_front(&hop->inbox) <= head && inbox_is_behind(&hop->inbox, next))
            return true;
    return false;
}

/*
 * The first new media must reach every mirror. Players may wait at a gap until it leaves the ring,
 * so some runs go on until every ring has been refilled, and all must then be live too.
 */
static void recover(void)
{
    const bool refills = world.excuses != 0 || one_in(8);

    for (size_t i = 0; i < world.hop_count; i++)
        hop_settle(&world.hops[i]);
    while (is_audio() ? is_next_block_taken() : is_next_grain_passed())
        stream_once();
    stream_once();
    for (size_t i = 0; i < world.hop_count; i++) {
        oracle_check_media(&world.hops[i].to);
        oracle_check_live(&world.hops[i].to, live_source());
    }
    if (!refills)
        return;

    for (size_t i = 0; i < WORLD_GRAINS_MAX + 3; i++)
        stream_once();
    for (size_t i = 0; i < world.hop_count; i++) {
        if (!is_audio() && !readers_catch_up(&world.hops[i]))
            oracle_breach("a reader has frozen");
        oracle_check_live(&world.hops[i].to, live_source());
        if (world.excuses != 0)
            world.hops[i].consumer.words = 0;
    }
    oracle_end_excuses();
}

/*
 * Cuts the channel or stops the target, with a transfer on its way. Liveness alone must end the
 * link, for the right reason and in the time that docs/protocol.md gives.
 */
static void time_out(struct hop *hop, bool stops_target)
{
    const uint64_t tick = 20 * NS_PER_MS, began = world.now;
    const uint64_t due = (stops_target                      ? 5000
                          : hop->channel == LIVENESS_STREAM ? 400
                                                            : 1500) *
                         NS_PER_MS;

    hop->is_cut = true;
    transfer_live(hop);
    hop_act_initiator(hop);
    while (hop->dialer.is_up && world.now - began <= due) {
        world.now += tick;
        if (!stops_target)
            mirror_keep_up(hop);
        hop_act_initiator(hop);
    }
    if (hop->dialer.liveness.state !=
            (stops_target ? LIVENESS_PEER_STOPPED : LIVENESS_CHANNEL_BLOCKED) ||
        world.now - began < due)
        oracle_breach("a dead link is not given up when it is due");
}

static void simulate(uint64_t seed)
{
    open_world(seed);
    for (size_t run = 0; run < RUNS_PER_WORLD; run++) {
        for (size_t i = 0; i < world.hop_count; i++) {
            world.hops[i].commits_late = one_in(3);
            world.hops[i].commits_blindly = one_in(2);
        }
        live_through_faults();
        recover();
    }
    time_out(world.hops, one_in(2));
    recover();
    close_world();
}

static void test_no_history_breaks_a_guarantee(void **state)
{
    const char *seed = getenv("WEFT_SEED"), *wanted = getenv("WEFT_RUNS");
    const uint64_t first = seed ? strtoull(seed, NULL, 10) : 0;
    const uint64_t asked = wanted ? strtoull(wanted, NULL, 10) : seed ? 1 : 20000;
    const uint64_t worlds = (asked + RUNS_PER_WORLD - 1) / RUNS_PER_WORLD;
    const uint64_t runs = worlds * RUNS_PER_WORLD;

    setenv("MXL_LOG_LEVEL", "error", 0);
    for (uint64_t i = 0; i < worlds; i++)
        simulate(first + i);
    printf("%" PRIu64 " runs of %" PRIu64 " steps in all, %" PRIu64
           " of them at a documented limit\n"
           "%" PRIu64 " grains arrived whole and %" PRIu64 " flagged, and %" PRIu64 " were lost\n"
           "%" PRIu64 " epochs began, and mirrors went back %" PRIu64 " times\n"
           "players got %" PRIu64 " grains; %" PRIu64 " copies were valid, and %" PRIu64 " not\n",
           runs, totals.steps, totals.excused, totals.whole, totals.flagged, totals.lost,
           totals.takes, totals.rewinds, totals.pictures, totals.validated, totals.refused);
    /* Or the histories are too tame, or too wild, to show anything. */
    assert_true(seed || (totals.whole > runs && totals.flagged > runs && totals.lost > runs &&
                         totals.validated > runs && totals.refused > runs / 10 &&
                         totals.excused < runs / 4));
}

TEST_MAIN(cmocka_unit_test(test_no_history_breaks_a_guarantee))
