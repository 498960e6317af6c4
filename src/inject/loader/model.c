/*
 * Follows _dl_map_object and _dl_map_object_deps in glibc's elf/dl-load.c and elf/dl-deps.c, for an
 * ordinary user with no LD_ variable set. Subdirectories for CPU features are not searched.
 */
#include "inject/loader/model.h"

#include <string.h>

#include "base/error.h"
#include "inject/common/path.h"
#include "inject/loader/loader.h"

/* The state of one search. It is over once `elf` or `fatal` is set. */
struct library_search {
    const struct model_env *env;
    struct lookup *lookup;
    const struct elf_file *elf;
    const char *path, *found_at;
    bool fatal;
};

static bool is_over(const struct library_search *search)
{
    return search->elf || search->fatal;
}

static const char *source_of(const struct list *mounts, const char *target)
{
    const struct bind_mount *deepest = NULL;

    FOR_EACH (const struct bind_mount, mount, mounts)
        if (path_is_at_or_within(target, mount->target) &&
            (!deepest || path_is_within(mount->target, deepest->target)))
            deepest = mount;
    return deepest ? arena_format("%s%s", deepest->source, target + strlen(deepest->target)) : NULL;
}

const char *model_mounted_at(const struct list *mounts, const char *path)
{
    if (mounts->count == 0)
        return NULL;

    /* If the image has a link here, a mount of its directory hides it. */
    const char *source = source_of(mounts, path_resolve_folder(path));
    return source ? source : source_of(mounts, path_resolve(path));
}

static void try_file(struct library_search *search, const char *place)
{
    const struct model_env *env = search->env;
    const uint16_t machine = search->lookup->requester->elf->machine;
    enum elf_file_failure failure = ELF_FILE_ABSENT;

    if (is_over(search))
        return;
    const char *source = model_mounted_at(&env->mounts, place);
    const char *path = source ? source : place;
    const struct elf_file *planned = map_get(&env->planned, path);
    const struct elf_file *elf = planned ? planned : elf_file_open(path, &failure);
    if (!elf) {
        search->fatal = failure == ELF_FILE_BROKEN;
        if (failure != ELF_FILE_ABSENT)
            search->lookup->problem = arena_format("%s", weft_last_error());
    } else if (elf->machine != machine) {
        search->lookup->problem =
            arena_format("%s is for %s", path, elf_file_machine_name(elf->machine));
    } else if (planned || !env->hidden || !path_is_within(elf->path, env->hidden)) {
        search->elf = elf;
        search->path = path;
        search->found_at = place;
    }
}

static void try_folders(struct library_search *search, const struct list *folders)
{
    const struct model_env *env = search->env;
    struct lookup *lookup = search->lookup;

    FOR_EACH (const char, folder, folders) {
        if (is_over(search))
            return;
        const struct folder_listing *known = rpath_folder(folder);
        const char *resolved = known->resolved;
        const bool into = env->into && strcmp(resolved, env->into) == 0;
        const bool trusted = env->trusted && strcmp(resolved, env->trusted) == 0;
        lookup->searched_override |= into;
        lookup->searched_trusted |= trusted;
        if (into || trusted)
            try_file(search, path_join(resolved, lookup->name));
        else if (!known->listed || env->mounts.count || lookup->name[0] == '.' ||
                 map_get(&known->names, lookup->name))
            try_file(search, path_join(folder, lookup->name));
    }
}

/* Searches the requester's RPATH, then that of the object that needed it, up to the program. */
static void try_rpaths(struct library_search *search)
{
    const struct object *object = search->lookup->requester;

    for (;; object = object->parent) {
        if (object->elf->rpath)
            try_folders(search, object->folders);
        if (!object->parent)
            return;
        if (object->opened)
            break;
    }
    while (object->parent)
        object = object->parent;
    if (object->elf->rpath && object->elf->interpreter)
        try_folders(search, object->folders);
}

static bool is_in_any(const char *path, const struct list *folders)
{
    FOR_EACH (const char, folder, folders)
        if (path_is_within(path, folder))
            return true;
    return false;
}

static void try_everywhere(struct library_search *search)
{
    const struct object *requester = search->lookup->requester;
    const struct loader *loader = search->env->loader;
    const struct list *cached = map_get(&loader->cache, search->lookup->name);
    const char *launcher_path = map_get(&search->env->launcher_paths, search->lookup->name);
    const bool defaults = !requester->elf->no_default_folders;

    if (!requester->elf->runpath)
        try_rpaths(search);
    try_folders(search, &search->env->library_path);
    if (launcher_path && requester->step->parent)
        try_file(search, launcher_path);
    if (requester->elf->runpath)
        try_folders(search, requester->folders);
    for (size_t i = 0; cached && i < cached->count; i++) {
        const char *path = loader_locate(loader, cached->items[i]);
        if (defaults || !is_in_any(path, &loader->folders))
            try_file(search, path);
    }
    if (defaults)
        try_folders(search, &loader->folders);
}

static struct library_search search_for(struct lookup *lookup)
{
    struct library_search search = {.env = lookup->requester->step->env, .lookup = lookup};
    const char *redirected = map_get(&search.env->redirected, lookup->name);

    if (redirected)
        try_file(&search, redirected);
    else if (!strchr(lookup->name, '/'))
        try_everywhere(&search);
    else if (*path_image(lookup->name)) /* one of the image's plugins, or made from $ORIGIN */
        try_file(&search, lookup->name);
    else
        try_file(&search, loader_locate(search.env->loader, lookup->name));
    return search;
}

static struct object *new_object(struct load_step *step, const struct elf_file *elf,
                                 const char *path, const char *found_at)
{
    struct object *object = ARENA_NEW(struct object);

    *object =
        (struct object){.elf = elf, .path = path, .found_at = found_at, .name = path, .step = step};
    object->folders = rpath_folders(step->env->loader, elf, found_at);
    return object;
}

static const struct object *find_in_step(const struct load_step *step, const char *name)
{
    FOR_EACH (const struct object, object, &step->objects) {
        const char *soname = object->elf->soname;
        if (strcmp(object->name, name) == 0 || (soname && strcmp(soname, name) == 0))
            return object;
    }
    FOR_EACH (const struct lookup, lookup, &step->lookups)
        if (lookup->found && strcmp(lookup->name, name) == 0)
            return lookup->found;
    return NULL;
}

const struct object *model_find(const struct load_step *step, const char *name)
{
    const struct object *earliest = NULL;

    for (; step; step = step->parent) {
        const struct object *object = find_in_step(step, name);
        earliest = object ? object : earliest;
    }
    return earliest;
}

static const struct object *find_file(const struct load_step *step, const struct elf_file *elf)
{
    for (; step; step = step->parent)
        FOR_EACH (const struct object, object, &step->objects)
            if (object->elf == elf)
                return object;
    return NULL;
}

/* Looks `name` up for `requester`. Returns the object if this loaded it, and otherwise NULL. */
static struct object *load(struct load_step *step, const struct object *requester, const char *name)
{
    struct lookup *lookup = ARENA_NEW(struct lookup);

    lookup->name = rpath_expand(step->env->loader, requester->elf, requester->found_at, name);
    lookup->requester = requester;
    lookup->found = model_find(step, lookup->name);
    list_add(&step->lookups, lookup);
    if (lookup->found)
        return NULL;

    const struct library_search search = search_for(lookup);
    if (!search.elf || (lookup->found = find_file(step, search.elf)))
        return NULL;
    struct object *object = new_object(step, search.elf, search.path, search.found_at);
    object->name = lookup->name;
    object->parent = requester;
    object->searched_override = lookup->searched_override;
    lookup->found = object;
    list_add(&step->objects, object);
    return object;
}

/* Moves the newest object to `place`. */
static void bring_forward(struct list *objects, size_t place)
{
    void *newest = objects->items[objects->count - 1];

    memmove(&objects->items[place + 1], &objects->items[place],
            (objects->count - 1 - place) * sizeof newest);
    objects->items[place] = newest;
}

/* Breadth first: all that one file needs is loaded before anything that those need. */
static struct load_step *load_the_rest(struct load_step *step)
{
    for (size_t i = 0; i < step->objects.count; i++) {
        struct object *object = step->objects.items[i];
        if (object->elf->filtee && load(step, object, object->elf->filtee))
            bring_forward(&step->objects, i + 1);
        FOR_EACH (const char, name, &object->elf->needed) {
            load(step, object, name);
            list_add(&object->lookups, step->lookups.items[step->lookups.count - 1]);
        }
    }
    return step;
}

struct load_step *model_start(const struct model_env *env, const struct elf_file *program,
                              const char *path)
{
    struct load_step *step = ARENA_NEW(struct load_step);

    *step = (struct load_step){.env = env, .path = path};
    struct object *first = new_object(step, program, path, path);
    struct object *loader =
        new_object(step, env->loader->elf, env->loader->path, env->loader->path);
    loader->parent = first;
    list_add(&step->objects, first);
    list_add(&step->objects, loader);
    FOR_EACH (const char, name, &env->loader->preloads)
        load(step, first, name);
    return load_the_rest(step);
}

struct load_step *model_dlopen(const struct load_step *parent, const struct object *opener,
                               const char *path)
{
    struct load_step *step = ARENA_NEW(struct load_step);

    *step = (struct load_step){
        .env = parent->env, .parent = parent, .path = path, .hypothetical = parent->hypothetical};
    struct object *plugin = load(step, opener, path);
    if (plugin)
        plugin->opened = true;
    return load_the_rest(step);
}

static const struct list *all_folders(struct load_step *start)
{
    struct map seen = {0};

    if (start->folders)
        return start->folders;
    start->folders = ARENA_NEW(struct list);
    FOR_EACH (const struct object, object, &start->objects)
        FOR_EACH (const char, folder, object->folders)
            if (!map_get(&seen, folder)) {
                map_put(&seen, folder, folder);
                list_add(start->folders, folder);
            }
    return start->folders;
}

const struct object *model_search(struct load_step *start, const char *name)
{
    struct lookup lookup = {.name = name, .requester = start->objects.items[0]};
    struct library_search search = search_for(&lookup);

    if (!strchr(name, '/'))
        try_folders(&search, all_folders(start));
    return search.elf ? new_object(start, search.elf, search.path, search.found_at) : NULL;
}
