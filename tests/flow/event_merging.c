/* How a mirror's ring makes one queue of the events of several paths and sources. */
#include <fcntl.h>
#include <unistd.h>

#include "checks.h"
#include "flow/event_ring.h"

enum {
    SLOTS = 64,
    PRIMARY = 1, /* epochs */
    BACKUP = 2,
};

static struct test_flow flow;
static struct weft_ring *ring;
static struct weft_event_tally tally;
static unsigned paths;
static uint64_t now = NS_PER_S;

static void end(void)
{
    weft_ring_release(ring);
    test_flow_close(&flow);
}

static void begin(bool has_two_paths)
{
    if (ring)
        end();
    flow = test_flow_open(NULL, test_event_def(SLOTS));
    assert_ok(weft_ring_of_writer(flow.writer, &ring));
    tally = (struct weft_event_tally){0};
    paths = 1 + has_two_paths;
    test_at_end(end);
}

/* Lands the events [first, last] of a source that has them all. Each source numbers them its way.
 */
static void land(uint64_t epoch, uint64_t first, uint64_t last)
{
    uint8_t payload[MXL_DATA_FORMAT_GRAIN_SIZE];

    for (uint64_t number = first; number <= last; number++) {
        struct weft_event_arrival arrival = {
            .key = {epoch, 1000 * epoch + number}, .payload = payload, .previous = number - 1};
        test_make_event(number, &arrival.info, payload);
        assert_true(weft_ring_land_event(ring, &arrival, paths, &tally));
    }
    weft_ring_settle_events(ring, now, &tally);
}

static mxlStatus try_event(mxlEventInfo *event)
{
    return mxlFlowReaderGetEventNonBlocking(flow.reader, event, &(uint8_t *){0});
}

static void expect_gap(void)
{
    assert_status(try_event(&(mxlEventInfo){0}), TOO_LATE);
}

static void expect_end(uint64_t shown, uint64_t lost)
{
    assert_status(try_event(&(mxlEventInfo){0}), TOO_EARLY);
    assert_int_equal(tally.shown, shown);
    assert_int_equal(tally.lost, lost);
    assert_int_equal(test_flow_head(&flow) + 1, shown + lost);
}

static void test_what_the_ring_has_is_dropped_and_not_counted(void **state)
{
    begin(true);
    land(PRIMARY, 8, 20);
    land(PRIMARY, 5, 24);
    land(PRIMARY, 21, 22);
    test_expect_events(flow.reader, 8, 25);
    expect_end(17, 0);
}

/* The SDK's reader reports a loss if a slot's tag, halved, is above the index that it wants. */
static void test_a_gap_is_told_once_and_looks_overwritten_to_the_sdk(void **state)
{
    uint64_t tag;

    begin(false);
    land(PRIMARY, 8, 9);
    land(PRIMARY, 13, 14);
    test_expect_events(flow.reader, 8, 10);
    expect_gap();
    test_expect_events(flow.reader, 13, 15);
    expect_end(4, 3);

    const int fd = open(flow_path(flow.domain, "events"), O_RDONLY);
    for (off_t index = 2; index < 5; index++) {
        assert_int_equal(pread(fd, &tag, 8, 4096 + index * 4736 + 64), 8);
        assert_int_equal(tag, 2 * (index + 1));
    }
    close(fd);

    land(PRIMARY, 5015, 5015);
    expect_gap();
    test_expect_events(flow.reader, 5015, 5016);
    expect_end(5, 5003);
}

static void test_a_hole_waits_for_the_other_path(void **state)
{
    begin(true);
    land(PRIMARY, 8, 9);
    land(PRIMARY, 14, 16);
    now += 50 * NS_PER_MS;
    land(PRIMARY, 12, 12);
    test_expect_events(flow.reader, 8, 10);
    expect_end(2, 0);
    land(PRIMARY, 8, 14);
    test_expect_events(flow.reader, 10, 17);
    expect_end(9, 0);
    assert_int_equal(weft_ring_settle_events(ring, now, &tally), UINT64_MAX);
}

static void test_a_hole_that_nobody_fills_is_given_up(void **state)
{
    begin(true);
    land(PRIMARY, 8, 9);
    land(PRIMARY, 14, 16);
    const uint64_t deadline = weft_ring_settle_events(ring, now, &tally);
    assert_int_equal(deadline, now + 100 * NS_PER_MS);
    land(PRIMARY, 10, 10);
    weft_ring_settle_events(ring, deadline, &tally);
    land(PRIMARY, 11, 12);
    test_expect_events(flow.reader, 8, 11);
    expect_gap();
    test_expect_events(flow.reader, 14, 17);
    expect_end(6, 3);
}

static void test_a_hole_that_both_paths_have_passed_is_given_up_at_once(void **state)
{
    begin(true);
    land(PRIMARY, 8, 9);
    land(PRIMARY, 14, 20);
    land(PRIMARY, 17, 17);
    test_expect_events(flow.reader, 8, 10);
    expect_gap();
    test_expect_events(flow.reader, 14, 21);
    expect_end(9, 4);
}

static void test_what_waits_behind_a_hole_is_bounded(void **state)
{
    begin(true);
    land(PRIMARY, 8, 8);
    land(PRIMARY, 10, 40000);
    assert_int_equal(tally.lost, 1);
    assert_int_equal(tally.shown, 39992);
}

static void test_a_new_source_carries_on_and_a_slow_path_cannot_go_back(void **state)
{
    begin(true);
    land(PRIMARY, 8, 15);
    land(BACKUP, 16, 18);
    land(PRIMARY, 12, 15);
    land(BACKUP, 16, 23);
    land(PRIMARY, 24, 25);
    test_expect_events(flow.reader, 8, 26);
    expect_end(18, 0);
    assert_int_equal(tally.new_sources, 2);
}

static void test_a_backup_with_the_same_events_repeats_none(void **state)
{
    begin(true);
    land(PRIMARY, 8, 21); /* the first fragment of three */
    land(BACKUP, 17, 19);
    land(BACKUP, 17, 30);
    test_expect_events(flow.reader, 8, 31);
    expect_end(23, 0);
}

static void test_any_doubt_between_sources_is_a_gap(void **state)
{
    static const uint64_t cases[][2] = {
        {15, 24}, /* the new source had events in between */
        {15, 2},  /* time goes back */
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        begin(false);
        land(PRIMARY, 8, cases[i][0]);
        land(BACKUP, cases[i][1], cases[i][1]);
        test_expect_events(flow.reader, 8, cases[i][0] + 1);
        expect_gap();
        test_expect_events(flow.reader, cases[i][1], cases[i][1] + 1);
        expect_end(cases[i][0] - 6, 1);
    }
}

static void test_fragments_of_two_sources_are_never_joined(void **state)
{
    begin(false);
    land(PRIMARY, 8, 13);
    land(BACKUP, 14, 15);
    test_expect_events(flow.reader, 8, 14);
    expect_gap();
    test_expect_events(flow.reader, 14, 16);
    expect_end(8, 1);
}

static void test_a_mirror_that_is_opened_again_knows_what_it_has(void **state)
{
    struct weft_ring *other;

    begin(false);
    assert_int_equal(weft_ring_event_mark(ring).next.epoch, 0);
    land(PRIMARY, 8, 12);
    assert_ok(weft_ring_of_reader(flow.reader, &other));
    const struct weft_event_mark mark = weft_ring_event_mark(other);
    assert_true(mark.next.epoch == PRIMARY && mark.next.index == 1013 && mark.timestamp == 12);
    weft_ring_release(other);
}

/* Two paths each lose a fifth at random, and one runs 50 ms behind. Only what both lose is lost. */
static void test_two_lossy_paths_give_their_union(void **state)
{
    enum {
        COUNT = 20000,
        LAG = 25,
        STEP_MS = 2
    };
    static bool has[2][COUNT];
    unsigned seed = 1;
    uint64_t next = 0, missing = 0;
    mxlEventInfo event;

    begin(true);
    for (uint64_t i = 0; i < COUNT; i++) {
        has[0][i] = rand_r(&seed) % 5 != 0 || i == 0 || i == COUNT - 1;
        has[1][i] = rand_r(&seed) % 5 != 0;
        missing += !has[0][i] && !has[1][i];
    }
    for (uint64_t i = 0; i < COUNT + 100; i++, now += STEP_MS * NS_PER_MS) {
        if (i < COUNT && has[0][i])
            land(PRIMARY, i, i);
        if (i >= LAG && i - LAG < COUNT && has[1][i - LAG])
            land(PRIMARY, i - LAG, i - LAG);
        weft_ring_settle_events(ring, now, &tally);
        for (mxlStatus status; (status = try_event(&event)) != TOO_EARLY;) {
            assert_int_equal(status, has[0][next] || has[1][next] ? MXL_STATUS_OK : TOO_LATE);
            if (status == MXL_STATUS_OK)
                assert_true(event.index == next && event.timestamp == next++);
            while (status == TOO_LATE && !has[0][next] && !has[1][next])
                next++;
        }
    }
    assert_true(missing > 0 && next == COUNT);
    expect_end(COUNT - missing, missing);
}

TEST_MAIN(cmocka_unit_test(test_what_the_ring_has_is_dropped_and_not_counted),
          cmocka_unit_test(test_a_gap_is_told_once_and_looks_overwritten_to_the_sdk),
          cmocka_unit_test(test_a_hole_waits_for_the_other_path),
          cmocka_unit_test(test_a_hole_that_nobody_fills_is_given_up),
          cmocka_unit_test(test_a_hole_that_both_paths_have_passed_is_given_up_at_once),
          cmocka_unit_test(test_what_waits_behind_a_hole_is_bounded),
          cmocka_unit_test(test_a_new_source_carries_on_and_a_slow_path_cannot_go_back),
          cmocka_unit_test(test_a_backup_with_the_same_events_repeats_none),
          cmocka_unit_test(test_any_doubt_between_sources_is_a_gap),
          cmocka_unit_test(test_fragments_of_two_sources_are_never_joined),
          cmocka_unit_test(test_a_mirror_that_is_opened_again_knows_what_it_has),
          cmocka_unit_test(test_two_lossy_paths_give_their_union))
