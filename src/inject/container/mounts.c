/*
 * Decides what a container's runtime mounts where.
 *
 *   - A library goes over the image's copy, so that no RPATH, cache or variable can pass it by.
 *   - One that the image lacks goes into a trusted directory, which every search ends with.
 *   - Plugins and configuration keep the host's paths, which are compiled into the libraries.
 *
 * Each round loads every program and plugin in the model, and fixes the misses that remain, as
 * plan/solve.c does. A fix only ever covers more of the image, so the rounds end.
 */
#include "inject/container/passes.h"

#include <string.h>

#include "inject/common/path.h"
#include "inject/container/host_files.h"
#include "inject/plan/passes.h"

/* Returns NULL if another mount covers the place, as nothing can be added to a read-only one. */
static const struct bind_mount *add_mount(struct plan *plan, const char *source, const char *place)
{
    const char *target = path_resolve(place);
    struct list kept = {0};

    if (model_mounted_at(&plan->mounts, place))
        return NULL;
    if (strcmp(basename(target), PATH_LOOP) == 0)
        findings_add(&plan->findings, ERROR, "in-the-way", "Remove it from the image.",
                     "%s leads into a loop of links", place);
    if (path_exists(target) && path_is_folder(target) != path_is_folder(source))
        findings_add(&plan->findings, ERROR, "in-the-way", "Remove it from the image.",
                     "%s cannot be mounted on %s, since only one of them is a directory", source,
                     target);
    FOR_EACH (const struct bind_mount, other, &plan->mounts)
        if (!path_is_within(other->target, target))
            list_add(&kept, other);

    struct bind_mount *mount = ARENA_NEW(struct bind_mount);
    *mount = (struct bind_mount){.source = path_absolute(source), .target = target};
    list_add(&kept, mount);
    plan->mounts = kept;
    return mount;
}

static const char *in_image(const struct plan *plan, const char *path)
{
    return arena_format("%s%s", plan->request.root, path);
}

/* A directory's links are followed in the container, so what they lead to is mounted too. */
static bool add_with_links(struct plan *plan, const char *source, const char *place)
{
    const struct bind_mount *mount = add_mount(plan, source, place);
    const struct list entries = mount ? path_matches(source, "*") : (struct list){0};

    FOR_EACH (const char, entry, &entries) {
        const char *link = path_link_target(entry);
        if (!link || !path_exists(path_resolve(entry)))
            continue;
        const char *end = link[0] == '/' ? in_image(plan, link) : path_join(mount->target, link);
        if (!path_is_folder(end)) /* such as /etc, which must stay the image's */
            add_mount(plan, path_resolve(entry), end);
    }
    return mount != NULL;
}

/* A library may know the path by either spelling, and the image may lack the host's links. */
static bool add_at_own_path(struct plan *plan, const char *path)
{
    const char *resolved = path_resolve_folder(path);
    const bool added = add_with_links(plan, resolved, in_image(plan, resolved));

    return add_with_links(plan, path, in_image(plan, path)) || added;
}

static bool has_subfolder(const char *folder)
{
    const struct list entries = path_matches(folder, "*");

    FOR_EACH (const char, entry, &entries)
        if (path_is_folder(entry))
            return true;
    return false;
}

/* The whole directory, which hides any plugins that the image has there. */
static bool add_plugin(struct plan *plan, const struct load_step *step)
{
    const struct object *opener = ((const struct lookup *)step->lookups.items[0])->requester;
    const char *home = path_absolute(path_folder(opener->path));
    const char *folder = path_folder(step->path);
    /* Plugins may lie among the libraries, as libibverbs's can. Then each is mounted alone. */
    const bool among_libraries =
        path_matches(folder, basename(opener->path)).count > 0 && !plan_on_host(plan, opener->step);
    const char *source = among_libraries ? step->path : folder;
    const bool added = add_at_own_path(plan, source);

    if (!path_is_within(source, home))
        return added;
    /*
     * Some, such as UCX, look beside the file that they were loaded from. The image may have more
     * than plugins there: Red Hat's /usr/lib64/openmpi is a whole prefix.
     */
    const char *beside = path_join(path_folder(opener->found_at), source + strlen(home) + 1);
    return (!has_subfolder(beside) && add_with_links(plan, source, beside)) || added;
}

/* The trusted directory that has libc is sure to exist, and to be for this architecture. */
static const char *default_place(const struct program *program, const char *name)
{
    const struct loader *loader = program->loader;

    if (strchr(name, '/'))
        return loader_locate(loader, name);
    FOR_EACH (const char, folder, &loader->folders)
        if (path_exists(path_join(folder, "libc.so.6")))
            return path_join(folder, name);
    return path_join(loader->folders.count ? loader->folders.items[0] : loader->root, name);
}

static bool add_library(struct plan *plan, struct choice *choice)
{
    const struct list configuration = host_files_configuration(choice->host);
    bool added = false;

    choice->in_override = true; /* for the warnings: programs that were not named get it too */
    FOR_EACH (const struct program, program, &plan->programs) {
        const struct object *copy = plan_stack_copy(program, choice->name);
        if (copy || !choice->stack)
            added |= add_mount(plan, choice->host->path,
                               copy ? copy->path : default_place(program, choice->name)) != NULL;
    }
    FOR_EACH (const char, path, &configuration)
        added |= add_at_own_path(plan, path);
    return added;
}

static bool may_move(const struct choice *choice)
{
    return choice->side == FROM_STACK && choice->host && !choice->overruled &&
           !(choice->family && choice->family->libc);
}

static bool move_to_host(struct plan *plan, const struct choice *choice, const char *why)
{
    choose_host(plan, choice->name, choice->host, why);
    return choose_the_rest(plan);
}

static bool has_plugins(const struct object *library)
{
    return family_plugins(library->elf->soname, library->path).count > 0;
}

static bool fix_miss(struct plan *plan, const struct program *program, const struct lookup *miss)
{
    const struct choice *choice = plan_choice(plan, miss->name);
    const char *place = miss->found ? miss->found->found_at : default_place(program, miss->name);

    if (choice->side == FROM_HOST)
        return add_mount(plan, choice->host->path, place) != NULL;
    /* The image's copy is in a directory that only the program's RPATH has. */
    if (may_move(choice))
        return move_to_host(plan, choice, "the image's is out of the search path");
    if (!choice->overruled || !add_mount(plan, choice->stack->elf->path, place))
        return false;
    findings_add(&plan->findings, WARNING, "pinned", "Keep that directory, for every node to read.",
                 "the host's libraries find the image's %s only through a mount from %s",
                 choice->name, plan->request.root);
    return true;
}

/* An image may have a family twice, in conda's prefix and the system's, and they must not mix. */
static bool avoid_mixing(struct plan *plan, const struct program *program,
                         const struct load_step *step)
{
    FOR_EACH (const struct lookup, lookup, &step->lookups) {
        const struct choice *choice = plan_choice(plan, lookup->name);
        const struct object *own = choice ? plan_stack_copy(program, choice->name) : NULL;
        if (own && choice->family && may_move(choice) && lookup->found &&
            lookup->found->elf != own->elf)
            return move_to_host(plan, choice, "the image has two");
    }
    return false;
}

/* Adds a step for each plugin of the host's that only a variable leads to, as Intel MPI's are. */
static void open_stray_plugins(const struct plan *plan, struct list *steps)
{
    FOR_EACH (const struct load_step, step, steps)
        FOR_EACH (const struct object, object, &step->objects) {
            const struct list paths = family_stray_plugins(object->elf->soname, object->path);
            FOR_EACH (const char, path, &paths)
                if (map_get(&plan->host_plugins, path_resolve(path)))
                    list_add(steps, model_dlopen(step, object, path));
        }
}

static void load_with_mounts(const struct plan *plan, struct program *program)
{
    struct model_env *env = ARENA_NEW(struct model_env);

    env->loader = program->loader;
    env->library_path = plan->request.library_path;
    list_append(&env->mounts, &plan->mounts);
    program->after = (struct list){0};
    list_add(&program->after, model_start(env, program->elf, program->path));
    plan_open_plugins(&program->after, 0);

    const size_t first_stray = program->after.count;
    open_stray_plugins(plan, &program->after);
    plan_open_plugins(&program->after, first_stray);
}

static bool fix_program(struct plan *plan, struct program *program)
{
    bool fixed = false;

    load_with_mounts(plan, program);
    FOR_EACH (const struct load_step, step, &program->after) {
        const bool hosts_plugin = step->parent && plan_on_host(plan, step);
        const struct lookup *miss = solve_first_miss(plan, program, step);
        if (hosts_plugin)
            fixed |= add_plugin(plan, step);
        if (miss && (!hosts_plugin || plan_plugin_loaded_before(plan, program, step)))
            fixed |= fix_miss(plan, program, miss);
        if (!miss)
            fixed |= avoid_mixing(plan, program, step);
        /* After a miss at the start, the plugins may be those of the wrong copy. */
        if (miss && !step->parent)
            break;
    }
    return fixed;
}

static bool follow_choices(struct plan *plan)
{
    bool changed = false;

    FOR_EACH (struct choice, choice, &plan->choices) {
        /* Images often have libibverbs, as a dependency, but none of its drivers. */
        if (may_move(choice) && has_plugins(choice->host) && !has_plugins(choice->stack))
            changed |= move_to_host(plan, choice, "the image's has no plugins");
        if (choice->side == FROM_HOST)
            changed |= add_library(plan, choice);
    }
    return changed;
}

void mounts_solve(struct plan *plan)
{
    for (bool fixed = true; fixed;) {
        fixed = follow_choices(plan);
        FOR_EACH (struct program, program, &plan->programs)
            fixed |= fix_program(plan, program);
    }
}
