/* The tables of configuration and devices. A path's last part is a shell pattern. */
#include "inject/container/host_files.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include "inject/common/path.h"

/* A relative path starts at the library's directory, which may be lib or lib/x86_64-linux-gnu. */
static const struct {
    const char *library, *paths;
} configuration[] = {
    {"libopen-pal.so.*",
     "/etc/openmpi /etc/openmpi-* ../etc/openmpi* ../share/openmpi ../../share/openmpi"},
    {"libmpi.so.12", "../opt/mpi/etc"}, /* Intel MPI's tuning */
    {"libpmix.so.*", "/etc/pmix* ../etc/pmix* ../share/pmix*"},
    {"libfabric.so.1", "/etc/libfabric.conf ../etc/libfabric.conf"},
    {"libucs.so.0", "/etc/ucx ../etc/ucx"},
    {"libibverbs.so.1", "/etc/libibverbs.d ../etc/libibverbs.d"},
    {"libnl-route-3.so.200", "/etc/libnl /etc/libnl-3"},
};

/* Verbs and EFA; Slingshot; Omni-Path and True Scale; and three ways to reach others' memory. */
static const char devices[] = "/dev/infiniband/* /dev/cxi[0-9]* /dev/hfi1* /dev/ipath* "
                              "/dev/xpmem /dev/knem /dev/gdrdrv";

static void add_matches(struct list *paths, const char *patterns, const char *folder)
{
    const struct list words = list_split(patterns, " ");

    FOR_EACH (const char, word, &words) {
        const char *pattern = word[0] == '/' ? word : path_absolute(path_join(folder, word));
        const struct list found = path_matches(path_folder(pattern), basename(pattern));
        FOR_EACH (const char, path, &found)
            if (path_exists(path_resolve(path)))
                list_add_new_text(paths, path);
    }
}

struct list host_files_configuration(const struct object *library)
{
    struct list paths = {0};

    for (size_t i = 0; library->elf->soname && i < COUNT_OF(configuration); i++) {
        if (fnmatch(configuration[i].library, library->elf->soname, 0) != 0)
            continue;
        add_matches(&paths, configuration[i].paths, path_folder(library->path));
        add_matches(&paths, configuration[i].paths, path_folder(path_resolve(library->path)));
    }
    return paths;
}

struct list host_files_devices(void)
{
    struct list paths = {0}, nodes = {0};
    struct stat status;

    add_matches(&paths, devices, "/");
    FOR_EACH (const char, path, &paths)
        if (lstat(path, &status) == 0 && S_ISCHR(status.st_mode))
            list_add(&nodes, path);
    return nodes;
}
