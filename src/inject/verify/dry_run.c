#include "inject/verify/dry_run.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/libdir.h"
#include "inject/common/path.h"
#include "inject/common/store_paths.h"
#include "inject/helpers/protocol.h"
#include "inject/install/activation.h"
#include "inject/install/audit_settings.h"

const char *dry_run_temporary_folder(struct list *findings)
{
    const char *parent = getenv("TMPDIR");
    const char *place = path_resolve(parent && *parent ? parent : "/tmp");
    char *folder = arena_format("%s/weft-inject.XXXXXX", place);

    if (mkdtemp(folder))
        return folder;
    findings_add(findings, ERROR, "unwritable", "Set TMPDIR to a directory of yours.",
                 "cannot write in %s: %m", place);
    return NULL;
}

static const char *settings_path(const struct dry_run *dry_run, enum dry_run_scope scope)
{
    return arena_format("%s/audit.%d", dry_run->scratch, (int)scope);
}

static const char *marks_folder(const struct dry_run *dry_run)
{
    return path_join(dry_run->scratch, "marks");
}

/* The file that a process must load to get the code that was chosen. */
static const char *watched_file(const struct dry_run *dry_run, const struct choice *choice)
{
    const struct object *code = choice->shimmed ? dry_run->plan->shim : plan_chosen(choice);

    FOR_EACH (const struct planned_file, file, &dry_run->plan->files)
        if (file->source->elf == code->elf && plan_file_has_code(file))
            return store_file(dry_run->staged, file->name);
    return code->path;
}

static bool write_settings(const struct dry_run *dry_run, enum dry_run_scope scope,
                           const char *probe)
{
    struct audit_options options = {
        .staged = scope == DRY_RUN_BASELINE ? dry_run->scratch : dry_run->staged,
        .selective = scope == DRY_RUN_APPS,
        .probe = probe,
        .marks = marks_folder(dry_run),
    };
    char *text = arena_alloc(AUDIT_SETTINGS_LIMIT);

    FOR_EACH (const struct choice, choice, &dry_run->plan->choices)
        if (options.selective && dry_run->staged && (choice->side == FROM_HOST || choice->shimmed))
            list_add(&options.watched, watched_file(dry_run, choice));

    const size_t size = audit_settings_encode(dry_run->plan, &options, text, AUDIT_SETTINGS_LIMIT);
    return size > 0 && file_replace(settings_path(dry_run, scope), text, size, 0644);
}

bool dry_run_prepare(struct dry_run *dry_run)
{
    struct list *findings = &dry_run->plan->findings;
    char *probe = arena_alloc(PATH_MAX);

    if (!libdir_find(LIBDIR_PRELOAD_PROBE, probe) || !elf_file_open(probe, NULL))
        return findings_fail(findings, "no-helper", libdir_remedy());

    const struct elf_file *module = audit_settings_module(dry_run->plan);
    if (!module)
        return false;
    dry_run->audit = module->path;
    if (strchr(dry_run->audit, ':'))
        return findings_add(findings, ERROR, "no-helper", "Install Weft under another name.",
                            "LD_AUDIT cannot name %s, which has a colon", dry_run->audit);
    if (!path_make_folder(marks_folder(dry_run)))
        return findings_fail(findings, "unwritable", NULL);
    for (enum dry_run_scope scope = DRY_RUN_ALL; scope <= DRY_RUN_BASELINE; scope++)
        if (!write_settings(dry_run, scope, probe))
            return findings_fail(findings, "unwritable", NULL);
    return true;
}

void dry_run_environment(const struct dry_run *dry_run, enum dry_run_scope scope,
                         struct list *variables)
{
    const struct plan *plan = dry_run->plan;
    /* What is installed in an environment takes effect through a module of its own. */
    const char *installed = plan->request.env && !dry_run->staged && scope != DRY_RUN_BASELINE
                                ? arena_format(":%s", store_file(plan->current, ACTIVATION_MODULE))
                                : "";

    list_add(variables, arena_format("LD_AUDIT=%s%s", dry_run->audit, installed));
    list_add(variables, arena_format(AUDIT_VARIABLE "=%s", settings_path(dry_run, scope)));
}

const char *dry_run_preload(const struct program *program)
{
    const struct object *libc = plan_stack_copy(program, "libc.so.6");

    /* dlopen moved into libc with glibc 2.34. */
    return libc && elf_file_defines(libc->elf, "dlopen") ? "LD_PRELOAD=" PROBE_NAME
                                                         : "LD_PRELOAD=" PROBE_NAME ":libdl.so.2";
}

bool dry_run_was_used(const struct dry_run *dry_run)
{
    return path_exists(path_join(marks_folder(dry_run), AUDIT_MARK_ACTIVE));
}

bool dry_run_has_loaded(const struct dry_run *dry_run, const struct choice *choice)
{
    return path_exists(path_join(marks_folder(dry_run), basename(watched_file(dry_run, choice))));
}

/* The loader reports the path that it meant to open, not the one that the audit module gave it. */
static const char *as_opened(const struct dry_run *dry_run, const char *path)
{
    const struct plan *plan = dry_run->plan;

    FOR_EACH (const struct planned_file, file, &plan->files) {
        if (!dry_run->staged || strcmp(file->name, basename(path)) != 0)
            continue;
        const char *folder = path_resolve(path_folder(path));
        if ((file->in_override && plan->into && strcmp(folder, plan->into) == 0) ||
            (file->in_trusted && strcmp(folder, plan->trusted) == 0))
            return store_file(dry_run->staged, file->name);
    }
    return path;
}

/* The model ignores glibc-hwcaps, so a library there counts as the plain build above it. */
static const char *plain_build(const char *path)
{
    const char *variant = strstr(path, "/glibc-hwcaps/");

    return variant ? arena_format("%.*s/%s", (int)(variant - path), path, basename(path)) : path;
}

struct list dry_run_files(const struct dry_run *dry_run, const struct list *paths)
{
    struct list elf_files = {0};

    FOR_EACH (const char, path, paths) {
        const struct elf_file *elf = elf_file_open(plain_build(as_opened(dry_run, path)), NULL);
        if (elf)
            list_add_new(&elf_files, elf);
    }
    return elf_files;
}

static bool is_ours(const struct dry_run *dry_run, const struct elf_file *elf)
{
    const char *into = dry_run->plan->into;

    return (into && path_is_within(elf->path, store_folder(into))) ||
           (dry_run->staged && path_is_within(elf->path, dry_run->staged));
}

static const char *find_wrong_library(const struct dry_run *dry_run, const struct list *elf_files)
{
    struct map real = {0};

    FOR_EACH (const struct elf_file, elf, elf_files) {
        if (!elf->soname || elf->exports.count == 0)
            continue;
        const struct choice *choice = plan_choice(dry_run->plan, elf->soname);
        const struct elf_file *duplicate = map_get(&real, elf->soname);
        if (duplicate)
            return arena_format("loads %s twice: %s and %s", elf->soname, duplicate->path,
                                elf->path);
        if (choice && choice->side == FROM_HOST && choice->host->elf != elf &&
            !is_ours(dry_run, elf))
            return arena_format("loads %s in place of %s", elf->path, choice->host->path);
        map_put(&real, elf->soname, elf);
    }

    const struct elf_file *fabric = map_get(&real, FAMILY_SHIMMED);
    if (dry_run->plan->request.shim && fabric && !map_get(&real, LIBDIR_SHIM))
        return arena_format("loads %s without the shim", fabric->path);
    return NULL;
}

static struct list expected_files(const struct dry_run *dry_run, const struct load_step *step)
{
    struct list elf_files = {0};

    for (; step; step = step->parent)
        FOR_EACH (const struct object, object, &step->objects) {
            const struct planned_file *file = plan_file_of(object);
            const struct elf_file *elf =
                file ? elf_file_open(store_file(dry_run->staged, file->name), NULL) : object->elf;
            if (elf && object->parent)
                list_add(&elf_files, elf);
        }
    return elf_files;
}

const char *dry_run_compare(const struct dry_run *dry_run, const struct load_step *step,
                            const struct list *elf_files, bool exactly)
{
    const char *wrong = find_wrong_library(dry_run, elf_files);

    if (wrong || !dry_run->staged)
        return wrong;

    const struct list expected = expected_files(dry_run, step);
    FOR_EACH (const struct elf_file, elf, elf_files)
        if (exactly && !list_has(&expected, elf))
            return arena_format("loads %s, which is not in the plan", elf->path);
    FOR_EACH (const struct elf_file, elf, &expected)
        if (!list_has(elf_files, elf) && elf != step->env->loader->elf)
            return arena_format("does not load %s", elf->path);
    return NULL;
}
