#include "inject/plan/plan.h"

#include <string.h>

#include "inject/common/path.h"
#include "inject/common/store_paths.h"
#include "inject/loader/bind.h"

bool plan_is_installable(const struct plan *plan)
{
    return !plan->audited || (plan->request.env && !plan->temporary);
}

struct choice *plan_choice(const struct plan *plan, const char *name)
{
    FOR_EACH (struct choice, choice, &plan->choices)
        if (name && strcmp(choice->name, name) == 0)
            return choice;
    return NULL;
}

const struct object *plan_chosen(const struct choice *choice)
{
    return choice->side == FROM_HOST ? choice->host : choice->stack;
}

bool plan_replaces_a_copy(const struct choice *choice)
{
    return choice->side == FROM_HOST && choice->stack && choice->stack->elf != choice->host->elf;
}

static const struct object *search_stack(const struct program *program, const char *name)
{
    FOR_EACH (const struct load_step, step, &program->before) {
        const struct object *found = model_find(step, name);
        if (!found)
            continue;
        /* A library that is also a plugin has a second path, which changes with each release. */
        const struct object *usual =
            found->opened ? model_search(program->before.items[0], name) : NULL;
        return usual && usual->elf == found->elf ? usual : found;
    }
    return model_search(program->before.items[0], name);
}

const struct object *plan_stack_copy(const struct program *program, const char *name)
{
    const struct object **copy = map_get(program->copies, name);

    if (copy)
        return *copy;
    copy = ARENA_NEW(const struct object *);
    map_put(program->copies, name, copy);

    /* Injections for several CPUs share a trusted directory, but must not share their files. */
    const struct object *found = search_stack(program, name);
    *copy = found && !store_contains(found->elf->path) ? found : NULL;
    return *copy;
}

bool plan_is_requested(const struct plan *plan, const char *name)
{
    FOR_EACH (const struct program, program, &plan->programs)
        FOR_EACH (const struct load_step, step, &program->before)
            FOR_EACH (const struct lookup, lookup, &step->lookups)
                if (strcmp(lookup->name, name) == 0)
                    return true;
    return false;
}

bool plan_has_moved(const struct plan *plan, const struct family *family)
{
    FOR_EACH (const struct choice, choice, &plan->choices)
        if (choice->family == family && choice->side == FROM_HOST)
            return true;
    return false;
}

bool plan_is_opener(const struct program *program)
{
    return program->elf->interpreter && !plan_mpi_in(program->after.items[0]);
}

bool plan_opener_defines(const struct program *opener, const char *symbol)
{
    const struct load_step *start = opener->after.items[0];

    if (!plan_is_opener(opener))
        return false;
    FOR_EACH (const struct object, object, &start->objects)
        if (elf_file_defines(object->elf, symbol))
            return true;
    return false;
}

const char *plan_exported_folder(const struct program *program)
{
    const struct load_step *start = program->before.items[0];

    FOR_EACH (const struct object, object, &start->objects) {
        const struct family *family = family_of(object->elf->soname);
        if (family && family->exports_folder)
            return path_folder(object->path);
    }
    return NULL;
}

const struct family *plan_mpi_in(const struct load_step *step)
{
    FOR_EACH (const struct object, object, &step->objects) {
        const struct family *family = family_of(object->elf->soname);
        if (family && family->world)
            return family;
    }
    return NULL;
}

const struct planned_file *plan_file_of(const struct object *object)
{
    return object->elf->owner;
}

bool plan_file_has_code(const struct planned_file *file)
{
    return file->kind == PLANNED_COPY || file->kind == PLANNED_SHIM;
}

const struct object *plan_real(const struct object *object)
{
    const struct planned_file *file = plan_file_of(object);

    if (!file)
        return object;
    return plan_file_has_code(file) ? file->source : NULL;
}

struct load_step *plan_on_host(const struct plan *plan, const struct load_step *step)
{
    const struct elf_file *plugin = elf_file_open(step->path, NULL);

    return map_get(&plan->host_plugins, plugin ? plugin->path : step->path);
}

bool plan_plugin_loaded_before(const struct plan *plan, const struct program *program,
                               const struct load_step *step)
{
    const struct lookup *opening = step->lookups.items[0];
    const struct elf_file *plugin = elf_file_open(step->path, NULL);

    if (opening->found && plan_file_of(opening->found))
        return true;
    if (!plugin)
        return false;
    struct load_step *on_host = plan_on_host(plan, step);
    if (on_host)
        return bind_succeeds(on_host);
    FOR_EACH (struct load_step, before, &program->before)
        if (before->parent && elf_file_open(before->path, NULL) == plugin)
            return bind_succeeds(before);
    return false;
}

const char *plan_trusted_in_use(const struct plan *plan)
{
    FOR_EACH (const struct planned_file, file, &plan->files)
        if (file->in_trusted)
            return plan->trusted;
    return NULL;
}

static bool finds_all(const struct load_step *step)
{
    FOR_EACH (const struct lookup, lookup, &step->lookups)
        if (!lookup->found)
            return false;
    return true;
}

/* The step gets the path of the file that it finds, and so can be treated as a plugin's. */
static struct load_step *open_by_name(const struct object *opener, const char *name)
{
    struct load_step *step = model_dlopen(opener->step, opener, name);
    const struct object *found = model_find(step, name);

    if (found)
        step->path = plan_file_of(found) ? found->elf->path : found->path;
    return step;
}

void plan_open_plugins(struct list *steps, size_t first)
{
    struct list openers = {0};

    for (size_t i = first; i < steps->count; i++) {
        const struct load_step *step = steps->items[i];
        if (step->parent && !finds_all(step))
            continue;
        FOR_EACH (const struct object, object, &step->objects) {
            const struct object *real = plan_real(object);
            if (!real || !list_add_new(&openers, real->elf))
                continue;
            const struct list plugins = family_plugins(real->elf->soname, real->path);
            FOR_EACH (const char, path, &plugins)
                list_add(steps, model_dlopen(step, object, path));
            const struct list names = family_opened_by_name(real->elf);
            FOR_EACH (const char, name, &names)
                list_add(steps, open_by_name(object, name));
        }
    }
}
