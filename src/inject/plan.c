/* Reads the stack's programs, and runs the stages of planning. */
#include "inject/plan.h"

#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "inject/path.h"
#include "inject/store.h"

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

static const struct object *search_stack(const struct program *program, const char *name)
{
    FOR_EACH (const struct step, step, &program->before) {
        const struct object *found = process_find(step, name);
        if (found)
            return found;
    }
    return process_search(program->before.items[0], name);
}

const struct object *plan_stack_copy(const struct program *program, const char *name)
{
    const struct object **copy = map_get(program->copies, name);

    if (copy)
        return *copy;
    copy = ARENA_NEW(const struct object *);
    map_put(program->copies, name, copy);

    /* Injections for several CPUs share one trusted directory, but must not lean on each other. */
    const struct object *found = search_stack(program, name);
    *copy = found && !store_holds(found->image->path) ? found : NULL;
    return *copy;
}

const char *plan_exported_folder(const struct program *program)
{
    const struct step *start = program->before.items[0];

    FOR_EACH (const struct object, object, &start->objects) {
        const struct family *family = family_of(object->image->soname);
        if (family && family->exports_folder)
            return path_folder(object->path);
    }
    return NULL;
}

const struct family *plan_mpi_in(const struct step *step)
{
    FOR_EACH (const struct object, object, &step->objects) {
        const struct family *family = family_of(object->image->soname);
        if (family && family->world)
            return family;
    }
    return NULL;
}

const struct object *plan_real(const struct object *object)
{
    const struct piece *piece = object->image->piece;

    if (!piece)
        return object;
    return piece->kind == PIECE_COPY || piece->kind == PIECE_SHIM ? piece->source : NULL;
}

struct step *plan_on_host(const struct plan *plan, const struct step *step)
{
    const struct image *plugin = image_open(step->path, NULL);

    return map_get(&plan->host_plugins, plugin ? plugin->path : step->path);
}

const char *plan_trusted_in_use(const struct plan *plan)
{
    FOR_EACH (const struct piece, piece, &plan->pieces)
        if (piece->in_trusted)
            return plan->trusted;
    return NULL;
}

static bool finds_all(const struct step *step)
{
    FOR_EACH (const struct lookup, lookup, &step->lookups)
        if (!lookup->found)
            return false;
    return true;
}

void plan_open_plugins(struct list *steps, size_t first)
{
    struct list openers = {0};

    for (size_t i = first; i < steps->count; i++) {
        const struct step *step = steps->items[i];
        if (step->parent && !finds_all(step))
            continue;
        FOR_EACH (const struct object, object, &step->objects) {
            const struct object *real = plan_real(object);
            if (!real || !list_add_new(&openers, real->image))
                continue;
            const char *name = real->image->soname ? real->image->soname : path_base(real->path);
            const struct list plugins = family_plugins(name, real->path);
            FOR_EACH (const char, path, &plugins)
                list_add(steps, process_open(step, object, path));
        }
    }
}

/* The manifest is JSON, and the loader's reports are read by the line. */
static const char *plain_path(struct plan *plan, const char *given)
{
    const char *path = given ? path_absolute(given) : NULL;

    if (path && !text_is_printable(path))
        findings_add(&plan->findings, ERROR, "bad-path", "Rename it, or give a link to it.",
                     "%s has a control character in its name, or is not UTF-8", path);
    return path;
}

static const char *plain_source(struct plan *plan, const char *given)
{
    const size_t length = strcspn(given, "=/");

    if (length == 0 || given[length] != '=' || path_exists(given))
        return plain_path(plan, given);
    return arena_format("%.*s=%s", (int)length, given, plain_path(plan, given + length + 1));
}

static void take_request(struct plan *plan, const struct inject_request *given)
{
    struct inject_request *request = &plan->request;

    *request = *given;
    request->apps = request->sources = request->host_path = (struct list){0};
    FOR_EACH (const char, app, &given->apps) {
        const char *found = path_exists(app) && !path_is_folder(app) ? app : path_find_program(app);
        list_add_new_text(&request->apps, plain_path(plan, found ? found : app));
    }
    FOR_EACH (const char, source, &given->sources)
        list_add_new_text(&request->sources, plain_source(plan, source));
    FOR_EACH (const char, folder, &given->host_path)
        list_add_new_text(&request->host_path, plain_path(plan, folder));
    request->into = plain_path(plan, given->into);
    request->trusted = plain_path(plan, given->trusted);
    request->loader = plain_path(plan, given->loader);
}

static bool read_programs(struct plan *plan)
{
    FOR_EACH (const char, path, &plan->request.apps) {
        struct program *program = ARENA_NEW(struct program);
        program->copies = ARENA_NEW(struct map);
        program->image = image_open(path, NULL);
        if (!program->image)
            return findings_fail(&plan->findings, "bad-file",
                                 "Give --app one of the stack's compiled programs; for a script, "
                                 "the program or module that it runs.");
        program->path = program->image->interpreter ? path_resolve(path) : path;
        list_add(&plan->programs, program);
    }
    return plan->programs.count > 0 ||
           findings_add(&plan->findings, ERROR, "bad-file", NULL, "no program was named");
}

static bool read_loaders(struct plan *plan)
{
    const struct program *first = plan->programs.items[0];
    const char *usual = plan->request.loader;

    FOR_EACH (const struct program, program, &plan->programs)
        usual = usual ? usual : program->image->interpreter;
    FOR_EACH (struct program, program, &plan->programs) {
        const char *path = program->image->interpreter ? program->image->interpreter : usual;
        if (!path)
            return findings_add(&plan->findings, ERROR, "no-loader",
                                "Add the program that opens it with --app, or give --loader.",
                                "%s is a library, and names no loader", program->path);
        program->loader = loader_open(path);
        if (!program->loader)
            return findings_add(&plan->findings, ERROR, "no-loader",
                                "Run this where the stack is mounted and its programs start.",
                                "the loader of %s: %s", program->path, weft_last_error());
        if (program->image->machine != first->image->machine ||
            program->image->machine != program->loader->image->machine)
            return findings_add(&plan->findings, ERROR, "wrong-machine",
                                "Make one injection for each architecture.",
                                "%s is for %s, unlike its loader or the other programs",
                                program->path, image_machine_name(program->image->machine));
    }
    return true;
}

/* What each program loads today, but for an earlier injection in the same place. */
static void load_as_before(struct plan *plan)
{
    FOR_EACH (struct program, program, &plan->programs) {
        struct world *world = ARENA_NEW(struct world);
        world->loader = program->loader;
        world->hidden = plan->into ? store_folder(plan->into) : NULL;
        list_add(&program->before, process_start(world, program->image, program->path));
        plan_open_plugins(&program->before, 0);
    }
}

/* Pieces are named after SONAMEs, which can be anything. */
static bool check_names(struct plan *plan)
{
    FOR_EACH (const struct piece, piece, &plan->pieces)
        if (!path_is_name(piece->name))
            return findings_add(&plan->findings, ERROR, "bad-file",
                                "Give the library a plain SONAME, with patchelf --set-soname.",
                                "%s goes by the name %s, which cannot be the name of a file",
                                piece->source->path, piece->name);
    return true;
}

struct plan *plan_make(const struct inject_request *request, bool audited)
{
    struct plan *plan = ARENA_NEW(struct plan);

    plan->audited = audited;
    take_request(plan, request);
    if (!findings_ok(&plan->findings) || !read_programs(plan) || !read_loaders(plan) ||
        !places_find(plan))
        return plan;
    load_as_before(plan);
    if (!sources_read(plan) || !choose_the_rest(plan))
        return plan;
    deliver(plan);
    if (!check_names(plan))
        return plan;
    judge(plan);
    advise(plan);
    return plan;
}
