/* The commands `plan`, `apply` and `undo`. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "inject/common/path.h"
#include "inject/common/store_paths.h"
#include "inject/inject.h"
#include "inject/install/activation.h"
#include "inject/install/generation.h"
#include "inject/install/manifest.h"
#include "inject/install/store.h"
#include "inject/report.h"
#include "inject/verify/dry_run.h"

static void report_no_override(struct plan *plan, enum inject_level level)
{
    if (!plan_is_installable(plan) && findings_ok(&plan->findings))
        findings_add(&plan->findings, level, "no-override",
                     "Give one with --into. For a stack that has none, such as a conda "
                     "environment, give --env.",
                     "there is nowhere to apply this: no override directory is in the programs' "
                     "RPATH, and EESSI_SOFTWARE_PATH is not set");
}

static bool still_supplies(const struct plan *plan, const char *name)
{
    FOR_EACH (const struct choice, choice, &plan->choices)
        if (choice->side == FROM_HOST && strcmp(basename(choice->host->path), name) == 0)
            return true;
    return false;
}

/* A second apply replaces the first, although a user may expect it to add to it. */
static void report_dropped_libraries(struct plan *plan)
{
    const uint64_t live = findings_ok(&plan->findings) && plan->into ? store_live(plan->into) : 0;
    struct manifest now;
    struct list lost = {0};

    if (!live || !manifest_read(store_generation(plan->into, live), &now))
        return;
    FOR_EACH (const struct used_file, file, &now.used)
        if (file->from_host && !file->plugin && !still_supplies(plan, basename(file->path)))
            list_add_new_text(&lost, basename(file->path));
    if (now.request.shim && !plan->request.shim)
        list_add(&lost, "the shim");
    if (lost.count > 0)
        findings_add(&plan->findings, WARNING, "replaces",
                     "To keep that, name all sources in one apply.",
                     "this replaces the injection in %s, and no longer supplies %s", plan->into,
                     list_summary(&lost));
}

json_t *inject_plan(const struct inject_request *request)
{
    struct plan *plan = plan_make(request, false);

    report_no_override(plan, NOTE);
    report_dropped_libraries(plan);
    if (plan->into && !path_is_writable(plan->into))
        findings_add(&plan->findings, WARNING, "unwritable", "Apply as its owner.",
                     "cannot write in %s: %m", plan->into);
    return report_plan(plan);
}

static bool verify_staged(struct store *store, struct plan *plan, const char *staged,
                          const struct inject_verification *verification, json_t *jobs)
{
    struct dry_run dry_run = {.plan = plan,
                              .staged = staged,
                              .timeout_s = verification->timeout_s,
                              .require_use = verification->require_use};

    if (verification->skip_trial)
        return true;
    dry_run.scratch = store_scratch(store);
    return dry_run.scratch && dry_run_prepare(&dry_run) && load_check_all(&dry_run) &&
           (!verification->launcher || mpi_job_verify(&dry_run, verification->launcher, jobs));
}

static void install(struct store *store, struct plan *plan,
                    const struct inject_verification *verification, json_t *jobs)
{
    const uint64_t live = store_live(plan->into);
    const char *staged = store_generation(plan->into, live + 1);
    const char *trusted = plan_trusted_in_use(plan);

    /* The dry run needs the trusted directory to exist, or the loader stops searching it. */
    if ((trusted && !store_add_folder(store, trusted)) ||
        !generation_write(plan, staged, verification->timeout_s) ||
        !verify_staged(store, plan, staged, verification, jobs))
        return;
    if (manifest_write(staged, plan, live) && path_sync(staged))
        store_switch(store, live + 1);
    else
        findings_fail(&plan->findings, "unwritable", "Check the space there.");
}

json_t *inject_apply(const struct inject_request *request,
                     const struct inject_verification *verification)
{
    struct plan *plan = plan_make(request, false);
    json_t *jobs = json_array();
    struct store store;

    report_no_override(plan, ERROR);
    report_dropped_libraries(plan);
    if (findings_ok(&plan->findings) && store_open(&store, plan->into, &plan->findings)) {
        install(&store, plan, verification, jobs);
        store_close(&store);
    }
    if (verification->skip_trial && findings_ok(&plan->findings))
        findings_add(&plan->findings, WARNING, "trial",
                     "Run `weft inject check` where the stack's programs run.",
                     "the stack's loader has not tried this injection");

    json_t *report = report_plan(plan);
    json_object_set_new(report, "jobs", jobs);
    return report;
}

/* Switches to the previous generation. Returns whether an injection is live afterwards. */
static bool go_back(struct store *store)
{
    const uint64_t live = store_live(store->into);
    struct manifest now, before;

    if (!live)
        return false;
    if (!manifest_read(store_generation(store->into, live), &now))
        findings_fail(store->findings, "bad-manifest", "Without --last, undo needs no manifest.");
    else if (now.previous && !manifest_read(store_generation(store->into, now.previous), &before))
        findings_add(store->findings, ERROR, "bad-manifest",
                     "Apply it anew, or undo without --last.",
                     "only one earlier injection is kept: %s", weft_last_error());
    else
        store_switch(store, now.previous);
    return store_live(store->into) != 0;
}

/* The loader of an activated shell would complain of the missing module in every program. */
static void report_still_active(struct list *findings, const char *into)
{
    const char *module = store_file(store_current(into), ACTIVATION_MODULE);
    const char *active = getenv("LD_AUDIT");

    if (active && strstr(active, module) && !path_exists(module))
        findings_add(findings, WARNING, "variable", "Start a new shell.",
                     "this shell was activated with the injection, and its LD_AUDIT names a file "
                     "that is now gone");
}

json_t *inject_undo(const char *folder, bool last)
{
    const char *into = path_resolve(folder);
    struct list findings = {0};
    struct store store;
    bool restored = false;

    if (!path_is_folder(store_folder(into))) {
        findings_no_injection(&findings, into);
    } else if (store_open(&store, into, &findings)) {
        if (last)
            restored = go_back(&store);
        else
            store_switch(&store, 0);
        store_close(&store);
        report_still_active(&findings, into);
    }

    json_t *report = report_findings(into, &findings);
    json_object_set_new(report, "restored", json_boolean(restored && findings_ok(&findings)));
    return report;
}
