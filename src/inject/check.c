/*
 * The command `check`, which tests an installed injection in three ways. The manifest shows whether
 * its files are intact and which libraries have changed. A fresh plan shows what should load now,
 * new plugins included. A dry run then shows what the stack's loader really loads.
 */
#include <string.h>

#include "base/tree.h"
#include "inject/common/path.h"
#include "inject/common/store_paths.h"
#include "inject/inject.h"
#include "inject/install/activation.h"
#include "inject/install/manifest.h"
#include "inject/install/store.h"
#include "inject/report.h"
#include "inject/verify/dry_run.h"

struct check_state {
    const char *into, *generation;
    struct manifest manifest;
    struct list findings;
    struct list changed; /* char */
    bool host_changed, has_host_plugins;
    json_t *jobs;
};

static const char again[] = "Apply it again, or undo it.";

static const char *with_word(const char *line, const char *option, const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+=./,:@";

    if (!word)
        return line;
    if (word[strspn(word, plain)] == '\0')
        return arena_format("%s %s%s", line, option, word);
    line = arena_format("%s %s'", line, option);
    for (const char *quote; (quote = strchr(word, '\'')); word = quote + 1)
        line = arena_format("%s%.*s'\\''", line, (int)(quote - word), word);
    return arena_format("%s%s'", line, word);
}

static const char *with_words(const char *line, const char *option, const struct list *words)
{
    FOR_EACH (const char, word, words)
        line = with_word(line, option, word);
    return line;
}

/* The command line that applies `request` again, quoted for a shell. */
static const char *command_to_apply(const struct inject_request *request)
{
    const char *line = with_word("weft inject apply", "--env ", request->env);

    if (!request->apps_found)
        line = with_words(line, "--app ", &request->apps);
    if (!request->env || strcmp(path_resolve(request->env), request->into) != 0)
        line = with_word(line, "--into ", request->into);
    line = with_word(line, "--trusted ", request->trusted);
    line = with_word(line, "--loader ", request->loader);
    line = with_word(line, "--mode ", request->copy ? "copy" : NULL);
    line = with_word(line, "", request->shim ? "--shim" : NULL);
    line = with_words(line, "--host-path ", &request->host_path);
    line = with_words(line, "--from-host ", &request->from_host);
    line = with_words(line, "--from-stack ", &request->from_stack);
    return with_words(line, "", &request->sources);
}

static void check_link(struct check_state *check, const char *folder, const char *name)
{
    const char *path = path_join(folder, name);

    if (!store_owns(check->into, path))
        findings_add(&check->findings, ERROR, "damaged", again, "%s has been %s", path,
                     path_exists(path) ? "replaced" : "removed");
    else if (!path_exists(path_resolve(path)))
        findings_dangling(&check->findings, ERROR, again, path);
}

static void check_own_files(struct check_state *check)
{
    if (strcmp(path_resolve(check->manifest.into), check->into) != 0)
        findings_add(&check->findings, ERROR, "damaged", again,
                     "the injection was made for %s, and has been moved", check->manifest.into);
    FOR_EACH (const struct made_file, file, &check->manifest.made) {
        const char *path = store_file(check->generation, file->name);
        const char *checksum = manifest_checksum(path);
        if (!checksum || strcmp(checksum, file->checksum) != 0)
            findings_add(&check->findings, ERROR, "damaged", again, "%s has been %s", path,
                         checksum ? "changed" : "removed");
        FOR_EACH (const char, folder, &file->folders)
            check_link(check, folder, file->name);
    }
}

static void list_changes(struct check_state *check)
{
    const char *env = check->manifest.request.env;
    bool updated = false;

    FOR_EACH (const struct used_file, file, &check->manifest.used) {
        const char *state = manifest_state(file->path);
        check->has_host_plugins |= file->plugin;
        if (state && strcmp(state, file->state) == 0)
            continue;
        list_add(&check->changed, file->path);
        check->host_changed |= file->from_host;
        updated |= env && path_is_within(path_resolve(path_folder(file->path)), path_resolve(env));
    }
    if (updated)
        findings_add(&check->findings, WARNING, "updated",
                     "Apply it again, so that the plan covers what is new.",
                     "the environment %s has been updated since the injection was applied", env);
    if (check->changed.count > 0)
        findings_add(&check->findings, NOTE, "changed", NULL, "changed since it was applied: %s",
                     list_summary(&check->changed));
}

/*
 * Returns whether the injection is of copies whose originals have changed. That is an error if they
 * have plugins, because old copies would open the host's new plugins.
 */
static bool check_copies(struct check_state *check)
{
    if (!check->manifest.request.copy || !check->host_changed)
        return false;
    if (check->has_host_plugins)
        findings_add(&check->findings, ERROR, "stale", again,
                     "the host has changed, and the old copies would run with its new plugins");
    else
        findings_add(&check->findings, WARNING, "stale", "Apply it again to take the change.",
                     "the host has changed, and the copies are still as they were");
    return true;
}

static void verify_installed(struct check_state *check, struct plan *plan, bool planned,
                             const struct inject_verification *verification)
{
    struct dry_run dry_run = {.plan = plan,
                              .timeout_s = verification->timeout_s,
                              .require_use = verification->require_use};

    dry_run.scratch = dry_run_temporary_folder(&plan->findings);
    if (!dry_run.scratch)
        return;
    if (dry_run_prepare(&dry_run)) {
        if (!planned)
            FOR_EACH (const struct program, program, &plan->programs)
                load_check_program(&dry_run, program);
        else if (load_check_all(&dry_run) && verification->launcher)
            mpi_job_verify(&dry_run, verification->launcher, check->jobs);
    }
    tree_remove(dry_run.scratch);
}

/* An update may bring another MPI, whose launcher needs other variables or has to be replaced. */
static void check_activation(const struct check_state *check, struct plan *plan)
{
    const struct list needed = activation_summary(plan);

    FOR_EACH (const char, item, &needed)
        if (!list_has_text(&check->manifest.activation, item))
            findings_add(&plan->findings, ERROR, "stale", again,
                         "the environment's activation does not provide for %s", item);
}

static void check_loading(struct check_state *check, bool frozen,
                          const struct inject_verification *verification)
{
    struct inject_request request = check->manifest.request;

    /* Name the trusted directory, so that the plan uses it even if this user cannot write there. */
    request.trusted = check->manifest.trusted;
    struct plan *plan = plan_make(&request, false);
    const bool planned = plan->files.count > 0;

    /* Copies still work when the host's files are gone, although no plan can be made then. */
    if (!planned && frozen && plan->into) {
        plan->findings = plan->choices = (struct list){0};
        if (verification->launcher)
            findings_add(&plan->findings, ERROR, "verify", "Leave --verify out.",
                         "--verify needs the host's libraries, to compare the job with");
    }
    if (findings_ok(&plan->findings))
        check_activation(check, plan);
    if (findings_ok(&plan->findings))
        verify_installed(check, plan, planned, verification);
    FOR_EACH (struct inject_finding, finding, &plan->findings)
        if (finding->level > NOTE)
            findings_add(&check->findings, finding->level, finding->code,
                         finding->remedy ? finding->remedy : again, "%s", finding->message);
}

static bool read_manifest(struct check_state *check)
{
    const uint64_t live = store_live(check->into);

    check->generation = store_generation(check->into, live);
    if (!live)
        return findings_no_injection(&check->findings, check->into);
    if (!manifest_read(check->generation, &check->manifest))
        return findings_fail(&check->findings, "bad-manifest", again);
    check->manifest.request.into = check->into;
    return true;
}

json_t *inject_check(const char *folder, const struct inject_verification *verification)
{
    struct check_state check = {.into = path_resolve(folder), .jobs = json_array()};
    const char *command = NULL;

    if (read_manifest(&check)) {
        command = command_to_apply(&check.manifest.request);
        check_own_files(&check);
        list_changes(&check);
        const bool frozen = check_copies(&check);
        if (findings_ok(&check.findings))
            check_loading(&check, frozen, verification);
    }

    json_t *report = report_findings(check.into, &check.findings);
    json_object_update_new(report, json_pack("{so so so so}", "created",
                                             json_safe_string(check.manifest.created), "changed",
                                             json_safe_strings(&check.changed), "apply_command",
                                             json_safe_string(command), "jobs", check.jobs));
    return report;
}
