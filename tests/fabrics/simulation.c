/*
 * Runs the media protocol and the liveness state machine through seeded histories of stalls,
 * overruns, cuts and restarts, and checks the guarantees after every step. WEFT_RUNS sets the
 * number of histories, and WEFT_SEED repeats one.
 */
#include "support/test.h"

#include <inttypes.h>
#include <stdio.h>
#include <weft/diagnostics.h>

#include "fabrics/weft/messages.h"
#include "fabrics/world.h"

enum {
    STEPS = 600,
    PHASE = 60, /* steps for which the actors keep their pace */
};

static struct world world;
static weft_link_status totals;

static uint64_t below(uint64_t limit)
{
    return (uint64_t)nrand48(world.random) / 16 % limit;
}

static bool one_in(uint64_t odds)
{
    return below(odds) == 0;
}

/* ---- The source's writer ---- */

static void write_slices(uint16_t count, uint32_t flags)
{
    mxlGrainInfo grain;
    uint8_t *payload;

    assert_int_equal(mxlFlowWriterOpenGrain(world.source.writer, world.index, &grain, &payload), 0);
    grain.validSlices = MIN(world.committed + count, world.total);
    grain.flags = flags;
    if (flags == 0)
        content_fill(&world.source.config, world.total, payload,
                     world_key(world.index, world.epoch), world.committed, grain.validSlices);
    assert_int_equal(mxlFlowWriterCommitGrain(world.source.writer, &grain), 0);
    world.committed = grain.validSlices;
}

static void write_next(uint64_t skip, bool whole)
{
    if (world.format.kind == AUDIO) {
        const size_t count =
            1 + below(weft_ring_shape(world.source.ring)->span / (one_in(8) ? 1 : 8));
        world.index += skip * 50 + count;
        assert_int_equal(content_write_samples(world.source.writer, world.index, count), 0);
        return;
    }
    if (world.committed == world.total || skip > 0 || whole) {
        world.index += 1 + skip;
        world.committed = 0;
    }
    if (!whole && one_in(30))
        write_slices(world.total, MXL_GRAIN_FLAG_INVALID);
    else
        write_slices(whole || one_in(2) ? world.total : 1 + below(world.total), 0);
}

static void transfer_next(void);

static void act_writer(void)
{
    if (one_in(150) && world.epoch < WORLD_EPOCHS_MAX) {
        /* The initiator must see the head before and after the discontinuity, or it cannot know. */
        world.sent_index = 0;
        transfer_next();
        world.index -=
            (1 + below(one_in(2) ? 4 : 1000)) * (world.format.kind == AUDIO ? 2000 : 1) + 1;
        world.committed = world.total;
        world.epoch++;
        weft_ring_rewind(world.source.ring,
                         (struct weft_slot_key){weft_ring_new_epoch(), world.index + 1});
        write_next(0, true);
        transfer_next();
    } else {
        write_next(one_in(25) ? 1 + below(12) : 0, false);
    }
}

/* ---- The initiator, and the program that calls it ---- */

static void drop_at_initiator(void)
{
    sender_detach(&world.sender);
    health_set(&world.health, HEALTH_DOWN);
}

static uint64_t link_progress(void)
{
    return world.link.landed + world.link.messages.taken + world.link.replies.taken;
}

/* As the dialer does. */
static void check_liveness(bool replied)
{
    const struct liveness_input input = {
        .waiting = !world.sender.ready || world.outbox.count > 0 ||
                   world.link.messages.taken < world.link.messages.sent,
        .progress = link_progress(),
        .received = world.pong_sent ? LIVENESS_PONG
                    : replied       ? LIVENESS_FRAME
                                    : LIVENESS_NOTHING,
        .channel = world.channel,
    };

    if (!input.waiting || input.progress != world.liveness.progress)
        world.moved_at = world.now;
    world.pong_sent = false;
    world.ping_sent |= liveness_step(&world.liveness, &input, world.now);

    const enum liveness_state state = world.liveness.state;
    if (state == LIVENESS_PEER_STOPPED || state == LIVENESS_CHANNEL_BLOCKED) {
        oracle_check_timeout(&world, state);
        drop_at_initiator();
    }
}

static void step_initiator(void)
{
    const uint64_t replies = world.link.replies.taken;

    for (const struct script_message *reply;
         world.sender.link && (reply = script_take(&world.link.replies));) {
        if (!world.sender.ready)
            health_set(&world.health, HEALTH_UP);
        assert_true(sender_hear(&world.sender, reply->bytes, reply->size));
    }
    sender_pump(&world.sender);
    if (world.sender.link)
        check_liveness(world.link.replies.taken != replies);

    const bool pending = world.outbox.count > 0;
    health_update(&world.health, pending, link_progress(), world.now);
    oracle_check_health(&world, pending);
    if (!health_takes_work(&world.health))
        outbox_lose_all(&world.outbox);
}

static void transfer(struct transfer wanted)
{
    assert_true(world.transfer_count < WORLD_TRANSFERS_MAX);
    world.transfers[world.transfer_count++] = wanted.index;
    outbox_push(&world.outbox, &wanted);
    step_initiator();
}

/* What callers may do besides following the flow: any range of an index near the head. */
static void transfer_oddly(void)
{
    const uint32_t span = weft_ring_shape(world.source.ring)->span;
    const uint64_t index = world.index + span / 4 + 1 - below(span + span / 2 + 1);
    const uint16_t end = below(world.total + 1);

    if (world.format.kind == AUDIO)
        transfer((struct transfer){.index = index, .count = 1 + below(span)});
    else
        transfer(
            (struct transfer){.index = index, .start = one_in(2) ? 0 : below(end + 1), .end = end});
}

static void transfer_next(void)
{
    const uint32_t span = weft_ring_shape(world.source.ring)->span;
    const bool is_lost = world.sent_epoch != world.epoch || world.index - world.sent_index >= span;

    world.sent_epoch = world.epoch;
    if (world.format.kind == AUDIO) {
        const uint32_t count = is_lost ? 1 : world.index - world.sent_index;
        world.sent_index = world.index;
        if (count > 0)
            transfer((struct transfer){.index = world.index, .count = count});
        return;
    }

    if (is_lost || (world.sent_slices == world.total && world.sent_index < world.index)) {
        world.sent_index = is_lost ? world.index : world.sent_index + 1;
        world.sent_slices = 0;
    }
    const weft_flow_view grain = weft_ring_contents(world.source.ring, world.sent_index % span);
    const uint16_t start = world.sent_slices;
    world.sent_slices = world.sent_index < world.index ? world.total : grain.validSlices;
    if (grain.validSlices > start)
        transfer(
            (struct transfer){.index = world.sent_index, .start = start, .end = grain.validSlices});
}

static void act_sender(void)
{
    if (one_in(12))
        transfer_oddly();
    else
        transfer_next();
}

/* ---- The target, and the program that calls it ---- */

enum commitment {
    COMMIT_NOW,
    COMMIT_LATER,
    COMMIT_NEVER,
};

static mxlStatus commit(struct arrival arrival)
{
    mxlFlowWriter writer = world.target.writer;
    mxlMutableWrappedMultiBufferSlice window;
    mxlGrainInfo grain;
    uint8_t *payload;

    if (world.format.kind == AUDIO) {
        const mxlStatus status =
            mxlFlowWriterOpenSamples(writer, arrival.index, arrival.count, &window);
        return status == MXL_STATUS_OK ? mxlFlowWriterCommitSamples(writer) : status;
    }
    const mxlStatus status = mxlFlowWriterOpenGrain(writer, arrival.index, &grain, &payload);
    return status == MXL_STATUS_OK ? mxlFlowWriterCommitGrain(writer, &grain) : status;
}

/* Later reads may have made any of them too late. */
static void commit_put_off(void)
{
    for (size_t i = 0; i < world.put_off_count; i++) {
        const mxlStatus status = commit(world.put_off[i]);
        if (status != MXL_STATUS_OK && status != MXL_ERR_OUT_OF_RANGE_TOO_LATE)
            oracle_breach(&world, weft_last_error());
        oracle_check_media(&world);
    }
    world.put_off_count = 0;
}

static void read_arrival(enum commitment commitment)
{
    struct arrival arrival;

    world.pong_sent |= world.ping_sent && world.receiver.link;
    world.ping_sent = false;

    const enum receiver_result result = receiver_next(&world.receiver, &arrival);
    if (result == RECEIVER_FAULT)
        oracle_breach(&world, weft_last_error());
    if (result != RECEIVER_ARRIVAL)
        return;
    oracle_check_arrival(&world, arrival.index);
    oracle_check_media(&world);

    if (commitment == COMMIT_LATER)
        world.put_off[world.put_off_count++] = arrival;
    else if (commitment == COMMIT_NOW && commit(arrival) != MXL_STATUS_OK)
        oracle_breach(&world, weft_last_error());
}

/* In one history of five, the program reads several arrivals before it commits them. */
static void act_target(void)
{
    const enum commitment usual = world.seed % 5 == 3 ? COMMIT_LATER : COMMIT_NOW;

    read_arrival(one_in(40) ? COMMIT_NEVER : usual);
    if (world.put_off_count > 0 && (world.put_off_count == WORLD_PUT_OFF_MAX || one_in(10)))
        commit_put_off();
}

/* ---- The network, and what goes wrong ---- */

static void act_network(void)
{
    script_copy(&world.link, below(SCRIPT_DEPTH), one_in(2) ? SIZE_MAX : 1 + below(300));
    if (!world.is_cut && one_in(2))
        script_advance(&world.link.messages);
    if (!world.is_cut && one_in(2))
        script_advance(&world.link.replies);
}

static void drop_at_target(void)
{
    world.link.to = NULL;
    receiver_detach(&world.receiver);
}

static void connect_ends(void)
{
    const bool writes = world.format.kind <= V210A && !one_in(6);

    if (world.sender.link)
        drop_at_initiator();
    drop_at_target();
    script_open(&world.link, world.source.ring, world.target.ring, 200 + below(800),
                writes ? 100 + below(2000) : 0, 2 + below(SCRIPT_DEPTH - 1));
    world.is_cut = world.ping_sent = world.pong_sent = false;
    world.liveness = LIVENESS_START;
    sender_attach(&world.sender, &world.outbox, &world.link.out,
                  writes ? world.target.config.discrete.grainCount : 0);
    receiver_attach(&world.receiver, &world.link.in, writes);
}

static void start_initiator(void)
{
    outbox_free(&world.outbox);
    assert_true(outbox_init(&world.outbox, world.source.ring, &world.source.status));
    world.sender = (struct sender){0};
    world.health = (struct health){.stall_timeout = ring_duration_ns(world.outbox.shape) / 3};
}

static void start_target(void)
{
    drop_at_target();
    assert_true(inbox_init(&world.inbox, world.target.ring, &world.target.status));
    world.receiver = (struct receiver){.inbox = &world.inbox};
}

/* One end may notice long before the other, whose writes go on landing meanwhile. */
static void act_fault(void)
{
    static void (*const faults[])(void) = {drop_at_initiator, drop_at_target, start_initiator,
                                           start_target};
    const bool is_whole = world.sender.link && world.receiver.link && !world.is_cut;

    if (!is_whole && one_in(4))
        connect_ends();
    else if (one_in(20))
        faults[below(COUNT_OF(faults))]();
    else if (one_in(60))
        world.is_cut = true;
}

/* ---- One history ---- */

static void open_host(struct host *host, unsigned role)
{
    static const unsigned histories[] = {20, 40, 60, 80, 140, 200};
    static mxlInstance instances[2][COUNT_OF(histories)];
    const size_t choice = below(COUNT_OF(histories));

    world.format.history_ms = histories[choice];
    if (!instances[role][choice])
        instances[role][choice] = content_instance(test_folder(), &world.format);
    host->instance = instances[role][choice];
    host->writer = content_writer(host->instance, &world.format, &host->config);
    assert_non_null(host->writer);
    assert_int_equal(mxlCreateFlowReader(host->instance, CONTENT_ID, "", &host->reader), 0);
    assert_int_equal(weft_ring_of_writer(host->writer, &host->ring), 0);
}

static void close_host(struct host *host)
{
    weft_ring_release(host->ring);
    mxlReleaseFlowReader(host->instance, host->reader);
    mxlReleaseFlowWriter(host->instance, host->writer);
}

static void live_through_faults(void)
{
    static void (*const actors[])(void) = {act_writer,  act_sender, step_initiator,
                                           act_network, act_target, act_fault};
    uint64_t paces[COUNT_OF(actors)] = {0};

    for (world.step = 0; world.step < STEPS; world.step++) {
        /* An actor with no pace is stalled, and the others lap it. */
        for (size_t i = 0; world.step % PHASE == 0 && i < COUNT_OF(actors); i++)
            paces[i] = one_in(6) ? 0 : 1 + below(actors[i] == act_network ? 8 : 3);
        world.now += below(2 * NS_PER_MS);
        for (size_t i = 0; i < COUNT_OF(actors); i++) {
            for (uint64_t repeats = below(paces[i] + 1); repeats > 0 && (i > 0 || one_in(3));
                 repeats--) {
                const uint64_t taken = world.link.messages.taken;
                const bool writing = world.link.landed < world.link.written;
                actors[i]();
                if (actors[i] == act_fault || (actors[i] == act_network && writing) ||
                    taken != world.link.messages.taken)
                    oracle_check_media(&world);
            }
        }
    }
}

static void settle(void)
{
    for (int calm = 0; calm < 8; world.step++) {
        const uint64_t before = link_progress();
        script_copy(&world.link, 0, SIZE_MAX);
        script_advance(&world.link.messages);
        script_advance(&world.link.replies);
        read_arrival(COMMIT_NOW);
        step_initiator();
        calm = before == link_progress() ? calm + 1 : 0;
    }
    if (world.outbox.count > 0)
        oracle_breach(&world, "the link is wedged");
}

static void transfer_whole(void)
{
    write_next(0, true);
    transfer(world.format.kind == AUDIO
                 ? (struct transfer){.index = world.index, .count = 1}
                 : (struct transfer){.index = world.index, .end = world.total});
}

static void recover(void)
{
    commit_put_off();
    if (!world.sender.link || !world.receiver.link || world.is_cut)
        connect_ends();
    settle();
    transfer_whole();
    settle();
    oracle_check_media(&world);
    if (!oracle_is_live(&world))
        oracle_breach(&world, "the mirror does not come back to live");
}

/*
 * Cuts the channel or stops the target, with a transfer on its way. Liveness alone must end the
 * link, for the right reason and in the time that docs/protocol.md gives.
 */
static void time_out(bool stops_target)
{
    const uint64_t tick = 20 * NS_PER_MS, began = world.now;
    const uint64_t due = (stops_target                       ? 5000
                          : world.channel == LIVENESS_STREAM ? 400
                                                             : 1500) *
                         NS_PER_MS;

    world.is_cut = true;
    transfer_whole();
    while (world.sender.link && world.now - began <= due) {
        world.now += tick;
        if (!stops_target)
            read_arrival(COMMIT_NOW);
        step_initiator();
    }
    if (world.liveness.state != (stops_target ? LIVENESS_PEER_STOPPED : LIVENESS_CHANNEL_BLOCKED) ||
        world.now - began < due)
        oracle_breach(&world, "a dead link is not given up when it is due");
}

static void simulate(uint64_t seed)
{
    world = (struct world){
        .seed = seed, .random = {0x330e, seed, seed >> 16}, .now = NS_PER_S, .index = FIRST};
    world.format = (struct format){(enum kind[]){V210, V210, V210A, V210A, DATA, AUDIO}[seed % 6],
                                   48, 6, .channels = 2};
    world.channel = seed / 6 % 2 ? LIVENESS_STREAM : LIVENESS_FABRIC;
    world.format.rate = world.format.kind == AUDIO ? 2000 : 50;
    open_host(&world.source, 0);
    open_host(&world.target, 1);
    world.committed = world.total = weft_ring_shape(world.source.ring)->format.total_slices;
    start_initiator();
    start_target();
    connect_ends();

    write_next(0, true);
    live_through_faults();
    recover();

    totals.units += world.format.kind == AUDIO ? 0 : world.target.status.units;
    totals.flagged += world.format.kind == AUDIO ? 0 : world.target.status.flagged;
    totals.lost += world.format.kind == AUDIO ? 0 : world.source.status.lost;
    totals.new_runs += world.target.status.new_runs;

    time_out(seed / 12 % 2);
    recover();
    outbox_free(&world.outbox);
    close_host(&world.source);
    close_host(&world.target);
}

static void test_no_history_breaks_a_guarantee(void **state)
{
    static const uint64_t rare[] = {26279, 69622};
    const char *seed = getenv("WEFT_SEED"), *wanted = getenv("WEFT_RUNS");
    const uint64_t first = seed ? strtoull(seed, NULL, 10) : 0;
    const uint64_t runs = wanted ? strtoull(wanted, NULL, 10) : seed ? 1 : 600;

    for (uint64_t run = first; run < first + runs; run++)
        simulate(run);
    /* Rare histories that take paths of their own. */
    for (size_t i = 0; !seed && i < COUNT_OF(rare); i++)
        simulate(rare[i]);
    printf("%" PRIu64 " runs: %" PRIu64 " grains arrived good and %" PRIu64 " flagged, %" PRIu64
           " were lost; %" PRIu64 " new runs\n",
           runs, totals.units, totals.flagged, totals.lost, totals.new_runs);
    /* Or the histories are too tame, or too wild, to show anything. */
    assert_true(seed || (totals.units > runs && totals.flagged > runs && totals.lost > runs));
}

TEST_MAIN(cmocka_unit_test(test_no_history_breaks_a_guarantee))
