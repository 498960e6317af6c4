/*
 * An rtld-audit(7) module that redirects the loader's searches to a generation. With it a program
 * runs under an injection which is not installed, or in a stack that has no override directory.
 * It needs no library, not even libc, so that it works under any stack's loader. The loader calls
 * it with its lock held.
 */
#include <fcntl.h>
#include <link.h>
#include <linux/limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "inject/helpers/protocol.h"

/* A system call with no libc. Returns what the kernel does: a negative errno on failure. */
static long system_call(long number, long a, long b, long c, long d)
{
#if defined(__x86_64__)
    register long r10 __asm__("r10") = d;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10)
                     : "rcx", "r11", "memory");
    return number;
#elif defined(__aarch64__)
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
    return x0;
#else
#error "Weft is for x86-64 and aarch64"
#endif
}

enum {
    PREFIX_DEPTH_LIMIT = 16 /* directories between an environment and its files */
};

static char
    file[AUDIT_SETTINGS_LIMIT + AUDIT_ITEMS + 2]; /* even a cut one ends in empty settings */
static char installed[AUDIT_INSTALLED_LIMIT] = AUDIT_PLACEHOLDER;
static const char *settings[AUDIT_ITEMS + 1];
static char program[PATH_MAX]; /* with links resolved */
static const char *argument_0 = "";
static bool active;

#define FOR_EACH_ITEM(item, kind)                                                                  \
    for (const char *item = next_item(settings[AUDIT_ITEMS], kind); item;                          \
         item = next_item(next_string(item), kind))

/* The rest of `text` if it starts with `start`, or NULL. */
static const char *after(const char *text, const char *start)
{
    while (*start)
        if (*text++ != *start++)
            return NULL;
    return text;
}

static const char *next_string(const char *text)
{
    while (*text++)
        continue;
    return text;
}

static bool is_equal(const char *first, const char *second)
{
    const char *rest = after(first, second);

    return rest && !*rest;
}

/* The text of the first item of that kind from `at` on, or NULL. */
static const char *next_item(const char *at, enum audit_item kind)
{
    for (; *at; at = next_string(at))
        if (*at == (char)kind)
            return at + 1;
    return NULL;
}

static const char *base_name(const char *path)
{
    const char *base = path;

    for (; *path; path++)
        if (*path == '/')
            base = path + 1;
    return base;
}

/* A path that is too long comes out empty, and so is not found. */
static const char *join(char path[PATH_MAX], const char *folder, const char *part, const char *name)
{
    const char *const parts[] = {folder, part, name};
    size_t used = 0;

    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        for (const char *at = parts[i]; *at && used < PATH_MAX; at++)
            path[used++] = *at;
    path[used < PATH_MAX ? used : 0] = '\0';
    return path;
}

/* Valid until the next call. */
static const char *staged_path(const char *part, const char *name)
{
    static char path[PATH_MAX];

    return join(path, settings[AUDIT_STAGED], part, name);
}

static bool exists(const char *path)
{
    return system_call(SYS_faccessat, AT_FDCWD, (long)path, F_OK, 0) == 0;
}

static bool is_same_file(const char *first, const char *second)
{
    static struct stat a, b;

    return system_call(SYS_newfstatat, AT_FDCWD, (long)first, (long)&a, 0) == 0 &&
           system_call(SYS_newfstatat, AT_FDCWD, (long)second, (long)&b, 0) == 0 &&
           a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

/* Whether `folder` holds `path`, at most `depth` directories further down. Links are followed. */
static bool lies_in(const char *path, const char *folder, size_t depth)
{
    static char own[PATH_MAX];
    const char *base = base_name(path);
    size_t used = 0;

    while (path < base && used < sizeof own - 1)
        own[used++] = *path++;
    for (size_t level = 0; *folder && used > 0 && level <= depth; level++) {
        own[used] = '\0';
        if (is_same_file(own, folder))
            return true;
        for (const char *up = "../"; *up && used < sizeof own - 1; up++)
            own[used++] = *up;
    }
    return false;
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
 * copy through its RPATH, or open it by its path. A stub that asks for its own library is left to.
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
