/* The service's text formats: URLs, the history in JSON, and the messages of a subscription. */
#include "base/json_fields.h"
#include "service/codec.h"
#include "service/report.h"
#include "service/url.h"
#include "support/test.h"

#define NOW (100 * NS_PER_S)
#define ID "00112233-4455-4677-8899-aabbccddeeff"

static void test_history_survives_counters_that_start_again(void **state)
{
    struct history history = {0};

    for (unsigned second = 0; second < 200; second++)
        history_record(&history, NOW + second * NS_PER_S, second % 150 * 50 + 50, second / 199, 1);
    json_t *series = report_history(&history), *rate;
    size_t i;
    assert_int_equal(json_array_size(json_object_get(series, "rate")), HISTORY_SECONDS);
    json_array_foreach (json_object_get(series, "rate"), i, rate)
        assert_true(json_number_value(rate) == 50);
    assert_true(history_latest(&history).lost == 1);
    json_decref(series);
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
    struct server_url address;
    json_t *ids = json_array();

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(server_url_parse(&address, cases[i].url, false, ids));
        assert_string_equal(address.server, cases[i].server);
        assert_string_equal(address.domain, cases[i].domain);
        assert_int_equal(json_array_size(ids), cases[i].ids);
        json_array_clear(ids);
    }
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(server_url_parse(&address, wrong[i], false, ids));
    assert_false(server_url_parse(&address, "http://studio", true, ids));
    json_decref(ids);
}

static void test_a_request_survives_decoding_and_encoding(void **state)
{
    json_t *sent =
        json_pack("{ss ss sb ss si sf s[s] s[{ss si ss sb}]}", "name", "gallery:/b", "domain_id",
                  ID, "calls", true, "domain", "/a", "revision", 7, "skew_ms", -1.5, "describe", ID,
                  "links", "id", ID, "generation", 5, "target", "{}", "lane", true);
    struct subscription_request request;

    /* With links, with an empty list that ends them all, and with none, which keeps them. */
    for (int variant = 0; variant < 3; variant++) {
        assert_true(decode_request(&request, sent));
        json_t *again = encode_request(&request);
        assert_true(json_equal(sent, again));
        json_decref(again);
        subscription_request_free(&request);
        if (json_array_remove(json_object_get(sent, "links"), 0) != 0)
            json_object_del(sent, "links");
    }
    json_decref(sent);
}

static void test_a_reply_survives_decoding_and_encoding(void **state)
{
    json_t *flow =
        json_pack("{ss si si ss ss ss ss}", "id", ID, "generation", 5, "rewrites", 2, "label",
                  "Camera", "group", "A:B", "state", "source idle", "reason", "paused");
    json_t *description =
        json_pack("{ss si ss si si s[{ss ss}]}", "id", ID, "generation", 5, "definition", "{ }",
                  "commit_batch", 2, "sync_batch", 4, "via", "id", ID, "name", "studio:/a");
    json_t *sent = json_pack("{ss ss si si sb sb s[o] s[o] s{s{ss ss}}}", "domain", "/a", "trouble",
                             "full", "revision", 7, "time_ns", 9, "has_links", true, "lanes", true,
                             "flows", flow, "descriptions", description, "hindrances", ID, "state",
                             "refused", "reason", "no");
    struct subscription_reply reply;

    assert_true(decode_reply(&reply, sent, 0));
    json_t *again = encode_reply(&reply);
    assert_true(json_equal(sent, again));
    json_decref(again);
    subscription_reply_free(&reply);

    /* Only a puller that has this revision can do without the listing. */
    json_object_del(sent, "flows");
    for (uint64_t revision = 6; revision <= 7; revision++) {
        assert_int_equal(decode_reply(&reply, sent, revision), revision == 7);
        subscription_reply_free(&reply);
    }
    json_decref(sent);
}

/* Release 0.1.0 would take "degraded" or "ended" in a listing for "failed". */
static void test_new_states_travel_beside_those_of_the_release(void **state)
{
    json_t *flow = json_pack("{ss si si ss ss ss ss ss}", "id", ID, "generation", 5, "rewrites", 0,
                             "label", "", "group", "", "state", "source idle", "reason", "no input",
                             "cause", "invalid_source");
    json_t *ended = json_pack("{ss ss ss ss si}", "id", "ffffffff-ffff-4fff-8fff-ffffffffffff",
                              "label", "Clip", "group", "", "reason", "over", "ended_at", 1000);
    json_t *error = json_pack("{ss ss ss ss}", "state", "connecting", "reason", "too slow", "cause",
                              "slow_link", "remedy", "pull less");
    json_t *sent =
        json_pack("{ss ss si si sb sb s[o] s[o] s[] s{so}}", "domain", "/a", "trouble", "",
                  "revision", 7, "time_ns", 9, "has_links", true, "lanes", true, "flows", flow,
                  "ended", ended, "descriptions", "hindrances", ID, error);
    struct subscription_reply reply;

    assert_true(decode_reply(&reply, sent, 0));
    assert_int_equal(reply.flows.items[0].state, STATE_DEGRADED);
    assert_int_equal(reply.flows.items[1].state, STATE_ENDED);
    assert_int_equal(reply.errors.items[0].cause, CAUSE_SLOW_LINK);
    json_t *again = encode_reply(&reply);
    assert_true(json_equal(sent, again));
    json_decref(again);
    subscription_reply_free(&reply);
    json_decref(sent);
}

TEST_MAIN(cmocka_unit_test(test_new_states_travel_beside_those_of_the_release),
          cmocka_unit_test(test_history_survives_counters_that_start_again),
          cmocka_unit_test(test_addresses_are_read_in_each_form),
          cmocka_unit_test(test_a_request_survives_decoding_and_encoding),
          cmocka_unit_test(test_a_reply_survives_decoding_and_encoding))
