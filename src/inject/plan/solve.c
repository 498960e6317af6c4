/*
 * Decides which libraries get a stub, and where.
 *
 * Suppose that libfabric is to come from the host, but the stack's libmpi finds the stack's
 * libfabric through its own RPATH. That lookup is a miss. Each round lays out the files, loads
 * every program and plugin in the model, and fixes each miss in the first way that is possible:
 *
 *   1. Put a stub in a directory that the lookup searched. It costs nothing until it is loaded.
 *   2. Make the library a preload of one that loads earlier: here, of a wrapper stub for libmpi.
 *
 * A fix only ever adds something, so the rounds end. validate.c reports the misses that remain.
 */

#include <string.h>

#include "inject/common/path.h"
#include "inject/common/store_paths.h"
#include "inject/plan/passes.h"

static bool is_from_stack(const struct plan *plan, const struct object *object)
{
    const struct choice *choice = plan_choice(plan, object->elf->soname);

    if (choice && choice->side == FROM_HOST && choice->host->elf == object->elf)
        return false;
    return !plan_file_of(object) && !map_get(&plan->host_plugins, object->elf->path);
}

/* Whether this is a wrapper stub's lookup of the library that it wraps. */
static bool seeks_real_library(const struct lookup *lookup)
{
    const struct planned_file *file = plan_file_of(lookup->requester);

    return file && file->kind == PLANNED_WRAPPER &&
           strcmp(lookup->name, file->elf.needed.items[file->choice->shimmed]) == 0;
}

static bool misses(const struct plan *plan, const struct program *program,
                   const struct lookup *lookup)
{
    const struct elf_file *found = lookup->found ? lookup->found->elf : NULL;

    if (seeks_real_library(lookup)) {
        const struct choice *wrapped = plan_file_of(lookup->requester)->choice;
        const struct object *own = plan_stack_copy(program, wrapped->name);
        return !found || (own && found != own->elf);
    }

    const struct choice *choice = plan_choice(plan, lookup->name);
    if (!choice || (found && found->owner))
        return false;
    if (choice->shimmed)
        return true;
    if (choice->side == FROM_HOST)
        return found != choice->host->elf;
    if (is_from_stack(plan, lookup->requester))
        return false;
    return !found || (choice->host && found == choice->host->elf && found != choice->stack->elf);
}

const struct lookup *solve_first_miss(const struct plan *plan, const struct program *program,
                                      const struct load_step *step)
{
    FOR_EACH (const struct lookup, lookup, &step->lookups)
        if (misses(plan, program, lookup))
            return lookup;
    return NULL;
}

static bool set_flag(bool *flag)
{
    const bool was = *flag;

    *flag = true;
    return !was;
}

/* Another injection, or the site, may have a file of that name there already. */
static bool trusted_has_room(const struct plan *plan, const struct choice *choice)
{
    const char *path = plan->trusted ? path_join(plan->trusted, choice->name) : NULL;

    return path && (!path_exists(path) || store_owns(plan->into, path));
}

static bool add_stub(const struct plan *plan, struct choice *choice, const struct lookup *miss)
{
    const bool replaces = choice->side == FROM_HOST || choice->shimmed;
    const bool for_plugin = miss->requester->step->parent != NULL;
    bool added = false;

    if (choice->family && choice->family->libc)
        return false;
    if (plan->audited)
        return set_flag(replaces ? &choice->in_override : &choice->in_trusted);
    if (replaces && miss->searched_override)
        added = set_flag(&choice->in_override);
    /* Use both if possible: a program such as Python has no override directory in its RPATH. */
    if (for_plugin && miss->searched_trusted && trusted_has_room(plan, choice))
        added |= set_flag(&choice->in_trusted);
    return added;
}

static bool add_preload(struct choice *wrapper, struct choice *preload)
{
    return wrapper != preload && list_add_new(&wrapper->preloads, preload);
}

/* Wraps the siblings too, since a Fortran program may reach its MPI only through one of them. */
static bool make_wrappers(struct plan *plan, const struct object *object, struct choice *preload)
{
    const struct family *family = family_of(object->name);
    const struct list siblings =
        family_files(family ? family->public : NULL, path_folder(object->path));
    struct list names = {0};
    bool added = false;

    list_add(&names, object->name);
    FOR_EACH (const char, path, &siblings) {
        const struct elf_file *elf = elf_file_open(path, NULL);
        if (elf && elf->soname)
            list_add_new_text(&names, elf->soname);
    }
    FOR_EACH (const char, name, &names) {
        struct choice *wrapper = choose_stack(plan, name, "");
        if (!wrapper || wrapper->side != FROM_STACK || !add_preload(wrapper, preload))
            continue;
        wrapper->in_override = added = true;
    }
    return added;
}

static bool preload_further_up(struct plan *plan, struct choice *preload, const struct lookup *miss)
{
    for (const struct object *object = miss->requester; object->parent; object = object->parent) {
        const struct planned_file *file = plan_file_of(object);
        struct choice *choice = file ? file->choice : plan_choice(plan, object->elf->soname);
        if (object->opened && !file)
            continue;
        /* If a planned file loaded this library, fix it there: its name may be libmpi.so. */
        if (!file && plan_file_of(object->parent) && is_from_stack(plan, object))
            continue;
        if (choice && choice->side == FROM_HOST && add_preload(choice, preload))
            return true;
        const bool in_reach = file ? file->kind == PLANNED_WRAPPER : object->searched_override;
        if (!in_reach || (choice && choice->side == FROM_HOST))
            continue;
        if (make_wrappers(plan, file ? file->source : object, preload))
            return true;
    }
    return false;
}

static bool fix_miss(struct plan *plan, const struct lookup *miss)
{
    if (seeks_real_library(miss))
        return set_flag(&plan_file_of(miss->requester)->choice->pinned);

    struct choice *choice = plan_choice(plan, miss->name);
    if (choice->side == FROM_STACK && !choice->shimmed && plan_file_of(miss->requester))
        return set_flag(&choice->pinned);
    return add_stub(plan, choice, miss) || preload_further_up(plan, choice, miss);
}

static bool is_loaded(const struct load_step *start, const struct planned_file *file)
{
    FOR_EACH (const struct object, object, &start->objects)
        if (object->elf == &file->elf)
            return true;
    return false;
}

static bool searches_override(const struct plan *plan, const struct load_step *start)
{
    FOR_EACH (const struct object, object, &start->objects)
        FOR_EACH (const char, folder, object->folders)
            if (strcmp(rpath_folder(folder)->resolved, plan->into) == 0)
                return true;
    return false;
}

/*
 * Whether `program` can stand for the programs, not named, that would load `file`. An interpreter
 * that is outside the library's toolchain cannot: its RPATH lacks all that the file expects of the
 * stack, and to make up for that would tie every program to one toolchain.
 */
static bool could_load(const struct plan *plan, const struct program *program,
                       const struct planned_file *file)
{
    if (file->choice->stack && !plan_stack_copy(program, file->choice->name))
        return false;
    return plan->audited || searches_override(plan, program->after.items[0]);
}

/* Opens the plugins. Then opens each stub that this program does not load, and its plugins. */
static void open_the_rest(const struct plan *plan, struct program *program)
{
    const struct load_step *start = program->after.items[0];

    plan_open_plugins(&program->after, 0);
    const size_t first_hypothetical = program->after.count;
    FOR_EACH (const struct planned_file, file, &plan->files) {
        if (!file->in_override || is_loaded(start, file) || !could_load(plan, program, file))
            continue;
        struct load_step *step = model_dlopen(start, start->objects.items[0], file->elf.path);
        step->hypothetical = true;
        list_add(&program->after, step);
    }
    plan_open_plugins(&program->after, first_hypothetical);
}

/* A plugin that did not load before is fixed only for a library in the override directory. */
static bool is_worth_fixing(const struct plan *plan, const struct program *program,
                            const struct load_step *step, const struct lookup *miss)
{
    if (plan_plugin_loaded_before(plan, program, step))
        return true;
    if (plan_on_host(plan, step))
        return false;
    const struct choice *choice = plan_choice(plan, miss->name);
    return choice && choice->in_override;
}

/* One miss causes others after it, so a round fixes only the first miss of each step. */
static bool fix_program(struct plan *plan, struct program *program)
{
    struct load_step *start = model_start(layout_env(plan, program), program->elf, program->path);
    const struct lookup *miss = solve_first_miss(plan, program, start);
    struct list tried = {0};
    bool fixed = false;

    program->after = (struct list){0};
    list_add(&program->after, start);
    if (miss)
        return fix_miss(plan, miss);
    open_the_rest(plan, program);
    FOR_EACH (const struct load_step, step, &program->after) {
        miss = solve_first_miss(plan, program, step);
        if (!miss || !is_worth_fixing(plan, program, step, miss))
            continue;
        /* Try one fix for a name in each round: the next round shows whether another is needed. */
        if (!list_has_text(&tried, miss->name) && fix_miss(plan, miss))
            fixed = list_add_new_text(&tried, miss->name);
    }
    return fixed;
}

void solve_plan(struct plan *plan)
{
    FOR_EACH (struct choice, choice, &plan->choices)
        choice->in_trusted = choice->overruled && choice->side == FROM_HOST && !choice->stack &&
                             trusted_has_room(plan, choice);

    for (bool fixed = true; fixed;) {
        fixed = false;
        layout_files(plan);
        FOR_EACH (struct program, program, &plan->programs)
            fixed = fixed || fix_program(plan, program);
    }
}
