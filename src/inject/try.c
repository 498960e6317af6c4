/* Runs a command under a plan that is not installed, and times it against the stack as it is. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/tree.h"
#include "inject/generation.h"
#include "inject/helpers/protocol.h"
#include "inject/path.h"
#include "inject/rehearsal.h"
#include "inject/report.h"

struct attempt {
    struct rehearsal rehearsal;
    const struct inject_command *command;
    int status;
    double *with, *without; /* seconds, for each run */
};

static bool run(struct attempt *attempt, bool injected, double *seconds)
{
    const struct inject_command *command = attempt->command;
    struct child child = {.output = command->keep_stdout_clear ? CHILD_TO_STDERR : CHILD_INHERITED};
    const char *others = getenv("LD_AUDIT");

    for (char **word = command->argv; *word; word++)
        list_add(&child.words, *word);
    /* Both runs have the module, since any at all slows calls between libraries before glibc 2.35.
     */
    rehearsal_show(&attempt->rehearsal, AUDIENCE_APPS, &child.variables);
    if (others && *others)
        list_add(&child.variables,
                 arena_format("LD_AUDIT=%s:%s", attempt->rehearsal.audit, others));
    if (!injected)
        list_add(&child.variables, AUDIT_VARIABLE);

    const uint64_t start = clock_now_ns();
    if (!child_run(&child))
        return findings_fail(&attempt->rehearsal.plan->findings, "command", NULL);
    *seconds = (double)(clock_now_ns() - start) / (double)NS_PER_S;
    attempt->status = child.status;
    return child.status == 0 ||
           findings_add(&attempt->rehearsal.plan->findings, ERROR, "command", NULL,
                        "%s ended with status %d %s the injection", command->argv[0], child.status,
                        injected ? "with" : "without");
}

/* The two take turns to go first, so that neither always has the warmer caches. */
static bool run_all(struct attempt *attempt)
{
    const unsigned runs = attempt->command->compare_runs;

    attempt->with = arena_alloc((runs + 1) * sizeof(double));
    attempt->without = arena_alloc((runs + 1) * sizeof(double));
    if (runs == 0)
        return run(attempt, true, attempt->with);
    for (unsigned i = 0; i < 2 * runs; i++) {
        const bool injected = i % 4 == 1 || i % 4 == 2;
        if (!run(attempt, injected, &(injected ? attempt->with : attempt->without)[i / 2]))
            return false;
    }
    return true;
}

static int compare_times(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *times, unsigned count)
{
    qsort(times, count, sizeof *times, compare_times);
    return (times[(count - 1) / 2] + times[count / 2]) / 2;
}

static json_t *comparison(const struct attempt *attempt)
{
    const unsigned runs = attempt->command->compare_runs;
    const double with = median(attempt->with, runs), without = median(attempt->without, runs);

    return json_pack("{si sf sf sf}", "runs", (int)runs, "seconds_with", with, "seconds_without",
                     without, "speedup", without / with);
}

static void stage_and_run(struct attempt *attempt, const struct inject_proof *proof)
{
    struct rehearsal *rehearsal = &attempt->rehearsal;
    struct plan *plan = rehearsal->plan;

    rehearsal->stage = path_join(rehearsal->scratch, "stage");
    if (!generation_write(plan, rehearsal->stage, proof->timeout_s) ||
        !rehearsal_prepare(rehearsal))
        return;
    FOR_EACH (const struct program, program, &plan->programs)
        if (!proof->skip_trial && !trial_start(rehearsal, program))
            return;

    json_t *so_far = report_plan(plan);
    if (attempt->command->starting)
        attempt->command->starting(so_far);
    json_decref(so_far);

    if (run_all(attempt) && !rehearsal_was_seen(rehearsal))
        findings_add(&plan->findings, ERROR, "command",
                     "Name the program that it runs with --app. On other nodes, TMPDIR must be "
                     "shared and the launcher must pass LD_AUDIT and " AUDIT_VARIABLE " on.",
                     "%s ran none of the programs under the injection", attempt->command->argv[0]);
}

json_t *inject_try(const struct inject_request *request, const struct inject_proof *proof,
                   const struct inject_command *command)
{
    struct plan *plan = plan_make(request, true);
    struct attempt attempt = {
        .rehearsal = {.plan = plan, .timeout_s = proof->timeout_s},
        .command = command,
        .status = -1,
    };

    if (findings_ok(&plan->findings))
        attempt.rehearsal.scratch = rehearsal_temporary_folder(&plan->findings);
    if (attempt.rehearsal.scratch) {
        stage_and_run(&attempt, proof);
        tree_remove(attempt.rehearsal.scratch);
    }

    json_t *report = report_plan(plan);
    json_object_set_new(report, "status",
                        attempt.status < 0 ? json_null() : json_integer(attempt.status));
    if (command->compare_runs > 0 && attempt.with && findings_ok(&plan->findings))
        json_object_set_new(report, "comparison", comparison(&attempt));
    return report;
}
