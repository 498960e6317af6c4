/*
 * Looks for what the model of the named programs cannot show: launchers, environment variables,
 * permissions, files in the override directory, and the needs of other programs.
 */
#include "inject/plan/passes.h"

#include <stdlib.h>
#include <string.h>

#include "inject/common/path.h"
#include "inject/common/store_paths.h"
#include "inject/loader/bind.h"
#include "inject/plan/launcher.h"

static void warn_about_launcher(struct plan *plan, const struct program *program)
{
    static const char remedy[] =
        "Start jobs with the host's launcher or the batch system's, and prove it with --verify.";
    const struct mpi_launcher *needed = launcher_of_process(program->after.items[0]);
    const struct mpi_launcher *stacks = launcher_of_process(program->before.items[0]);
    const char *mpirun = environment_find_program(plan->request.env, "mpirun");
    const struct mpi_launcher *at_hand = mpirun ? launcher_of_file(mpirun) : NULL;

    if (plan->activation.host_launcher)
        findings_add(
            &plan->findings, NOTE, "launcher", NULL,
            "in the activated environment, %s will run the host's %s, which the host's MPI "
            "needs",
            plan->activation.stack_launcher, plan->activation.host_launcher);
    else if (needed && stacks && stacks != needed)
        findings_add(&plan->findings, WARNING, "launcher", remedy,
                     "the host's MPI needs %s, but the stack has %s, under which each rank would "
                     "run as a job of its own",
                     needed->name, stacks->name);
    else if (needed && at_hand && at_hand != needed)
        findings_add(&plan->findings, WARNING, "launcher", remedy,
                     "the host's MPI needs %s, but %s is %s, under which each rank would run as a "
                     "job of its own",
                     needed->name, mpirun, at_hand->name);
}

/* LD_LIBRARY_PATH comes after an RPATH, but before a RUNPATH. */
static void warn_about_runpath(struct plan *plan, const struct program *program)
{
    const char *exported = plan_exported_folder(program);

    if (exported && program->elf->runpath && !plan->audited)
        findings_add(
            &plan->findings, WARNING, "launcher",
            "Give mpirun --noprefix, and prove it with --verify.",
            "%s has a RUNPATH, which loses if the stack's mpirun puts %s in LD_LIBRARY_PATH",
            program->path, path_absolute(exported));
}

/* Whether the variable names the library's prefix, or something inside the library's directory. */
static bool points_at(const char *value, const struct object *library)
{
    const char *folder = path_resolve(path_folder(library->path));
    const char *place = path_resolve(value);

    return path_is_at_or_within(place, folder) || path_is_within(folder, place);
}

static void warn_about_variables(struct plan *plan, const struct choice *choice)
{
    for (const char *const *name = choice->family->variables; name && *name; name++) {
        const char *value = getenv(*name);
        const struct list places = list_split(value ? value : "", ":");
        FOR_EACH (const char, place, &places)
            if (!points_at(place, choice->host))
                findings_add(
                    &plan->findings, WARNING, "variable",
                    "Unset it in jobs, and in the module file that sets it.",
                    "%s is %s, and would send the host's %s there for its plugins and files", *name,
                    value, choice->family->name);
    }
}

static void warn_about_stray_plugins(struct plan *plan, const struct choice *choice)
{
    const struct list paths = family_stray_plugins(choice->name, choice->stack->path);
    struct list names = {0};

    FOR_EACH (const char, path, &paths)
        list_add(&names, basename(path));
    if (choice == plan->activation.misled)
        findings_add(&plan->findings, NOTE, "stack-plugin", NULL,
                     "activation will set %s, or the host's %s would load the stack's %s",
                     FAMILY_PLUGIN_VARIABLE, choice->family->name, list_summary(&names));
    else if (names.count > 0)
        findings_add(&plan->findings, WARNING, "stack-plugin",
                     "In jobs, set " FAMILY_PLUGIN_VARIABLE
                     " to the directory of the host's plugins, even if it has none. --env does so.",
                     "the host's %s may load the stack's plugins in place of its own: %s, in %s",
                     choice->family->name, list_summary(&names), path_folder(paths.items[0]));
}

static struct list lost_symbols(const struct choice *choice)
{
    struct list lost = {0};

    FOR_EACH (const struct symbol, symbol, &choice->stack->elf->exports) {
        const bool meant =
            choice->family ? family_matches(choice->family->api, symbol->name) : symbol->size > 0;
        const bool private =
            symbol->hidden || (symbol->version && strstr(symbol->version, "PRIVATE"));
        if (meant && !private && !elf_file_find(choice->host->elf, symbol))
            list_add(&lost, symbol->version ? arena_format("%s@%s", symbol->name, symbol->version)
                                            : symbol->name);
    }
    return lost;
}

/* The named programs need none of these, or the plan would have failed. So one warning will do. */
static void warn_about_lost_symbols(struct plan *plan)
{
    const char *first = NULL;
    struct list others = {0};

    FOR_EACH (const struct choice, choice, &plan->choices) {
        const struct list lost = plan_replaces_a_copy(choice) && choice->in_override
                                     ? lost_symbols(choice)
                                     : (struct list){0};
        if (lost.count > 0 && first)
            list_add(&others, choice->name);
        else if (lost.count > 0)
            first = arena_format("the host's %s lacks %zu of the stack's symbols: %s", choice->name,
                                 lost.count, list_summary(&lost));
    }
    if (first)
        findings_add(&plan->findings, WARNING, "lost-symbols",
                     "The named programs need none of them. Test others with --app, or inject a "
                     "release as new as the stack's.",
                     "%s%s%s", first, others.count > 0 ? "; some are also missing from " : "",
                     others.count > 0 ? list_summary(&others) : "");
}

static void warn_about_siblings(struct plan *plan, const struct choice *choice)
{
    const struct list files =
        family_files(choice->family->public, path_folder(choice->stack->path));

    FOR_EACH (const char, path, &files) {
        const struct elf_file *elf = elf_file_open(path, NULL);
        if (elf && elf->soname && !plan_choice(plan, elf->soname))
            findings_add(&plan->findings, WARNING, "sibling",
                         "Install the host's, and apply again.",
                         "the host has no %s, so programs that need it will not get the host's %s "
                         "whole",
                         elf->soname, choice->family->name);
    }
}

static void warn_about_choice(struct plan *plan, const struct choice *choice)
{
    if (choice->side == FROM_STACK) {
        if (choice->pinned && choice->in_override && !plan->audited)
            findings_add(&plan->findings, WARNING, "pinned",
                         "Use this directory for programs of one toolchain only.",
                         "every program that finds %s in %s will get %s", choice->name, plan->into,
                         path_absolute(choice->stack->path));
        return;
    }
    if (!choice->family)
        return;
    if (choice != plan->activation.misled)
        warn_about_variables(plan, choice);
    if (!plan_replaces_a_copy(choice))
        return;
    warn_about_stray_plugins(plan, choice);
    warn_about_siblings(plan, choice);
}

static void warn_about_order(struct plan *plan, const struct planned_file *file)
{
    if (file->kind == PLANNED_COPY || !file->choice || !file->choice->interposed ||
        file->elf.filtee)
        return;
    findings_add(&plan->findings, WARNING, "order", "Use --mode copy.",
                 "%s overrides symbols of %s, and under so old a loader may not from behind a stub",
                 file->name, file->choice->interposed->path);
}

/* A dry run tests only the user who applies, but other users will load the stubs too. */
static void warn_about_access(struct plan *plan, const struct planned_file *file)
{
    if (!plan_is_installable(plan) || path_private_part(plan->into))
        return;
    FOR_EACH (const char, name, &file->elf.needed) {
        const char *barrier =
            name[0] == '/' && !store_contains(name) ? path_private_part(name) : NULL;
        if (barrier)
            findings_add(&plan->findings, WARNING, "unreadable",
                         "Let all users read it, or use --mode copy.",
                         "%s is closed to other users, whose programs would fail to load from it",
                         barrier);
    }
}

/* A plugin that lacks a library is normal on a host without its hardware, and is only a note. */
static void warn_about_host_plugins(struct plan *plan, const struct program *program)
{
    struct list causes = {0}; /* struct load_problem */

    FOR_EACH (const struct load_step, step, &program->after) {
        struct load_step *on_host = plan_on_host(plan, step);
        if (!on_host || bind_succeeds(on_host))
            continue;
        const struct bind_fault *fault = bind_step(on_host)->items[0];
        const char *problem =
            fault->problem ? fault->problem : arena_format("no %s", list_summary(&fault->names));
        validate_group(
            &causes,
            (struct load_problem){.cause = problem,
                                  .level = fault->kind == FAULT_LIBRARY ? NOTE : WARNING},
            step);
    }
    FOR_EACH (const struct load_problem, cause, &causes)
        findings_add(&plan->findings, cause->level, "host-plugin",
                     "If jobs need that, install what is missing or give --host-path.",
                     "the host's %s will not load, even among the host's libraries: %s",
                     list_summary(&cause->plugins), cause->cause);
}

static void warn_about_folders(struct plan *plan)
{
    const struct list entries = path_matches(plan->into, "*");

    FOR_EACH (const struct planned_file, file, &plan->files) {
        const char *path = path_join(plan->into, file->name);
        if (file->in_override && path_exists(path) && !store_owns(plan->into, path))
            findings_in_the_way(&plan->findings, path);
    }
    FOR_EACH (const char, path, &entries)
        if (!store_owns(plan->into, path) && !path_exists(path_resolve(path)))
            findings_dangling(&plan->findings, WARNING, "Remove it.", path);
}

static void warn_about_loader_variables(struct plan *plan)
{
    static const char *const names[] = {"LD_PRELOAD", "LD_LIBRARY_PATH"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = getenv(names[i]);
        if (value && *value)
            findings_add(&plan->findings, NOTE, "variable",
                         "Unset it in jobs, or prove them with --verify.",
                         "%s is set, and the plan takes no account of it", names[i]);
    }
}

/* glibc 2.35 mended this in the change that added the symbol. RHEL has that in its 2.28 too. */
static void warn_about_old_loader(struct plan *plan)
{
    const struct loader *loader = ((const struct program *)plan->programs.items[0])->loader;

    if (plan->request.env && !elf_file_defines(loader->elf, "_dl_audit_preinit"))
        findings_add(&plan->findings, WARNING, "slow-calls",
                     "Set LD_BIND_NOW=1 in jobs, which avoids that.",
                     "%s is so old that LD_AUDIT slows every call between libraries", loader->path);
}

void warnings_add(struct plan *plan)
{
    const bool sound = findings_ok(&plan->findings);

    /* The first ones may explain an error. The others would hide it, and are then left out. */
    FOR_EACH (const struct program, program, &plan->programs)
        warn_about_host_plugins(plan, program);
    if (!plan->audited)
        warn_about_folders(plan);
    warn_about_loader_variables(plan);
    if (!sound && plan->request.apps_found)
        findings_add(&plan->findings, NOTE, "found",
                     "To leave out those that nobody runs, name the others with --app.",
                     "the plan is for the programs that were found in %s", plan->request.env);
    if (!sound)
        return;

    FOR_EACH (const struct program, program, &plan->programs) {
        if (plan->mpi)
            warn_about_launcher(plan, program);
        warn_about_runpath(plan, program);
    }
    FOR_EACH (const struct choice, choice, &plan->choices)
        warn_about_choice(plan, choice);
    FOR_EACH (const struct planned_file, file, &plan->files) {
        warn_about_order(plan, file);
        warn_about_access(plan, file);
    }
    warn_about_old_loader(plan);
    warn_about_lost_symbols(plan);
}
