/*
 * The parts of planning that are particular to --env: which programs stand for the environment,
 * and what its activation has to do.
 */
#include "inject/plan/passes.h"

#include "inject/common/path.h"
#include "inject/plan/launcher.h"

/* The scripts quote paths in three shells and Lua, and put them in lists. */
#define UNQUOTABLE "'\"\\`$!:,"

static void refuse_unquotable(struct plan *plan, const char *path, const char *remedy)
{
    findings_add(&plan->findings, ERROR, "bad-path", remedy,
                 "activation cannot name %s, which has one of the characters %s", path, UNQUOTABLE);
}

const char *environment_find_program(const char *env, const char *name)
{
    const char *own = env && !strchr(name, '/') ? path_join(path_join(env, "bin"), name) : NULL;

    return own && path_exists(own) ? own : path_find_program(name);
}

/* Whether `elf` is somebody's program or module that needs an MPI, or else any wanted family. */
static bool is_user(const struct elf_file *elf, bool of_mpi)
{
    bool needs = false;

    FOR_EACH (const char, name, &elf->needed) {
        const struct family *family = family_of(name);
        if (!family || !family->wanted)
            continue;
        if (family_matches(family->tools, basename(elf->path)) ||
            !family_matches(family->public, name))
            return false;
        needs |= family->world || !of_mpi;
    }
    return needs;
}

/* Python's modules are looked for one level into each package. */
static struct list programs_and_modules(const char *prefix)
{
    const struct list pythons = path_matches(path_join(prefix, "lib"), "python3*");
    struct list paths = path_matches(path_join(prefix, "bin"), "*");

    FOR_EACH (const char, python, &pythons) {
        const struct list packages = path_matches(path_join(python, "site-packages"), "*");
        FOR_EACH (const char, package, &packages) {
            const struct list modules = path_matches(package, "*.so");
            list_append(&paths, &modules);
        }
    }
    return paths;
}

static struct list find_users(const struct list *paths, bool of_mpi)
{
    struct list users = {0};

    FOR_EACH (const char, path, paths) {
        const struct elf_file *elf = elf_file_open(path, NULL);
        if (elf && is_user(elf, of_mpi))
            list_add_new_text(&users, elf->path);
    }
    return users;
}

static bool find_apps(struct plan *plan)
{
    struct inject_request *request = &plan->request;
    const struct list paths = programs_and_modules(request->env);

    request->apps_found = true;
    request->apps = find_users(&paths, true);
    if (request->apps.count == 0)
        request->apps = find_users(&paths, false);
    return request->apps.count > 0 ||
           findings_add(
               &plan->findings, ERROR, "unused", "Name one with --app.",
               "no program in %s/bin, and no Python module there, needs an MPI, libfabric, "
               "UCX or MXL itself",
               request->env);
}

/* A module needs its interpreter, which has the loader and some of the module's symbols. */
static void add_python(struct inject_request *request)
{
    const char *python = path_join(request->env, "bin/python");
    const struct elf_file *interpreter = elf_file_open(python, NULL);
    bool needed = false;

    FOR_EACH (const char, app, &request->apps) {
        const struct elf_file *elf = elf_file_open(app, NULL);
        if (elf == interpreter)
            return;
        needed |= elf && !elf->interpreter && strstr(app, "/site-packages/");
    }
    if (needed && interpreter)
        list_add(&request->apps, python);
}

void environment_read(struct plan *plan)
{
    struct inject_request *request = &plan->request;
    const char *into = path_resolve(request->into ? request->into : request->env);

    if (!path_is_folder(request->env))
        findings_add(&plan->findings, ERROR, "bad-directory",
                     "Give --env the environment's path, such as $CONDA_PREFIX.",
                     "%s is not a directory", request->env);
    else if (strpbrk(into, UNQUOTABLE))
        refuse_unquotable(plan, into, "Give --into another directory.");
    else if ((request->apps.count > 0 && !request->apps_found) || find_apps(plan))
        add_python(request);
}

static void plan_launcher(struct plan *plan, const struct program *program)
{
    struct activation *activation = &plan->activation;
    const char *own = path_join(plan->request.env, "bin/mpirun");
    const struct mpi_launcher *stacks = launcher_of_file(own);

    activation->launcher = launcher_of_process(program->after.items[0]);
    if (!activation->launcher || !stacks || stacks == activation->launcher)
        return;
    FOR_EACH (const struct choice, choice, &plan->choices)
        if (choice->side == FROM_HOST && choice->family == plan->mpi && !activation->host_launcher)
            activation->host_launcher = launcher_beside(choice->host->path, activation->launcher);
    activation->stack_launcher = activation->host_launcher ? path_resolve(own) : NULL;
}

void environment_plan_activation(struct plan *plan)
{
    FOR_EACH (const struct program, program, &plan->programs)
        if (!plan->activation.launcher)
            plan_launcher(plan, program);
    FOR_EACH (const struct choice, choice, &plan->choices) {
        if (!plan_replaces_a_copy(choice) ||
            family_stray_plugins(choice->name, choice->stack->path).count == 0)
            continue;
        plan->activation.misled = choice;
        if (strpbrk(choice->host->path, UNQUOTABLE))
            refuse_unquotable(plan, choice->host->path, "Give a link to its directory.");
    }
}
