/*
 * Runs the selector, the merger and the spread through seeded histories, with the real routes and
 * receivers, on a scripted clock. sim/paths.h draws the network. A seed makes one world. WEFT_RUNS
 * sets their number, and WEFT_SEED the first seed.
 */
#include "support/test.h"

#include <inttypes.h>
#include <stdio.h>

#include "fabrics/sim/paths.h"

#define MS NS_PER_MS

struct world world;
struct totals totals;

static void simulate(void (*history)(void), unsigned modes, uint64_t usual_runs)
{
    const char *seed = getenv("WEFT_SEED"), *wanted = getenv("WEFT_RUNS");
    const uint64_t first = seed ? strtoull(seed, NULL, 10) : 0;
    const uint64_t runs = wanted ? strtoull(wanted, NULL, 10) : seed ? 1 : usual_runs;

    setenv("MXL_LOG_LEVEL", "error", 0);
    for (uint64_t i = first; i < first + runs; i++) {
        plant_open(i, modes == 1 ? PATHS_HITLESS : (enum path_mode)(i % modes));
        history();
        plant_close();
    }
}

/* The viewer has everything in turn, each within `delay` of its time, until `ns` have passed. */
static void run_without_loss(uint64_t ns, uint64_t delay)
{
    for (const uint64_t end = world.now + ns; world.now < end;) {
        plant_tick();
        if (plant.viewer.missed > 0)
            oracle_breach("media is lost");
        if (world.now - plant.viewer.shown_at > delay)
            oracle_breach("media is late");
    }
}

static void run(uint64_t ns)
{
    for (const uint64_t end = world.now + ns; world.now < end;)
        plant_tick();
}

static void settle_on_main(void)
{
    run(2500 * MS);
    if (plant.viewer.take != world.sources[0].take)
        oracle_breach("the mirror does not start on the main source");
    plant.viewer.missed = 0;
}

/* ---- One path at a time ---- */

static bool is_protecting(const struct sim_path *path)
{
    return path->path.role == PATH_ACTIVE && path->hop.receiver.link && path->hop.dialer.is_up &&
           path->hop.status.last_index + indices_in(path->delay + 30 * MS) >=
               world.sources[0].index;
}

static void fail_one_path_at_a_time(void)
{
    const uint64_t delay = MAX(plant.paths[0].delay, plant.paths[1].delay) + 30 * MS;

    settle_on_main();
    for (size_t fault = 0; fault < 12; fault++) {
        struct sim_path *path = &plant.paths[below(2)];

        path_strike(path);
        run_without_loss(below(one_in(4) ? 1000 : 250) * MS, delay);
        path->is_cut = false;
        for (const uint64_t end = world.now + 1500 * MS; !is_protecting(path);) {
            run_without_loss(TICK_NS, delay);
            if (world.now > end)
                oracle_breach("a path that is mended does not come back");
        }
        /* What it skipped to get there may still be on its way by the other. */
        run_without_loss(delay + below(50) * MS, delay);
    }
    if (plant.viewer.take != world.sources[0].take)
        oracle_breach("the backup has taken over from a source that works");
}

static void test_hitless_paths_lose_nothing_while_one_works(void **state)
{
    simulate(fail_one_path_at_a_time, 1, 60);
}

/* ---- A takeover, and the return ---- */

static uint64_t quickest = UINT64_MAX, slowest;

static void lose_the_main(void)
{
    const uint64_t far = MAX(MAX(plant.paths[0].delay, plant.paths[1].delay),
                             MAX(plant.paths[2].delay, plant.paths[3].delay));
    const uint64_t fault = below(3);

    settle_on_main();
    run_without_loss(below(100) * MS, 30 * MS);
    plant.viewer.longest_wait = 0;
    plant.writers[0].state = fault == 0                  ? WRITER_DEAD
                             : fault == 1 && !is_audio() ? WRITER_INVALID
                                                         : WRITER_LIVE;
    plant.paths[0].is_cut = plant.paths[1].is_cut = plant.writers[0].state == WRITER_LIVE;
    run(1500 * MS);
    if (plant.viewer.take != world.sources[1].take)
        oracle_breach("the backup does not take over");
    if (plant.viewer.longest_wait > 200 * MS + 4 * far)
        oracle_breach("the takeover is too slow");
    if (far <= TICK_NS) {
        quickest = MIN(quickest, plant.viewer.longest_wait);
        slowest = MAX(slowest, plant.viewer.longest_wait);
    }

    plant.viewer.missed = 0;
    plant.paths[0].is_cut = plant.paths[1].is_cut = false;
    plant.writers[0].state = WRITER_LIVE;
    run_without_loss(3500 * MS, 30 * MS + 2 * far);
    if (plant.viewer.take != world.sources[1].take)
        oracle_breach("the main takes over again too soon");
    /* A far path's band of the first frames would come after the mirror has stopped waiting. */
    if (plant.selector.mode == PATHS_SPREAD && far > 20 * MS)
        run(2000 * MS);
    else
        run_without_loss(2000 * MS, 100 * MS + 4 * far);
    if (plant.viewer.take != world.sources[0].take)
        oracle_breach("the main does not take over again");
}

static void test_a_backup_takes_over_in_time_and_gives_way_without_loss(void **state)
{
    simulate(lose_the_main, 3, 90);
    printf("on short paths, a viewer waited for %" PRIu64 " to %" PRIu64 " ms\n",
           (uint64_t)(quickest / MS), (uint64_t)(slowest / MS));
}

/* ---- Anything at any time ---- */

static void strike_anything(void)
{
    struct sim_path *path = &plant.paths[below(PLANT_PATHS)];
    const size_t source = below(WORLD_SOURCES);

    if (one_in(2) && path->is_cut)
        path->is_cut = false;
    else if (one_in(2))
        path_strike(path);
    else if (one_in(3))
        writer_step_clock(source);
    else if (one_in(3))
        writer_restart(source);
    else
        plant.writers[source].state = one_in(2)                 ? WRITER_LIVE
                                      : one_in(2) || is_audio() ? WRITER_DEAD
                                                                : WRITER_INVALID;
}

/* One source is left, with at least one of its paths. */
static void live_through_anything(void)
{
    for (size_t spell = 0; spell < 3; spell++) {
        const size_t survivor = below(WORLD_SOURCES), broken = below(PLANT_PATHS);

        for (size_t fault = 0; fault < 20; fault++) {
            strike_anything();
            run(below(one_in(4) ? 400 : 60) * MS);
        }
        for (size_t i = 0; i < PLANT_PATHS; i++)
            plant.paths[i].is_cut &= i == broken;
        plant.writers[survivor].state = WRITER_LIVE;
        plant.writers[!survivor].state = WRITER_DEAD;
        run(2000 * MS);
        if (plant.viewer.take != world.sources[survivor].take ||
            plant.viewer.next + indices_in(300 * MS) < world.sources[survivor].index)
            oracle_breach("the mirror does not come back to live");
        plant.viewer.missed = 0;
        run_without_loss(300 * MS, 300 * MS);
    }
}

static void test_no_history_on_several_paths_breaks_a_guarantee(void **state)
{
    simulate(live_through_anything, 3, 150);
}

/* In this history, one path of a spread is cut just as the source begins a new epoch. */
static void test_a_path_that_is_silent_in_a_new_epoch_loses_its_share(void **state)
{
    plant_open(1994, PATHS_SPREAD);
    live_through_anything();
    plant_close();
}

TEST_MAIN(cmocka_unit_test(test_hitless_paths_lose_nothing_while_one_works),
          cmocka_unit_test(test_a_backup_takes_over_in_time_and_gives_way_without_loss),
          cmocka_unit_test(test_no_history_on_several_paths_breaks_a_guarantee),
          cmocka_unit_test(test_a_path_that_is_silent_in_a_new_epoch_loses_its_share))
