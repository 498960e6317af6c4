/*
 * Turns the model's misses and binding faults into findings. One at a program's start is an error,
 * and one that only stops a plugin is a warning. An injection that changes nothing is an error too.
 */

#include <string.h>

#include "inject/common/path.h"
#include "inject/loader/bind.h"
#include "inject/loader/libc.h"
#include "inject/plan/passes.h"

static struct load_problem *new_problem(const char *code, const char *remedy, const char *cause)
{
    struct load_problem *made = ARENA_NEW(struct load_problem);

    *made = (struct load_problem){.code = code, .cause = cause, .remedy = remedy};
    return made;
}

static const char *path_of(const struct object *object)
{
    const struct planned_file *file = plan_file_of(object);

    return path_absolute(file ? file->source->path : object->path);
}

static struct load_problem *explain_miss(const struct plan *plan, const struct lookup *miss)
{
    const struct planned_file *file = plan_file_of(miss->requester);
    const char *requester = path_of(miss->requester);

    if (file && file->kind == PLANNED_WRAPPER && !plan_choice(plan, miss->name))
        return new_problem("doubled",
                           "Keep its development link, or inject for each version apart.",
                           arena_format("the programs have different copies of %s, and one carrier "
                                        "cannot find them all",
                                        file->name));
    const char *cause =
        miss->found ? arena_format("%s would still load %s", requester, path_of(miss->found))
                    : arena_format("%s would not find %s", requester, miss->name);
    if (miss->problem)
        cause = arena_format("%s (%s)", cause, miss->problem);
    if (plan->audited)
        return new_problem("ignored", NULL, cause);
    return new_problem(
        "ignored",
        "Give --into a directory that comes early in the program's RPATH, or use --env, which "
        "needs none.",
        arena_format("%s: neither that nor anything above it is looked for in %s first", cause,
                     plan->into));
}

static const char *compare_glibc(const struct bind_fault *fault)
{
    const struct object *libc = model_find(fault->object->step, "libc.so.6");
    const char *versions = libc ? libc_too_old(libc->elf, fault->object->elf) : NULL;

    return versions ? arena_format(": %s", versions) : "";
}

static struct load_problem *explain_version(const struct bind_fault *fault)
{
    const struct family *family = family_of(fault->provider->elf->soname);
    const char *cause = arena_format("%s needs version %s, which %s lacks", path_of(fault->object),
                                     list_summary(&fault->names), path_of(fault->provider));

    if (family && family->libc)
        return new_problem(
            "glibc",
            "The stack's libc cannot be replaced. Use a newer release of the stack, or "
            "a build of the library for an older glibc.",
            arena_format("%s%s", cause, compare_glibc(fault)));
    return new_problem("version",
                       family
                           ? arena_format("Take all of %s from one side, and what was built for it "
                                          "too; or upgrade the host's.",
                                          family->name)
                           : "Take both from one side (--from-host, --from-stack), or upgrade the "
                             "host's.",
                       cause);
}

/* An unversioned symbol names no library, so this looks for it in the copies not chosen. */
static const char *former_owner(const struct plan *plan, const char *symbol)
{
    FOR_EACH (const struct choice, choice, &plan->choices) {
        const struct object *other = choice->side == FROM_HOST ? choice->stack : choice->host;
        if (other && elf_file_defines(other->elf, symbol) &&
            !elf_file_defines(plan_chosen(choice)->elf, symbol))
            return arena_format("%s lacks", path_of(plan_chosen(choice)));
    }
    return "no loaded library defines";
}

static struct load_problem *explain_fault(const struct plan *plan, const struct bind_fault *fault)
{
    const char *user = path_of(fault->object), *names = list_summary(&fault->names);

    switch (fault->kind) {
    case FAULT_LIBRARY:
        return new_problem("missing", "Install it, or give its directory with --host-path.",
                           arena_format("%s needs %s, which is not found%s%s", user, names,
                                        fault->problem ? ": " : "",
                                        fault->problem ? fault->problem : ""));
    case FAULT_VERSION:
        return explain_version(fault);
    case FAULT_NO_VERSIONS:
        return new_problem(
            "no-versions", "Keep the other copy, with --from-stack or --from-host.",
            arena_format("%s has no version information, which %s asks for: the loader "
                         "will complain each time",
                         path_of(fault->provider), user));
    case FAULT_SYMBOL:
        return new_problem("symbol",
                           fault->object->parent || fault->object->elf->interpreter
                               ? "Inject a release at least as new as the stack's."
                               : "Inject a release at least as new as the stack's, or add the "
                                 "program that opens it with --app.",
                           arena_format("%s needs %s, which %s", user, names,
                                        former_owner(plan, fault->names.items[0])));
    case FAULT_SIZE:
        break;
    }
    return new_problem("symbol", "The two do not share an ABI. Inject a release that does.",
                       arena_format("%s has less room for %s than %s needs", user, names,
                                    path_of(fault->provider)));
}

/*
 * Whether a symbol is for whoever opens the object to supply. A module takes symbols from its
 * interpreter. And a library that is opened here only in case some program does may rely on a
 * sibling that it does not name, as libucm does on libucs.
 */
static bool is_left_to_opener(const struct plan *plan, const struct object *object,
                              const char *symbol)
{
    FOR_EACH (const struct choice, choice, &plan->choices)
        if (object->step->hypothetical && choice->family && choice->side == FROM_HOST &&
            !model_find(object->step, choice->name) && elf_file_defines(choice->host->elf, symbol))
            return true;
    FOR_EACH (const struct program, opener, &plan->programs)
        if (!object->parent && !object->elf->interpreter && plan_opener_defines(opener, symbol))
            return true;
    return false;
}

/* Leaves out what was missing before too, and what is not for the injection to supply. */
static struct bind_fault new_part_of(const struct plan *plan, const struct program *program,
                                     const struct bind_fault *fault)
{
    struct bind_fault rest = *fault;
    struct list old = {0};

    if (fault->kind == FAULT_LIBRARY || fault->kind == FAULT_VERSION)
        return rest;
    FOR_EACH (const struct bind_fault, before, bind_step(program->before.items[0]))
        if (!fault->object->step->parent && before->kind == fault->kind &&
            before->object->elf == fault->object->elf)
            list_append(&old, &before->names);
    rest.names = (struct list){0};
    FOR_EACH (const char, name, &fault->names)
        if (!list_has_text(&old, name) &&
            !(fault->kind == FAULT_SYMBOL && is_left_to_opener(plan, fault->object, name)))
            list_add(&rest.names, name);
    return rest;
}

static const struct object *find_duplicate(const struct object *object)
{
    const struct object *real = plan_real(object);

    for (const struct load_step *step = object->step; real && real->elf->soname && step;
         step = step->parent)
        FOR_EACH (const struct object, other, &step->objects) {
            if (other == object)
                break;
            if (plan_real(other) && other->elf->soname &&
                strcmp(other->elf->soname, real->elf->soname) == 0)
                return other;
        }
    return NULL;
}

static void add_duplicates(const struct load_step *step, struct list *problems)
{
    FOR_EACH (const struct object, object, &step->objects) {
        const struct object *duplicate = find_duplicate(object);
        if (duplicate)
            list_add(
                problems,
                new_problem("doubled", "Choose one with --from-host or --from-stack.",
                            arena_format("%s would load twice: %s and %s", duplicate->elf->soname,
                                         path_of(duplicate), path_of(object))));
    }
}

static struct list problems_of(struct plan *plan, const struct program *program,
                               struct load_step *step)
{
    const struct lookup *miss = solve_first_miss(plan, program, step);
    struct list problems = {0};

    if (miss) {
        /* A file that is needed by its path gets loaded even if the chosen copy came first. */
        const bool by_path = miss->found && strchr(miss->found->name, '/');
        if (by_path)
            add_duplicates(step, &problems);
        if (problems.count == 0)
            list_add(&problems, explain_miss(plan, miss));
        return problems;
    }
    FOR_EACH (const struct bind_fault, fault, bind_step(step)) {
        const struct bind_fault rest = new_part_of(plan, program, fault);
        const struct load_problem *found = rest.names.count ? explain_fault(plan, &rest) : NULL;
        if (found && fault->kind == FAULT_NO_VERSIONS)
            findings_add(&plan->findings, WARNING, found->code, found->remedy, "%s", found->cause);
        else if (found)
            list_add(&problems, found);
    }
    add_duplicates(step, &problems);
    return problems;
}

/* Reports a family that is split between the sides. Private interfaces are seldom versioned. */
static void check_families(struct plan *plan, const struct load_step *start)
{
    FOR_EACH (const struct object, object, &start->objects) {
        const struct family *family = family_of(object->elf->soname);
        const struct choice *own = plan_choice(plan, object->elf->soname);
        if (!family || plan_file_of(object) || (own && own->side == FROM_HOST))
            continue;
        FOR_EACH (const struct choice, other, &plan->choices) {
            if (other->family != family || other->side != FROM_HOST ||
                !model_find(start, other->name))
                continue;
            findings_add(&plan->findings, own && own->overruled ? WARNING : ERROR, "split",
                         arena_format("Install the host's own, or accept the mix with "
                                      "--from-stack %s.",
                                      object->elf->soname),
                         "%s would be half the host's and half the stack's: %s beside %s",
                         family->name, path_of(other->host), path_of(object));
            break;
        }
    }
}

void validate_group(struct list *problems, struct load_problem found, const struct load_step *step)
{
    FOR_EACH (struct load_problem, known, problems)
        if (strcmp(known->cause, found.cause) == 0) {
            list_add_new_text(&known->plugins, basename(step->path));
            return;
        }
    list_add(&found.plugins, basename(step->path));
    list_add(problems, memcpy(ARENA_NEW(struct load_problem), &found, sizeof found));
}

static bool wants_what_was_asked(const struct plan *plan, const struct load_step *step)
{
    FOR_EACH (const struct lookup, lookup, &step->lookups) {
        const struct choice *choice = plan_choice(plan, lookup->name);
        if (choice && choice->asked && !model_find(step->parent, lookup->name))
            return true;
    }
    return false;
}

static void check_plugin(struct plan *plan, const struct program *program, struct load_step *step,
                         struct list *stopped, struct list *used)
{
    const bool worked = plan_plugin_loaded_before(plan, program, step);

    if (!worked && !wants_what_was_asked(plan, step))
        return;
    const struct list problems = problems_of(plan, program, step);
    if (problems.count == 0 && !step->hypothetical)
        list_append(used, &step->objects);
    if (problems.count > 0 && (worked || !plan_on_host(plan, step)))
        validate_group(stopped, *(struct load_problem *)problems.items[0], step);
}

static bool is_used(const struct plan *plan, const struct choice *choice, const struct list *used)
{
    FOR_EACH (const struct object, object, used) {
        const struct object *real = plan_real(object);
        const struct choice *its = real ? plan_choice(plan, real->elf->soname) : NULL;
        if (real && real->elf == plan_chosen(choice)->elf)
            return true;
        if (its && its->family && its->family == choice->family && its->side == choice->side)
            return true;
    }
    return false;
}

static void explain_no_change(struct plan *plan)
{
    struct list had = {0};

    FOR_EACH (const struct choice, choice, &plan->choices)
        if (choice->asked && choice->stack && choice->stack->elf == plan_chosen(choice)->elf)
            list_add(&had, path_of(choice->stack));
    if (had.count > 0)
        findings_add(&plan->findings, ERROR, "unused",
                     "Name a program that loads other copies, under the same SONAMEs.",
                     "nothing would change: the programs load %s already", list_summary(&had));
    else
        findings_add(&plan->findings, ERROR, "unused",
                     "Name a program or module that does. If one opens a library with dlopen, give "
                     "its SONAME to --from-host.",
                     "nothing would change: no program here needs a library of %s",
                     list_summary(&plan->request.sources));
}

static void check_use(struct plan *plan, const struct list *used)
{
    bool any = false;

    FOR_EACH (const struct choice, choice, &plan->choices) {
        const bool forced = choice->overruled && choice->side == FROM_HOST;
        const bool differs = !choice->stack || choice->stack->elf != plan_chosen(choice)->elf;
        const bool in_use = is_used(plan, choice, used);
        any |= forced || (in_use && (differs || choice->shimmed));
        if (forced && !in_use)
            findings_add(&plan->findings, NOTE, "unused", NULL,
                         "nothing here needs %s; it is there for dlopen", choice->name);
        else if (choice->named && !in_use)
            findings_add(&plan->findings, ERROR, "unused",
                         arena_format("Name a program that needs it. If one opens it with dlopen, "
                                      "add --from-host %s; if under another name, give NAME=FILE.",
                                      choice->name),
                         "no program or working plugin here loads %s (%s)", choice->name,
                         path_of(plan_chosen(choice)));
    }
    if (!any && findings_ok(&plan->findings))
        explain_no_change(plan);
}

void validate_plan(struct plan *plan)
{
    struct list stopped = {0}, used = {0};

    FOR_EACH (const struct program, program, &plan->programs) {
        struct load_step *start = program->after.items[0];
        const struct list problems = problems_of(plan, program, start);
        FOR_EACH (const struct load_problem, found, &problems)
            findings_add(&plan->findings, ERROR, found->code, found->remedy, "%s", found->cause);
        if (problems.count > 0)
            continue;
        check_families(plan, start);
        list_append(&used, &start->objects);
        FOR_EACH (struct load_step, step, &program->after)
            if (step != start)
                check_plugin(plan, program, step, &stopped, &used);
    }
    FOR_EACH (const struct load_problem, found, &stopped)
        findings_add(&plan->findings, WARNING, found->code, found->remedy, "%s will not load: %s",
                     list_summary(&found->plugins), found->cause);
    if (findings_ok(&plan->findings))
        check_use(plan, &used);
}
