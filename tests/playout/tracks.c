/* Where a recording of video and audio puts each on its timeline. */
#include "client/fixture.h"
#include "playout/recorder.h"

enum {
    VIDEO_TRACK,
    AUDIO_TRACK,
    FRAME = 960, /* samples, at 50 frames/s */
};

static struct fixture flows[2];
static struct record_track tracks[2];
static void (*once_both_are_written)(void);

/* For each frame period of the recording, the index that its picture and its sound came from. */
static unsigned placed[2][16];

static bool note_write(struct media_sink *sink, size_t track, uint64_t position, const void *units,
                       size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (track == VIDEO_TRACK)
            placed[track][position] = *(const uint8_t *)units;
        else if ((position + i) % FRAME == 0)
            placed[track][(position + i) / FRAME] = (unsigned)((const float *)units)[i];
    return true;
}

/* The recorder's stop check. It runs between the recorder's writes, so the test writes here. */
static bool finish_flows(void)
{
    if (!flows[0].written.writer)
        return false;
    if (once_both_are_written && (tracks[0].totals.units < 1 || tracks[1].totals.units < FRAME))
        return false;
    if (once_both_are_written)
        once_both_are_written();
    flow_release(&flows[0].written);
    flow_release(&flows[1].written);
    return false;
}

static void put_frames(size_t track, unsigned first, unsigned last)
{
    for (uint64_t index = first; index <= last; index++)
        if (track == VIDEO_TRACK)
            put_grain(&flows[track], index);
        else
            put_samples(&flows[track], index * FRAME, FRAME, (float)index);
}

static void open_flows(void)
{
    fixture_open(&flows[VIDEO_TRACK], VIDEO);
    fixture_open(&flows[AUDIO_TRACK], MONO);
}

static void expect_recording(enum gap_policy gaps, const unsigned video[4], const unsigned audio[4])
{
    const struct record_options options = {.count = UINT64_MAX,
                                           .timeout_ns = UINT64_MAX,
                                           .buffer_ns = 1000000000,
                                           .gaps = gaps,
                                           .stopping = finish_flows};
    struct media_sink sink = {.write = note_write, .output = &(struct media_output){0}};

    for (size_t i = 0; i < 2; i++)
        tracks[i].follower = flows[i].follower;
    assert_int_equal(record(tracks, 2, &sink, &options), RECORD_FLOW_ENDED);
    assert_memory_equal(placed[VIDEO_TRACK], video, 4 * sizeof *video);
    assert_memory_equal(placed[AUDIO_TRACK], audio, 4 * sizeof *audio);
    fixture_close(&flows[0]);
    fixture_close(&flows[1]);
}

#define FRAMES(...) ((const unsigned[4]){__VA_ARGS__})

static void test_it_starts_at_the_first_frame_that_has_sound(void **state)
{
    open_flows();
    put_frames(VIDEO_TRACK, 100, 104);
    put_samples(&flows[AUDIO_TRACK], 102 * FRAME - 700, 700, 101);
    put_frames(AUDIO_TRACK, 102, 104);
    expect_recording(GAPS_STOP, FRAMES(102, 103, 104), FRAMES(102, 103, 104));
    assert_int_equal(tracks[AUDIO_TRACK].totals.first_index, 102 * FRAME);
}

static void test_a_gap_that_is_skipped_keeps_its_place(void **state)
{
    open_flows();
    put_frames(VIDEO_TRACK, 100, 100);
    put_frames(VIDEO_TRACK, 102, 103);
    put_frames(AUDIO_TRACK, 100, 101);
    put_frames(AUDIO_TRACK, 103, 103);
    expect_recording(GAPS_SKIP, FRAMES(100, 0, 102, 103), FRAMES(100, 101, 0, 103));
    assert_int_equal(tracks[VIDEO_TRACK].totals.missing, 1);
    assert_int_equal(tracks[AUDIO_TRACK].totals.missing, FRAME);
}

static void step_back(void)
{
    for (size_t i = 0; i < 2; i++) {
        fixture_change_writer(&flows[i]);
        put_frames(i, 50, 52);
    }
}

static void test_flows_that_step_back_stay_in_sync(void **state)
{
    open_flows();
    put_frames(VIDEO_TRACK, 200, 200);
    put_frames(AUDIO_TRACK, 200, 200);
    once_both_are_written = step_back;
    expect_recording(GAPS_FILL, FRAMES(200, 50, 51, 52), FRAMES(200, 50, 51, 52));
    assert_int_equal(tracks[AUDIO_TRACK].totals.discontinuities, 1);
}

TEST_MAIN(cmocka_unit_test(test_it_starts_at_the_first_frame_that_has_sound),
          cmocka_unit_test(test_a_gap_that_is_skipped_keeps_its_place),
          cmocka_unit_test(test_flows_that_step_back_stay_in_sync))
