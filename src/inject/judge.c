/* Reports what would go wrong in the programs that were named, with the plan in force. */
#include <string.h>

#include "inject/bind.h"
#include "inject/path.h"
#include "inject/plan.h"

/* What stops a step, before it is known how grave that is. */
struct verdict {
    const char *code, *cause, *remedy;
    struct list plugins; /* char: those that it stops */
};

static struct verdict *verdict(const char *code, const char *remedy, const char *cause)
{
    struct verdict *made = ARENA_NEW(struct verdict);

    *made = (struct verdict){.code = code, .cause = cause, .remedy = remedy};
    return made;
}

static const char *path_of(const struct object *object)
{
    const struct piece *piece = object->image->piece;

    return path_absolute(piece ? piece->source->path : object->path);
}

static struct verdict *of_miss(const struct plan *plan, const struct lookup *miss)
{
    const struct piece *piece = miss->requester->image->piece;
    const char *requester = path_of(miss->requester);

    if (piece && piece->kind == PIECE_CARRIER && !plan_choice(plan, miss->name))
        return verdict("doubled", "Keep its development link, or inject for each version apart.",
                       arena_format("the programs have different copies of %s, and one carrier "
                                    "cannot find them all",
                                    piece->name));
    const char *cause =
        miss->found ? arena_format("%s would still load %s", requester, path_of(miss->found))
                    : arena_format("%s would not find %s", requester, miss->name);
    if (miss->problem)
        cause = arena_format("%s (%s)", cause, miss->problem);
    if (plan->audited)
        return verdict("ignored", NULL, cause);
    return verdict("ignored",
                   "Give --into a directory that comes early in the program's RPATH, or use "
                   "`weft inject try`, which needs none.",
                   arena_format("%s: neither that nor anything above it is looked for in %s first",
                                cause, plan->into));
}

static struct verdict *of_version(const struct fault *fault)
{
    const struct family *family = family_of(fault->provider->image->soname);
    const char *cause = arena_format("%s needs version %s, which %s lacks", path_of(fault->object),
                                     list_summary(&fault->names), path_of(fault->provider));

    if (family && family->libc)
        return verdict("glibc",
                       "The stack's libc cannot be replaced. Use a newer release of the stack, or "
                       "a build of the library for an older glibc.",
                       cause);
    return verdict("version",
                   family ? arena_format("Take all of %s from one side, and what was built for it "
                                         "too; or upgrade the host's.",
                                         family->name)
                          : "Take both from one side (--from-host, --from-stack), or upgrade the "
                            "host's.",
                   cause);
}

/* Says whose symbol it was, since an unversioned one does not say. */
static const char *former_owner(const struct plan *plan, const char *symbol)
{
    FOR_EACH (const struct choice, choice, &plan->choices) {
        const struct object *other = choice->side == FROM_HOST ? choice->stack : choice->host;
        if (other && image_defines(other->image, symbol))
            return arena_format("%s lacks", path_of(plan_chosen(choice)));
    }
    return "no loaded library defines";
}

static struct verdict *of_fault(const struct plan *plan, const struct fault *fault)
{
    const char *user = path_of(fault->object), *names = list_summary(&fault->names);

    switch (fault->kind) {
    case FAULT_LIBRARY:
        return verdict("missing", "Install it, or give its directory with --host-path.",
                       arena_format("%s needs %s, which is not found%s%s", user, names,
                                    fault->problem ? ": " : "",
                                    fault->problem ? fault->problem : ""));
    case FAULT_VERSION:
        return of_version(fault);
    case FAULT_NO_VERSIONS:
        return verdict("no-versions", "Keep the other copy, with --from-stack or --from-host.",
                       arena_format("%s has no version information, which %s asks for: the loader "
                                    "will complain each time",
                                    path_of(fault->provider), user));
    case FAULT_SYMBOL:
        return verdict("symbol", "Inject a release at least as new as the stack's.",
                       arena_format("%s needs %s, which %s", user, names,
                                    former_owner(plan, fault->names.items[0])));
    case FAULT_SIZE:
        break;
    }
    return verdict("symbol", "The two do not share an ABI. Inject a release that does.",
                   arena_format("%s has less room for %s than %s needs", user, names,
                                path_of(fault->provider)));
}

/* The fault less what the stack had anyway, as a Python module lacks the interpreter's symbols. */
static struct fault new_part_of(const struct program *program, const struct fault *fault)
{
    struct fault rest = *fault;
    struct list old = {0};

    if (fault->kind == FAULT_LIBRARY || fault->kind == FAULT_VERSION || fault->object->step->parent)
        return rest;
    FOR_EACH (const struct fault, before, bind_step(program->before.items[0]))
        if (before->kind == fault->kind && before->object->image == fault->object->image)
            list_append(&old, &before->names);
    rest.names = (struct list){0};
    FOR_EACH (const char, name, &fault->names)
        if (!list_has_text(&old, name))
            list_add(&rest.names, name);
    return rest;
}

static const struct object *find_twin(const struct object *object)
{
    const struct object *real = plan_real(object);

    for (const struct step *step = object->step; real && real->image->soname && step;
         step = step->parent)
        FOR_EACH (const struct object, other, &step->objects) {
            if (other == object)
                break;
            if (plan_real(other) && other->image->soname &&
                strcmp(other->image->soname, real->image->soname) == 0)
                return other;
        }
    return NULL;
}

static void add_twins(const struct step *step, struct list *verdicts)
{
    FOR_EACH (const struct object, object, &step->objects) {
        const struct object *twin = find_twin(object);
        if (twin)
            list_add(verdicts,
                     verdict("doubled", "Choose one with --from-host or --from-stack.",
                             arena_format("%s would load twice: %s and %s", twin->image->soname,
                                          path_of(twin), path_of(object))));
    }
}

static struct list verdicts_on(struct plan *plan, const struct program *program, struct step *step)
{
    const struct lookup *miss = deliver_first_miss(plan, program, step);
    struct list verdicts = {0};

    if (miss) {
        /* A file that is needed by its path is in the process however early ours comes. */
        const bool by_path = miss->found && strchr(miss->found->name, '/');
        if (by_path)
            add_twins(step, &verdicts);
        if (verdicts.count == 0)
            list_add(&verdicts, of_miss(plan, miss));
        return verdicts;
    }
    FOR_EACH (const struct fault, fault, bind_step(step)) {
        const struct fault rest = new_part_of(program, fault);
        const struct verdict *found = rest.names.count ? of_fault(plan, &rest) : NULL;
        if (found && fault->kind == FAULT_NO_VERSIONS)
            findings_add(&plan->findings, WARNING, found->code, found->remedy, "%s", found->cause);
        else if (found)
            list_add(&verdicts, found);
    }
    add_twins(step, &verdicts);
    return verdicts;
}

/* Their private interfaces change without notice, and mostly without a version. */
static void judge_sets(struct plan *plan, const struct step *start)
{
    FOR_EACH (const struct object, object, &start->objects) {
        const struct family *family = family_of(object->image->soname);
        const struct choice *own = plan_choice(plan, object->image->soname);
        if (!family || object->image->piece || (own && own->side == FROM_HOST))
            continue;
        FOR_EACH (const struct choice, other, &plan->choices) {
            if (other->family != family || other->side != FROM_HOST ||
                !process_find(start, other->name))
                continue;
            findings_add(&plan->findings, own && own->overruled ? WARNING : ERROR, "split",
                         arena_format("Install the host's own, or accept the mix with "
                                      "--from-stack %s.",
                                      object->image->soname),
                         "%s would be half the host's and half the stack's: %s beside %s",
                         family->name, path_of(other->host), path_of(object));
            break;
        }
    }
}

/* One cause often stops many plugins, and is told once. */
static void merge(struct list *verdicts, struct verdict *found, const struct step *step)
{
    FOR_EACH (struct verdict, known, verdicts)
        if (strcmp(known->cause, found->cause) == 0) {
            list_add_new_text(&known->plugins, path_base(step->path));
            return;
        }
    list_add(&found->plugins, path_base(step->path));
    list_add(verdicts, found);
}

static bool wants_what_was_asked(const struct plan *plan, const struct step *step)
{
    FOR_EACH (const struct lookup, lookup, &step->lookups) {
        const struct choice *choice = plan_choice(plan, lookup->name);
        if (choice && choice->asked && !process_find(step->parent, lookup->name))
            return true;
    }
    return false;
}

static void judge_plugin(struct plan *plan, const struct program *program, struct step *step,
                         struct list *stopped, struct list *used)
{
    const bool worked = deliver_worked_before(plan, program, step);

    if (!worked && !wants_what_was_asked(plan, step))
        return;
    const struct list verdicts = verdicts_on(plan, program, step);
    if (verdicts.count == 0 && !step->spare)
        list_append(used, &step->objects);
    if (verdicts.count > 0 && (worked || !plan_on_host(plan, step)))
        merge(stopped, verdicts.items[0], step);
}

static bool is_used(const struct plan *plan, const struct choice *choice, const struct list *used)
{
    FOR_EACH (const struct object, object, used) {
        const struct object *real = plan_real(object);
        const struct choice *its = real ? plan_choice(plan, real->image->soname) : NULL;
        if (real && real->image == plan_chosen(choice)->image)
            return true;
        if (its && its->family && its->family == choice->family && its->side == choice->side)
            return true;
    }
    return false;
}

static void judge_use(struct plan *plan, const struct list *used)
{
    bool any = false;

    FOR_EACH (const struct choice, choice, &plan->choices) {
        const bool forced = choice->overruled && choice->side == FROM_HOST;
        const bool differs = !choice->stack || choice->stack->image != plan_chosen(choice)->image;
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
        findings_add(
            &plan->findings, ERROR, "unused",
            "Name a program that loads other copies, under the same SONAMEs.",
            "nothing would change: the programs do not need these libraries, or have them already");
}

void judge(struct plan *plan)
{
    struct list stopped = {0}, used = {0};

    FOR_EACH (const struct program, program, &plan->programs) {
        struct step *start = program->after.items[0];
        const struct list verdicts = verdicts_on(plan, program, start);
        FOR_EACH (const struct verdict, found, &verdicts)
            findings_add(&plan->findings, ERROR, found->code, found->remedy, "%s", found->cause);
        if (verdicts.count > 0)
            continue;
        judge_sets(plan, start);
        list_append(&used, &start->objects);
        FOR_EACH (struct step, step, &program->after)
            if (step != start)
                judge_plugin(plan, program, step, &stopped, &used);
    }
    FOR_EACH (const struct verdict, found, &stopped)
        findings_add(&plan->findings, WARNING, found->code, found->remedy, "%s will not load: %s",
                     list_summary(&found->plugins), found->cause);
    if (findings_ok(&plan->findings))
        judge_use(plan, &used);
}
