/* A forwarder and a mirror, stepped from one thread with no sleep in either. */
#include <poll.h>

#include "base/clock.h"
#include "base/error.h"
#include "client/fixture.h"
#include "replicate/forwarder.h"
#include "replicate/mirror.h"
#include "replicate/target_info.h"

static const struct transport loopback = {.provider = "tcp", .node = "127.0.0.1"};

static struct fixture source, copy;
static mxlFabricsInstance near, far;
static mxlFabricsTargetInfo info;
static struct forwarder *forwarder;
static struct mirror mirror;

static enum forward_result step(uint64_t deadline)
{
    const enum forward_result result = forwarder_step(forwarder, 0);

    if (result == FORWARD_FAILED || result == FORWARD_REFUSED || mirror_step(&mirror, 0) < 0)
        fail_msg("%s", weft_last_error());
    assert_true(clock_now_ns() < deadline);
    poll(NULL, 0, 1);
    return result;
}

static uint64_t generous_deadline(void)
{
    return clock_deadline(30 * NS_PER_S);
}

static void connect_flows(struct flow_params facts)
{
    const uint64_t deadline = generous_deadline();

    fixture_open(&source, facts);
    fixture_open(&copy, facts);
    assert_int_equal(mxlFabricsCreateInstance(source.reader_domain.instance, NULL, &near), 0);
    assert_int_equal(mxlFabricsCreateInstance(copy.domain.instance, NULL, &far), 0);
    assert_true(mirror_open(&mirror, &copy.written, far, &loopback));
    assert_true(target_info_load(mirror.info, &info));
    forwarder = forwarder_create(source.reader_domain.instance, near, source.read.info.id,
                                 &loopback, false);
    assert_non_null(forwarder);
    assert_true(forwarder_add_target(forwarder, info));
    while (forwarder_status(forwarder, 0).state != WEFT_LINK_CONNECTED)
        step(deadline);
}

static void disconnect_flows(void)
{
    forwarder_destroy(forwarder);
    mirror_close(&mirror);
    mxlFabricsFreeTargetInfo(info);
    mxlFabricsDestroyInstance(near);
    mxlFabricsDestroyInstance(far);
    fixture_close(&source);
    fixture_close(&copy);
}

/* Steps until the copy has that much of the grain, or has it flagged. Returns its flags. */
static uint32_t await_slices(uint64_t index, uint16_t slices)
{
    const uint64_t deadline = generous_deadline();
    mxlGrainInfo grain;
    uint8_t *payload;

    while (mxlFlowReaderGetGrainSliceNonBlocking(copy.read.reader, index, slices, &grain,
                                                 &payload) != MXL_STATUS_OK)
        step(deadline);
    for (size_t at = 0; !grain.flags && at < (size_t)slices * LINE_SIZE; at++)
        assert_int_equal(payload[at], (uint8_t)index);
    return grain.flags;
}

static void test_slices_arrive_before_their_grain_is_whole(void **state)
{
    connect_flows(VIDEO);
    for (int slices = 1; slices <= LINES; slices++) {
        put_slices(&source, 100, slices, 0);
        assert_int_equal(await_slices(100, slices), 0);
    }
    assert_int_equal(mirror_status(&mirror).bytes, FRAME_SIZE);
    disconnect_flows();
}

static void test_flagged_and_skipped_grains_arrive_flagged(void **state)
{
    connect_flows(VIDEO);
    put_grain(&source, 100);
    put_slices(&source, 101, LINES, MXL_GRAIN_FLAG_INVALID);
    assert_int_equal(await_slices(101, 1), MXL_GRAIN_FLAG_INVALID);
    assert_int_equal(await_slices(100, LINES), 0);
    put_grain(&source, 103);
    assert_int_equal(await_slices(103, LINES), 0);
    assert_int_equal(await_slices(102, 1), MXL_GRAIN_FLAG_INVALID);
    disconnect_flows();
}

static void test_the_mirror_follows_a_leap_and_a_step_back(void **state)
{
    connect_flows(VIDEO);
    put_grain(&source, 1000);
    assert_int_equal(await_slices(1000, LINES), 0);
    put_grain(&source, 9000);
    assert_int_equal(await_slices(9000, LINES), 0);
    fixture_change_writer(&source);
    put_grain(&source, 500);
    assert_int_equal(await_slices(500, LINES), 0);
    assert_int_equal(mirror_status(&mirror).new_runs, 1);
    disconnect_flows();
}

static void test_both_ends_count_what_a_lapped_forwarder_missed(void **state)
{
    connect_flows(VIDEO);
    put_grain(&source, 100);
    assert_int_equal(await_slices(100, LINES), 0);
    for (uint64_t index = 101; index < 140; index++)
        put_grain(&source, index);
    assert_int_equal(await_slices(139, LINES), 0);
    for (const uint64_t deadline = generous_deadline(); forwarder_status(forwarder, 0).lag > 0;)
        step(deadline);

    const weft_link_status sent = forwarder_status(forwarder, 0), got = mirror_status(&mirror);
    assert_true(got.lost >= 29);
    assert_int_equal(got.units + got.lost + got.flagged, 40);
    assert_int_equal(sent.units + sent.lost + sent.flagged, 40);
    disconnect_flows();
}

static void test_a_removed_flow_is_sent_to_its_last_sample(void **state)
{
    const uint64_t start = 48000000, deadline = generous_deadline();

    connect_flows(MONO);
    put_samples(&source, start, 1001, 0.5f);
    flow_release(&source.written);
    while (step(deadline) != FORWARD_ENDED)
        continue;
    while (mirror_status(&mirror).units < 1001)
        assert_int_equal(step(deadline), FORWARD_NO_SOURCE);
    assert_int_equal(forwarder_status(forwarder, 0).units, 1001);
    assert_int_equal(mirror_status(&mirror).units, 1001);
    disconnect_flows();
}

TEST_MAIN(cmocka_unit_test(test_slices_arrive_before_their_grain_is_whole),
          cmocka_unit_test(test_flagged_and_skipped_grains_arrive_flagged),
          cmocka_unit_test(test_the_mirror_follows_a_leap_and_a_step_back),
          cmocka_unit_test(test_both_ends_count_what_a_lapped_forwarder_missed),
          cmocka_unit_test(test_a_removed_flow_is_sent_to_its_last_sample))
