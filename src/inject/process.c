/*
 * Follows _dl_map_object and _dl_map_object_deps in glibc's elf/dl-load.c and elf/dl-deps.c, for an
 * ordinary user with no LD_ variable set. Subdirectories for CPU features are not searched.
 */
#include "inject/process.h"

#include <string.h>

#include "base/error.h"
#include "inject/path.h"
#include "inject/rpath.h"

/* The state of one search. It is over once `image` or `fatal` is set. */
struct search {
    const struct world *world;
    struct lookup *lookup;
    const struct image *image;
    const char *path;
    bool fatal;
};

static bool is_over(const struct search *search)
{
    return search->image || search->fatal;
}

static void try_file(struct search *search, const char *path)
{
    const struct world *world = search->world;
    const uint16_t machine = search->lookup->requester->image->machine;
    enum image_failure failure = IMAGE_ABSENT;

    if (is_over(search))
        return;
    const struct image *planned = map_get(&world->planned, path);
    const struct image *image = planned ? planned : image_open(path, &failure);
    if (!image) {
        search->fatal = failure == IMAGE_BROKEN;
        if (failure != IMAGE_ABSENT)
            search->lookup->problem = arena_format("%s", weft_last_error());
    } else if (image->machine != machine) {
        search->lookup->problem =
            arena_format("%s is for %s", path, image_machine_name(image->machine));
    } else if (planned || !world->hidden || !path_is_within(image->path, world->hidden)) {
        search->image = image;
        search->path = path;
    }
}

static void try_folders(struct search *search, const struct list *folders)
{
    const struct world *world = search->world;
    struct lookup *lookup = search->lookup;

    FOR_EACH (const char, folder, folders) {
        if (is_over(search))
            return;
        const struct folder *known = rpath_folder(folder);
        const char *resolved = known->resolved;
        const bool into = world->into && strcmp(resolved, world->into) == 0;
        const bool trusted = world->trusted && strcmp(resolved, world->trusted) == 0;
        lookup->passed_into |= into;
        lookup->passed_trusted |= trusted;
        if (into || trusted)
            try_file(search, path_join(resolved, lookup->name));
        else if (rpath_may_hold(known, lookup->name))
            try_file(search, path_join(folder, lookup->name));
    }
}

/* The RPATH of the requester, of what needed that, and so on; at last the program's. */
static void try_rpaths(struct search *search)
{
    const struct object *object = search->lookup->requester;

    for (;; object = object->parent) {
        if (object->image->rpath)
            try_folders(search, object->folders);
        if (!object->parent)
            return;
        if (object->opened)
            break;
    }
    while (object->parent)
        object = object->parent;
    if (object->image->rpath && object->image->interpreter)
        try_folders(search, object->folders);
}

static bool is_in_any(const char *path, const struct list *folders)
{
    FOR_EACH (const char, folder, folders)
        if (path_is_within(path, folder))
            return true;
    return false;
}

static void try_everywhere(struct search *search)
{
    const struct object *requester = search->lookup->requester;
    const struct loader *loader = search->world->loader;
    const struct list *cached = map_get(&loader->cache, search->lookup->name);
    const char *shadow = map_get(&search->world->shadows, search->lookup->name);
    const bool defaults = !requester->image->no_default_folders;

    if (!requester->image->runpath)
        try_rpaths(search);
    try_folders(search, &search->world->library_path);
    if (shadow && requester->step->parent)
        try_file(search, shadow);
    if (requester->image->runpath)
        try_folders(search, requester->folders);
    for (size_t i = 0; cached && i < cached->count; i++)
        if (defaults || !is_in_any(cached->items[i], &loader->folders))
            try_file(search, cached->items[i]);
    if (defaults)
        try_folders(search, &loader->folders);
}

static struct search search_for(struct lookup *lookup)
{
    struct search search = {.world = lookup->requester->step->world, .lookup = lookup};
    const char *redirected = map_get(&search.world->redirected, lookup->name);

    if (redirected || strchr(lookup->name, '/'))
        try_file(&search, redirected ? redirected : lookup->name);
    else
        try_everywhere(&search);
    return search;
}

static struct object *new_object(struct step *step, const struct image *image, const char *path)
{
    struct object *object = ARENA_NEW(struct object);

    *object = (struct object){.image = image, .path = path, .name = path, .step = step};
    object->folders = rpath_folders(object);
    return object;
}

static const struct object *find_in_step(const struct step *step, const char *name)
{
    FOR_EACH (const struct object, object, &step->objects) {
        const char *soname = object->image->soname;
        if (strcmp(object->name, name) == 0 || (soname && strcmp(soname, name) == 0))
            return object;
    }
    FOR_EACH (const struct lookup, lookup, &step->lookups)
        if (lookup->found && strcmp(lookup->name, name) == 0)
            return lookup->found;
    return NULL;
}

const struct object *process_find(const struct step *step, const char *name)
{
    const struct object *earliest = NULL;

    for (; step; step = step->parent) {
        const struct object *object = find_in_step(step, name);
        earliest = object ? object : earliest;
    }
    return earliest;
}

static const struct object *find_image(const struct step *step, const struct image *image)
{
    for (; step; step = step->parent)
        FOR_EACH (const struct object, object, &step->objects)
            if (object->image == image)
                return object;
    return NULL;
}

/* Makes one request. Returns the object if it is new. */
static struct object *load(struct step *step, const struct object *requester, const char *name)
{
    struct lookup *lookup = ARENA_NEW(struct lookup);

    lookup->name = rpath_expand(requester, name);
    lookup->requester = requester;
    lookup->found = process_find(step, lookup->name);
    list_add(&step->lookups, lookup);
    if (lookup->found)
        return NULL;

    const struct search search = search_for(lookup);
    if (!search.image || (lookup->found = find_image(step, search.image)))
        return NULL;
    struct object *object = new_object(step, search.image, search.path);
    object->name = lookup->name;
    object->parent = requester;
    object->passed_into = lookup->passed_into;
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
static struct step *load_the_rest(struct step *step)
{
    for (size_t i = 0; i < step->objects.count; i++) {
        struct object *object = step->objects.items[i];
        if (object->image->filtee && load(step, object, object->image->filtee))
            bring_forward(&step->objects, i + 1);
        FOR_EACH (const char, name, &object->image->needed) {
            load(step, object, name);
            list_add(&object->lookups, step->lookups.items[step->lookups.count - 1]);
        }
    }
    return step;
}

struct step *process_start(const struct world *world, const struct image *program, const char *path)
{
    struct step *step = ARENA_NEW(struct step);

    *step = (struct step){.world = world, .path = path};
    struct object *first = new_object(step, program, path);
    struct object *loader = new_object(step, world->loader->image, world->loader->path);
    loader->parent = first;
    list_add(&step->objects, first);
    list_add(&step->objects, loader);
    FOR_EACH (const char, name, &world->loader->preloads)
        load(step, first, name);
    return load_the_rest(step);
}

struct step *process_open(const struct step *parent, const struct object *opener, const char *path)
{
    struct step *step = ARENA_NEW(struct step);

    *step = (struct step){
        .world = parent->world, .parent = parent, .path = path, .spare = parent->spare};
    struct object *plugin = load(step, opener, path);
    if (plugin)
        plugin->opened = true;
    return load_the_rest(step);
}

static const struct list *all_folders(struct step *start)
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

const struct object *process_search(struct step *start, const char *name)
{
    struct lookup lookup = {.name = name, .requester = start->objects.items[0]};
    struct search search = search_for(&lookup);

    if (!strchr(name, '/'))
        try_folders(&search, all_folders(start));
    return search.image ? new_object(start, search.image, search.path) : NULL;
}
