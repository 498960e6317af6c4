/*
 * A simulated plant, in which four paths fill one mirror. Unlike the chain of world.h, it keeps
 * time: the writers commit every 10 ms, and each path has a delay of up to 50 ms each way.
 *
 *     source 0, the main   --- paths 0 and 1 ---.
 *                                                >--> mirror
 *     source 1, the backup --- paths 2 and 3 ---'
 *
 * The oracle checks the mirror's media after every change.
 */
#pragma once

#include "fabrics/sim/world.h"

#define TICK_NS (2 * NS_PER_MS)

enum {
    PLANT_PATHS = 4
};

/* When each item of a script's queue was sent. */
struct stamps {
    uint64_t count, at[4 * SCRIPT_DEPTH];
};

struct sim_path {
    struct hop hop;
    struct path path;
    uint64_t delay;
    bool is_cut; /* nothing arrives, but what was sent may still land once that ends */
    uint64_t connects_at;
    struct stamps messages, replies, writes;
};

struct sim_writer {
    enum {
        WRITER_LIVE,
        WRITER_DEAD,
        WRITER_INVALID, /* it flags every grain */
    } state;
    uint64_t origin; /* its index at the time 0 */
    uint64_t phase;  /* of its commits */
};

/* Reads every index in turn, and follows the head when that steps back. */
struct viewer {
    uint64_t next, missed, shown_at, longest_wait;
    int take;
};

struct plant {
    struct sim_writer writers[WORLD_SOURCES];
    struct sim_path paths[PLANT_PATHS];
    struct selector selector;
    struct merger merger;
    weft_link_status totals;
    struct viewer viewer;
    bool is_traced;
};

extern struct plant plant;

static inline uint64_t indices_in(uint64_t ns)
{
    return ns * world.format.rate / NS_PER_S;
}

void plant_open(uint64_t seed, enum path_mode mode);
void plant_close(void);
void plant_tick(void);

/* Cuts it until the caller clears `is_cut`. Either end may notice at once. */
void path_strike(struct sim_path *path);

void writer_restart(size_t source);
void writer_step_clock(size_t source);
