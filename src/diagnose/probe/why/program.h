/* What the files share that explain a program's run. why.h says which does what. */
#pragma once

#include <limits.h>

#include "diagnose/probe/why/why.h"

enum {
    MOST_EXPLAINED = 32 /* distinct calls of fi_getinfo */
};

/* ---- record.c ---- */

/*
 * Returns an array of a process's *steps*, or NULL with a last error. A step is an object with the
 * lines of a record (shim/capture.h). `setting`, `offer` and `warning` are arrays, and `status` is
 * a number. Only the last step can lack it, and then the call never returned.
 */
json_t *record_read(const char *path);

bool step_is(const json_t *step, const char *call);
bool step_failed(const json_t *step);
bool step_succeeded(const json_t *step);

/* The value that the process had for a variable at a call of fi_getinfo, or NULL. */
const char *step_setting(const json_t *step, const char *variable);

/* ---- replay.c ---- */

struct replayer {
    const char *folder; /* where results are kept, so that the ranks of a host share them */
    const char *libfabric;
};

/*
 * Explains a call of fi_getinfo, with `provider` in its hints unless that is NULL. Returns an
 * object with its `hints` and `providers`, and the `libfabric`; or NULL if that cannot be done
 * here.
 */
json_t *replay(const struct replayer *replayer, const json_t *step, const char *provider);

enum {
    REPLAYS_AT_ONCE = 8
};

/*
 * Replays up to REPLAYS_AT_ONCE steps side by side, from `first` on, so that replay() finds their
 * answers ready. A replay spends most of its time waiting for libfabric to load.
 */
void replay_ahead(const struct replayer *replayer, const json_t *steps, size_t first);

/*
 * ---- cause.c ----
 *
 * A cause is an object with the `call`, a `text`, an array of `details` and its `certainty`.
 */

/* A report names only the causes that are the most certain. */
enum certainty {
    CERTAINTY_SUSPECT, /* the program may have done without libfabric */
    CERTAINTY_STALLED, /* the call never returned, perhaps because the launcher killed the rank */
    CERTAINTY_WEAK,    /* a sound rank looks the same for a moment */
    CERTAINTY_FULL,
    CERTAINTY_COUNT,
};

void cause_set_certainty(json_t *cause, enum certainty certainty);

/*
 * For a call of fi_getinfo that failed, and for one whose answer the program did not use. Both add
 * its explanation to the array `calls`. `picked_from` is the earlier step that offered the provider
 * in the hints, or NULL.
 */
json_t *cause_of_no_offer(const struct replayer *replayer, const json_t *step,
                          const json_t *picked_from, json_t *calls);
json_t *cause_of_no_choice(const struct replayer *replayer, const json_t *step, json_t *calls);

/* For any other call. `getinfo` is the latest such step before it, or NULL. */
json_t *cause_of_failure(const json_t *step, const json_t *getinfo);

/* ---- outcome.c ---- */

/*
 * Returns what became of a process, whose program has `succeeded`, or else has failed or may yet.
 * Ranks that fared alike get equal objects, apart from the `details` of their `cause`.
 */
json_t *outcome_of(const struct replayer *replayer, const json_t *steps, bool succeeded,
                   enum why_detail detail);

/* Adds the explanation of a call to `calls`, if it is new. Returns false if there is no room. */
bool outcome_add_call(json_t *calls, json_t *call);

/* ---- ledger.c ---- */

/*
 * The state of a job, in a file that its ranks change in turn:
 *
 *     ranks       for each `weft why`, null while its command runs, and then its wait status
 *     processes   for each record, the `rank`, the host's `name`, and the key of the `outcome`
 *     outcomes    each distinct outcome
 *     presented   whether some rank has printed the report
 */
struct ledger {
    char folder[PATH_MAX];
    int lock;
    json_t *state; /* while it is locked */
};

/* Each of these sets the last error on failure. The folder lies beside the file `beside`. */
bool ledger_open(struct ledger *ledger, const char *beside, uint64_t job);
bool ledger_lock(struct ledger *ledger);
bool ledger_save(const struct ledger *ledger);
void ledger_unlock(struct ledger *ledger);

/* Takes the reference to `outcome`. */
void ledger_enter(const struct ledger *ledger, const char *process, const json_t *steps,
                  json_t *outcome);

/* ---- summary.c ---- */

json_t *summary_of(const json_t *state);
