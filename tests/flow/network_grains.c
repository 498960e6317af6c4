/* The contract of flow/ring.h, by which libmxl-fabrics fills a ring of grains. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "network.h"

#define INVALID MXL_GRAIN_FLAG_INVALID

static mxlGrainInfo grain;
static uint8_t *payload;

static void land_range(struct weft_slot_key key, uint32_t flags, uint16_t start, uint16_t end)
{
    weft_ring_claim(ring, key);
    weft_ring_land(ring, &(struct weft_slices){.key = key,
                                               .start = start,
                                               .end = end,
                                               .good_end = end,
                                               .flags = flags,
                                               .committed = end});
}

static void land(uint64_t index, uint32_t flags, uint16_t slices)
{
    land_range(KEY(index), flags, 0, slices);
}

/* Returns how many slices the slot keeps. */
static uint16_t claim(uint64_t index)
{
    weft_ring_claim(ring, KEY(index));
    return weft_ring_contents(ring, index % RING).receivedSlices;
}

static const mxlGrainInfo *header_of(uint64_t index)
{
    return (const mxlGrainInfo *)weft_ring_slot(ring, index % RING);
}

static void commit_as_opened(uint64_t index)
{
    assert_ok(mxlFlowWriterOpenGrain(flow.writer, index, &grain, &payload));
    assert_ok(mxlFlowWriterCommitGrain(flow.writer, &grain));
}

/* What any reader finds in the header, the SDK's too. */
static void expect_shown(uint64_t index, uint32_t flags, uint16_t slices)
{
    assert_int_equal(header_of(index)->index, index);
    assert_int_equal(header_of(index)->flags, flags);
    assert_int_equal(header_of(index)->validSlices, slices);
}

/* A gap is no grain to the SDK's readers, too late to a whole read, and flagged to a read of
 * slices. */
static void expect_gap(uint64_t index, uint16_t good, uint16_t received)
{
    expect_shown(index, 0, good);
    assert_status(mxlFlowReaderGetGrainNonBlocking(flow.reader, index, &grain, &payload),
                  index < test_flow_head(&flow) ? TOO_LATE : TOO_EARLY);
    assert_ok(mxlFlowReaderGetGrainSliceNonBlocking(flow.reader, index, 1, &grain, &payload));
    assert_int_equal(grain.flags, INVALID);
    assert_int_equal(grain.validSlices, received);
}

static void test_shape_tells_the_geometry(void **state)
{
    const char *interlaced =
        test_def_with(test_video_def(100, 40), "interlace_mode", "\"interlaced_bff\"");

    begin(test_def_with(interlaced, "grain_rate", "{\"numerator\": 25}"));
    const struct weft_ring_shape *shape = weft_ring_shape(ring);
    assert_int_equal(shape->id[15], 0xff);
    assert_int_equal(shape->format.rate.numerator, 50);
    assert_int_equal(shape->sync_batch, 20);
    assert_int_equal(shape->grain_count, RING);
    assert_int_equal(shape->format.grain_size, 384 * 20);
    assert_int_equal(shape->format.total_slices, 20);
    assert_int_equal(shape->format.frame_width, 100);
    assert_int_equal(shape->format.field_order, 2);
    assert_string_equal(weft_ring_domain(ring), flow.domain);
    end();
}

static void test_ring_outlives_its_writer_and_is_not_one(void **state)
{
    begin(SMALL_VIDEO);
    struct test_flow other = test_flow_open(flow.domain, SMALL_VIDEO);
    write_grains(flow.writer, 13, 13);
    test_flow_close(&flow);
    test_flow_close(&other);
    assert_int_equal(count_entries(flow.domain), 0);

    assert_int_equal(weft_ring_head(ring), 13);
    assert_true(test_grain_is_right((mxlGrainInfo *)weft_ring_slot(ring, 3),
                                    weft_ring_slot(ring, 3) + WEFT_GRAIN_PAYLOAD_OFFSET));
    weft_ring_release(ring);
}

static void test_open_slot_gives_only_the_mapped_file(void **state)
{
    uint64_t index;

    begin(SMALL_VIDEO);
    write_grains(flow.writer, 13, 13);
    const int fd = weft_ring_open_slot(ring, 3, O_RDONLY);
    assert_int_equal(pread(fd, &index, sizeof index, 8), sizeof index);
    assert_int_equal(index, 13);
    close(fd);

    test_flow_close(&flow);
    flow = test_flow_open(flow.domain, SMALL_VIDEO);
    assert_int_equal(weft_ring_open_slot(ring, 3, O_RDONLY), -1);
    assert_int_equal(errno, ESTALE);
    end();
}

static void test_claim_withdraws_the_slot_and_keeps_the_writer_out(void **state)
{
    begin(SMALL_VIDEO);
    write_grains(flow.writer, 10, 18);
    land(19, 0, LINES);
    commit_as_opened(19);
    assert_int_equal(claim(19), LINES);
    expect_shown(19, 0, LINES);

    assert_ok(mxlFlowWriterOpenGrain(flow.writer, 11, &grain, &payload));
    assert_int_equal(claim(21), 0);
    expect_shown(21, 0, 0);
    assert_status(try_grain(flow.reader, 11), TOO_LATE);
    assert_status(mxlFlowWriterCommitGrain(flow.writer, &grain), TOO_LATE);
    assert_status(mxlFlowWriterOpenGrain(flow.writer, 11, &grain, &payload), TOO_LATE);

    weft_ring_drop_claims(ring);
    write_grains(flow.writer, 11, 11);
    expect_good(flow.reader, 11);
    end();
}

static void test_landing_past_the_head_shows_at_commit(void **state)
{
    begin(SMALL_VIDEO);
    write_grains(flow.writer, 10, 19);
    land(20, INVALID, 8);
    weft_ring_drop_claims(ring);
    expect_shown(20, 0, 0);
    assert_int_equal(claim(20), 8);
    assert_ok(mxlFlowWriterGetGrainInfo(flow.writer, 20, &grain));
    assert_int_equal(grain.validSlices, 8);

    commit_as_opened(20);
    expect_shown(20, INVALID, 8);
    commit_as_opened(20);
    expect_shown(20, INVALID, 8);
    end();
}

static mxlStatus wait_for_grain_20(void *reader)
{
    return mxlFlowReaderGetGrain(reader, 20, UINT64_MAX, &grain, &payload);
}

static void test_landing_at_the_head_shows_at_once(void **state)
{
    struct waiter waiter;

    begin(SMALL_VIDEO);
    land(20, 0, 5);
    commit_as_opened(20);
    waiter_start(&waiter, wait_for_grain_20, flow.reader);
    land(20, 0, LINES);
    assert_ok(waiter_finish(&waiter));
    expect_shown(20, 0, LINES);
    end();
}

static void test_commit_publishes_what_landed_before_it(void **state)
{
    begin(SMALL_VIDEO);
    write_grains(flow.writer, 10, 19);
    land(20, 0, LINES);
    land(21, 0, 5);
    claim(22);
    land(33, 0, LINES);
    land(25, 0, LINES);
    commit_as_opened(25);

    expect_shown(20, 0, LINES);
    expect_shown(21, 0, 5);
    expect_gap(22, 0, 0);
    expect_shown(33, 0, 0);
    expect_gap(24, 0, 0);
    assert_status(try_grain(flow.reader, 23), TOO_LATE);

    assert_int_equal(claim(22), 0);
    land(22, 0, LINES);
    commit_as_opened(22);
    expect_shown(22, 0, LINES);
    commit_as_opened(33);
    expect_shown(33, 0, LINES);
    end();
}

static void test_stale_info_undoes_no_landing(void **state)
{
    mxlGrainInfo stale;

    begin(SMALL_VIDEO);
    land(20, 0, 5);
    assert_ok(mxlFlowWriterGetGrainInfo(flow.writer, 20, &stale));
    land(20, INVALID, 9);
    assert_ok(mxlFlowWriterOpenGrain(flow.writer, 20, &grain, &payload));
    assert_ok(mxlFlowWriterCommitGrain(flow.writer, &stale));
    expect_shown(20, INVALID, 9);

    end();
}

/* As mxl-k8s's gateway does: all slices and no flags, whatever opening the grain gave. */
static void commit_blindly(uint64_t index)
{
    assert_ok(mxlFlowWriterOpenGrain(flow.writer, index, &grain, &payload));
    grain.flags = 0;
    grain.validSlices = LINES;
    assert_ok(mxlFlowWriterCommitGrain(flow.writer, &grain));
}

static void test_commit_cannot_vouch_for_what_did_not_arrive(void **state)
{
    begin(SMALL_VIDEO);
    land(20, INVALID, 9);
    commit_blindly(20);
    expect_shown(20, INVALID, 9);

    land(21, 0, 5);
    weft_ring_give_up(ring, 21);
    commit_blindly(21);
    expect_gap(21, 5, 5);

    claim(22);
    commit_blindly(22);
    expect_shown(22, 0, 0);
    expect_gap(21, 5, 5);
    end();
}

static void test_commit_may_flag_what_arrived(void **state)
{
    begin(SMALL_VIDEO);
    land(20, 0, LINES);
    assert_ok(mxlFlowWriterOpenGrain(flow.writer, 20, &grain, &payload));
    grain.flags |= INVALID;
    assert_ok(mxlFlowWriterCommitGrain(flow.writer, &grain));
    expect_shown(20, INVALID, LINES);
    end();
}

static void test_slices_of_another_epoch_reset_the_slot(void **state)
{
    weft_flow_view view;

    begin(SMALL_VIDEO);
    land_range(KEY(20), 0, 0, 3);
    land_range(KEY(20), 0, 5, LINES);
    commit_as_opened(20);
    assert_ok(weft_flow_read_begin(flow.reader, 20, 0, &view));
    assert_int_equal(view.epoch, EPOCH);
    assert_ok(weft_flow_read_validate(flow.reader, &view));

    land_range((struct weft_slot_key){EPOCH + 1, 20}, 0, 0, 5);
    expect_shown(20, 0, 5);
    assert_status(weft_flow_read_validate(flow.reader, &view), TOO_LATE);
    end();
}

static void test_mirror_that_never_commits_shows_nothing(void **state)
{
    begin(SMALL_VIDEO);
    write_grains(flow.writer, 10, 19);
    for (uint64_t index = 20; index < 50; index++) {
        land(index, 0, LINES);
        expect_shown(index, 0, 0);
    }
    assert_int_equal(test_flow_head(&flow), 19);
    assert_status(try_grain(flow.reader, 19), TOO_LATE);
    end();
}

static void test_landing_mends_a_header_that_a_peer_wrote(void **state)
{
    begin(SMALL_VIDEO);
    mxlGrainInfo *header = (mxlGrainInfo *)weft_ring_slot(ring, 0);
    memset(header, 0x7f, offsetof(mxlGrainInfo, reserved));
    land(20, 0, 3);

    expect_shown(20, 0, 0);
    assert_int_equal(header->version, 1);
    assert_int_equal(header->size, 4096);
    assert_int_equal(header->grainSize, 256 * LINES);
    assert_int_equal(header->totalSlices, LINES);
    commit_as_opened(20);
    expect_shown(20, 0, 3);
    end();
}

static void test_rewind_withdraws_every_grain(void **state)
{
    begin(SMALL_VIDEO);
    write_grains(flow.writer, 1000, 1009);
    land(1010, 0, LINES);
    assert_ok(mxlFlowWriterOpenGrain(flow.writer, 1011, &grain, &payload));
    weft_ring_rewind(ring, KEY(50));

    assert_status(mxlFlowWriterCommitGrain(flow.writer, &grain), TOO_LATE);
    assert_int_equal(test_flow_head(&flow), 49);
    for (uint64_t index = 40; index < 50; index++)
        expect_gap(index, 0, 0);
    write_grains(flow.writer, 50, 50);
    expect_good(flow.reader, 50);
    end();
}

enum {
    RACE_END = 1000000
};

static bool mirror_with_gaps(const char *domain)
{
    unsigned seed = 1;

    flow = test_flow_open(domain, SMALL_VIDEO);
    assert_ok(weft_ring_of_writer(flow.writer, &ring));
    assert_true(weft_ring_prepare_filling(ring));
    for (uint64_t index = 1; index < RACE_END; index += 1 + rand_r(&seed) % 3) {
        land(index, 0, LINES);
        if (rand_r(&seed) % 3 == 0)
            commit_as_opened(index);
    }
    write_grains(flow.writer, RACE_END, RACE_END);
    return true;
}

/* The SDK's readers take whatever count is in the slot of an index up to the head. */
static void test_no_count_is_ever_another_laps(void **state)
{
    begin(SMALL_VIDEO);
    const pid_t mirror = start_child(mirror_with_gaps, flow.domain);
    struct progress progress = {0};

    for (uint64_t head = 0, turn = 0; head < RACE_END; turn++) {
        head = weft_ring_head(ring);
        const uint64_t index = head - MIN(head, turn % RING);
        const uint16_t count = __atomic_load_n(&header_of(index)->validSlices, __ATOMIC_ACQUIRE);
        const uint64_t held = __atomic_load_n(&header_of(index)->index, __ATOMIC_ACQUIRE);
        const bool is_stable =
            count == __atomic_load_n(&header_of(index)->validSlices, __ATOMIC_ACQUIRE) &&
            held == __atomic_load_n(&header_of(index)->index, __ATOMIC_ACQUIRE);

        assert_true(count == 0 || (held >= index && (!is_stable || held <= weft_ring_head(ring))));
        expect_progress(&progress, head);
    }
    finish_child(mirror);
    end();
}

/* ---- Programs that commit late, and epochs that follow one another ---- */

static void test_arrival_cannot_be_opened_once_a_claim_has_had_its_slot(void **state)
{
    begin(SMALL_VIDEO);
    land(100, 0, LINES);
    claim(100 + RING);
    weft_ring_drop_claims(ring);
    assert_status(mxlFlowWriterOpenGrain(flow.writer, 100, &grain, &payload), TOO_LATE);
    end();
}

static void test_open_arrival_cannot_be_committed_once_another_epoch_has_had_its_slot(void **state)
{
    begin(SMALL_VIDEO);
    land(100, 0, LINES);
    assert_ok(mxlFlowWriterOpenGrain(flow.writer, 100, &grain, &payload));
    weft_ring_claim(ring, (struct weft_slot_key){EPOCH + 1, 100});
    weft_ring_drop_claims(ring);
    assert_status(mxlFlowWriterCommitGrain(flow.writer, &grain), TOO_LATE);
    assert_int_equal(header_of(100)->validSlices, 0);
    end();
}

static void test_arrival_from_before_a_rewind_cannot_fill_a_gap(void **state)
{
    begin(SMALL_VIDEO);
    land(100, 0, LINES);
    land(105, 0, LINES);
    weft_ring_rewind(ring, (struct weft_slot_key){EPOCH + 1, 103});
    assert_status(mxlFlowWriterOpenGrain(flow.writer, 100, &grain, &payload), TOO_LATE);
    /* Nothing ever arrived as this one, so it is the program's own. */
    assert_ok(mxlFlowWriterOpenGrain(flow.writer, 101, &grain, &payload));
    end();
}

static void test_good_slices_that_change_withdraw_those_after_them(void **state)
{
    const struct weft_slices first = {KEY(100), .end = 5, .good_end = 5, .committed = 5};
    const uint8_t changed = 0x5a;
    weft_flow_view view;

    begin(SMALL_VIDEO);
    land(100, 0, LINES);
    commit_as_opened(100);
    assert_ok(weft_flow_read_begin(flow.reader, 100, 0, &view));
    weft_ring_copy(ring, &first, 0, &changed, 1);
    assert_int_equal(header_of(100)->validSlices, 0);
    weft_ring_land(ring, &first);
    assert_int_equal(header_of(100)->validSlices, 5);
    land_range(KEY(100), 0, 5, LINES);
    assert_status(weft_flow_read_validate(flow.reader, &view), TOO_LATE);
    end();
}

TEST_MAIN(
    cmocka_unit_test(test_shape_tells_the_geometry),
    cmocka_unit_test(test_ring_outlives_its_writer_and_is_not_one),
    cmocka_unit_test(test_open_slot_gives_only_the_mapped_file),
    cmocka_unit_test(test_claim_withdraws_the_slot_and_keeps_the_writer_out),
    cmocka_unit_test(test_landing_past_the_head_shows_at_commit),
    cmocka_unit_test(test_landing_at_the_head_shows_at_once),
    cmocka_unit_test(test_commit_publishes_what_landed_before_it),
    cmocka_unit_test(test_stale_info_undoes_no_landing),
    cmocka_unit_test(test_commit_cannot_vouch_for_what_did_not_arrive),
    cmocka_unit_test(test_commit_may_flag_what_arrived),
    cmocka_unit_test(test_slices_of_another_epoch_reset_the_slot),
    cmocka_unit_test(test_mirror_that_never_commits_shows_nothing),
    cmocka_unit_test(test_landing_mends_a_header_that_a_peer_wrote),
    cmocka_unit_test(test_rewind_withdraws_every_grain),
    cmocka_unit_test(test_no_count_is_ever_another_laps),
    cmocka_unit_test(test_arrival_cannot_be_opened_once_a_claim_has_had_its_slot),
    cmocka_unit_test(test_open_arrival_cannot_be_committed_once_another_epoch_has_had_its_slot),
    cmocka_unit_test(test_arrival_from_before_a_rewind_cannot_fill_a_gap),
    cmocka_unit_test(test_good_slices_that_change_withdraw_those_after_them))
