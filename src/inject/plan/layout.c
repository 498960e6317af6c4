/*
 * Works out what each stub and copy contains. A stub needs the real library and, directly, each of
 * that library's dependencies. The loader works breadth first, so it loads the chosen copies before
 * the real library's own search can find others.
 */
#include "inject/plan/passes.h"

#include <string.h>

#include "inject/common/path.h"
#include "inject/common/store_paths.h"

static const char *layout_path(const struct plan *plan, const struct planned_file *file)
{
    return store_file(plan->current, file->name);
}

static struct planned_file *file_named(struct plan *plan, const char *name, enum planned_kind kind,
                                       struct choice *choice, const struct object *source)
{
    FOR_EACH (struct planned_file, file, &plan->files)
        if (strcmp(file->name, name) == 0)
            return file;

    struct planned_file *file = ARENA_NEW(struct planned_file);
    *file = (struct planned_file){.name = name, .kind = kind, .choice = choice, .source = source};
    list_add(&plan->files, file);
    return file;
}

/* Whether loading the real file is not enough: it has another SONAME, or needs the shim first. */
static bool needs_a_stub(const struct choice *choice)
{
    const char *soname = plan_chosen(choice)->elf->soname;

    if (choice->shimmed)
        return true;
    return choice->side == FROM_HOST && !strchr(choice->name, '/') &&
           (!soname || strcmp(soname, choice->name) != 0);
}

/* A library that is also opened as a plugin, by its own path, would be loaded beside its copy. */
static bool is_copied(const struct plan *plan, const struct choice *choice)
{
    return plan->request.copy && choice->side == FROM_HOST && !strchr(choice->name, '/') &&
           !map_get(&plan->host_plugins, choice->host->elf->path);
}

static struct planned_file *copy_of(struct plan *plan, struct choice *choice)
{
    struct choice *own = plan_choice(plan, choice->host->elf->soname);

    if (own && own->side == FROM_HOST && own->host->elf == choice->host->elf)
        choice = own;
    const char *name = needs_a_stub(choice) ? arena_format("%s.real", choice->name) : choice->name;
    return file_named(plan, name, PLANNED_COPY, choice, choice->host);
}

/* The planned file that the loader should find under the choice's name. */
static struct planned_file *file_for(struct plan *plan, struct choice *choice)
{
    const bool wraps = choice->side == FROM_STACK && choice->in_override;

    if (is_copied(plan, choice) && !needs_a_stub(choice))
        return copy_of(plan, choice);
    return file_named(plan, choice->name, wraps ? PLANNED_WRAPPER : PLANNED_STUB, choice,
                      plan_chosen(choice));
}

static const char *host_file(struct plan *plan, struct choice *choice)
{
    return is_copied(plan, choice) ? layout_path(plan, copy_of(plan, choice))
                                   : path_absolute(choice->host->path);
}

/* The DT_NEEDED entry for a stub's real library. It cannot be the SONAME, which the stub has. */
static const char *real_file(struct plan *plan, const struct planned_file *file)
{
    const struct choice *choice = file->choice;
    const char *version = strstr(choice->name, ".so.");

    if (choice->side == FROM_HOST)
        return host_file(plan, file->choice);
    if (file->kind != PLANNED_WRAPPER || choice->pinned || !version)
        return path_absolute(choice->stack->path);
    /* The development link, such as libmpi.so, lets each program's RPATH pick its own version. */
    return arena_format("%.*s.so", (int)(version - choice->name), choice->name);
}

/* The DT_NEEDED entry for any other library. */
static const char *reference_to(struct plan *plan, struct choice *choice)
{
    if (needs_a_stub(choice))
        return layout_path(plan, file_for(plan, choice));
    if (choice->side == FROM_HOST)
        return host_file(plan, choice);
    return choice->pinned ? path_absolute(choice->stack->path) : choice->name;
}

static bool is_always_loaded(const struct choice *choice)
{
    return choice->side == FROM_STACK && choice->family && choice->family->libc &&
           (strcmp(choice->name, "libc.so.6") == 0 || strncmp(choice->name, "ld", 2) == 0);
}

static void add_needs(const struct plan *plan, const struct elf_file *elf, struct list *choices)
{
    FOR_EACH (const char, name, &elf->needed) {
        const struct choice *choice = plan_choice(plan, name);
        if (choice && !is_always_loaded(choice))
            list_add_new(choices, choice);
    }
}

/* The DT_NEEDED entries for all that must be loaded with a planned file, nearest first. */
static struct list dependencies_of(struct plan *plan, const struct planned_file *file)
{
    struct list choices = {0}, names = {0};

    list_add(&choices, file->choice);
    if (file->choice->shimmed)
        add_needs(plan, plan->shim->elf, &choices);
    FOR_EACH (struct choice, choice, &choices) {
        const bool own = choice == file->choice;
        if (!own)
            list_add_new_text(&names, reference_to(plan, choice));
        if (choice->side == FROM_STACK && !own)
            continue;
        if (choice->side == FROM_HOST)
            add_needs(plan, choice->host->elf, &choices);
        FOR_EACH (const struct choice, preload, &choice->preloads)
            list_add_new(&choices, preload);
    }
    return names;
}

static bool share_a_symbol(const struct elf_file *first, const struct elf_file *second)
{
    FOR_EACH (const struct symbol, symbol, &first->exports)
        if (symbol->name[0] != '_' && symbol->size > 0 && elf_file_find(second, symbol))
            return true;
    return false;
}

/* A library whose symbols this one overrides by loading first, such as libc or a dummy MPI. */
static const struct object *find_interposed(const struct plan *plan, const struct choice *choice)
{
    FOR_EACH (const struct program, program, &plan->programs) {
        const struct load_step *start = program->before.items[0];
        const struct object *own = model_find(start, choice->name);
        bool later = false;
        FOR_EACH (const struct object, object, &start->objects) {
            const bool related = choice->family && family_of(object->name) == choice->family;
            if (later && !related && share_a_symbol(plan_chosen(choice)->elf, object->elf))
                return object;
            later |= object == own;
        }
    }
    return NULL;
}

/* A stub moves its library later in the search for symbols, unless it names it in DT_FILTER. */
static bool must_keep_its_place(const struct plan *plan, struct choice *choice)
{
    const struct object *libc = plan_stack_copy(plan->programs.items[0], "libc.so.6");

    if (!choice->interposed_known)
        choice->interposed = find_interposed(plan, choice);
    choice->interposed_known = true;
    /* Under glibc 2.17 a program would read a filtee's data wrongly. */
    return choice->interposed && libc && list_has_text(&libc->elf->versions, "GLIBC_2.28");
}

static void describe_stub(struct plan *plan, struct planned_file *file)
{
    const struct elf_file *real = file->source->elf;
    const char *target = real_file(plan, file);
    const struct list dependencies = dependencies_of(plan, file);
    struct elf_file *elf = &file->elf;

    *elf = (struct elf_file){.machine = real->machine,
                             .flags = real->flags,
                             .soname = file->name,
                             .versions = real->versions};
    if (file->choice->shimmed) {
        const struct planned_file *shim =
            file_named(plan, plan->shim->name, PLANNED_SHIM, NULL, plan->shim);
        list_add(&elf->needed, layout_path(plan, shim));
    } else if (must_keep_its_place(plan, file->choice)) {
        elf->filtee = target;
    }
    list_add(&elf->needed, target);
    list_append(&elf->needed, &dependencies);
}

/* A copy uses the program's RPATH. Its own is removed, since it leads to the host's files. */
static void describe_copy(struct plan *plan, struct planned_file *file)
{
    const struct elf_file *real = file->source->elf;
    const struct list dependencies = dependencies_of(plan, file);
    struct elf_file *elf = &file->elf;

    FOR_EACH (const char, name, &dependencies)
        if (!list_has_text(&real->needed, name))
            list_add(&file->added, name);
    *elf = *real;
    elf->rpath = elf->runpath = NULL;
    elf->needed = (struct list){0};
    list_append(&elf->needed, &file->added);
    list_append(&elf->needed, &real->needed);
}

void layout_files(struct plan *plan)
{
    plan->files = (struct list){0};
    FOR_EACH (struct choice, choice, &plan->choices) {
        if (!choice->in_override && !choice->in_trusted)
            continue;
        struct planned_file *file = file_for(plan, choice);
        file->in_override = choice->in_override || plan->audited;
        file->in_trusted = choice->in_trusted && plan->trusted;
    }
    /* Describing one file may add others to the list. */
    FOR_EACH (struct planned_file, file, &plan->files) {
        if (file->kind == PLANNED_SHIM)
            file->elf = *file->source->elf;
        else if (file->kind == PLANNED_COPY)
            describe_copy(plan, file);
        else
            describe_stub(plan, file);
        file->elf.path = layout_path(plan, file);
        file->elf.owner = file;
    }
}

/* Assumes that the stack's mpirun sets LD_LIBRARY_PATH, so that the plan works even then. */
static void add_launcher_paths(const struct plan *plan, const struct program *program,
                               struct model_env *env)
{
    const char *exported = plan_exported_folder(program);

    FOR_EACH (const struct choice, choice, &plan->choices)
        if (exported && (choice->side == FROM_HOST || choice->shimmed))
            map_put(&env->launcher_paths, choice->name, path_join(exported, choice->name));
}

const struct model_env *layout_env(const struct plan *plan, const struct program *program)
{
    struct model_env *env = ARENA_NEW(struct model_env);

    env->loader = program->loader;
    env->hidden = plan->into ? store_folder(plan->into) : NULL;
    env->into = plan->audited ? NULL : plan->into;
    env->trusted = plan->trusted;
    add_launcher_paths(plan, program, env);
    FOR_EACH (const struct planned_file, file, &plan->files) {
        map_put(&env->planned, file->elf.path, &file->elf);
        if (file->in_override && plan->audited)
            map_put(&env->redirected, file->name, file->elf.path);
        else if (file->in_override)
            map_put(&env->planned, path_join(plan->into, file->name), &file->elf);
        if (file->in_trusted)
            map_put(&env->planned, path_join(plan->trusted, file->name), &file->elf);
    }
    return env;
}
