/* The liveness state machine, driven from a table of histories on a made-up clock. */
#include "support/test.h"

#include "base/clock.h"
#include "base/util.h"
#include "link/liveness.h"

/*
 * A history has a character for each step, 100 ms apart, and its last character repeats for 10 s.
 * The dialer has been waiting since time 0, and in each step it sees:
 *
 *     .   nothing                     m   progress
 *     p   a PONG                      M   progress and a PONG
 *     f   another frame               i   that it has nothing to wait for
 *     z   nothing, after being suspended for a minute, which the times below leave out
 */
struct history {
    const char *name, *steps;
    enum liveness_channel channel;
    enum liveness_state end;
    unsigned end_ms; /* when the state became final, or 0 */
    unsigned pings;
};

#define STREAM LIVENESS_STREAM
#define FABRIC LIVENESS_FABRIC
#define STOPPED LIVENESS_PEER_STOPPED
#define BLOCKED LIVENESS_CHANNEL_BLOCKED

static const struct history histories[] = {
    {"an idle link sends nothing", "i", STREAM, LIVENESS_RESPONSIVE, 0, 0},
    {"a moving link sends nothing", "m", STREAM, LIVENESS_RESPONSIVE, 0, 0},
    {"a stopped peer, on a stream", ".", STREAM, STOPPED, 5100, 50},
    {"a stopped peer, on a fabric", ".", FABRIC, STOPPED, 5100, 50},
    {"a stopped peer, in the handshake", ".", LIVENESS_NO_CHANNEL, STOPPED, 5100, 50},
    {"any frame restarts the wait for a stopped peer", "....f.", FABRIC, STOPPED, 5500, 54},
    {"a blocked stream", ".p", STREAM, BLOCKED, 500, 4},
    {"a blocked fabric", ".p", FABRIC, BLOCKED, 1600, 15},
    {"a blocked last resort", ".p", LIVENESS_LAST_RESORT, BLOCKED, 5100, 50},
    {"with no channel, none is blocked", ".p", LIVENESS_NO_CHANNEL, LIVENESS_PINGED, 0, 100},
    {"other frames are no PONGs", "f", STREAM, LIVENESS_PINGED, 0, 100},
    {"a PONG that no ping asked for", "p", STREAM, BLOCKED, 500, 4},
    {"progress clears the PONGs", ".pppM.p", STREAM, BLOCKED, 1000, 8},
    {"being idle clears the PONGs", ".pppi.p", STREAM, BLOCKED, 1000, 8},
    {"a stream gets one ping after a cut", "......p", STREAM, BLOCKED, 800, 7},
    {"a stream gets two pings after a short cut", "..fp", STREAM, BLOCKED, 500, 4},
    {"a late credit does not excuse a cut stream", "......M.p", STREAM, BLOCKED, 900, 7},
    {"a stream that moves after a cut is kept", "......pm", STREAM, LIVENESS_PINGED, 0, 7},
    {"a cut is not held against a fabric", "......p", FABRIC, BLOCKED, 2100, 20},
    {"an end that was suspended blames nobody", "zzzM", STREAM, LIVENESS_RESPONSIVE, 0, 3},
};

static bool step(struct liveness *liveness, enum liveness_channel channel, char seen, uint64_t now)
{
    const struct liveness_input input = {
        .waiting = seen != 'i',
        .progress = liveness->progress + (seen == 'm' || seen == 'M'),
        .received = seen == 'p' || seen == 'M' ? LIVENESS_PONG
                    : seen == 'f'              ? LIVENESS_FRAME
                                               : LIVENESS_NOTHING,
        .channel = channel,
    };

    return liveness_step(liveness, &input, now);
}

static struct liveness start(void)
{
    struct liveness liveness = LIVENESS_START;

    assert_false(liveness_step(&liveness, &(struct liveness_input){.waiting = true}, 0));
    return liveness;
}

static void test_each_history_ends_as_the_table_says(void **state)
{
    for (const struct history *row = histories; row < histories + COUNT_OF(histories); row++) {
        struct liveness liveness = start();
        unsigned pings = 0, end_ms = 0;
        uint64_t now = 0;

        for (size_t i = 0; i < 100; i++) {
            const char seen = row->steps[MIN(i, strlen(row->steps) - 1)];
            now += seen == 'z' ? 60 * NS_PER_S : 100 * NS_PER_MS;
            pings += step(&liveness, row->channel, seen, now);
            if (end_ms == 0 && (liveness.state == STOPPED || liveness.state == BLOCKED))
                end_ms = 100 * (i + 1);
        }
        if (liveness.state != row->end || end_ms != row->end_ms || pings != row->pings)
            fail_msg("%s: state %d at %u ms, after %u pings", row->name, liveness.state, end_ms,
                     pings);
    }
}

static void test_pings_are_100_ms_apart_however_often_it_is_stepped(void **state)
{
    struct liveness liveness = start();

    for (uint64_t ms = 1; ms <= 1000; ms++)
        assert_int_equal(step(&liveness, FABRIC, '.', ms * NS_PER_MS), ms % 100 == 0);
}

static void test_pings_are_two_round_trips_further_apart_on_a_long_link(void **state)
{
    const struct liveness_input input = {.waiting = true, .round_trip = 200 * NS_PER_MS};
    struct liveness liveness = LIVENESS_START;

    for (uint64_t ms = 0; ms <= 2000; ms++)
        assert_int_equal(liveness_step(&liveness, &input, ms * NS_PER_MS), ms > 0 && ms % 500 == 0);
}

static void test_a_peer_is_unresponsive_from_the_third_ping_until_its_next_frame(void **state)
{
    struct liveness liveness = start();

    for (uint64_t ms = 100; ms <= 500; ms += 100) {
        step(&liveness, FABRIC, '.', ms * NS_PER_MS);
        assert_int_equal(liveness_is_unresponsive(&liveness), ms >= 300);
    }
    step(&liveness, FABRIC, 'f', 550 * NS_PER_MS);
    assert_false(liveness_is_unresponsive(&liveness));
}

TEST_MAIN(cmocka_unit_test(test_each_history_ends_as_the_table_says),
          cmocka_unit_test(test_pings_are_100_ms_apart_however_often_it_is_stepped),
          cmocka_unit_test(test_pings_are_two_round_trips_further_apart_on_a_long_link),
          cmocka_unit_test(test_a_peer_is_unresponsive_from_the_third_ping_until_its_next_frame))
