/* The contract of flow/ring.h, by which libmxl-fabrics fills a ring of samples. */
#include <signal.h>
#include <sys/mman.h>

#include "network.h"

static mxlMutableWrappedMultiBufferSlice window;

static bool try_landing(uint64_t index, size_t count)
{
    static float block[2 * (REACH + 1)];

    test_fill_samples(
        &(mxlMutableWrappedMultiBufferSlice){.base.fragments[0] = {block, count * sizeof *block},
                                             .stride = count * sizeof *block,
                                             .count = 2},
        index);
    return weft_ring_land_samples(ring, KEY(index), count, (const uint8_t *)block);
}

static void land_samples(uint64_t index, size_t count)
{
    assert_true(try_landing(index, count));
}

static void commit_samples(uint64_t index, size_t count)
{
    assert_ok(mxlFlowWriterOpenSamples(flow.writer, index, count, &window));
    assert_ok(mxlFlowWriterCommitSamples(flow.writer));
}

static void test_landed_samples_survive_a_later_commit(void **state)
{
    begin(test_audio_def(2));
    test_write_samples(flow.writer, REACH, REACH);
    test_write_samples(flow.writer, SAMPLES, REACH);
    land_samples(SAMPLES + 100, 100);
    land_samples(SAMPLES + 300, 100);
    land_samples(SAMPLES + 400, 100);
    assert_int_equal(test_flow_head(&flow), SAMPLES);

    commit_samples(SAMPLES + 400, 100);
    test_expect_samples(flow.reader, SAMPLES + 100, 200);
    test_expect_silence(flow.reader, SAMPLES + 200, 100);
    test_expect_samples(flow.reader, SAMPLES + 400, 200);
    assert_false(try_landing(REACH, 100));
    assert_false(try_landing(99999, REACH + 1));
    end();
}

static void test_landing_samples_push_the_head_out_of_their_way(void **state)
{
    begin(test_audio_def(2));
    test_write_samples(flow.writer, 480, 480);
    for (uint64_t index = 960; index <= 48000; index += 480)
        land_samples(index, 480);
    assert_int_equal(test_flow_head(&flow), 48000 - REACH);
    test_expect_samples(flow.reader, 48000 - REACH, REACH);
    end();
}

static void test_an_empty_block_leaves_no_old_samples_where_it_leaps(void **state)
{
    weft_flow_view view;

    begin(test_audio_def(2));
    test_write_samples(flow.writer, REACH, REACH);
    test_write_samples(flow.writer, SAMPLES, REACH);
    assert_true(weft_ring_land_samples(ring, KEY(SAMPLES + 300), 0, NULL));
    commit_samples(SAMPLES + 300, 300);

    test_expect_silence(flow.reader, SAMPLES + 300, 300);
    assert_ok(weft_flow_read_begin(flow.reader, SAMPLES + 300, 300, &view));
    assert_true(view.lost && view.count == 300);
    end();
}

static void test_first_commit_hides_what_later_landings_overwrote(void **state)
{
    begin(test_audio_def(2));
    assert_true(weft_ring_land_samples(ring, KEY(0), 0, NULL));
    for (uint64_t index = 480; index <= 48000; index += 480)
        land_samples(index, 480);
    assert_int_equal(test_flow_head(&flow), 0);
    assert_status(mxlFlowWriterOpenSamples(flow.writer, 480, 480, &window), TOO_LATE);
    commit_samples(30000, 480);
    test_expect_samples(flow.reader, test_flow_head(&flow), REACH);
    end();
}

static void test_published_samples_stay_and_only_gaps_are_filled(void **state)
{
    static const float other[2 * 300] = {1, 2, 3};
    weft_flow_view view;

    begin(test_audio_def(2));
    land_samples(1100, 100);
    land_samples(1300, 100);
    commit_samples(1300, 300);
    assert_ok(weft_flow_read_begin(flow.reader, 1300, 200, &view));
    assert_true(view.lost && view.index == 1200);

    land_samples(1300, 300);
    assert_true(weft_ring_land_samples(ring, (struct weft_slot_key){EPOCH + 1, 1300}, 300,
                                       (const uint8_t *)other));
    test_expect_samples(flow.reader, 1300, 300);
    assert_ok(weft_flow_read_begin(flow.reader, 1300, 300, &view));
    assert_true(!view.lost && view.count == 300);
    end();
}

static void test_rewind_silences_every_sample(void **state)
{
    begin(test_audio_def(2));
    test_write_samples(flow.writer, 10 * SAMPLES, REACH);
    land_samples(10 * SAMPLES + 48, 48);
    assert_ok(mxlFlowWriterOpenSamples(flow.writer, 10 * SAMPLES + 48, 48, &window));
    weft_ring_rewind(ring, KEY(SAMPLES));

    assert_status(mxlFlowWriterCommitSamples(flow.writer), TOO_LATE);
    assert_int_equal(test_flow_head(&flow), SAMPLES);
    test_expect_silence(flow.reader, SAMPLES, REACH);
    land_samples(SAMPLES + 48, 48);
    commit_samples(SAMPLES + 48, 48);
    test_expect_samples(flow.reader, SAMPLES + 48, 48);
    end();
}

/* ---- Programs that commit late, and epochs that follow one another ---- */

/* Lands 48 samples, whose bytes are all the epoch's number. */
static void land_block(uint8_t epoch, uint64_t index)
{
    uint8_t block[sizeof(float) * 48 * 2];

    memset(block, epoch, sizeof block);
    assert_true(weft_ring_land_samples(ring, (struct weft_slot_key){epoch, index}, 48, block));
}

/* Checks the run of like samples that begins at `first`. An epoch of 0 stands for a gap. */
static void expect_run(uint64_t first, uint64_t end, uint8_t epoch)
{
    const struct weft_ring_shape *shape = weft_ring_shape(ring);
    weft_flow_view view;

    assert_ok(weft_flow_read_begin(flow.reader, first + 480, 480, &view));
    assert_int_equal(view.index, end);
    assert_int_equal(view.lost ? 0 : view.epoch, epoch);
    for (uint64_t i = first; !view.lost && i < end; i++)
        assert_int_equal(weft_ring_channels(ring)[i % shape->buffer_length * sizeof(float)], epoch);
}

static void test_samples_from_before_a_rewind_do_not_make_silence_good(void **state)
{
    begin(test_audio_def(2));
    land_block(1, 1048);
    land_block(1, 1200);
    weft_ring_rewind(ring, (struct weft_slot_key){2, 1100});
    commit_samples(1048, 48);
    expect_run(1000, 1100, 0);
    end();
}

static void test_samples_keep_their_epoch_when_another_carries_on(void **state)
{
    begin(test_audio_def(2));
    land_block(1, 1048);
    land_block(2, 1072);
    commit_samples(1072, 48);
    expect_run(1000, 1048, 1);
    expect_run(1048, 1072, 2);

    /* An epoch does not fill the gaps of another, and only the last two are remembered. */
    land_block(2, 1000);
    land_block(1, 1000);
    expect_run(952, 1000, 0);
    land_block(3, 1120);
    commit_samples(1120, 48);
    expect_run(1000, 1048, 0);
    expect_run(1048, 1072, 2);
    expect_run(1072, 1120, 3);
    end();
}

static weft_flow_view begun;
static volatile sig_atomic_t faults, was_readable;

static int protect_channels(int protection)
{
    return mprotect(weft_ring_channels(ring), sizeof(float) * 2 * SAMPLES, protection);
}

/* Runs at the first store to the samples, and looks as a reader would at that moment. */
static void look_at_first_store(int number)
{
    faults++;
    was_readable = weft_ring_head(ring) != 0 || weft_ring_read_validate(ring, &begun);
    protect_channels(PROT_READ | PROT_WRITE);
}

static void test_rewind_hides_samples_before_it_silences_them(void **state)
{
    struct sigaction old;

    begin(test_audio_def(2));
    land_block(1, 1048);
    commit_samples(1048, 48);
    assert_ok(weft_flow_read_begin(flow.reader, 1048, 48, &begun));
    assert_int_equal(protect_channels(PROT_READ), 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = look_at_first_store}, &old);
    weft_ring_rewind(ring, (struct weft_slot_key){2, 500});
    sigaction(SIGSEGV, &old, NULL);
    assert_int_equal(faults, 1);
    assert_false(was_readable);
    end();
}

TEST_MAIN(cmocka_unit_test(test_landed_samples_survive_a_later_commit),
          cmocka_unit_test(test_landing_samples_push_the_head_out_of_their_way),
          cmocka_unit_test(test_an_empty_block_leaves_no_old_samples_where_it_leaps),
          cmocka_unit_test(test_first_commit_hides_what_later_landings_overwrote),
          cmocka_unit_test(test_published_samples_stay_and_only_gaps_are_filled),
          cmocka_unit_test(test_rewind_silences_every_sample),
          cmocka_unit_test(test_samples_from_before_a_rewind_do_not_make_silence_good),
          cmocka_unit_test(test_samples_keep_their_epoch_when_another_carries_on),
          cmocka_unit_test(test_rewind_hides_samples_before_it_silences_them))
