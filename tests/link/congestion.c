/* A lane's congestion window, with a sender that always has more, on a scripted path and clock. */
#include "link/lane/congestion.h"

#include "base/clock.h"
#include "base/util.h"
#include "support/test.h"

enum {
    PROBES_MAX = 4096
};

/* One bottleneck with a queue of any length. */
struct path {
    uint64_t bytes_per_ms, round_trip_ms;
    uint64_t tcp_round_trip_ms; /* what TCP says of it, or 0 */
    uint64_t urgent_delay_ms;
    uint64_t cross_bytes; /* the fixed window of other traffic */
    bool is_clear;        /* the peer's host has acknowledged everything */
    struct congestion congestion;
    uint64_t now, free_at;
    struct {
        uint64_t sent, sent_at, due;
    } probes[PROBES_MAX];
    uint64_t probed, echoed;
    struct {
        uint64_t size, due;
    } crossing[PROBES_MAX];
    uint64_t cross_sent, cross_arrived, cross_in_flight;
};

struct outcome {
    uint64_t percent_used, worst_queue_ms;
};

static struct path *open_path(uint64_t bytes_per_ms, uint64_t round_trip_ms)
{
    static struct path path;

    path = (struct path){bytes_per_ms, round_trip_ms, .now = NS_PER_S};
    congestion_start(&path.congestion, true, 2048, round_trip_ms * NS_PER_MS);
    return &path;
}

static void probe(struct path *path)
{
    path->free_at = MAX(path->free_at, path->now);
    if (!congestion_probe(&path->congestion, path->now))
        return;
    assert_true(path->probed - path->echoed < PROBES_MAX);
    path->probes[path->probed++ % PROBES_MAX] = (__typeof__(path->probes[0])){
        path->congestion.sent, path->now, path->free_at + path->round_trip_ms * NS_PER_MS};
}

static bool echo(struct path *path, uint64_t sent, uint64_t sent_at)
{
    const struct echo echoed = {.sent = sent,
                                .sent_at = sent_at,
                                .on_path = path->is_clear ? 0 : UINT64_MAX,
                                .round_trip = path->tcp_round_trip_ms * NS_PER_MS,
                                .urgent_delay = path->urgent_delay_ms * NS_PER_MS};

    return congestion_echo(&path->congestion, &echoed, path->now);
}

static void send_cross_traffic(struct path *path)
{
    for (; path->cross_arrived < path->cross_sent &&
           path->crossing[path->cross_arrived % PROBES_MAX].due <= path->now;
         path->cross_arrived++)
        path->cross_in_flight -= path->crossing[path->cross_arrived % PROBES_MAX].size;
    for (; path->cross_in_flight < path->cross_bytes; path->cross_in_flight += path->bytes_per_ms) {
        path->free_at = MAX(path->free_at, path->now) + NS_PER_MS;
        path->crossing[path->cross_sent++ % PROBES_MAX] = (__typeof__(path->crossing[0])){
            path->bytes_per_ms, path->free_at + path->round_trip_ms * NS_PER_MS};
    }
}

static struct outcome run(struct path *path, uint64_t ms)
{
    struct congestion *congestion = &path->congestion;
    const uint64_t before = congestion->echoed;
    uint64_t worst = 0;

    for (uint64_t i = 0; i < ms; i++, path->now += NS_PER_MS) {
        for (; path->echoed < path->probed &&
               path->probes[path->echoed % PROBES_MAX].due <= path->now;
             path->echoed++)
            assert_true(echo(path, path->probes[path->echoed % PROBES_MAX].sent,
                             path->probes[path->echoed % PROBES_MAX].sent_at));
        send_cross_traffic(path);
        for (probe(path); congestion_has_room(congestion, 0); probe(path)) {
            const uint64_t size = MIN(congestion_piece(congestion), 10 * path->bytes_per_ms);
            congestion_count(congestion, size);
            path->free_at += size * NS_PER_MS / path->bytes_per_ms;
        }
        worst = MAX(worst, (path->free_at - path->now) / NS_PER_MS);
    }
    return (struct outcome){100 * (congestion->echoed - before) / (ms * path->bytes_per_ms), worst};
}

static void test_a_path_stays_full_and_its_queue_short_for_minutes(void **state)
{
    static const uint64_t rates[] = {500, 12500, 1250000}, round_trips[] = {1, 20, 200};

    for (size_t i = 0; i < COUNT_OF(rates) * COUNT_OF(round_trips); i++) {
        struct path *path = open_path(rates[i % 3], round_trips[i / 3]);
        run(path, 20000);
        const struct outcome outcome = run(path, 180000);
        assert_in_range(outcome.percent_used, 90, 100);
        assert_in_range(outcome.worst_queue_ms, 0, 100);
    }
}

static void test_the_window_follows_the_rate_down_and_up(void **state)
{
    struct path *path = open_path(125000, 20);

    run(path, 2000);
    path->bytes_per_ms = 5000;
    run(path, 5000);
    assert_true(congestion_is_present(&path->congestion, path->now));
    assert_in_range(run(path, 2000).worst_queue_ms, 0, 80);
    path->bytes_per_ms = 125000;
    run(path, 1000);
    assert_in_range(run(path, 2000).percent_used, 90, 100);
}

static void test_a_longer_route_is_not_taken_for_a_queue_for_ever(void **state)
{
    struct path *path = open_path(12500, 5);

    run(path, 2000);
    path->round_trip_ms = 100;
    run(path, 25000);
    assert_in_range(run(path, 5000).percent_used, 90, 100);
}

static void test_a_pause_of_either_process_does_not_shrink_the_window(void **state)
{
    struct path *path = open_path(125000, 1);

    run(path, 500);
    const uint64_t before = path->congestion.window;
    path->now += 2 * NS_PER_S;
    run(path, 50);
    assert_true(path->congestion.window > before / 3); /* it swings by half in any case */
}

static void test_a_busy_host_is_not_taken_for_a_slow_path(void **state)
{
    struct path *path = open_path(12500, 1);

    run(path, 500);
    path->is_clear = true;
    path->round_trip_ms = 80;
    path->congestion.shrunk_at = 0;
    run(path, 1500);
    assert_int_equal(path->congestion.shrunk_at, 0);
    assert_false(congestion_is_present(&path->congestion, path->now));
}

/* The echoes come 180 ms later than they did, and TCP's round trip says where that time went. */
static bool shrinks_when_tcp_measures(uint64_t round_trip_ms)
{
    struct path *path = open_path(12500, 100);

    run(path, 5000);
    const uint64_t before = path->congestion.window;
    path->round_trip_ms = 280;
    path->tcp_round_trip_ms = round_trip_ms;
    run(path, 1500);
    return path->congestion.window < before;
}

static void test_a_wait_in_the_socket_is_not_taken_for_a_queue_on_the_path(void **state)
{
    assert_false(shrinks_when_tcp_measures(100));
    assert_true(shrinks_when_tcp_measures(280));
}

static void test_it_yields_to_more_urgent_traffic(void **state)
{
    struct path *path = open_path(12500, 20);

    run(path, 2000);
    path->urgent_delay_ms = 60;
    run(path, 2000);
    assert_in_range(run(path, 1000).percent_used, 0, 2);
}

static void test_it_holds_its_own_beside_cross_traffic_and_then_empties_the_queue(void **state)
{
    static const uint64_t queues[] = {50, 150, 400}, round_trips[] = {1, 20, 100};

    for (size_t i = 0; i < COUNT_OF(queues) * COUNT_OF(round_trips); i++) {
        struct path *path = open_path(12500, round_trips[i / 3]);
        run(path, 3000);
        path->cross_bytes = (path->round_trip_ms + queues[i % 3]) * path->bytes_per_ms;
        const struct outcome beside = run(path, 15000);
        assert_in_range(beside.percent_used, 30, 70);
        assert_in_range(beside.worst_queue_ms, 0, 3 * (queues[i % 3] + path->round_trip_ms) + 100);
        path->cross_bytes = 0;
        run(path, 30000);
        const struct outcome alone = run(path, 20000);
        assert_in_range(alone.percent_used, 90, 100);
        assert_in_range(alone.worst_queue_ms, 0, 100);
    }
}

static void test_urgent_traffic_with_a_backlog_is_not_taken_for_cross_traffic(void **state)
{
    struct path *path = open_path(12500, 20);

    run(path, 2000);
    path->cross_bytes = 120 * path->bytes_per_ms;
    path->urgent_delay_ms = 200;
    run(path, 2000);
    assert_in_range(run(path, 5000).percent_used, 0, 2);
}

static void test_an_echo_of_no_probe_is_refused(void **state)
{
    struct path *path = open_path(12500, 20);
    struct congestion *congestion = &path->congestion;

    run(path, 100);
    assert_false(echo(path, congestion->probed + 1, 0));
    assert_false(echo(path, congestion->echoed - 1, 0));
    assert_false(echo(path, congestion->probed, path->now + 1));
}

TEST_MAIN(cmocka_unit_test(test_a_path_stays_full_and_its_queue_short_for_minutes),
          cmocka_unit_test(test_the_window_follows_the_rate_down_and_up),
          cmocka_unit_test(test_a_longer_route_is_not_taken_for_a_queue_for_ever),
          cmocka_unit_test(test_a_pause_of_either_process_does_not_shrink_the_window),
          cmocka_unit_test(test_a_busy_host_is_not_taken_for_a_slow_path),
          cmocka_unit_test(test_a_wait_in_the_socket_is_not_taken_for_a_queue_on_the_path),
          cmocka_unit_test(test_it_yields_to_more_urgent_traffic),
          cmocka_unit_test(test_it_holds_its_own_beside_cross_traffic_and_then_empties_the_queue),
          cmocka_unit_test(test_urgent_traffic_with_a_backlog_is_not_taken_for_cross_traffic),
          cmocka_unit_test(test_an_echo_of_no_probe_is_refused))
