/* The status of a link, which changes of state are logged, and the estimate of clock skew. */
#include "replicate/oper_status.h"
#include "replicate/skew.h"
#include "support/test.h"

#define NOW (100 * NS_PER_S)

static const struct flow_info video = {.format = {.kind = MXL_DATA_FORMAT_VIDEO, .rate = {50, 1}},
                                       .batch_units = 1};
static const struct flow_info slides = {.format = {.kind = MXL_DATA_FORMAT_VIDEO, .rate = {1, 2}},
                                        .batch_units = 1};
static const struct oper_status live = {.state = STATE_LIVE};
static const struct oper_status idle = {.state = STATE_IDLE, .reason = "paused"};
static const struct oper_status unreachable = {.state = STATE_CONNECTING, .reason = "no answer"};

static uint64_t ago(int ms)
{
    return ms < 0 ? 0 : NOW - ms * NS_PER_MS;
}

static void test_only_recent_media_makes_a_link_live(void **state)
{
    static const struct {
        const struct flow_info *format;
        weft_link_state link;
        int media_ms, flagged_ms; /* ago; -1 for never */
        const struct oper_status *source, *remote_error;
        enum oper_state expected;
    } cases[] = {
        {&video, WEFT_LINK_CONNECTED, 10, -1, &live, NULL, STATE_LIVE},
        {&video, WEFT_LINK_CONNECTED, 10, -1, &idle, &unreachable, STATE_LIVE},
        {&video, WEFT_LINK_CONNECTED, -1, -1, &live, NULL, STATE_CONNECTING},
        {&video, WEFT_LINK_CONNECTED, 1100, -1, &live, NULL, STATE_CONNECTING},
        {&slides, WEFT_LINK_CONNECTED, 3000, -1, &live, NULL, STATE_LIVE},
        {&video, WEFT_LINK_CONNECTED, 1100, 10, &live, NULL, STATE_IDLE},
        {&video, WEFT_LINK_CONNECTED, 500, -1, &idle, NULL, STATE_IDLE},
        {&video, WEFT_LINK_CONNECTED, 500, -1, &idle, &unreachable, STATE_CONNECTING},
        {&video, WEFT_LINK_LISTENING, 10, -1, &live, NULL, STATE_CONNECTING},
        {&video, WEFT_LINK_LISTENING, -1, -1, &idle, NULL, STATE_CONNECTING},
        {&video, WEFT_LINK_STALLED, 10, -1, &live, NULL, STATE_CONNECTING},
        {&video, WEFT_LINK_REFUSED, 10, -1, &live, NULL, STATE_REFUSED},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct link_sample sample = {.status.state = cases[i].link,
                                           .media_at = ago(cases[i].media_ms),
                                           .flagged_at = ago(cases[i].flagged_ms)};
        struct oper_status got;
        oper_status_of_link(&got, &sample, cases[i].format, cases[i].source, cases[i].remote_error,
                            NOW);
        if (got.state != cases[i].expected)
            fail_msg("case %zu is %s: %s", i, state_name(got.state), got.reason);
    }
}

static void test_only_states_that_last_are_logged(void **state)
{
    struct state_log state_log = {0};
    unsigned lines = 0;

    /* Live, then a refusal at each fifth look for 20 s, then live. */
    for (unsigned tick = 0; tick < 120; tick++) {
        const enum oper_state outage = tick % 5 == 4 ? STATE_REFUSED : STATE_CONNECTING;
        lines += state_log_is_due(&state_log, tick < 10 || tick >= 110 ? STATE_LIVE : outage,
                                  NOW + tick * TICK_NS);
    }
    assert_int_equal(lines, 3);
}

static void test_skew_trusts_the_quickest_recent_call(void **state)
{
    struct skew skew = SKEW_UNKNOWN;

    skew_record(&skew, NOW + 36 * NS_PER_MS, NOW, 2 * NS_PER_MS, NOW);
    skew_record(&skew, NOW - 50 * NS_PER_MS, NOW, 100 * NS_PER_MS, NOW + NS_PER_S);
    assert_true(skew.ms == 37 && skew.round_trip_ms == 2);
    skew_record(&skew, NOW - 12 * NS_PER_MS, NOW, 4 * NS_PER_MS, NOW + SKEW_GOOD_FOR_NS);
    assert_true(skew.ms == -10);
}

TEST_MAIN(cmocka_unit_test(test_only_recent_media_makes_a_link_live),
          cmocka_unit_test(test_only_states_that_last_are_logged),
          cmocka_unit_test(test_skew_trusts_the_quickest_recent_call))
