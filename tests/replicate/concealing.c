/* The concealer on a scripted clock, with a real flow. */
#include "support/test.h"

#include <weft/flow.h>

#include "base/util.h"
#include "fabrics/content.h"
#include "replicate/concealer.h"

#define MS NS_PER_MS

static struct written_flow flow;
static mxlInstance instance;
static mxlFlowConfigInfo config;
static mxlFlowReader reader;
static struct concealer concealer;
static struct path_delay paths[2];
static uint64_t now, steps_at;

/* A commit is a grain, or 20 ms of samples. */
static uint64_t per_commit;

static void start(enum kind kind, enum concealment concealment)
{
    const struct format format = {.kind = kind};
    struct read_flow read;

    concealer_close(&concealer);
    if (instance)
        mxlDestroyInstance(instance);
    instance = content_instance(test_folder(), &format);
    flow.writer = content_writer(instance, &format, &config);
    assert_int_equal(flow_open(&read, instance, CONTENT_ID), MXL_STATUS_OK);
    flow.info = read.info;
    reader = read.reader;
    assert_true(concealer_open(&concealer, &flow, concealment));
    per_commit = kind == AUDIO ? 960 : 1;
    paths[0] = paths[1] = (struct path_delay){0};
    now = 1000 * NS_PER_S;
    steps_at = 0;
}

static uint64_t head(void)
{
    mxlFlowRuntimeInfo runtime;

    assert_int_equal(mxlFlowReaderGetRuntimeInfo(reader, &runtime), MXL_STATUS_OK);
    return runtime.headIndex;
}

static void commit(uint64_t index)
{
    mxlGrainInfo grain;
    uint8_t *payload;

    if (index <= head())
        return;
    if (per_commit > 1) {
        assert_int_equal(content_write_samples(flow.writer, index, MIN(per_commit, index - head())),
                         0);
        return;
    }
    concealer_fill_before(&concealer, index);
    assert_int_equal(mxlFlowWriterOpenGrain(flow.writer, index, &grain, &payload), 0);
    grain.validSlices = grain.totalSlices;
    content_fill(&config, grain.totalSlices, payload, index, 0, grain.totalSlices);
    assert_int_equal(mxlFlowWriterCommitGrain(flow.writer, &grain), 0);
}

/* Each path brings a commit so many milliseconds after its time, or never if that is negative. */
static void run(uint64_t ms, int64_t first_delay, int64_t second_delay)
{
    const int64_t delays[] = {first_delay, second_delay};

    for (; ms > 0; ms--) {
        now += MS;
        for (size_t i = 0; i < 2; i++) {
            const uint64_t time = now - (uint64_t)delays[i] * MS;
            if (delays[i] < 0 || time % (20 * MS) != 0)
                continue;
            commit(time / (20 * MS) * per_commit);
            concealer_hear(&concealer, &paths[i], time / (20 * MS) * per_commit, 0, now);
        }
        if (now >= steps_at)
            steps_at = concealer_step(&concealer, now);
    }
}

static uint64_t lag_ms(void)
{
    return now / MS - head() * 20 / per_commit;
}

static void test_it_keeps_time_through_an_outage_whatever_the_delay(void **state)
{
    static const int64_t delays[] = {0, 7, 150, 37000};

    for (size_t row = 0; row < 2 * COUNT_OF(delays); row++) {
        const int64_t delay = delays[row / 2];

        start(row % 2 ? AUDIO : V210, CONCEAL_REPEAT);
        run(3000, delay, -1);
        assert_int_equal(concealer.count, 0);
        run(100, -1, -1);
        for (size_t ms = 0; ms < 2000; ms++) {
            run(1, -1, -1);
            assert_in_range(lag_ms(), delay + 50, delay + 71);
        }
        assert_in_range(concealer.count, 101 * per_commit, 103 * per_commit);

        run(100, delay, -1);
        const uint64_t count = concealer.count;
        run(3000, delay, -1);
        assert_int_equal(concealer.count, count);
        assert_in_range(lag_ms(), delay, delay + 20);
    }
}

static void test_jitter_within_the_margin_is_not_concealed(void **state)
{
    start(V210, CONCEAL_BLACK);
    for (size_t i = 0; i < 20; i++) {
        run(200, 5, -1);
        run(40, -1, -1);
        commit(head() + 1);
        commit(head() + 1);
    }
    assert_int_equal(concealer.count, 0);
}

static void test_it_waits_for_the_slower_of_two_paths(void **state)
{
    start(V210, CONCEAL_BLACK);
    run(200, 0, -1);
    run(3000, 0, 90);
    run(3000, -1, 90);
    assert_int_equal(concealer.count, 0);
}

static void test_real_media_resumes_on_a_path_that_has_become_longer(void **state)
{
    weft_flow_view view;

    start(V210, CONCEAL_BLACK);
    run(3000, 0, -1);
    run(3500, 120, -1);
    const uint64_t count = concealer.count;
    run(1000, 120, -1);
    assert_int_equal(concealer.count, count);
    assert_int_equal(weft_flow_read_begin(reader, head(), 0, &view), MXL_STATUS_OK);
    assert_false(view.concealed);
}

static void test_only_video_is_repeated_and_nothing_before_the_first_media(void **state)
{
    static const struct {
        enum kind kind;
        enum concealment concealment;
        bool repeats;
    } rows[] = {{V210, CONCEAL_REPEAT, true},
                {V210A, CONCEAL_REPEAT, true},
                {V210, CONCEAL_BLACK, false},
                {DATA, CONCEAL_REPEAT, false}};
    weft_flow_view view;
    mxlGrainInfo grain;
    uint8_t *payload;

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        start(rows[i].kind, rows[i].concealment);
        run(500, -1, -1);
        assert_int_equal(head(), 0);
        run(500, 0, -1);
        const uint64_t last = head();
        run(1000, -1, -1);

        assert_int_equal(mxlFlowReaderGetGrainNonBlocking(reader, head(), &grain, &payload), 0);
        assert_int_equal(grain.flags, 0);
        assert_int_equal(weft_flow_read_begin(reader, head(), 0, &view), MXL_STATUS_OK);
        assert_true(view.concealed);
        if (rows[i].repeats)
            assert_true(
                content_matches(&config, grain.totalSlices, payload, last, 0, grain.totalSlices));
        else
            assert_memory_equal(payload, concealer.slate, grain.grainSize);
    }
}

TEST_MAIN(cmocka_unit_test(test_it_keeps_time_through_an_outage_whatever_the_delay),
          cmocka_unit_test(test_jitter_within_the_margin_is_not_concealed),
          cmocka_unit_test(test_it_waits_for_the_slower_of_two_paths),
          cmocka_unit_test(test_real_media_resumes_on_a_path_that_has_become_longer),
          cmocka_unit_test(test_only_video_is_repeated_and_nothing_before_the_first_media))
