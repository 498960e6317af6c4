/*
 * The tables of known libraries. To support another, add a row to `families`. Add rows to
 * `plugins`, `aliases` and `family_launchers` if it has plugins, other names or a launcher. No
 * other file needs to change.
 */
#include "inject/plan/families.h"

#include <fnmatch.h>
#include <string.h>

#include "inject/common/path.h"
#include "inject/helpers/protocol.h"

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static const char mpich_selection[] =
    "MPIR_CVAR_CH4_NETMOD=ofi or =ucx for MPICH, or I_MPI_FABRICS=ofi for Intel MPI";

static const struct family families[] = {
    {
        .name = "glibc",
        .public = NAMES("libc.so.6", "ld-linux*.so.*", "ld64.so.*", "libm.so.6", "libmvec.so.1",
                        "libpthread.so.0", "libdl.so.2", "librt.so.1", "libutil.so.1",
                        "libresolv.so.2", "libanl.so.1", "libnsl.so.1", "libBrokenLocale.so.1"),
        .libc = true,
    },
    {
        .name = "Open MPI",
        .public = NAMES("libmpi.so.[2-9]0", "libmpi_mpifh.so.*", "libmpi_usempi*.so.*",
                        "libmpi_cxx.so.*", "libmpi_java.so.*", "liboshmem.so.*"),
        .internal = NAMES("libopen-pal.so.*", "libopen-rte.so.*", "libmca_common_*.so.*",
                          "libompitrace.so.*"),
        .api = NAMES("MPI_*", "mpi_*_", "shmem_*"),
        .variables = NAMES("OPAL_PREFIX", "OPAL_LIBDIR", "OPAL_PKGLIBDIR",
                           "OMPI_MCA_mca_base_component_path"),
        .wanted = true,
        .exports_folder = true,
        .tools = NAMES("ompi_info", "oshmem_info", "ompi-*"),
        .world = "ompi_mpi_comm_world",
        .selection = "`--mca pml cm --mca mtl ofi` or `--mca pml ucx`",
    },
    {
        .name = "MPICH",
        .public = NAMES("libmpi.so.12", "libmpifort.so.12", "libmpicxx.so.12", "libmpich*.so.12",
                        "libmpi_cray.so.12", "libmpifort_cray.so.12", "libmpi_gnu*.so.12",
                        "libmpifort_gnu*.so.12"),
        .api = NAMES("MPI_*", "mpi_*_"),
        .variables = NAMES("I_MPI_ROOT"),
        .wanted = true,
        .tools = NAMES("mpichversion", "mpivars", "impi_info"),
        .world = "0x44000000",
        .selection = mpich_selection,
    },
    {
        .name = "standard-ABI MPI",
        .public = NAMES("libmpi_abi.so.*"),
        .api = NAMES("MPI_*"),
        .variables = NAMES("I_MPI_ROOT"),
        .wanted = true,
        .world = "0x101",
        .selection = mpich_selection,
    },
    {
        .name = PROBE_LIBFABRIC,
        .public = NAMES("libfabric.so.1"),
        .api = NAMES("fi_*"),
        .variables = NAMES("FI_PROVIDER_PATH"),
        .transport = true,
        .tools = NAMES("fi_*"),
        .wanted = true,
    },
    {
        .name = PROBE_UCX,
        .public = NAMES("libucp.so.0", "libuct.so.0", "libucs.so.0", "libucm.so.0"),
        .internal = NAMES("libuc[mst]_*.so.0"),
        .api = NAMES("ucp_*"),
        .variables = NAMES("UCX_MODULE_DIR"),
        .transport = true,
        .tools = NAMES("ucx_*", "io_demo"),
        .wanted = true,
    },
    {
        .name = "rdma-core",
        .public = NAMES("libibverbs.so.1", "librdmacm.so.1"),
        .internal =
            NAMES("libefa.so.1", "libmlx[45].so.1", "libmana.so.1", "libhns.so.1", "libionic.so.1"),
        .api = NAMES("ibv_*", "rdma_*"),
    },
    {
        .name = "PMIx",
        .public = NAMES("libpmix.so.*"),
        .api = NAMES("PMIx_*"),
        .variables = NAMES("PMIX_PREFIX", "PMIX_INSTALL_PREFIX"),
    },
    {
        .name = "libnl",
        .internal = NAMES("libnl-3.so.200", "libnl-*-3.so.200"),
        .api = NAMES("nl_*", "rtnl_*"),
    },
    {
        .name = "libevent",
        .internal = NAMES("libevent-*.so.*", "libevent_*.so.*"),
        .api = NAMES("event_*"),
    },
    {
        .name = "MXL",
        .public = NAMES("libmxl.so.*", "libmxl-fabrics.so.*"),
        .internal = NAMES("libmxl-common.so*"),
        .api = NAMES("mxl[A-Z]*"),
        .wanted = true,
    },
};

/* A vendor's name, and the names that programs may ask for instead. */
static const struct {
    const char *const *shipped, *const *asked;
} aliases[] = {
    {NAMES("libmpi.so.12", "libmpich.so.12", "libmpi_cray.so.12", "libmpi_gnu*.so.12"),
     NAMES("libmpi.so.12", "libmpich.so.12")},
    {NAMES("libmpifort.so.12", "libmpichfort.so.12", "libmpifort_*.so.12"),
     NAMES("libmpifort.so.12", "libmpichfort.so.12")},
    {NAMES("libmpicxx.so.12", "libmpichcxx.so.12"), NAMES("libmpicxx.so.12", "libmpichcxx.so.12")},
};

/* Where plugins lie, seen from the directory of the library that opens them. */
struct plugin_place {
    const char *opener;
    const char *const *files;
};

static const struct plugin_place plugins[] = {
    {"libopen-pal.so.*",
     NAMES("openmpi/mca_*.so", "openmpi3/mca_*.so", "openmpi/lib/openmpi3/mca_*.so")},
    {"mca_pmix_pmix*.so", NAMES("../pmix/mca_*.so")},
    {"libpmix.so.*", NAMES("pmix/*mca_*.so")},
    {"libfabric.so.1", NAMES("libfabric/lib*-fi.so")},
    {"libuct.so.0", NAMES("ucx/libuct_*.so.0")},
    {"libucs.so.0", NAMES("ucx/libucs_*.so.0")},
    {"libucm.so.0", NAMES("ucx/libucm_*.so.0")},
    {"libucc.so.1", NAMES("ucc/libucc_*.so")},
    {"libibverbs.so.1", NAMES("libibverbs/lib*-rdmav*.so", "lib*-rdmav*.so")},
};

/* Where Intel MPI keeps libfabric's providers: in conda's package, and in oneAPI. */
static const struct plugin_place stray_plugins[] = {
    {"libfabric.so.1", NAMES("lib*-fi.so", "prov/lib*-fi.so")},
};

/* Libraries that some builds of `opener` pass to dlopen, where others have a DT_NEEDED entry. */
static const struct {
    const char *opener, *name;
} opened_by_name[] = {
    {"libmpi*.so.*", "libfabric.so.1"},
};

const struct mpi_launcher family_launchers[] = {
    {"Open MPI 4's mpirun", "libopen-rte.so.*", "orterun", "OMPI_MCA_mca_base_envar_file_prefix",
     NULL},
    {"Open MPI 5's mpirun", "libopen-pal.so.*", "prte*", "PMIX_MCA_pmdl_ompi_include_envars",
     "OMPI_*,OPAL_*"},
    {"Hydra", "libmpi*.so.12", "mpiexec.hydra", NULL, NULL},
    {0},
};

bool family_matches(const char *const *patterns, const char *name)
{
    for (; patterns && *patterns; patterns++)
        if (fnmatch(*patterns, name, 0) == 0)
            return true;
    return false;
}

const struct family *family_of(const char *soname)
{
    for (size_t i = 0; soname && i < COUNT_OF(families); i++)
        if (family_matches(families[i].public, soname) ||
            family_matches(families[i].internal, soname))
            return &families[i];
    return NULL;
}

/* Cached, because the system's library directory is large and is listed many times. */
static const struct list *listing_of(const char *folder)
{
    static struct map known;
    struct list *paths = map_get(&known, folder);

    if (!paths) {
        paths = ARENA_NEW(struct list);
        *paths = path_matches(path_absolute(folder), "*.so*");
        map_put(&known, folder, paths);
    }
    return paths;
}

struct list family_files(const char *const *patterns, const char *folder)
{
    struct list files = {0};

    for (; patterns && *patterns; patterns++) {
        const struct list *paths = listing_of(path_join(folder, path_folder(*patterns)));
        FOR_EACH (const char, path, paths)
            if (fnmatch(basename(*patterns), basename(path), 0) == 0)
                list_add(&files, path);
    }
    return files;
}

struct list family_aliases(const char *soname)
{
    struct list names = {0};

    list_add(&names, soname);
    for (size_t i = 0; i < COUNT_OF(aliases); i++)
        if (family_matches(aliases[i].shipped, soname))
            for (const char *const *name = aliases[i].asked; *name; name++)
                list_add_new_text(&names, *name);
    return names;
}

static struct list plugins_in(const struct plugin_place *places, size_t count, const char *soname,
                              const char *path)
{
    const char *name = soname ? soname : basename(path);

    for (size_t i = 0; i < count; i++) {
        if (fnmatch(places[i].opener, name, 0) != 0)
            continue;
        const struct list files = family_files(places[i].files, path_folder(path));
        return files.count > 0 ? files
                               : family_files(places[i].files, path_folder(path_resolve(path)));
    }
    return (struct list){0};
}

struct list family_plugins(const char *soname, const char *path)
{
    return plugins_in(plugins, COUNT_OF(plugins), soname, path);
}

const char *family_plugin_folder(const char *soname, const char *path)
{
    const struct list files = family_plugins(soname, path);

    if (files.count > 0)
        return path_folder(files.items[0]);
    for (size_t i = 0; i < COUNT_OF(plugins); i++)
        if (fnmatch(plugins[i].opener, soname, 0) == 0)
            return path_join(path_folder(path), path_folder(plugins[i].files[0]));
    return NULL;
}

struct list family_stray_plugins(const char *soname, const char *path)
{
    return plugins_in(stray_plugins, COUNT_OF(stray_plugins), soname, path);
}

/* Cached, because an MPI library can be large, and each round of planning asks again. */
struct list family_opened_by_name(const struct elf_file *elf)
{
    static struct map known;
    struct list *names = map_get(&known, elf->path);

    if (names)
        return *names;
    names = ARENA_NEW(struct list);
    map_put(&known, elf->path, names);
    for (size_t i = 0; elf->soname && i < COUNT_OF(opened_by_name); i++) {
        const char *name = opened_by_name[i].name;
        if (fnmatch(opened_by_name[i].opener, elf->soname, 0) == 0 &&
            !list_has_text(&elf->needed, name) &&
            memmem(elf->bytes, elf->size, name, strlen(name) + 1))
            list_add(names, name);
    }
    return *names;
}
