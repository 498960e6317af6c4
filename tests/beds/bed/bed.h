/*
 * The test bed sends live video and audio between real processes: a player, initiators, targets,
 * and a checker behind each target. Each process has a thread for each flow. The first process only
 * starts the others and injects faults. All share one `struct bed`, whose times are TAI like the
 * media's.
 */
#pragma once

#include <jansson.h>
#include <mxl/time.h>
#include <stdatomic.h>
#include <sys/types.h>
#include <weft/diagnostics.h>
#include <weft/fabrics.h>

#include "base/clock.h"
#include "base/util.h"
#include "fabrics/content.h"

enum {
    ENDS_MAX = 3,
    SAMPLE_RATE = 48000,
    SOURCE = -1, /* in place of a target's number: the player's domain */
};

enum flow {
    VIDEO,
    SOUND,
    FLOWS,
};

/* One flow on its way to one target. Media is counted in ticks: a grain, and its block of sound. */
struct lane {
    char info[1 << 18]; /* of the target's first life, and never renewed */
    atomic_bool has_info;
    weft_link_status status; /* the initiator's, as it ended */

    /* The target's. */
    _Atomic uint64_t last_index, repeats, out_of_order, missed;
    /* The checker's. */
    _Atomic uint64_t good, wrong;
    /* When a connection last became possible, and when media played after that was first read. */
    _Atomic uint64_t possible_at, flowing_at;
    bool awaited;
};

struct process;
typedef void role_function(const struct process *process, enum flow flow);

struct process {
    const char *name;
    role_function *role;
    int number;
    const char *network; /* the namespace to run in, or NULL */
    pid_t pid;
};

struct bed {
    const char *provider, *node, *advertise;
    const char *near, *far; /* the network namespaces of initiators and of targets */
    bool sdk_protocol, share;
    unsigned port, lines, rate, history_ms, seed;
    int initiator_count, target_count; /* initiator i serves the targets t with t % count == i */

    struct process player, initiators[ENDS_MAX], targets[ENDS_MAX], checkers[ENDS_MAX];
    struct lane lanes[ENDS_MAX][FLOWS];
    _Atomic uint64_t played_until[FLOWS];
    atomic_bool paused, over, initiators_gone;
};

extern struct bed *bed;

/* main.c */
_Noreturn void bed_fail(const char *format, ...) PRINTF_LIKE(1, 2);
#define MUST(call)                                                                                 \
    ((call) == MXL_STATUS_OK ? (void)0 : bed_fail("%s: %s", #call, weft_last_error()))

/* processes.c */
void process_start(struct process *process);
void process_kill(struct process *process);
void process_await_end(const struct process *process);
void process_measure(const struct process *process, json_int_t *resident_kib,
                     json_int_t *descriptors);
void pass_time(uint64_t ns); /* fails if a process dies meanwhile */

/* flows.c */
struct place {
    mxlInstance instance;
    mxlFlowWriter writer;
    mxlFlowReader reader;
    mxlFlowConfigInfo config;
};

struct place place_write(int target, enum flow flow);
struct place place_read(int target, enum flow flow);            /* waits for the flow */
uint64_t place_head(const struct place *place, enum flow flow); /* in ticks */

static inline size_t block_size(void)
{
    return SAMPLE_RATE / bed->rate;
}

/* The roles: flows.c and ends.c. */
role_function play, check, initiate, receive;

/* faults.c. Steps add what they find to the report. */
void await_first_media(void);
void take_step(const char *name, uint64_t ns, json_t *report);
