/* The command `try`: runs a command under a plan that is not installed, and can time it. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/tree.h"
#include "inject/common/path.h"
#include "inject/common/store_paths.h"
#include "inject/common/subprocess.h"
#include "inject/helpers/protocol.h"
#include "inject/inject.h"
#include "inject/install/activation.h"
#include "inject/install/generation.h"
#include "inject/report.h"
#include "inject/verify/dry_run.h"

struct try_run {
    struct dry_run dry_run;
    const struct inject_command *command;
    int status;
    bool passed_by;         /* an injected library was never loaded */
    double *with, *without; /* seconds, for each run */
};

/* Keeps the user's own modules. That of an installed injection is set aside for the plan. */
static const char *audit_modules(const struct try_run *state, bool injected)
{
    const char *others = getenv("LD_AUDIT");
    const struct list modules = list_split(others ? others : "", ":");
    const char *variable = arena_format("LD_AUDIT=%s", state->dry_run.audit);

    FOR_EACH (const char, module, &modules)
        if (!injected || !store_contains(module))
            variable = arena_format("%s:%s", variable, module);
    return variable;
}

static bool run(struct try_run *state, bool injected, double *seconds)
{
    const struct inject_command *command = state->command;
    struct subprocess child = {.output = command->keep_stdout_clear ? SUBPROCESS_TO_STDERR
                                                                    : SUBPROCESS_INHERITED};

    for (char **word = command->argv; *word; word++)
        list_add(&child.words, *word);
    activation_add_path(state->dry_run.plan, &child.variables);
    if (injected)
        activation_environment(state->dry_run.plan, state->dry_run.staged, &child.variables);
    /* Both runs load the audit module: before glibc 2.35, any such module slows library calls. */
    dry_run_environment(&state->dry_run, DRY_RUN_APPS, &child.variables);
    list_add(&child.variables, audit_modules(state, injected));
    if (!injected)
        list_add(&child.variables, AUDIT_VARIABLE);

    const uint64_t start = clock_now_ns();
    if (!subprocess_run(&child))
        return findings_fail(&state->dry_run.plan->findings, "command", NULL);
    *seconds = (double)(clock_now_ns() - start) / (double)NS_PER_S;
    state->status = child.status;
    return child.status == 0 ||
           findings_add(&state->dry_run.plan->findings, ERROR, "command", NULL,
                        "%s ended with status %d %s the injection", command->argv[0], child.status,
                        injected ? "with" : "without");
}

/* The two kinds of run alternate in going first, so that neither always has warmer caches. */
static bool run_all(struct try_run *state)
{
    const unsigned runs = state->command->compare_runs;

    state->with = arena_alloc((runs + 1) * sizeof(double));
    state->without = arena_alloc((runs + 1) * sizeof(double));
    if (runs == 0)
        return run(state, true, state->with);
    for (unsigned i = 0; i < 2 * runs; i++) {
        const bool injected = i % 4 == 1 || i % 4 == 2;
        if (!run(state, injected, &(injected ? state->with : state->without)[i / 2]))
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

static json_t *comparison(const struct try_run *state)
{
    const unsigned runs = state->command->compare_runs;
    const double with = median(state->with, runs), without = median(state->without, runs);

    return json_pack("{si sf sf sf}", "runs", (int)runs, "seconds_with", with, "seconds_without",
                     without, "speedup", without / with);
}

static void check_use(struct try_run *state)
{
    const struct dry_run *dry_run = &state->dry_run;
    struct plan *plan = dry_run->plan;
    struct list used = {0};

    FOR_EACH (const struct choice, choice, &plan->choices)
        if (dry_run_has_loaded(dry_run, choice))
            list_add(&used, choice);

    const struct list passed = usage_passed_by(plan, &used);
    state->passed_by = passed.count > 0;
    FOR_EACH (const struct choice, choice, &passed)
        findings_add(
            &plan->findings, dry_run->require_use ? ERROR : WARNING, "unused",
            "See whether the command needs it in this run, or opens the stack's copy by its path.",
            "%s never loaded %s%s", state->command->argv[0],
            choice->shimmed ? "the shim" : choice->host->path,
            state->command->compare_runs > 0 ? ", so there is no ratio" : "");
}

static void stage_and_run(struct try_run *state, const struct inject_verification *verification)
{
    struct dry_run *dry_run = &state->dry_run;
    struct plan *plan = dry_run->plan;

    dry_run->staged = path_join(dry_run->scratch, "stage");
    if (!generation_write(plan, dry_run->staged, verification->timeout_s) ||
        !dry_run_prepare(dry_run))
        return;
    FOR_EACH (const struct program, program, &plan->programs)
        if (!verification->skip_trial && !load_check_program(dry_run, program))
            return;

    json_t *so_far = report_plan(plan);
    if (state->command->starting)
        state->command->starting(so_far);
    json_decref(so_far);

    const bool succeeded = run_all(state);
    if (dry_run_was_used(dry_run))
        check_use(state);
    else if (succeeded)
        findings_add(&plan->findings, ERROR, "command",
                     "Name the program that it runs with --app. On other nodes, TMPDIR must be "
                     "shared and the launcher must pass LD_AUDIT and " AUDIT_VARIABLE " on.",
                     "%s ran none of the programs under the injection", state->command->argv[0]);
}

json_t *inject_try(const struct inject_request *request,
                   const struct inject_verification *verification,
                   const struct inject_command *command)
{
    struct plan *plan = plan_make(request, true);
    struct try_run state = {
        .dry_run = {.plan = plan,
                    .timeout_s = verification->timeout_s,
                    .require_use = verification->require_use},
        .command = command,
        .status = -1,
    };

    if (findings_ok(&plan->findings))
        state.dry_run.scratch = dry_run_temporary_folder(&plan->findings);
    if (state.dry_run.scratch) {
        stage_and_run(&state, verification);
        tree_remove(state.dry_run.scratch);
    }

    json_t *report = report_plan(plan);
    json_object_set_new(report, "status",
                        state.status < 0 ? json_null() : json_integer(state.status));
    if (command->compare_runs > 0 && state.with && !state.passed_by && findings_ok(&plan->findings))
        json_object_set_new(report, "comparison", comparison(&state));
    return report;
}
