#include "inject/plan/launcher.h"

#include <fnmatch.h>

#include "inject/common/path.h"

enum {
    LIBRARY_DEPTH_LIMIT = 2 /* as in PREFIX/lib/x86_64-linux-gnu */
};

static const struct mpi_launcher *launcher_for(const struct list *sonames)
{
    for (const struct mpi_launcher *launcher = family_launchers; launcher->name; launcher++)
        FOR_EACH (const char, soname, sonames)
            if (fnmatch(launcher->library, soname, 0) == 0)
                return launcher;
    return NULL;
}

const struct mpi_launcher *launcher_of_process(const struct load_step *start)
{
    struct list sonames = {0};

    FOR_EACH (const struct object, object, &start->objects)
        if (object->elf->soname && plan_real(object))
            list_add(&sonames, object->elf->soname);
    return launcher_for(&sonames);
}

const struct mpi_launcher *launcher_of_file(const char *path)
{
    const struct elf_file *elf = elf_file_open(path, NULL);
    const char *real = path_resolve(path);
    const struct mpi_launcher *launcher;

    for (launcher = family_launchers; launcher->name; launcher++)
        if (fnmatch(launcher->program, basename(real), 0) == 0)
            return launcher;
    launcher = elf ? launcher_for(&elf->needed) : NULL;
    if (launcher || !elf)
        return launcher;
    for (launcher = family_launchers; launcher->name; launcher++)
        if (path_matches(path_folder(real), launcher->program).count > 0)
            return launcher;
    return NULL;
}

/* A plain mpirun comes last, because a system with several MPIs may point it at another later. */
const char *launcher_beside(const char *path, const struct mpi_launcher *kind)
{
    const char *prefix = path_folder(path_absolute(path));

    for (int depth = 0; depth < LIBRARY_DEPTH_LIMIT; depth++) {
        prefix = path_folder(prefix);
        const struct list programs = path_matches(path_join(prefix, "bin"), "mpirun*");
        for (size_t i = programs.count; i-- > 0;)
            if (launcher_of_file(programs.items[i]) == kind)
                return programs.items[i];
    }
    return NULL;
}
