/*
 * The preloaded probe, installed as inject-witness.so. Preloaded into one of the stack's programs,
 * it opens plugins or joins an MPI job, reports what was loaded, and ends the process before main.
 * So testing a program needs neither a compiler nor the program's input.
 *
 * It is linked without libc, so its symbols have no versions and bind to whichever libc the stack
 * has. Call only functions that glibc 2.17 has under the same name.
 */
#include "inject/helpers/preload_probe.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <linux/limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "inject/helpers/protocol.h"

/* Newer headers would turn strtoul into a call that older libraries lack. */
unsigned long plain_strtoul(const char *text, char **end, int base) __asm__("strtoul");

_Noreturn void probe_die(const char *what, const char *detail)
{
    dprintf(STDERR_FILENO, "weft inject: %s %s\n", what, detail);
    _exit(EXIT_FAILURE);
}

static void report_line(size_t chain, const char *word, const char *text)
{
    dprintf(STDOUT_FILENO, "\n" PROBE_TAG "\t%zu\t%s\t%s\n", chain, word, text);
}

static int report_loaded(struct dl_phdr_info *object, size_t size, void *chain)
{
    (void)size;
    if (object->dlpi_name[0] == '/')
        report_line(*(const size_t *)chain, PROBE_LOADED, object->dlpi_name);
    return 0;
}

static _Noreturn void open_chain(size_t chain, char *paths)
{
    for (const char *path; (path = strsep(&paths, "\t\n")) && *path;)
        if (!dlopen(path, RTLD_NOW | RTLD_GLOBAL)) {
            report_line(chain, PROBE_FAILED, dlerror());
            _exit(EXIT_SUCCESS);
        }
    dl_iterate_phdr(report_loaded, &chain);
    report_line(chain, PROBE_DONE, "");
    _exit(EXIT_SUCCESS);
}

/* Each chain gets its own process, so that no plugin relies on what another has loaded. */
static void open_plugins(const char *list)
{
    FILE *file = fopen(list, "re");
    char *line = NULL;
    size_t capacity = 0;

    if (!file)
        probe_die("cannot open", list);
    for (size_t chain = 0; getdelim(&line, &capacity, '\n', file) > 0; chain++) {
        const pid_t child = fork();
        if (child == 0) {
            close(fileno(file)); /* or a plugin's exit() would move our place in it */
            open_chain(chain, line);
        }
        if (child < 0 || waitpid(child, NULL, 0) < 0)
            probe_die("cannot start a process for", line);
    }
}

/* Where to look for MPI: in the module that is to be opened, or else in the program. */
static void *open_module(void)
{
    const char *path = getenv(PROBE_MODULE_VARIABLE);
    void *module = path ? dlopen(path, RTLD_NOW) : RTLD_DEFAULT;

    if (path && !module)
        probe_die("cannot open", dlerror());
    return module;
}

static void *find(void *module, const char *symbol)
{
    void *address = dlsym(module, symbol);

    if (!address)
        probe_die("the program has no", symbol);
    return address;
}

static void leave_report(const char *folder, int size, int rank)
{
    const char *inherited = getenv(PROBE_INHERITED_VARIABLE);
    char buffer[PATH_MAX];

    snprintf(buffer, sizeof buffer, "%s/rank.XXXXXX", folder);
    const int report = mkstemp(buffer);
    const int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    if (report < 0 || maps < 0)
        probe_die("cannot write in", folder);
    dprintf(report, "%d %d\n", size, rank);
    if (inherited)
        dprintf(report, PROBE_INHERITED "\t%s\n", inherited);
    transports_report(report);
    for (ssize_t got; (got = read(maps, buffer, sizeof buffer)) > 0;)
        if (write(report, buffer, (size_t)got) != got)
            probe_die("cannot write in", folder);
    close(maps);
    close(report);
}

/* A communicator is a pointer in Open MPI and an int in MPICH. Both travel in one register. */
static _Noreturn void join_job(const char *folder, const char *world_name)
{
    void *module = open_module();
    int (*const init)(int *, char ***) = find(module, "MPI_Init");
    int (*const comm_size)(void *, int *) = find(module, "MPI_Comm_size");
    int (*const comm_rank)(void *, int *) = find(module, "MPI_Comm_rank");
    int (*const barrier)(void *) = find(module, "MPI_Barrier");
    int (*const finalize)(void) = find(module, "MPI_Finalize");
    void *world = (void *)plain_strtoul(world_name, NULL, 0);
    int size = 0, rank = 0;

    if (!world)
        world = find(module, world_name);
    if (init(NULL, NULL) || comm_size(world, &size) || comm_rank(world, &rank) || barrier(world))
        probe_die("MPI fails in", "its first calls");
    leave_report(folder, size, rank);
    if (finalize())
        probe_die("MPI fails in", "MPI_Finalize");
    /* Not _exit: newer MPICH disconnects from its launcher in an exit handler. */
    exit(EXIT_SUCCESS);
}

/* The constructors of the program's libraries have run by now: a preloaded one comes last. */
__attribute__((constructor)) static void take_over(void)
{
    const char *plugins = getenv(PROBE_PLUGINS_VARIABLE);
    const char *ranks = getenv(PROBE_RANKS_VARIABLE);
    const char *world = getenv(PROBE_WORLD_VARIABLE);

    /* An MPI that finds no launcher starts a daemon of its own, which must run as usual. */
    unsetenv("LD_PRELOAD");
    unsetenv("LD_AUDIT");
    if (plugins)
        open_plugins(plugins);
    else if (ranks && world)
        join_job(ranks, world);
    _exit(EXIT_SUCCESS);
}
