/* Two flows on one lane, through real links: how they are kept apart, and what encryption hides. */
#include "fabrics/lanes.h"

#include <unistd.h>

#include "link/relay.h"

#define DIRECT_TCP "{\"provider\":\"tcp\",\"direct\":true}"
#define ENCRYPTED "{\"encrypt\":true}"

static const struct format video = {V210, 192, 48, .history_ms = 100};

struct flow {
    struct side *source, *target;
    uint64_t next, arrived;
};

static struct {
    struct weft_lane_config config;
    struct weft_lane_in *in;
    struct weft_lane_out *out;
    struct lane_peer peer;
    struct side *listener; /* only for its target info */
    struct flow flows[2];
} lane;

static struct flow *const steady = &lane.flows[0], *const other = &lane.flows[1];

/* Whatever arrives must be right. */
static void take_arrivals(void *context)
{
    struct flow *flow = context;

    for (struct arrived arrived; try_receive(flow->target, &arrived);) {
        if (flow->target->format.kind == AUDIO)
            listen_to(flow->target, arrived.index, arrived.count);
        else
            look(flow->target, arrived.index);
        flow->arrived = arrived.index;
    }
}

static void do_nothing(void *context)
{
}

static void serve_sender(void)
{
    for (size_t i = 0; i < COUNT_OF(lane.flows); i++)
        if (lane.flows[i].source)
            progress(lane.flows[i].source);
    weft_lane_out_serve(lane.out, &(int){0}, &(int){0});
}

static void serve(void)
{
    serve_sender();
    weft_lane_in_serve(lane.in, &(int){0}, &(int){0});
}

static weft_link_status status_of(const struct flow *flow)
{
    return sender_status(flow->source, lane.listener);
}

static void listen_on(const char *options, bool is_for_video)
{
    lane.config = (struct weft_lane_config){
        {.caps.flags = MXL_FABRICS_IFACE_CAP_REMOTE_WRITE, .address = {"127.0.0.1"}},
        options,
        is_for_video};
    lane.listener = side_open(video);
    lane.in = weft_lane_in_open(&lane.config, &lane.listener->info);
    assert_non_null(lane.in);
}

static void dial(void)
{
    lane.out = weft_lane_out_open(&lane.config, lane.listener->info, false, &lane.peer);
    assert_non_null(lane.out);
}

static void close_lane(void)
{
    for (size_t i = 0; i < COUNT_OF(lane.flows) && lane.flows[i].source; i++) {
        side_stop(lane.flows[i].source);
        side_stop(lane.flows[i].target);
    }
    weft_lane_out_close(lane.out);
    weft_lane_in_close(lane.in);
    memset(&lane, 0, sizeof lane);
}

static void add_target(struct flow *flow)
{
    struct side *side = flow->target;
    const mxlFabricsTargetConfig config = {0, lane.config.interface, side->writer};

    assert_ok(mxlFabricsCreateTarget(side->fabrics, &side->target));
    assert_ok(weft_lane_in_add(lane.in, side->target, &config, lane.config.options,
                               (struct weft_lane_waker){take_arrivals, flow}));
}

static void add_flow(struct flow *flow, struct format sent, struct format expected)
{
    sent.id = expected.id = flow == other ? "5eed0000-0000-4000-8000-00000000000b" : NULL;
    *flow = (struct flow){side_open(sent), side_open(expected), FIRST};
    add_target(flow);
    assert_ok(mxlFabricsCreateInitiator(flow->source->fabrics, &flow->source->initiator));
    assert_ok(weft_lane_out_add(lane.out, flow->source->initiator, flow->source->reader,
                                (struct weft_lane_waker){do_nothing}));
    assert_ok(mxlFabricsInitiatorAddTarget(flow->source->initiator, lane.listener->info));
}

/* Sends a grain or a block of samples, which must arrive whole. */
static void carry(struct flow *flow)
{
    UNTIL (status_of(flow).state == WEFT_LINK_CONNECTED)
        serve();
    if (flow->source->format.kind == AUDIO)
        send_samples(flow->source, flow->next += 64, 64);
    else
        send_grain(flow->source, ++flow->next);
    UNTIL (flow->arrived == flow->next)
        serve();
    if (flow->source->format.kind != AUDIO)
        assert_whole(flow->target, flow->next);
}

static void assert_undisturbed(struct flow *flow)
{
    carry(flow);
    assert_int_equal(status_of(flow).reconnects + status_of(flow).lost, 0);
}

/* A local writer takes the ring over while a frame of the old link is still on its way. */
static void remove_a_target(const char *options, bool is_at_once)
{
    const struct format large = {V210, 1280, 720, .history_ms = 60};

    listen_on(options, true);
    dial();
    add_flow(steady, video, video);
    add_flow(other, large, large);
    carry(steady);
    for (int i = 0; i < 3; i++)
        carry(other);
    assert_int_equal(status_of(other).path, WEFT_PATH_WRITE);

    send_grain(other->source, ++other->next);
    serve();
    serve_sender();
    assert_int_equal(weft_lane_in_stop(other->target->target), is_at_once);
    UNTIL (weft_lane_in_stop(other->target->target))
        serve();
    side_stop(other->target);

    const uint64_t first = other->next + 1, end = first + other->target->config.discrete.grainCount;
    for (uint64_t index = first; index < end; index++)
        write_slices(other->target, index, 0, ALL);
    UNTIL (strstr(status_of(other).reason, "no target for this flow"))
        serve();
    for (uint64_t index = first; index < end; index++)
        assert_whole(other->target, index);

    other->next = end;
    add_target(other);
    carry(other);
    assert_undisturbed(steady);
    close_lane();
}

static void test_a_removed_target_takes_no_more_writes_and_disturbs_no_other(void **state)
{
    remove_a_target(DIRECT_TCP, true);
    remove_a_target(ENCRYPTED, true);
    remove_a_target("{\"provider\":\"shm\",\"direct\":true}", true);
    remove_a_target("{\"provider\":\"tcp\",\"direct\":false}", false);
}

static void test_a_flow_of_another_format_is_refused_alone_and_both_ends_say_why(void **state)
{
    listen_on(DIRECT_TCP, true);
    dial();
    add_flow(steady, video, video);
    add_flow(other, video, (struct format){V210, 96, 48});
    UNTIL (status_of(other).state == WEFT_LINK_REFUSED)
        serve();
    assert_int_equal(target_status(other->target).state, WEFT_LINK_REFUSED);
    assert_contains(status_of(other).reason, "192");
    assert_contains(target_status(other->target).reason, "192");
    assert_undisturbed(steady);
    close_lane();
}

static void test_a_sender_without_the_secret_reaches_no_flow(void **state)
{
    listen_on(DIRECT_TCP, true);
    edit_info(lane.listener, "weft.secret", "\"AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=\"");
    dial();
    add_flow(steady, video, video);
    UNTIL (status_of(steady).state == WEFT_LINK_REFUSED)
        serve();
    assert_contains(status_of(steady).reason, "secret");
    assert_int_not_equal(target_status(steady->target).state, WEFT_LINK_CONNECTED);
    close_lane();
}

static void join_through_relay(const char *options, struct format second)
{
    listen_on(options, true);
    relay_start(lane.listener);
    dial();
    add_flow(steady, video, video);
    add_flow(other, second, second);
    carry(steady);
    carry(other);
}

/* How many of four pieces of video, and four of audio, are in the capture. */
static int pieces_captured(const char *options)
{
    mxlWrappedMultiBufferSlice window;
    mxlGrainInfo grain;
    uint8_t *picture;
    int found = 0;

    join_through_relay(options, (struct format){AUDIO});
    assert_ok(
        mxlFlowReaderGetGrainNonBlocking(steady->target->reader, steady->next, &grain, &picture));
    assert_ok(mxlFlowReaderGetSamplesNonBlocking(other->target->reader, other->next, 64, &window));
    assert_int_equal(window.base.fragments[0].size, 64 * sizeof(float));
    assert_true(relay_captured() > grain.grainSize);
    for (size_t at = 0; at < 256; at += 64)
        found += relay_saw(picture + at, 16) +
                 relay_saw((const uint8_t *)window.base.fragments[0].pointer + at, 16);
    close_lane();
    return found;
}

static void test_a_capture_in_the_clear_shows_the_media(void **state)
{
    assert_true(pieces_captured(DIRECT_TCP) >= 6); /* a read of the relay may split one of each */
}

static void test_a_capture_of_an_encrypted_lane_shows_no_media(void **state)
{
    assert_int_equal(pieces_captured(ENCRYPTED), 0);
}

static void drops_the_link(enum relay_leg leg)
{
    static const struct {
        enum relay_fault fault;
        size_t at;
    } faults[] = {{RELAY_CHANGE, 300}, {RELAY_INSERT, 9}, {RELAY_REMOVE, 10}, {RELAY_REPLAY}};

    join_through_relay(ENCRYPTED, video);
    log_capture(WEFT_LOG_INFO);
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        const uint64_t before = status_of(steady).reconnects;
        relay_tamper(leg, faults[i].fault, faults[i].at);
        UNTIL (status_of(steady).reconnects > before) {
            send_grain(steady->source, ++steady->next);
            send_grain(other->source, ++other->next);
            serve();
            usleep(2000);
        }
        assert_true(relay_has_tampered());
        carry(steady);
        carry(other);
        assert_true(target_status(other->target).encrypted);
    }
    assert_true(log_count("TLS failed") >= COUNT_OF(faults));
    close_lane();
}

static void test_tampering_with_the_media_drops_the_lane_and_its_flows_heal(void **state)
{
    drops_the_link(STREAM_TO_TARGET);
}

static void test_tampering_with_the_replies_drops_the_lane_and_its_flows_heal(void **state)
{
    drops_the_link(CONTROL_TO_INITIATOR);
}

TEST_MAIN(cmocka_unit_test(test_a_removed_target_takes_no_more_writes_and_disturbs_no_other),
          cmocka_unit_test(test_a_flow_of_another_format_is_refused_alone_and_both_ends_say_why),
          cmocka_unit_test(test_a_sender_without_the_secret_reaches_no_flow),
          cmocka_unit_test(test_a_capture_in_the_clear_shows_the_media),
          cmocka_unit_test(test_a_capture_of_an_encrypted_lane_shows_no_media),
          cmocka_unit_test(test_tampering_with_the_media_drops_the_lane_and_its_flows_heal),
          cmocka_unit_test(test_tampering_with_the_replies_drops_the_lane_and_its_flows_heal))
