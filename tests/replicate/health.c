/* A link's status: from a table of facts, and from a monitor that watches a scripted link. */
#include <math.h>
#include <stdio.h>

#include "replicate/link_monitor.h"
#include "support/test.h"

#define NOW (100 * NS_PER_S)

enum {
    FRAME = 500000, /* bytes, so that 50 a second are 200 Mbit/s */
    NEVER = -1,
};

#define VIDEO(numerator, denominator)                                                              \
    {                                                                                              \
        .format = {.kind = MXL_DATA_FORMAT_VIDEO,                                                  \
                   .rate = {numerator, denominator},                                               \
                   .total_slices = 100,                                                            \
                   .slice_sizes = {FRAME / 100}},                                                  \
        .batch_units = 1, .span = 10                                                               \
    }

static const struct flow_info video = VIDEO(50, 1), slides = VIDEO(1, 2);

static const struct oper_status live = {.state = STATE_LIVE},
                                idle = {.state = STATE_IDLE, .reason = "paused"},
                                ended = {.state = STATE_ENDED, .reason = "over"},
                                unheard = {.state = STATE_CONNECTING, .reason = "no answer"};
static const struct oper_status
    invalid = {.state = STATE_DEGRADED, .cause = CAUSE_INVALID_SOURCE, .reason = "no input"},
    late = {.state = STATE_DEGRADED, .cause = CAUSE_LAG, .reason = "late there"},
    lossy = {.state = STATE_DEGRADED, .cause = CAUSE_LOSS, .reason = "lost there"};

#define TOO_LONG "200 ms is too short; give both 1000 ms"

/* A second in which the source offered `offered` frames. */
#define SECOND(offered, good, lost, flagged)                                                       \
    {                                                                                              \
        offered, good, lost, flagged, (uint64_t)(good)*FRAME                                       \
    }
#define WHOLE SECOND(50, 50, 0, 0)
#define HALF SECOND(50, 25, 25, 0)
#define NOTHING SECOND(0, 0, 0, 0)
#define THRICE(second) .seconds = {second, second, second}

/* What a row leaves out is as on a healthy link that has been up for long. */
struct row {
    const char *name;
    enum oper_state state;
    enum oper_cause cause;
    const char *reason, *remedy; /* a part of each, or NULL */

    struct link_counts seconds[HEALTH_SECONDS];
    const struct flow_info *info;
    const struct oper_status *source, *remote;
    bool is_down, is_stalled, is_refused, is_congested;
    const char *advice;
    int media_ms, flagged_ms; /* ago */
    int expecting_ms, lagging_ms, round_trip_ms;
    double lag_ms;
};

#define IS(state_, cause_) .state = STATE_##state_, .cause = CAUSE_##cause_

/* clang-format off */
static const struct row rows[] = {
    {"all crosses", IS(LIVE, NONE), THRICE(WHOLE)},
    {"a frame is in flight", IS(LIVE, NONE), THRICE(SECOND(50, 49, 0, 0))},
    {"the writer runs at half its rate", IS(LIVE, NONE), THRICE(SECOND(25, 25, 0, 0))},
    {"a slide is due every 2 s", IS(LIVE, NONE), .info = &slides, .media_ms = 3000},
    {"media crosses, but no request", IS(LIVE, NONE), THRICE(WHOLE), .remote = &unheard},
    {"media comes before word of it", IS(LIVE, NONE), .source = &idle},
    {"an old loss on a long link", IS(LIVE, NONE), THRICE(WHOLE), .advice = TOO_LONG,
     .round_trip_ms = 180},
    {"other flows give way to it", IS(LIVE, NONE), THRICE(WHOLE), .is_congested = true},
    {"lag within the ring", IS(LIVE, NONE), THRICE(WHOLE), .lag_ms = 190},
    {"a moment's lag", IS(LIVE, NONE), THRICE(WHOLE), .lag_ms = 500, .lagging_ms = 400},

    {"the source pauses", IS(IDLE, NONE), "paused", .source = &idle, .media_ms = 500},
    {"the source pauses after loss", IS(IDLE, NONE), THRICE(HALF), .source = &idle,
     .media_ms = 500, .remote = &lossy},
    {"the source ends", IS(ENDED, NONE), .source = &ended, .is_down = true, .remote = &unheard},

    {"the link is not up", IS(CONNECTING, NONE), "not up", .is_down = true, .remote = &lossy},
    {"nor is the source", IS(CONNECTING, NONE), .is_down = true, .source = &idle},
    {"the link has just come up", IS(CONNECTING, NONE), "no media", .media_ms = NEVER,
     .expecting_ms = 500},
    {"a cut", IS(CONNECTING, NONE), "no answer", .media_ms = 3000, .remote = &unheard},
    {"a cut while idle", IS(CONNECTING, NONE), .source = &idle, .media_ms = 500, .remote = &unheard},
    {"a refusal", IS(REFUSED, NONE), .is_refused = true, .remote = &unheard},

    {"one frame is lost", IS(DEGRADED, LOSS), "1 frame was lost in the last 3 s", "network",
     .seconds = {WHOLE, WHOLE, SECOND(50, 49, 1, 0)}},
    {"frames are torn", IS(DEGRADED, LOSS), "3 frames were",
     .seconds = {SECOND(50, 47, 1, 2), WHOLE, WHOLE}},
    {"a short spell", IS(DEGRADED, LOSS), .seconds = {HALF, HALF, WHOLE}},
    {"a link that has just healed", IS(DEGRADED, LOSS), .seconds = {SECOND(200, 20, 180, 0)},
     .expecting_ms = 400},
    {"only the other end sees loss", IS(DEGRADED, LOSS), "there", THRICE(WHOLE), .remote = &lossy},

    {"half gets through", IS(DEGRADED, SLOW_LINK), "needs 200 Mbit/s and gets 100",
     "fewer flows", THRICE(HALF), .remote = &late},
    {"a backlog grows", IS(DEGRADED, SLOW_LINK), "gets 160", THRICE(SECOND(50, 40, 0, 0))},
    {"it gives way to other flows", IS(DEGRADED, SLOW_LINK), "whole path carries 900.0",
     .seconds = {WHOLE, SECOND(50, 48, 2, 0), WHOLE}, .is_congested = true},
    {"nothing gets through", IS(DEGRADED, SLOW_LINK), "needs 200 Mbit/s and gets 0",
     THRICE(NOTHING), .media_ms = NEVER},
    {"the link stalls", IS(DEGRADED, SLOW_LINK), "no whole frame", .is_stalled = true,
     .media_ms = 3000},
    {"every frame is torn or dropped", IS(DEGRADED, SLOW_LINK), "no whole frame",
     THRICE(SECOND(50, 0, 48, 2)), .media_ms = NEVER, .flagged_ms = 100, .remote = &unheard},

    {"the link is too long", IS(DEGRADED, LONG_LINK), "200 ms is too short", "give both 1000 ms",
     THRICE(HALF), .advice = TOO_LONG, .round_trip_ms = 180},
    {"a near link is not blamed for its length", IS(DEGRADED, SLOW_LINK), THRICE(HALF),
     .advice = TOO_LONG, .round_trip_ms = 7},
    {"though more history may help it", IS(DEGRADED, LOSS), .remedy = "or give both 1000 ms",
     .seconds = {HALF, WHOLE, WHOLE}, .advice = TOO_LONG, .round_trip_ms = 7},

    {"a clock is 37 s ahead", IS(DEGRADED, LAG), "37.0 s late", "TAI offset of 37 s", THRICE(WHOLE),
     .lag_ms = 37004, .lagging_ms = 1000},
    {"a clock is 37 s behind", IS(DEGRADED, LAG), "37.0 s early", "TAI offset of 37 s",
     THRICE(WHOLE), .lag_ms = -36996, .lagging_ms = 1000},
    {"a clock drifts", IS(DEGRADED, LAG), "history is 200 ms", "PTP", THRICE(WHOLE), .lag_ms = 500,
     .lagging_ms = 1000},
    {"lag explains more than loss", IS(DEGRADED, LAG), "there",
     .seconds = {HALF, WHOLE, WHOLE}, .remote = &late},

    {"the source is invalid", IS(DEGRADED, INVALID_SOURCE), "no input", THRICE(HALF),
     .source = &invalid, .remote = &lossy},
    {"and its server does not say so", IS(DEGRADED, INVALID_SOURCE), "flagged invalid",
     THRICE(SECOND(50, 0, 0, 50)), .media_ms = NEVER, .flagged_ms = 10},
};
/* clang-format on */

static uint64_t ago(int ms)
{
    return ms == NEVER ? 0 : NOW - (uint64_t)ms * NS_PER_MS;
}

static struct oper_status status_of(const struct row *row)
{
    struct link_sample sample = {.status.state = row->is_down      ? WEFT_LINK_LISTENING
                                                 : row->is_stalled ? WEFT_LINK_STALLED
                                                 : row->is_refused ? WEFT_LINK_REFUSED
                                                                   : WEFT_LINK_CONNECTED,
                                 .media_at = ago(row->media_ms),
                                 .flagged_at = row->flagged_ms ? ago(row->flagged_ms) : 0};
    struct link_facts facts = {
        .info = row->info ? row->info : &video,
        .sample = &sample,
        .source = row->source ? row->source : &live,
        .now = NOW,
        .covered_ns = HEALTH_SECONDS * NS_PER_S,
        .good_at = sample.media_at,
        .expecting_ns = row->expecting_ms ? row->expecting_ms * NS_PER_MS : NOW,
        .lag_ms = row->lag_ms,
        .lagging_ns = row->lagging_ms * NS_PER_MS,
    };
    struct oper_status finding;

    snprintf(sample.status.reason, sizeof sample.status.reason, "%s",
             row->advice ? row->advice : "");
    sample.status.round_trip_ns = (uint64_t)row->round_trip_ms * NS_PER_MS;
    sample.status.congested = row->is_congested;
    sample.status.path_bits_per_second = 900000000;
    memcpy(facts.seconds, row->seconds, sizeof facts.seconds);
    link_health_find(&finding, &facts);
    return *link_health_choose(&finding, row->remote, &facts);
}

static void test_each_row_of_facts_has_its_status(void **state)
{
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const struct row *row = &rows[i];
        const struct oper_status got = status_of(row);
        if (got.state != row->state || got.cause != row->cause ||
            (row->reason && !strstr(got.reason, row->reason)) ||
            (row->remedy && !strstr(got.remedy, row->remedy)))
            fail_msg("%s: %s (%s): %s; %s", row->name, state_name(got.state), cause_name(got.cause),
                     got.reason, got.remedy);
    }
}

static void test_lag_is_past_the_ring_either_way(void **state)
{
    assert_false(link_lag_is_past_ring(230, &video));
    assert_false(link_lag_is_past_ring(NAN, &video));
    assert_true(link_lag_is_past_ring(250, &video));
    assert_true(link_lag_is_past_ring(-250, &video));
}

/*
 * Plays a script in which each letter is one second of a link, and returns a letter for the status
 * at the end of each. The script has: . all crosses; 1 a frame is lost; i the
 * source is idle; d the link is down; n the same, and it then has a new task.
 */
static const char *watch(const char *script, bool is_sender)
{
    static const char letters[] = {
        [STATE_LIVE] = '.', [STATE_IDLE] = 'i', [STATE_CONNECTING] = 'c'};
    static const char causes[CAUSE_COUNT] = {[CAUSE_LOSS] = 'L', [CAUSE_SLOW_LINK] = 'S'};
    static char seen[64];
    struct link_monitor monitor = {.is_sender = is_sender};
    struct link_sample sample = {0};
    weft_link_status *link = &sample.status;
    struct oper_status status;
    uint64_t missed = 0;

    memset(seen, 0, sizeof seen);
    for (uint64_t time = 0; script[time / NS_PER_S]; time += TICK_NS) {
        const char letter = script[time / NS_PER_S];
        const uint64_t lost = letter == '1' && time % NS_PER_S == 0;
        if (letter == 'n')
            sample = (struct link_sample){0};
        link->state = strchr("dn", letter) ? WEFT_LINK_CONNECTING : WEFT_LINK_CONNECTED;
        if (strchr("idn", letter)) {
            missed += 10;
        } else {
            link->units += 10 - lost;
            link->bytes = link->units * FRAME;
            link->lost += lost + missed;
            missed = 0;
            sample.media_at = NOW + time;
        }
        link_monitor_assess(&monitor, &status, &sample, &video, letter == 'i' ? &idle : &live, NULL,
                            NOW + time);
        seen[time / NS_PER_S] = *(status.cause ? &causes[status.cause] : &letters[status.state]);
        assert_int_equal(link_monitor_complaint(&monitor, NOW + time) != NULL, status.cause != 0);
    }
    return seen;
}

static void test_loss_is_shown_for_three_seconds(void **state)
{
    assert_string_equal(watch("..1.....", false), "..LLL...");
    assert_string_equal(watch("..1.....", true), "..LLL...");
}

static void test_the_gap_of_a_pause_is_no_loss(void **state)
{
    assert_string_equal(watch("..iii...1", false), "..iii...L");
}

static void test_the_puller_judges_what_an_outage_cost(void **state)
{
    assert_string_equal(watch("..dddd.....", false), "..ccccLLL..");
    assert_string_equal(watch("..nn.....", false), "..ccLLL..");
    assert_string_equal(watch("dd...dd...", true), "cc...cc...");
}

TEST_MAIN(cmocka_unit_test(test_each_row_of_facts_has_its_status),
          cmocka_unit_test(test_lag_is_past_the_ring_either_way),
          cmocka_unit_test(test_loss_is_shown_for_three_seconds),
          cmocka_unit_test(test_the_gap_of_a_pause_is_no_loss),
          cmocka_unit_test(test_the_puller_judges_what_an_outage_cost))
