/* The service's logic that needs no network: states, the log's pace, skew and addresses. */
#include "service/address.h"
#include "service/condition.h"
#include "service/history.h"
#include "service/skew.h"
#include "support/test.h"

#define NOW (100 * NS_PER_S)
#define ID "00112233-4455-4677-8899-aabbccddeeff"

static const struct flow_info video = {.format = {.kind = MXL_DATA_FORMAT_VIDEO, .rate = {50, 1}},
                                       .batch_units = 1};
static const struct flow_info slides = {.format = {.kind = MXL_DATA_FORMAT_VIDEO, .rate = {1, 2}},
                                        .batch_units = 1};
static const struct condition live = {STATE_LIVE, ""}, idle = {STATE_IDLE, "paused"};
static const struct condition unreachable = {STATE_CONNECTING, "no answer"};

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
        const struct condition *source, *hindrance;
        enum state verdict;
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
        struct condition verdict;
        condition_of_link(&verdict, &sample, cases[i].format, cases[i].source, cases[i].hindrance,
                          NOW);
        if (verdict.state != cases[i].verdict)
            fail_msg("case %zu is %s: %s", i, state_name(verdict.state), verdict.reason);
    }
}

static void test_only_states_that_last_are_logged(void **state)
{
    struct journal journal = {0};
    unsigned lines = 0;

    /* Live, then a refusal at each fifth look for 20 s, then live. */
    for (unsigned tick = 0; tick < 120; tick++) {
        const enum state outage = tick % 5 == 4 ? STATE_REFUSED : STATE_CONNECTING;
        lines += journal_is_due(&journal, tick < 10 || tick >= 110 ? STATE_LIVE : outage,
                                NOW + tick * TICK_NS);
    }
    assert_int_equal(lines, 3);
}

static void test_history_survives_counters_that_start_again(void **state)
{
    struct history history = {0};

    for (unsigned second = 0; second < 200; second++)
        history_note(&history, NOW + second * NS_PER_S, second % 150 * 50 + 50, second / 199, 1);
    json_t *series = history_json(&history), *rate;
    size_t i;
    assert_int_equal(json_array_size(json_object_get(series, "rate")), HISTORY_SECONDS);
    json_array_foreach (json_object_get(series, "rate"), i, rate)
        assert_true(json_number_value(rate) == 50);
    assert_true(history_latest(&history).lost == 1);
    json_decref(series);
}

static void test_skew_trusts_the_quickest_recent_call(void **state)
{
    struct skew skew = SKEW_UNKNOWN;

    skew_note(&skew, NOW + 36 * NS_PER_MS, NOW, 2 * NS_PER_MS, NOW);
    skew_note(&skew, NOW - 50 * NS_PER_MS, NOW, 100 * NS_PER_MS, NOW + NS_PER_S);
    assert_true(skew.ms == 37 && skew.round_trip_ms == 2);
    skew_note(&skew, NOW - 12 * NS_PER_MS, NOW, 4 * NS_PER_MS, NOW + SKEW_GOOD_FOR_NS);
    assert_true(skew.ms == -10);
}

static void test_addresses_are_read_in_each_form(void **state)
{
    static const struct {
        const char *url, *server, *domain;
        size_t ids;
    } cases[] = {
        {"studio", "http://studio:7460", "", 0},
        {"studio:80", "http://studio:80", "", 0},
        {"https://studio/", "https://studio:7460", "", 0},
        {"mxl://192.0.2.3:5000/a/b?id=" ID "&id=" ID, "http://192.0.2.3:5000", "/a/b", 2},
        {"mxl://[2001:db8::2]/a%20b", "http://[2001:db8::2]:7460", "/a b", 0},
        {"mxl:///dev/shm/mxl/?id=" ID, "http://localhost:7460", "/dev/shm/mxl", 1},
    };
    static const char *const wrong[] = {
        "", "/dev/shm/a", "studio:x", "mxl://a/%00", "mxl://a/%ff", "%ee", "a?label=b"};
    struct address address;
    json_t *ids = json_array();

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(address_parse(&address, cases[i].url, false, ids));
        assert_string_equal(address.server, cases[i].server);
        assert_string_equal(address.domain, cases[i].domain);
        assert_int_equal(json_array_size(ids), cases[i].ids);
        json_array_clear(ids);
    }
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(address_parse(&address, wrong[i], false, ids));
    assert_false(address_parse(&address, "http://studio", true, ids));
    json_decref(ids);
}

TEST_MAIN(cmocka_unit_test(test_only_recent_media_makes_a_link_live),
          cmocka_unit_test(test_only_states_that_last_are_logged),
          cmocka_unit_test(test_history_survives_counters_that_start_again),
          cmocka_unit_test(test_skew_trusts_the_quickest_recent_call),
          cmocka_unit_test(test_addresses_are_read_in_each_form))
