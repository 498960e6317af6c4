/*
 * Runs the real sender and receiver of events over one or two scripted links, in a random order,
 * with cuts that lose what is in flight. A reader of the mirror checks every entry. WEFT_SEED
 * chooses other runs.
 */

#include "base/clock.h"

#include "fabrics/script.h"
#include "fabrics/weft/events.h"
#include "fabrics/weft/receiver.h"
#include "fabrics/weft/sender.h"
#include "support/flows.h"

enum {
    SOURCE_SLOTS = 16,
    MIRROR_SLOTS = 4096,
    RUNS = 20,
    STEPS = 10000,
};

struct hop {
    struct script script;
    bool is_up;
    weft_link_status sent, received;
    struct outbox outbox;
    struct sender sender;
    struct inbox inbox;
    struct receiver receiver;
    struct path path;
};

static struct world {
    unsigned seed;
    uint64_t now;
    struct test_flow source, mirror;
    struct weft_ring *from, *to;
    struct selector selector;
    struct merger merger;
    weft_link_status merged;
    struct hop hops[2];
    size_t hop_count;

    uint64_t written;
    uint64_t next, read, missed; /* of the mirror's reader */
    bool was_told;
} world;

static unsigned below(unsigned limit)
{
    return (unsigned)rand_r(&world.seed) % limit;
}

static void toggle(struct hop *hop)
{
    hop->is_up = !hop->is_up;
    hop->receiver.now = world.now;
    if (!hop->is_up) {
        sender_detach(&hop->sender);
        outbox_lose_all(&hop->outbox);
        receiver_detach(&hop->receiver);
        return;
    }
    script_open(&hop->script, NULL, NULL, 4648 + below(3500), 0, 2 + below(SCRIPT_DEPTH - 1));
    sender_attach(&hop->sender, &hop->outbox, &hop->script.out, 0);
    receiver_attach(&hop->receiver, &hop->script.in, false, 0);
}

static void run_sender(struct hop *hop)
{
    const struct script_message *reply;

    script_advance(&hop->script.replies);
    if ((reply = script_take(&hop->script.replies)) != NULL)
        assert_true(sender_hear(&hop->sender, reply->bytes, reply->size));
    outbox_push_events(&hop->outbox);
    event_sender_tick(&hop->sender, world.now);
    sender_pump(&hop->sender);
}

static void read_mirror(void)
{
    mxlEventInfo event;
    uint8_t *payload;
    mxlStatus status;

    while ((status = mxlFlowReaderGetEventNonBlocking(world.mirror.reader, &event, &payload)) !=
           MXL_ERR_OUT_OF_RANGE_TOO_EARLY) {
        if (status == MXL_STATUS_OK) {
            assert_true(test_event_is_right(&event, payload) && event.index == event.timestamp);
            assert_true(world.was_told ? event.index > world.next : event.index == world.next);
            world.missed += event.index - world.next;
            world.next = event.index + 1;
            world.read++;
        } else {
            assert_status(status, MXL_ERR_OUT_OF_RANGE_TOO_LATE);
        }
        world.was_told = status != MXL_STATUS_OK;
    }
}

static void run_receiver(struct hop *hop)
{
    script_advance(&hop->script.messages);
    hop->receiver.now = world.now;
    assert_int_not_equal(receiver_next(&hop->receiver, &(struct arrival){0}), RECEIVER_FAULT);
    read_mirror();
}

static void begin(size_t hop_count, enum path_mode mode)
{
    world = (struct world){.seed = world.seed, .now = NS_PER_S, .hop_count = hop_count};
    world.source = test_flow_open(NULL, test_event_def(SOURCE_SLOTS));
    world.mirror = test_flow_open(NULL, test_event_def(MIRROR_SLOTS));
    assert_ok(weft_ring_of_reader(world.source.reader, &world.from));
    assert_ok(weft_ring_of_writer(world.mirror.writer, &world.to));
    world.selector = (struct selector){.shape = weft_ring_shape(world.to), .mode = mode};
    world.merger = (struct merger){world.to, &world.selector, &world.merged};

    for (struct hop *hop = world.hops; hop < world.hops + hop_count; hop++) {
        assert_true(outbox_init(&hop->outbox, world.from, &hop->sent));
        assert_true(inbox_init(&hop->inbox, world.to, &hop->received));
        hop->receiver.inbox = &hop->inbox;
        if (hop_count == 1)
            continue;
        hop->receiver.selector = &world.selector;
        hop->receiver.merger = path_mode_merges(mode) ? &world.merger : NULL;
        hop->receiver.path = &hop->path;
        selector_add(&world.selector, &hop->path);
    }
}

/* Brings every link up, and runs until the mirror has the last event. */
static void catch_up(void)
{
    for (unsigned step = 0; world.next < world.written; step++, world.now += NS_PER_MS) {
        struct hop *hop = &world.hops[step % world.hop_count];
        assert_true(step < STEPS);
        if (!hop->is_up)
            toggle(hop);
        run_sender(hop);
        run_receiver(hop);
    }
}

static void end(void)
{
    weft_link_status total = world.merged;

    for (struct hop *hop = world.hops; hop < world.hops + world.hop_count; hop++) {
        total.units += hop->receiver.merger ? 0 : hop->received.units;
        total.lost += hop->receiver.merger ? 0 : hop->received.lost;
        outbox_free(&hop->outbox);
    }
    assert_int_equal(total.units, world.read);
    assert_int_equal(total.lost, world.missed);
    weft_ring_release(world.from);
    weft_ring_release(world.to);
    test_flow_close(&world.source);
    test_flow_close(&world.mirror);
}

/* Unless it `overruns`, the writer never overwrites an event that the mirror lacks. */
static void write_one(bool overruns)
{
    if (!overruns && world.written - world.next == SOURCE_SLOTS)
        return;
    test_write_events(world.source.writer, world.written, world.written + 1);
    world.written++;
}

/* Returns how many events were missed in all the runs. */
static uint64_t simulate(bool overruns)
{
    const char *given = getenv("WEFT_SEED");
    uint64_t missed = 0;

    world.seed = given ? (unsigned)strtoul(given, NULL, 10) : 1;
    for (unsigned run = 0; run < RUNS; run++) {
        begin(run % 4 == 0 ? 1 : 2, run % 4 == 1 ? PATHS_FAILOVER : PATHS_HITLESS);
        write_one(false);
        catch_up();
        for (unsigned step = 0; step < STEPS; step++, world.now += below(NS_PER_MS)) {
            struct hop *hop = &world.hops[below(world.hop_count)];
            const unsigned choice = below(1000);
            if (choice < (hop->is_up ? 3 : 10))
                toggle(hop);
            else if (choice < 150)
                write_one(overruns);
            else if (hop->is_up)
                (choice < 500 ? run_sender : run_receiver)(hop);
        }
        catch_up();
        assert_true(world.read > SOURCE_SLOTS);
        missed += world.missed;
        end();
    }
    return missed;
}

static void test_nothing_is_lost_while_the_source_has_it(void **state)
{
    assert_int_equal(simulate(false), 0);
}

static void test_each_lost_event_is_told_and_counted(void **state)
{
    assert_true(simulate(true) > 0);
}

/* These bytes are version 2 of the protocol, and must not change. */
static void test_a_message_and_a_state_have_their_documented_bytes(void **state)
{
    static const uint8_t payload[] = {
        0, 0, 0,   0,   0,   0,   0, 0,    /* no event came before */
        2, 1, 0,   0,   0,   0,   0, 0,    /* timestamp */
        1, 0, 0,   0,   7,   0,   0, 0, 1, /* registry, offset, complete */
        3, 0, '1', '0', '0', 0,   0,       /* type, reserved bytes */
        2, 0, 0,   0,   'h', 'i',
    };
    struct hop *hop = &world.hops[0];
    struct message message;
    struct reply reply;
    mxlEventInfo event;
    uint8_t *bytes;

    begin(1, PATHS_FAILOVER);
    assert_ok(mxlFlowWriterOpenEvent(world.source.writer, &event, &bytes));
    event = (mxlEventInfo){1, 512, 0x102, .registryType = 1, "100", 2, 7, 1};
    memcpy(bytes, "hi", event.eventSize);
    assert_ok(mxlFlowWriterCommitEvent(world.source.writer, &event));
    toggle(hop);
    run_sender(hop);

    const struct script_message *sent = &hop->script.messages.items[0];
    assert_int_equal(sent->size, MEDIA_HEADER_SIZE + sizeof payload);
    assert_memory_equal(sent->bytes + MEDIA_HEADER_SIZE, payload, sizeof payload);
    assert_true(message_decode(sent->bytes, sent->size, &message));
    assert_true(message.type == 6 && message.count == 1 && message.index == 0);

    script_advance(&hop->script.messages);
    assert_int_equal(receiver_next(&hop->receiver, &(struct arrival){0}), RECEIVER_ARRIVAL);
    toggle(hop);
    toggle(hop);
    sent = &hop->script.replies.items[0];
    assert_true(reply_decode(sent->bytes, sent->size, &reply));
    assert_true(reply.type == 1 && reply.epoch == message.epoch && reply.index == 1);
    assert_true(reply.source_head == 0x102 && reply.span == MIRROR_SLOTS && reply.reach == 0);
    world.read = 1;
    end();
}

TEST_MAIN(cmocka_unit_test(test_nothing_is_lost_while_the_source_has_it),
          cmocka_unit_test(test_each_lost_event_is_told_and_counted),
          cmocka_unit_test(test_a_message_and_a_state_have_their_documented_bytes))
