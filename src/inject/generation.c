/* Writes stubs, has patchelf patch copies, and links both into the directories that show them. */
#include "inject/generation.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "inject/child.h"
#include "inject/helpers/protocol.h"
#include "inject/path.h"
#include "inject/store.h"
#include "inject/stub.h"

enum {
    LIBRARY_MODE = 0755
};

/* One kind of change a call: patchelf 0.14 garbles names when it is given two. */
static bool run_patchelf(const char *path, const char *option, const struct list *values,
                         unsigned timeout_s)
{
    struct child child = {.timeout_s = timeout_s};

    list_add(&child.words, "patchelf");
    if (!values)
        list_add(&child.words, option);
    for (size_t i = 0; values && i < values->count; i++) {
        list_add(&child.words, option);
        list_add(&child.words, values->items[i]);
    }
    list_add(&child.words, path);
    if (!child_run(&child))
        return false;
    return child.status == 0 ||
           FAIL(false, "patchelf %s fails on %s: %s", option, path, child_excerpt(&child));
}

static bool is_as_planned(const struct image *written, const struct image *planned)
{
    if (written->rpath || written->runpath || written->needed.count != planned->needed.count ||
        written->exports.count != planned->exports.count)
        return false;
    FOR_EACH (const char, name, &planned->needed)
        if (!list_has_text(&written->needed, name))
            return false;
    return true;
}

static bool patch(const char *path, const struct piece *piece, unsigned timeout_s)
{
    const struct image *source = piece->source->image;

    if ((source->rpath || source->runpath) &&
        !run_patchelf(path, "--remove-rpath", NULL, timeout_s))
        return false;
    if (piece->added.count > 0 && !run_patchelf(path, "--add-needed", &piece->added, timeout_s))
        return false;

    const struct image *written = image_open(path, NULL);
    if (!written)
        return FAIL_IN(false, "patchelf has spoiled the copy of %s", source->path);
    return is_as_planned(written, &piece->image) ||
           FAIL(false, "patchelf has not changed the copy of %s as it was told to", source->path);
}

/* A copy is made from the bytes that were planned with, even if the file has been replaced since.
 */
static bool write_file(const char *path, const struct piece *piece)
{
    const struct image *source = piece->source->image;

    if (piece->kind == PIECE_COPY || piece->kind == PIECE_SHIM)
        return file_replace(path, source->bytes, source->size, LIBRARY_MODE);
    return stub_write(path, &piece->image) &&
           (chmod(path, LIBRARY_MODE) == 0 || FAIL(false, "cannot write %s: %m", path));
}

static bool show_in(const char *folder, const char *part, const struct piece *piece)
{
    const char *path = path_join(path_join(folder, part), piece->name);

    return symlink(store_file("..", piece->name), path) == 0 ||
           FAIL(false, "cannot write %s: %m", path);
}

static bool for_each_folder(const char *folder, bool (*action)(const char *path))
{
    return action(folder) && action(path_join(folder, GENERATION_FILES)) &&
           action(path_join(folder, GENERATION_INTO)) &&
           action(path_join(folder, GENERATION_TRUSTED));
}

static bool cannot_write(struct plan *plan)
{
    return findings_fail(&plan->findings, "unwritable",
                         "Check the space and the permissions there.");
}

bool generation_write(struct plan *plan, const char *folder, unsigned timeout_s)
{
    if (!for_each_folder(folder, store_make_folder))
        return cannot_write(plan);
    FOR_EACH (const struct piece, piece, &plan->pieces) {
        const char *path = store_file(folder, piece->name);
        if (!write_file(path, piece))
            return cannot_write(plan);
        if (piece->kind == PIECE_COPY && !patch(path, piece, timeout_s))
            return findings_fail(&plan->findings, "patchelf",
                                 "Install patchelf, or another version of it; --mode stub needs "
                                 "none.");
        if (!store_sync(path) || (piece->in_into && !show_in(folder, GENERATION_INTO, piece)) ||
            (piece->in_trusted && !show_in(folder, GENERATION_TRUSTED, piece)))
            return cannot_write(plan);
    }
    return for_each_folder(folder, store_sync) || cannot_write(plan);
}
