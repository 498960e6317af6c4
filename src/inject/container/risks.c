/* The mounts apply to the whole image, so this looks beyond what the named programs load. */
#include "inject/container/passes.h"

#include <fts.h>
#include <string.h>

#include "inject/common/path.h"
#include "inject/loader/libc.h"

static void check_not_hidden(struct plan *plan, const struct program *program)
{
    if (model_mounted_at(&plan->mounts, program->path))
        findings_add(&plan->findings, ERROR, "in-the-way", "Move it elsewhere in the image.",
                     "%s would be hidden by the host's directory of that name", program->path);
}

/* Even if only a plugin loads it here, it would stop every program that used the image's copy. */
static void check_glibc(struct plan *plan, const struct choice *choice)
{
    const struct object *libc = plan_stack_copy(plan->programs.items[0], "libc.so.6");
    const char *versions = libc ? libc_too_old(libc->elf, choice->host->elf) : NULL;

    if (versions)
        findings_add(
            &plan->findings, ERROR, "glibc",
            arena_format("Build the image on a newer base, or give --from-stack %s.", choice->name),
            "%s cannot replace the image's copy under %s: %s", choice->host->path, libc->path,
            versions);
}

static bool is_other_copy(const struct plan *plan, const char *path)
{
    const struct choice *choice = plan_choice(plan, basename(path));

    if (!choice || choice->side != FROM_HOST || model_mounted_at(&plan->mounts, path))
        return false;
    const bool matters =
        choice->asked || (choice->family && family_matches(choice->family->public, choice->name));
    const struct elf_file *elf = matters ? elf_file_open(path, NULL) : NULL;
    return elf && elf->machine == choice->host->elf->machine;
}

/* An unpacked image does not say what its environment is, so any copy may be the one in use. */
static void find_other_copies(struct plan *plan)
{
    char *const roots[] = {arena_format("%s", plan->request.root), NULL};
    FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT | FTS_XDEV, NULL);
    struct list folders = {0}, names = {0};

    if (!walk) {
        findings_add(&plan->findings, ERROR, "bad-directory", NULL, "cannot read %s: %m", roots[0]);
        return;
    }
    for (const FTSENT *entry; (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_D || entry->fts_info == FTS_DP)
            continue;
        if (is_other_copy(plan, entry->fts_path)) {
            list_add_new_text(&folders, path_folder(entry->fts_path + strlen(roots[0])));
            list_add_new_text(&names, arena_format("%s", entry->fts_name));
        }
    }
    fts_close(walk);
    if (names.count > 0)
        findings_add(&plan->findings, WARNING, "other-copy",
                     "If the image sets LD_LIBRARY_PATH, give its value with --library-path. If "
                     "another program uses them, add it with --app.",
                     "the image has copies of %s in %s, which stay as they are",
                     list_summary(&names), list_summary(&folders));
}

void image_check_mounts(struct plan *plan)
{
    FOR_EACH (const struct program, program, &plan->programs)
        check_not_hidden(plan, program);
    FOR_EACH (const struct choice, choice, &plan->choices)
        if (choice->side == FROM_HOST && choice->stack)
            check_glibc(plan, choice);
    find_other_copies(plan);
}
