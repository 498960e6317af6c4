/* Makes the request's paths absolute, reads the stack's programs, and runs the planning passes. */

#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "inject/common/path.h"
#include "inject/common/store_paths.h"
#include "inject/container/passes.h"
#include "inject/plan/passes.h"

/* Paths must be printable, since they go into JSON and are read back from the loader by line. */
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
        const char *found = path_exists(app) && !path_is_folder(app)
                                ? app
                                : environment_find_program(given->env, app);
        list_add_new_text(&request->apps, plain_path(plan, found ? found : app));
    }
    FOR_EACH (const char, source, &given->sources)
        list_add_new_text(&request->sources, plain_source(plan, source));
    FOR_EACH (const char, folder, &given->host_path)
        list_add_new_text(&request->host_path, plain_path(plan, folder));
    request->into = plain_path(plan, given->into);
    request->trusted = plain_path(plan, given->trusted);
    request->loader = plain_path(plan, given->loader);
    request->env = plain_path(plan, given->env);
    request->root = plain_path(plan, given->root);
}

static bool read_programs(struct plan *plan)
{
    FOR_EACH (const char, path, &plan->request.apps) {
        struct program *program = ARENA_NEW(struct program);
        program->copies = ARENA_NEW(struct map);
        program->elf = elf_file_open(path, NULL);
        if (!program->elf)
            return findings_fail(&plan->findings, "bad-file",
                                 "Give --app one of the stack's compiled programs; for a script, "
                                 "the program or module that it runs.");
        program->path = program->elf->interpreter ? path_resolve(path) : path;
        list_add(&plan->programs, program);
    }
    return plan->programs.count > 0 ||
           findings_add(&plan->findings, ERROR, "bad-file", NULL, "no program was named");
}

static const char *interpreter_of(const struct program *program)
{
    const char *path = program->elf->interpreter;

    return path ? arena_format("%s%s", path_image(program->path), path) : NULL;
}

/* The kernel starts a program with the loader that it names, whatever --loader says. */
static bool check_given_loader(struct plan *plan, const struct program *program)
{
    const char *given = plan->request.loader;

    if (!given || !program->elf->interpreter || elf_file_open(given, NULL) == program->loader->elf)
        return true;
    return findings_add(&plan->findings, ERROR, "no-loader",
                        "Leave --loader out. If the program is a container's, give --root IMAGE.",
                        "%s starts with %s, not with %s, which --loader names", program->path,
                        program->loader->path, given);
}

static bool read_loaders(struct plan *plan)
{
    const struct program *first = plan->programs.items[0];
    const char *usual = plan->request.loader;

    FOR_EACH (const struct program, program, &plan->programs)
        usual = usual ? usual : interpreter_of(program);
    FOR_EACH (struct program, program, &plan->programs) {
        const char *path = program->elf->interpreter ? interpreter_of(program) : usual;
        if (!path)
            return findings_add(&plan->findings, ERROR, "no-loader",
                                "Add the program that opens it with --app, or give --loader.",
                                "%s is a library, and names no loader", program->path);
        program->loader = loader_open(path);
        if (!program->loader)
            return findings_add(&plan->findings, ERROR, "no-loader",
                                "Run this where the stack is mounted and its programs start.",
                                "the loader of %s: %s", program->path, weft_last_error());
        if (!check_given_loader(plan, program))
            return false;
        if (program->elf->machine != first->elf->machine ||
            program->elf->machine != program->loader->elf->machine)
            return findings_add(&plan->findings, ERROR, "wrong-machine",
                                "Make one injection for each architecture.",
                                "%s is for %s, unlike its loader or the other programs",
                                program->path, elf_file_machine_name(program->elf->machine));
    }
    return true;
}

/* Models what each program loads without any injection in the override directory. */
static void load_as_before(struct plan *plan)
{
    FOR_EACH (struct program, program, &plan->programs) {
        struct model_env *env = ARENA_NEW(struct model_env);
        env->loader = program->loader;
        env->library_path = plan->request.library_path;
        env->hidden = plan->into ? store_folder(plan->into) : NULL;
        list_add(&program->before, model_start(env, program->elf, program->path));
        plan_open_plugins(&program->before, 0);
    }
}

/* Planned files are named after SONAMEs, and a SONAME can be any string. */
static bool check_names(struct plan *plan)
{
    FOR_EACH (const struct planned_file, file, &plan->files)
        if (!path_is_name(file->name))
            return findings_add(&plan->findings, ERROR, "bad-file",
                                "Give the library a plain SONAME, with patchelf --set-soname.",
                                "%s goes by the name %s, which cannot be the name of a file",
                                file->source->path, file->name);
    return true;
}

struct plan *plan_make(const struct inject_request *request, bool temporary)
{
    struct plan *plan = ARENA_NEW(struct plan);

    plan->temporary = temporary;
    plan->audited = temporary || request->env;
    take_request(plan, request);
    if (request->env && findings_ok(&plan->findings))
        environment_read(plan);
    if (!findings_ok(&plan->findings) || (request->root && !image_enter(plan, request)) ||
        !read_programs(plan) || !read_loaders(plan) || (!request->root && !directories_find(plan)))
        return plan;
    load_as_before(plan);
    if (!sources_read(plan) || !choose_the_rest(plan))
        return plan;
    if (request->root)
        mounts_solve(plan);
    else
        solve_plan(plan);
    if (!check_names(plan))
        return plan;
    validate_plan(plan);
    if (request->env && findings_ok(&plan->findings))
        environment_plan_activation(plan);
    warnings_add(plan);
    return plan;
}
