/* The selector and the spread, on a scripted clock, with paths that are only numbers. */
#include "support/test.h"

#include "base/clock.h"
#include "base/util.h"
#include "fabrics/weft/selector.h"

#define MS NS_PER_MS

enum {
    MAIN,
    BACKUP,
    LINES = 1080,
};

static struct weft_ring_shape shape;
static struct selector selector;
static struct path paths[2];
static uint64_t now;

/* What each path's source does. */
static struct source {
    uint64_t epoch;
    bool is_silent;
} sources[2];

static void start(enum path_mode mode, int64_t rate, bool is_one_source)
{
    shape = (struct weft_ring_shape){
        .format = {.kind = MXL_DATA_FORMAT_VIDEO, .rate = {rate, 1}, .total_slices = LINES},
        .storage = STORAGE_DISCRETE,
        .span = (uint32_t)rate / 5};
    selector = (struct selector){.shape = &shape, .mode = mode};
    now = 1000 * NS_PER_S;
    for (uint32_t i = 0; i < 2; i++) {
        paths[i] = (struct path){.priority = i};
        sources[i] = (struct source){.epoch = is_one_source ? 1 : 1 + i};
        selector_add(&selector, &paths[i]);
        selector_up(&selector, &paths[i], false, MS, now);
    }
}

static uint64_t index_at(uint64_t time)
{
    return time * (uint64_t)shape.format.rate.numerator / NS_PER_S;
}

static void hear(size_t number, uint64_t index)
{
    const struct weft_slot_key key = {sources[number].epoch, index};

    if (paths[number].role == PATH_ACTIVE)
        paths[number].carried = key;
    selector_hear(&selector, &paths[number], key, true, now);
}

/* Returns the milliseconds until the path `awaited` is active, or `most_ms`. */
static uint64_t run_until(size_t awaited, uint64_t most_ms)
{
    uint64_t passed = 0;

    for (; passed < most_ms && paths[awaited].role != PATH_ACTIVE; passed++) {
        now += MS;
        for (size_t i = 0; i < 2; i++)
            if (!sources[i].is_silent && index_at(now) != index_at(now - MS))
                hear(i, index_at(now));
    }
    return passed;
}

static void stays_standby(size_t number, uint64_t ms)
{
    assert_int_equal(run_until(number, ms), ms);
}

static void test_a_backup_takes_over_after_two_commits_and_75_ms(void **state)
{
    static const struct {
        int64_t rate;
        uint64_t least_ms, most_ms;
    } rows[] = {{10, 200, 300}, {24, 83, 125}, {25, 80, 120}, {50, 80, 100}, {120, 75, 92}};

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        for (enum path_mode mode = PATHS_FAILOVER; mode <= PATHS_SPREAD; mode++) {
            start(mode, rows[i].rate, false);
            stays_standby(BACKUP, 5000);
            sources[MAIN].is_silent = true;
            assert_in_range(run_until(BACKUP, 1000), rows[i].least_ms, rows[i].most_ms);
            assert_int_equal(paths[MAIN].role, PATH_STANDBY);
        }
    }
}

static void test_jitter_and_a_pause_of_both_sources_cause_no_switch(void **state)
{
    start(PATHS_FAILOVER, 50, false);
    for (uint64_t pause = 0; pause < 50; pause++) {
        sources[MAIN].is_silent = sources[BACKUP].is_silent = false;
        stays_standby(BACKUP, 100);
        sources[MAIN].is_silent = true;
        sources[BACKUP].is_silent = pause % 2;
        stays_standby(BACKUP, pause % 2 ? 100 * pause : 60);
    }
}

static uint64_t fail_and_restore(void)
{
    sources[MAIN].is_silent = true;
    assert_in_range(run_until(BACKUP, 1000), 75, 250);
    sources[MAIN].is_silent = false;
    return run_until(MAIN, 100000) / 1000;
}

static void test_each_failure_doubles_the_wait_to_restore_until_five_calm_minutes(void **state)
{
    static const uint64_t seconds[] = {4, 8, 16, 32, 64, 64};

    start(PATHS_FAILOVER, 50, false);
    for (size_t i = 0; i < COUNT_OF(seconds); i++) {
        stays_standby(BACKUP, 100000);
        assert_int_equal(fail_and_restore(), seconds[i]);
    }
    stays_standby(BACKUP, 300000);
    assert_int_equal(fail_and_restore(), 4);
}

static void test_a_main_that_comes_and_goes_is_not_taken_back(void **state)
{
    start(PATHS_FAILOVER, 50, false);
    stays_standby(BACKUP, 5000);
    for (size_t i = 0; i < 20; i++) {
        sources[MAIN].is_silent = true;
        run_until(BACKUP, 1000);
        stays_standby(MAIN, 200);
        sources[MAIN].is_silent = false;
        stays_standby(MAIN, 3500);
    }
}

static void test_a_main_that_is_not_yet_restored_is_better_than_nothing(void **state)
{
    start(PATHS_FAILOVER, 50, false);
    stays_standby(BACKUP, 5000);
    sources[MAIN].is_silent = true;
    run_until(BACKUP, 1000);
    sources[MAIN].is_silent = false;
    stays_standby(MAIN, 500);
    sources[BACKUP].is_silent = true;
    assert_in_range(run_until(MAIN, 1000), 75, 100);
}

static void test_a_dead_main_that_repeats_its_last_commit_is_not_alive(void **state)
{
    start(PATHS_FAILOVER, 50, false);
    stays_standby(BACKUP, 5000);
    sources[MAIN].is_silent = true;
    run_until(BACKUP, 1000);
    hear(MAIN, paths[MAIN].newest.index);
    selector_down(&selector, &paths[BACKUP], now);
    assert_int_equal(paths[MAIN].role, PATH_STANDBY);
}

static void test_a_path_that_writes_holds_the_others_off_until_it_has_stopped(void **state)
{
    for (int answers = 0; answers < 2; answers++) {
        start(PATHS_FAILOVER, 50, false);
        paths[MAIN].writes = true;
        stays_standby(BACKUP, 5000);
        sources[MAIN].is_silent = true;
        stays_standby(BACKUP, answers ? 120 : 2000);
        assert_int_equal(paths[MAIN].role, answers ? PATH_RELEASING : PATH_EXPELLED);
        (answers ? selector_released : selector_down)(&selector, &paths[MAIN], now);
        assert_int_equal(paths[BACKUP].role, PATH_ACTIVE);
    }
}

/* ---- Spreading. A wire carries so many lines in a millisecond, and queues the rest. ---- */

struct wire {
    double lines_per_ms;
    uint64_t delay_ms;

    uint64_t index; /* that it is carrying */
    double left;    /* of its lines */
    uint64_t due[256];
    uint16_t lines[256];
    uint64_t delivered;
};

static void carry(struct wire *wire, size_t number)
{
    const struct path *path = &paths[number];
    const uint64_t newest = index_at(now);

    if (newest != index_at(now - MS))
        wire->lines[newest % 256] =
            path->role == PATH_ACTIVE ? path->share.end - path->share.start : 0;
    /* A sender that is lapped skips to the newest grain. */
    if (wire->index + shape.span <= newest)
        wire->index = wire->delivered = newest;
    for (wire->left += wire->lines_per_ms;
         wire->index <= newest && wire->left >= wire->lines[wire->index % 256]; wire->index++) {
        wire->left -= wire->lines[wire->index % 256];
        wire->due[wire->index % 256] = now + wire->delay_ms * MS;
    }
    wire->left = wire->index > newest ? 0 : wire->left;
    while (wire->delivered < wire->index && wire->due[wire->delivered % 256] <= now)
        hear(number, wire->delivered++);
}

/* The flow has 54 lines in a millisecond. No path could carry it alone. */
static void test_a_spread_fits_its_shares_to_unequal_paths(void **state)
{
    static const struct wire rows[][2] = {
        {{32}, {32}}, {{45}, {20}}, {{20}, {45}}, {{50}, {12}}, {{32}, {32, 50}}, {{22, 30}, {42}},
    };

    for (size_t row = 0; row < COUNT_OF(rows); row++) {
        struct wire wires[2] = {rows[row][0], rows[row][1]};

        start(PATHS_SPREAD, 50, true);
        for (size_t i = 0; i < 2; i++) {
            wires[i].index = wires[i].delivered = index_at(now) + 1;
            paths[i].round_trip = 2 * wires[i].delay_ms * MS;
        }
        for (uint64_t ms = 0; ms < 30000; ms++) {
            now += MS;
            for (size_t i = 0; i < 2; i++) {
                carry(&wires[i], i);
                if (ms > 10000 && (paths[i].role != PATH_ACTIVE ||
                                   wires[i].index + shape.span / 2 < index_at(now)))
                    fail_msg("row %zu: path %zu is behind after %u ms, with the lines [%u, %u)",
                             row, i, (unsigned)ms, paths[i].share.start, paths[i].share.end);
            }
        }
        assert_int_equal(paths[1].share.start, 0);
        assert_int_equal(paths[1].share.end, paths[0].share.start);
        assert_int_equal(paths[0].share.end, LINES);
    }
}

static void test_a_spread_leaves_a_dead_path_behind_and_takes_it_back(void **state)
{
    start(PATHS_SPREAD, 50, true);
    run_until(1, 1000);
    assert_int_equal(paths[0].share.end - paths[0].share.start, LINES / 2);
    sources[1].is_silent = true;
    for (uint64_t frames = 0; paths[1].role == PATH_ACTIVE; frames++) {
        assert_true(frames < shape.span);
        now += 20 * MS;
        hear(0, index_at(now));
    }
    assert_int_equal(paths[0].share.end - paths[0].share.start, LINES);
    stays_standby(1, 2000);
    sources[1].is_silent = false;
    assert_in_range(run_until(1, 2000), 1000, 1040);
}

TEST_MAIN(cmocka_unit_test(test_a_backup_takes_over_after_two_commits_and_75_ms),
          cmocka_unit_test(test_jitter_and_a_pause_of_both_sources_cause_no_switch),
          cmocka_unit_test(test_each_failure_doubles_the_wait_to_restore_until_five_calm_minutes),
          cmocka_unit_test(test_a_main_that_comes_and_goes_is_not_taken_back),
          cmocka_unit_test(test_a_main_that_is_not_yet_restored_is_better_than_nothing),
          cmocka_unit_test(test_a_dead_main_that_repeats_its_last_commit_is_not_alive),
          cmocka_unit_test(test_a_path_that_writes_holds_the_others_off_until_it_has_stopped),
          cmocka_unit_test(test_a_spread_fits_its_shares_to_unequal_paths),
          cmocka_unit_test(test_a_spread_leaves_a_dead_path_behind_and_takes_it_back))
