/* Reads the libraries and prefixes that the user named, then --from-host and --from-stack. */

#include <elf.h>
#include <string.h>

#include "base/libdir.h"
#include "inject/common/path.h"
#include "inject/plan/passes.h"

struct source_library {
    const char *name; /* under which the stack asks for it */
    const char *path;
    const struct elf_file *elf;
    const char *prefix; /* the prefix that it was found in; NULL if it was named itself */
};

static uint16_t machine_of(const struct plan *plan)
{
    return ((const struct program *)plan->programs.items[0])->elf->machine;
}

/* Prefers the SONAME link, which survives an upgrade, to the versioned file behind it. */
static const char *soname_path(const char *path, const struct elf_file *elf)
{
    const char *folders[] = {path_folder(path), path_folder(path_resolve(path))};

    for (size_t i = 0; elf->soname && i < COUNT_OF(folders); i++)
        if (elf_file_open(path_join(folders[i], elf->soname), NULL) == elf)
            return path_join(folders[i], elf->soname);
    return path;
}

static struct source_library *new_source(const char *path, const struct elf_file *elf)
{
    struct source_library *source = ARENA_NEW(struct source_library);

    source->name = elf->soname ? elf->soname : basename(path);
    source->path = soname_path(path, elf);
    source->elf = elf;
    return source;
}

static const struct source_library *find_source(const struct list *sources, const char *name)
{
    FOR_EACH (const struct source_library, source, sources)
        if (strcmp(source->name, name) == 0)
            return source;
    return NULL;
}

static const struct elf_file *open_library(struct plan *plan, const char *path)
{
    const struct elf_file *elf = elf_file_open(path, NULL);

    if (!elf)
        findings_fail(&plan->findings, "bad-file",
                      "Give a whole shared library of the host's, or the prefix that holds it; "
                      "reinstall it if it is damaged.");
    else if (elf->machine != machine_of(plan))
        findings_add(&plan->findings, ERROR, "wrong-machine",
                     "Give the library that was built for the stack's architecture.",
                     "%s is for %s, but the stack is for %s", path,
                     elf_file_machine_name(elf->machine), elf_file_machine_name(machine_of(plan)));
    else if (elf->interpreter && !elf->soname)
        findings_add(&plan->findings, ERROR, "bad-file", "Programs go after --app.",
                     "%s is a program, not a library", path);
    else
        return elf;
    return NULL;
}

/* Adds source number `index`, and puts its SONAME link in the request for `check` to use. */
static bool add_library(struct plan *plan, struct list *sources, size_t index)
{
    const char *given = plan->request.sources.items[index];
    const char *path = given[0] == '/' ? given : strchr(given, '=') + 1;
    const struct elf_file *elf = open_library(plan, path);

    if (!elf)
        return false;
    struct source_library *source = new_source(path, elf);
    if (path != given)
        source->name = arena_format("%.*s", (int)(path - given - 1), given);
    plan->request.sources.items[index] =
        arena_format("%.*s%s", (int)(path - given), given, source->path);

    const struct source_library *other = find_source(sources, source->name);
    if (other && other->elf != elf)
        return findings_add(&plan->findings, ERROR, "doubled", "Name one of them.",
                            "%s and %s are both %s", other->path, path, source->name);
    list_add(sources, source);
    return true;
}

static struct list folders_of(const struct plan *plan, const char *prefix)
{
    const char *multiarch =
        machine_of(plan) == EM_AARCH64 ? "lib/aarch64-linux-gnu" : "lib/x86_64-linux-gnu";
    const char *const names[] = {"lib64", multiarch, "lib", "lib/release", "."};
    struct list folders = {0};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (path_is_folder(path_join(prefix, names[i])))
            list_add(&folders, path_absolute(path_join(prefix, names[i])));
    return folders;
}

static bool is_wanted(const char *name)
{
    const struct family *family = family_of(name);

    return family && family->wanted && family_matches(family->public, name);
}

/*
 * The libraries to take from a prefix: those of the wanted families, such as MPI. If it has none,
 * and is not the system's prefix, they are those that the programs ask for.
 */
static struct list files_of(const struct plan *plan, const struct list *folders)
{
    struct list wanted = {0}, requested = {0};
    bool system = false;

    FOR_EACH (const char, folder, folders) {
        const struct list files = path_matches(folder, "*.so*");
        FOR_EACH (const char, path, &files) {
            system |= strcmp(basename(path), "libc.so.6") == 0;
            if (is_wanted(basename(path)))
                list_add(&wanted, path);
            else if (!system && plan_is_requested(plan, basename(path)))
                list_add(&requested, path);
        }
    }
    return wanted.count > 0 || system ? wanted : requested;
}

static bool add_prefix(struct plan *plan, struct list *sources, const char *prefix)
{
    const struct list folders = folders_of(plan, prefix), files = files_of(plan, &folders);
    const char *passed_over = NULL;
    bool any = false;

    FOR_EACH (const char, path, &files) {
        enum elf_file_failure failure = ELF_FILE_FOREIGN;
        const struct elf_file *elf = elf_file_open(path, &failure);
        if (elf ? elf->machine != machine_of(plan) : failure == ELF_FILE_FOREIGN) {
            passed_over = path;
            continue;
        }
        if (!open_library(plan, path))
            return false;
        struct source_library *source = new_source(path, elf);
        source->prefix = prefix;
        any = true;
        if (!find_source(sources, source->name))
            list_add(sources, source);
    }
    if (!any && passed_over)
        return open_library(plan, passed_over);
    return any ||
           findings_add(&plan->findings, ERROR, "unused",
                        "Give the prefix whose lib or lib64 holds the libraries, or name them.",
                        "%s holds no library that the programs load", prefix);
}

/* Models the host's loader on an imaginary program that needs all the sources. */
static bool load_on_host(struct plan *plan, const struct list *sources)
{
    struct model_env *env = ARENA_NEW(struct model_env);
    struct elf_file *program = ARENA_NEW(struct elf_file);

    env->loader = loader_of_host();
    if (!env->loader)
        return findings_fail(&plan->findings, "no-loader", NULL);
    FOR_EACH (const char, folder, &plan->request.host_path) {
        if (!path_is_folder(folder))
            return findings_add(&plan->findings, ERROR, "bad-directory",
                                "Give --host-path a directory of libraries.",
                                "%s is not a directory", folder);
        list_add(&env->library_path, folder);
    }
    program->machine = machine_of(plan);
    FOR_EACH (const struct source_library, source, sources) {
        list_add(&program->needed, source->path);
        list_add_new_text(&env->library_path, path_folder(source->path));
    }
    plan->host = model_start(env, program, "/");
    return true;
}

static bool refuse_libc(struct plan *plan, const char *name)
{
    return findings_add(&plan->findings, ERROR, "libc", "Leave it out.",
                        "%s is part of libc, which must match the stack's loader", name);
}

static bool take_source(struct plan *plan, const struct source_library *source)
{
    const struct object *host = model_find(plan->host, source->path);
    const struct family *family = family_of(source->name);
    const struct list names = family_aliases(source->name);
    bool requested = false;

    if (!host || (family && family->libc))
        return refuse_libc(plan, source->path);
    map_put(&plan->offered, source->name, host);
    FOR_EACH (const char, name, &names)
        requested |= plan_is_requested(plan, name);
    if (source->prefix && !requested)
        return true;

    struct choice *choice = choose_host(
        plan, source->name, host, source->prefix ? arena_format("in %s", source->prefix) : "named");
    choice->asked = true;
    choice->named = !source->prefix;
    return true;
}

/* An MPI of another ABI is an error if it was taken, and a warning if a prefix only holds it. */
static bool is_the_same_mpi(struct plan *plan, const struct list *sources)
{
    static const char remedy[] = "Inject an MPI of the stack's kind, or only libfabric or UCX.";

    FOR_EACH (const struct program, program, &plan->programs) {
        const struct family *mpi = plan_mpi_in(program->before.items[0]);
        if (!mpi || plan_has_moved(plan, mpi))
            continue;
        if (plan->mpi)
            return findings_add(&plan->findings, ERROR, "wrong-mpi", remedy,
                                "%s was built for %s, whose ABI is not that of %s", program->path,
                                mpi->name, plan->mpi->name);
        FOR_EACH (const struct source_library, source, sources) {
            const struct family *other = family_of(source->name);
            if (!other || !other->world || other == mpi || !source->prefix)
                continue;
            findings_add(&plan->findings, WARNING, "wrong-mpi", remedy,
                         "%s in %s is passed over: it is of %s, and the stack keeps its %s",
                         source->name, source->prefix, other->name, mpi->name);
            break;
        }
    }
    return true;
}

static bool keep_on_stack(struct plan *plan, const char *name)
{
    if (list_has_text(&plan->request.from_host, name))
        return findings_add(&plan->findings, ERROR, "overruled", "Drop one of the two.",
                            "%s is in both --from-host and --from-stack", name);

    struct choice *choice = choose_stack(plan, name, "--from-stack");
    if (!choice)
        return findings_add(&plan->findings, ERROR, "overruled",
                            "Give the whole name, as the plan's tree shows it.",
                            "--from-stack: the stack has no %s", name);
    choice->overruled = true;
    return true;
}

static bool force_from_host(struct plan *plan, const char *name)
{
    const struct family *family = family_of(name);

    if (family && family->libc)
        return refuse_libc(plan, name);

    const struct load_step *step = model_dlopen(plan->host, plan->host->objects.items[0], name);
    const struct object *host = model_find(step, name);
    if (!host || strchr(name, '/'))
        return findings_add(&plan->findings, ERROR, "overruled",
                            "Give the whole name with no directory, and that with --host-path.",
                            "--from-host: the host's loader finds no library named %s", name);
    struct choice *choice = choose_host(plan, name, host, "--from-host");
    choice->overruled = choice->in_override = true;
    return true;
}

static bool add_shim(struct plan *plan)
{
    char *path = arena_alloc(PATH_MAX);
    if (!libdir_find(LIBDIR_SHIM, path))
        return findings_fail(&plan->findings, "no-helper", libdir_remedy());

    const struct elf_file *elf = open_library(plan, path);
    struct object *shim = ARENA_NEW(struct object);
    *shim = (struct object){.elf = elf, .path = path, .name = basename(path)};
    plan->shim = shim;
    return elf != NULL;
}

bool sources_read(struct plan *plan)
{
    struct list sources = {0};

    for (size_t i = 0; i < plan->request.sources.count; i++)
        if (!path_is_folder(plan->request.sources.items[i]) && !add_library(plan, &sources, i))
            return false;
    FOR_EACH (const char, given, &plan->request.sources)
        if (path_is_folder(given) && !add_prefix(plan, &sources, given))
            return false;
    if (!load_on_host(plan, &sources))
        return false;

    FOR_EACH (const char, name, &plan->request.from_stack)
        if (!keep_on_stack(plan, name))
            return false;
    FOR_EACH (const struct source_library, source, &sources)
        if (!take_source(plan, source))
            return false;
    FOR_EACH (const char, name, &plan->request.from_host)
        if (!force_from_host(plan, name))
            return false;
    return is_the_same_mpi(plan, &sources) && (!plan->request.shim || add_shim(plan));
}
