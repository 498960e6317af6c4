/* The page's audio meters, on a scripted clock. */
#include <math.h>

#include "service/meters.h"
#include "support/flows.h"
#include "support/test.h"

enum {
    BATCH = 960, /* samples: 20 ms */
    NO_CHANNEL = -1,
};

struct bed {
    struct test_flow flow;
    struct meters meters;
    uint64_t head, now;
};

static struct bed open_bed(unsigned channels)
{
    return (struct bed){test_flow_open(NULL, test_audio_def(channels)), .head = 48000,
                        .now = 1000 * NS_PER_S};
}

static void close_bed(struct bed *bed)
{
    meters_clear(&bed->meters);
    test_flow_close(&bed->flow);
}

/* Writes 20 ms of silence, with `value` as the first sample of one channel. */
static void write_batch(struct bed *bed, int loud_channel, float value)
{
    mxlMutableWrappedMultiBufferSlice window;

    bed->head += BATCH;
    assert_int_equal(mxlFlowWriterOpenSamples(bed->flow.writer, bed->head, BATCH, &window),
                     MXL_STATUS_OK);
    for (size_t channel = 0; channel < window.count; channel++) {
        for (size_t part = 0; part < 2; part++) {
            const mxlMutableBufferSlice fragment = window.base.fragments[part];
            float *samples = (float *)fragment.pointer + channel * window.stride / sizeof(float);
            memset(samples, 0, fragment.size);
            if (part == 0 && (int)channel == loud_channel)
                *samples = value;
        }
    }
    assert_int_equal(mxlFlowWriterCommitSamples(bed->flow.writer), MXL_STATUS_OK);
    bed->now += METERS_EVERY_NS;
    meters_update(&bed->meters, bed->now);
}

static void write_silence(struct bed *bed, unsigned ms)
{
    for (unsigned i = 0; i < ms / 20; i++)
        write_batch(bed, NO_CHANNEL, 0);
}

/* To the nearest dB. */
static long level(struct bed *bed, const char *key, size_t channel)
{
    json_t *levels = meters_read(&bed->meters, bed->flow.instance, bed->flow.id, bed->now);
    const json_t *value = json_array_get(json_object_get(levels, key), channel);

    assert_true(json_is_number(value));
    const long rounded = lround(json_number_value(value));
    json_decref(levels);
    return rounded;
}

static void test_a_peak_is_held_after_it_has_left_the_ring(void **state)
{
    struct bed bed = open_bed(256);

    write_silence(&bed, 20);
    assert_int_equal(level(&bed, "held_dbfs", 255), -120);
    write_batch(&bed, 255, -0.5F);
    write_silence(&bed, 280);
    assert_int_equal(level(&bed, "peaks_dbfs", 255), -6);
    assert_int_equal(level(&bed, "peaks_dbfs", 254), -120);
    write_silence(&bed, 2700);
    assert_int_equal(level(&bed, "peaks_dbfs", 255), -120);
    assert_int_equal(level(&bed, "held_dbfs", 255), -6);
    write_silence(&bed, 140);
    assert_int_equal(level(&bed, "held_dbfs", 255), -120);
    close_bed(&bed);
}

static void test_levels_fall_when_the_writer_stops(void **state)
{
    struct bed bed = open_bed(1);

    write_batch(&bed, 0, 1);
    assert_int_equal(level(&bed, "peaks_dbfs", 0), 0);
    bed.now += 4 * NS_PER_S;
    assert_int_equal(level(&bed, "held_dbfs", 0), -120);
    close_bed(&bed);
}

static void test_wild_samples_give_finite_levels(void **state)
{
    struct bed bed = open_bed(2);

    write_batch(&bed, 0, NAN);
    write_batch(&bed, 1, INFINITY);
    assert_int_equal(level(&bed, "peaks_dbfs", 0), -120);
    assert_int_equal(level(&bed, "peaks_dbfs", 1), 120);
    close_bed(&bed);
}

static void test_metering_stops_when_nobody_asks(void **state)
{
    struct bed bed = open_bed(2);

    level(&bed, "peaks_dbfs", 0);
    write_silence(&bed, 4000);
    assert_true(meters_are_running(&bed.meters));
    write_silence(&bed, 1000);
    assert_false(meters_are_running(&bed.meters));
    close_bed(&bed);
}

static void test_metering_stops_when_the_flow_goes(void **state)
{
    struct bed bed = open_bed(2);

    write_silence(&bed, 20);
    level(&bed, "peaks_dbfs", 0);
    assert_int_equal(mxlReleaseFlowWriter(bed.flow.instance, bed.flow.writer), MXL_STATUS_OK);
    bed.flow.writer = NULL;
    meters_update(&bed.meters, bed.now);
    assert_false(meters_are_running(&bed.meters));
    close_bed(&bed);
}

static void test_a_flow_past_the_limit_is_measured_but_not_held(void **state)
{
    struct bed bed = open_bed(2);

    bed.meters.load = 4096;
    write_batch(&bed, 0, 0.1F);
    assert_int_equal(level(&bed, "peaks_dbfs", 0), -20);
    assert_false(meters_are_running(&bed.meters));
    close_bed(&bed);
}

TEST_MAIN(cmocka_unit_test(test_a_peak_is_held_after_it_has_left_the_ring),
          cmocka_unit_test(test_levels_fall_when_the_writer_stops),
          cmocka_unit_test(test_wild_samples_give_finite_levels),
          cmocka_unit_test(test_metering_stops_when_nobody_asks),
          cmocka_unit_test(test_metering_stops_when_the_flow_goes),
          cmocka_unit_test(test_a_flow_past_the_limit_is_measured_but_not_held))
