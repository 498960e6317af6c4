/* Writes the stubs and the patched copies, and links them into override/ and trusted/. */
#include "inject/install/generation.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "inject/common/path.h"
#include "inject/common/store_paths.h"
#include "inject/common/subprocess.h"
#include "inject/elf/stub.h"
#include "inject/helpers/protocol.h"
#include "inject/install/activation.h"

enum {
    LIBRARY_MODE = 0755
};

/* Makes one kind of change in each call, because patchelf 0.14 corrupts names when given two. */
static bool run_patchelf(const char *path, const char *option, const struct list *values,
                         unsigned timeout_s)
{
    struct subprocess child = {.timeout_s = timeout_s};

    list_add(&child.words, "patchelf");
    if (!values)
        list_add(&child.words, option);
    for (size_t i = 0; values && i < values->count; i++) {
        list_add(&child.words, option);
        list_add(&child.words, values->items[i]);
    }
    list_add(&child.words, path);
    if (!subprocess_run(&child))
        return false;
    return child.status == 0 ||
           FAIL(false, "patchelf %s fails on %s: %s", option, path, subprocess_excerpt(&child));
}

static bool is_as_planned(const struct elf_file *written, const struct elf_file *expected)
{
    if (written->rpath || written->runpath || written->needed.count != expected->needed.count ||
        written->exports.count != expected->exports.count)
        return false;
    FOR_EACH (const char, name, &expected->needed)
        if (!list_has_text(&written->needed, name))
            return false;
    return true;
}

static bool patch(const char *path, const struct planned_file *file, unsigned timeout_s)
{
    const struct elf_file *source = file->source->elf;

    if ((source->rpath || source->runpath) &&
        !run_patchelf(path, "--remove-rpath", NULL, timeout_s))
        return false;
    if (file->added.count > 0 && !run_patchelf(path, "--add-needed", &file->added, timeout_s))
        return false;

    const struct elf_file *written = elf_file_open(path, NULL);
    if (!written)
        return FAIL_IN(false, "patchelf has spoiled the copy of %s", source->path);
    return is_as_planned(written, &file->elf) ||
           FAIL(false, "patchelf has not changed the copy of %s as it was told to", source->path);
}

/* A copy has the bytes that the planner read, even if the file has been replaced since. */
static bool write_file(const char *path, const struct planned_file *file)
{
    const struct elf_file *source = file->source->elf;

    if (plan_file_has_code(file))
        return file_replace(path, source->bytes, source->size, LIBRARY_MODE);
    return stub_write(path, &file->elf) &&
           (chmod(path, LIBRARY_MODE) == 0 || FAIL(false, "cannot write %s: %m", path));
}

static bool link_in(const char *folder, const char *part, const char *name)
{
    const char *path = path_join(path_join(folder, part), name);

    return symlink(store_file("..", name), path) == 0 || FAIL(false, "cannot write %s: %m", path);
}

static bool for_each_folder(const char *folder, bool (*action)(const char *path))
{
    return action(folder) && action(path_join(folder, GENERATION_FILES)) &&
           action(path_join(folder, GENERATION_OVERRIDE)) &&
           action(path_join(folder, GENERATION_TRUSTED));
}

static bool cannot_write(struct plan *plan)
{
    return findings_fail(&plan->findings, "unwritable",
                         "Check the space and the permissions there.");
}

static bool write_activation(struct plan *plan, const char *folder)
{
    const struct list files = activation_files(plan);

    FOR_EACH (const struct activation_file, file, &files) {
        const char *path = store_file(folder, file->name);
        if (!activation_write(plan, file, path))
            return false;
        if (!path_sync(path) || (file->folder && !link_in(folder, GENERATION_TRUSTED, file->name)))
            return cannot_write(plan);
    }
    return true;
}

bool generation_write(struct plan *plan, const char *folder, unsigned timeout_s)
{
    if (!for_each_folder(folder, path_make_folder))
        return cannot_write(plan);
    FOR_EACH (const struct planned_file, file, &plan->files) {
        const char *path = store_file(folder, file->name);
        if (!write_file(path, file))
            return cannot_write(plan);
        if (file->kind == PLANNED_COPY && !patch(path, file, timeout_s))
            return findings_fail(&plan->findings, "patchelf",
                                 "Install patchelf, or another version of it; --mode stub needs "
                                 "none.");
        if (!path_sync(path) ||
            (file->in_override && !link_in(folder, GENERATION_OVERRIDE, file->name)) ||
            (file->in_trusted && !link_in(folder, GENERATION_TRUSTED, file->name)))
            return cannot_write(plan);
    }
    return write_activation(plan, folder) &&
           (for_each_folder(folder, path_sync) || cannot_write(plan));
}
