/* Which changes of state are logged, how long ended flows stay, and the estimate of clock skew. */
#include <stdio.h>

#include "replicate/ended_flows.h"
#include "replicate/oper_status.h"
#include "replicate/skew.h"
#include "support/test.h"

#define NOW (100 * NS_PER_S)

/* Each letter is the status for one second. Returns the letters that were logged. */
static const char *logged_of(const char *seconds)
{
    static const struct oper_status statuses[] = {
        ['.'] = {.state = STATE_LIVE},
        ['c'] = {.state = STATE_CONNECTING},
        ['l'] = {.state = STATE_DEGRADED, .cause = CAUSE_LOSS},
        ['s'] = {.state = STATE_DEGRADED, .cause = CAUSE_SLOW_LINK},
    };
    static char logged[64];
    struct state_log state_log = {0};
    size_t count = 0;

    for (uint64_t time = 0; seconds[time / NS_PER_S]; time += TICK_NS) {
        const char letter = seconds[time / NS_PER_S];
        if (state_log_is_due(&state_log, &statuses[(int)letter], NOW + time))
            logged[count++] = letter;
    }
    logged[count] = '\0';
    return logged;
}

static void test_only_states_that_last_are_logged(void **state)
{
    struct state_log state_log = {0};
    unsigned lines = 0;

    /* Live, then a refusal at each fifth look for 20 s, then live. */
    for (unsigned tick = 0; tick < 120; tick++) {
        const enum oper_state outage = tick % 5 == 4 ? STATE_REFUSED : STATE_CONNECTING;
        const struct oper_status status = {.state = tick < 10 || tick >= 110 ? STATE_LIVE : outage};
        lines += state_log_is_due(&state_log, &status, NOW + tick * TICK_NS);
    }
    assert_int_equal(lines, 3);
}

static void test_a_degraded_spell_has_one_line_for_its_cause(void **state)
{
    assert_string_equal(logged_of("..lll............"), ".l.");
    assert_string_equal(logged_of("..lll..lll.....lll...lll"), ".l");
    assert_string_equal(logged_of("..llssssslssslll............"), ".s.");
    assert_string_equal(logged_of("..llllllsssllsss"), ".ls");
    assert_string_equal(logged_of("..sssccsss"), ".scs");
}

PRINTF_LIKE(1, 2) static void ignore_line(const char *format, ...)
{
}

static void test_the_latest_ended_flows_stay_for_a_while(void **state)
{
    static struct served_flow served = {.has_writer = true};
    const struct sorted_map none = {0};
    struct sorted_map ended = {0};

    for (unsigned i = 0; i <= LIMIT_ENDED; i++) {
        snprintf(served.id, sizeof served.id, "%u", i);
        ended_flows_add(&ended, &served,
                        &(struct control_loop){.now = NOW + i, .log = ignore_line});
    }
    assert_int_equal(ended.count, LIMIT_ENDED);
    assert_null(sorted_map_find(&ended, "0"));

    assert_false(ended_flows_expire(&ended, &none, NOW + ENDED_STAYS_NS));
    assert_true(ended_flows_expire(&ended, &none, NOW + ENDED_STAYS_NS + LIMIT_ENDED - 1));
    assert_int_equal(ended.count, 1);
    assert_non_null(sorted_map_find(&ended, served.id));
    ended_flows_free(&ended);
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

TEST_MAIN(cmocka_unit_test(test_only_states_that_last_are_logged),
          cmocka_unit_test(test_a_degraded_spell_has_one_line_for_its_cause),
          cmocka_unit_test(test_the_latest_ended_flows_stay_for_a_while),
          cmocka_unit_test(test_skew_trusts_the_quickest_recent_call))
