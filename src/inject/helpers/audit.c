/*
 * An rtld-audit(7) module that redirects the loader's searches to a generation. With it a program
 * runs under an injection which is not installed, or in a stack that has no override directory.
 * It needs no library, not even libc, so that it works under any stack's loader. The loader calls
 * it with its lock held.
 */
#include <link.h>

#include "inject/helpers/freestanding.h"
#include "inject/helpers/protocol.h"

enum {
    PREFIX_DEPTH_LIMIT = 16 /* directories between an environment and its files */
};

/* Even a file that is cut short is followed by enough empty settings. */
static char file[AUDIT_SETTINGS_LIMIT + AUDIT_ITEMS + 2];
static char installed[AUDIT_INSTALLED_LIMIT] = AUDIT_PLACEHOLDER;
static const char *settings[AUDIT_ITEMS + 1];
static char program[PATH_MAX]; /* with links resolved */
static const char *argument_0 = "";
static bool active;

#define FOR_EACH_ITEM(item, kind)                                                                  \
    for (const char *(item) = next_item(settings[AUDIT_ITEMS], kind); item;                        \
         (item) = next_item(next_string(item), kind))

/* The text of the first item of that kind from `at` on, or NULL. */
static const char *next_item(const char *at, enum audit_item kind)
{
    for (; *at; at = next_string(at))
        if (*at == (char)kind)
            return at + 1;
    return NULL;
}

/* Valid until the next call. */
static const char *staged_path(const char *part, const char *name)
{
    static char path[PATH_MAX];

    return join(path, settings[AUDIT_STAGED], part, name);
}

static void leave_mark(const char *name)
{
    static char path[PATH_MAX];

    if (!*settings[AUDIT_MARKS])
        return;
    join(path, settings[AUDIT_MARKS], "/", name);

    const long fd =
        system_call(SYS_openat, AT_FDCWD, (long)path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0)
        system_call(SYS_close, fd, 0, 0, 0);
}

static void activate(void)
{
    if (!active)
        leave_mark(AUDIT_MARK_ACTIVE);
    active = true;
}

static bool is_installed_link(const char *path, bool in_override)
{
    static char target[PATH_MAX];
    const long length =
        system_call(SYS_readlinkat, AT_FDCWD, (long)path, (long)target, sizeof target - 1);

    target[length < 0 ? 0 : length] = '\0';
    return after(target, in_override ? STORE_CURRENT : settings[AUDIT_CURRENT]);
}

/* Redirects a name from DT_NEEDED or dlopen, before the loader searches for it. */
static const char *redirect_name(const char *name)
{
    const char *inside = after(name, settings[AUDIT_CURRENT]);

    if (inside && *inside == '/')
        return staged_path("", inside);
    if (!*settings[AUDIT_EVERYWHERE] || base_name(name) != name)
        return name;
    const char *staged = staged_path("/" GENERATION_OVERRIDE "/", name);
    return exists(staged) ? staged : name;
}

/* Redirects a path that the search is about to try. An installed injection's links are hidden. */
static const char *redirect_candidate(const char *path)
{
    const bool in_override = lies_in(path, settings[AUDIT_OVERRIDE], 0);
    const char *part = in_override ? "/" GENERATION_OVERRIDE "/" : "/" GENERATION_TRUSTED "/";
    const char *staged = staged_path(part, base_name(path));

    if (is_installed_link(path, in_override))
        return staged;
    return (in_override || lies_in(path, settings[AUDIT_TRUSTED], 0)) && exists(staged) ? staged
                                                                                        : path;
}

/* Whether `name` is a file of the library `soname`: libmpi.so, libmpi.so.40 or libmpi.so.40.3. */
static bool is_file_of(const char *name, const char *soname)
{
    const char *more = after(name, soname), *version = after(soname, name);

    if (more)
        return !*more || *more == '.';
    return version && *version == '.' && version - soname > 3 && after(version - 3, ".so");
}

/*
 * The injected library that `name` stands for, if the environment's copy of it is sought; or NULL.
 * A file of the environment may ask for the SONAME. Any program may come upon the environment's
 * copy through its RPATH, or open it by its path. A stub still gets the library that it stands for.
 */
static const char *library_of_environment(const char *name, const char *requester)
{
    const char *base = base_name(name);

    FOR_EACH_ITEM (soname, AUDIT_LIBRARY)
        if (is_file_of(base, soname) && !is_file_of(base_name(requester), soname) &&
            (base != name || is_equal(name, soname)) &&
            lies_in(base != name ? name : requester, settings[AUDIT_PREFIX], PREFIX_DEPTH_LIMIT))
            return soname;
    return NULL;
}

/* Returns `file`, which is empty if `path` cannot be read. */
static const char *read_settings(const char *path)
{
    const long fd = system_call(SYS_openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC, 0);
    long size = 0;

    if (fd < 0)
        return file;
    while (size < AUDIT_SETTINGS_LIMIT) {
        const long got =
            system_call(SYS_read, fd, (long)(file + size), AUDIT_SETTINGS_LIMIT - size, 0);
        if (got <= 0)
            break;
        size += got;
    }
    system_call(SYS_close, fd, 0, 0, 0);
    return file;
}

static const char *find_settings(char **environment)
{
    const char *own = installed;

    __asm__("" : "+r"(own)); /* the compiler must not assume that it still has its first value */
    if (*own == '/')         /* AUDIT_STAGED */
        return own;
    for (; environment && *environment; environment++) {
        const char *path = after(*environment, AUDIT_VARIABLE "=");
        if (path)
            return read_settings(path);
    }
    return file;
}

/* Under the stack's launcher, each rank of the host's MPI would be a job of its own. */
static void replace_launcher(char **argv, char **environment)
{
    static const char failure[] = "weft inject: cannot run the host's MPI launcher; see "
                                  "`weft inject check`\n";
    const char *launcher = settings[AUDIT_STACK_LAUNCHER];

    if (!is_equal(base_name(program), base_name(launcher)) || !is_same_file(program, launcher))
        return;
    argv[0] = (char *)settings[AUDIT_LAUNCHER_NAME];
    system_call(SYS_execve, (long)settings[AUDIT_HOST_LAUNCHER], (long)argv, (long)environment, 0);
    system_call(SYS_write, 2, (long)failure, sizeof failure - 1, 0);
    system_call(SYS_exit_group, 127, 0, 0, 0);
}

/* glibc gives constructors the arguments of main. */
__attribute__((constructor)) static void start(int argc, char **argv, char **environment)
{
    const char *at = find_settings(environment);

    for (size_t i = 0; i <= AUDIT_ITEMS; i++, at = next_string(at))
        settings[i] = at;
    active = *settings[AUDIT_CURRENT] && !next_item(settings[AUDIT_ITEMS], AUDIT_APP);
    system_call(SYS_readlinkat, AT_FDCWD, (long)"/proc/self/exe", (long)program,
                sizeof program - 1);
    if (argc > 0) {
        argument_0 = argv[0];
        replace_launcher(argv, environment);
    }
}

/* The calls below are the same in every version of the interface. */
unsigned int la_version(unsigned int version)
{
    return version;
}

static bool have_one_stem(const char *first, const char *second)
{
    for (; *first && *first != '.'; first++, second++)
        if (*first != *second)
            return false;
    return !*second || *second == '.';
}

/*
 * An installed module runs in every process of the user's, and its apps may be on a network file
 * system. So it looks at an app's file only if the names agree up to their first dots.
 */
static bool is_app(const char *path)
{
    FOR_EACH_ITEM (app, AUDIT_APP)
        if ((!*settings[AUDIT_PREFIX] || have_one_stem(base_name(path), base_name(app))) &&
            is_same_file(path, app))
            return true;
    return false;
}

unsigned int la_objopen(struct link_map *map, Lmid_t lmid, uintptr_t *cookie)
{
    const char *path = map->l_name;

    (void)lmid, (void)cookie;
    /* The program has no name. If the loader was started itself, only argv[0] tells which it is. */
    if (!active && (*path ? is_app(path) : is_app(program) || is_app(argument_0)))
        activate();
    FOR_EACH_ITEM (watched, AUDIT_WATCHED)
        if (active && is_equal(base_name(path), base_name(watched)) && is_same_file(path, watched))
            leave_mark(base_name(watched));
    return 0;
}

/* A cookie starts as its object's link map. */
char *la_objsearch(const char *name, uintptr_t *cookie, unsigned int flag)
{
    const char *requester = ((const struct link_map *)*cookie)->l_name;
    const char *library = library_of_environment(name, *requester ? requester : program);

    if (library) {
        activate();
        return (char *)staged_path("/" GENERATION_OVERRIDE "/", library);
    }
    if (!active)
        return (char *)name;
    if (is_equal(name, PROBE_NAME) && *settings[AUDIT_PROBE])
        return (char *)settings[AUDIT_PROBE];
    if (!*settings[AUDIT_STAGED])
        return (char *)name;
    return (char *)(flag == LA_SER_ORIG ? redirect_name(name) : redirect_candidate(name));
}
