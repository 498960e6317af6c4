/*
 * An rtld-audit(7) module that redirects the loader's searches to a staged generation, so that a
 * program runs under an injection which is not installed. It needs no library, not even libc, so
 * that it works under any stack's loader. The loader calls it with its lock held.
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

static char file[AUDIT_SETTINGS_LIMIT + 2];
static const char *settings[AUDIT_APPS + 1];
static bool active;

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

static const char *base_name(const char *path)
{
    const char *base = path;

    for (; *path; path++)
        if (*path == '/')
            base = path + 1;
    return base;
}

/* Valid until the next call. A path that is too long comes out empty, and so is not found. */
static const char *staged_path(const char *part, const char *name)
{
    static char path[PATH_MAX];
    const char *const parts[] = {settings[AUDIT_STAGED], part, name};
    size_t used = 0;

    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        for (const char *at = parts[i]; *at && used < sizeof path; at++)
            path[used++] = *at;
    path[used < sizeof path ? used : 0] = '\0';
    return path;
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

static bool lies_in(const char *path, const char *folder)
{
    static char own[PATH_MAX];
    const char *base = base_name(path);
    size_t used = 0;

    while (path < base && used < sizeof own - 1)
        own[used++] = *path++;
    own[used] = '\0';
    return *folder && is_same_file(own, folder);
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
    const bool in_override = lies_in(path, settings[AUDIT_OVERRIDE]);
    const char *part = in_override ? "/" GENERATION_OVERRIDE "/" : "/" GENERATION_TRUSTED "/";
    const char *staged = staged_path(part, base_name(path));

    if (is_installed_link(path, in_override))
        return staged;
    return (in_override || lies_in(path, settings[AUDIT_TRUSTED])) && exists(staged) ? staged
                                                                                     : path;
}

static void read_settings(const char *path)
{
    const long fd = system_call(SYS_openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC, 0);
    long size = 0;

    if (fd < 0)
        return;
    while (size < AUDIT_SETTINGS_LIMIT) {
        const long got =
            system_call(SYS_read, fd, (long)(file + size), AUDIT_SETTINGS_LIMIT - size, 0);
        if (got <= 0)
            break;
        size += got;
    }
    system_call(SYS_close, fd, 0, 0, 0);

    const char *at = file;
    for (size_t i = 0; i <= AUDIT_APPS; i++) {
        settings[i] = at;
        at = at < file + size ? next_string(at) : at;
    }
    active = size > 0 && !*settings[AUDIT_APPS];
}

/* glibc gives constructors the arguments of main. */
__attribute__((constructor)) static void start(int argc, char **argv, char **environment)
{
    (void)argc, (void)argv;
    for (; environment && *environment; environment++) {
        const char *path = after(*environment, AUDIT_VARIABLE "=");
        if (path)
            read_settings(path);
    }
}

/* The two calls below are the same in every version of the interface. */
unsigned int la_version(unsigned int version)
{
    return version;
}

unsigned int la_objopen(struct link_map *map, Lmid_t lmid, uintptr_t *cookie)
{
    const char *path = *map->l_name ? map->l_name : "/proc/self/exe";

    (void)lmid, (void)cookie;
    for (const char *app = settings[AUDIT_APPS]; app && *app && !active; app = next_string(app)) {
        if (!is_same_file(path, app))
            continue;
        active = true;
        const long fd = system_call(SYS_openat, AT_FDCWD, (long)settings[AUDIT_MARK],
                                    O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
        if (fd >= 0)
            system_call(SYS_close, fd, 0, 0, 0);
    }
    return 0;
}

char *la_objsearch(const char *name, uintptr_t *cookie, unsigned int flag)
{
    (void)cookie;
    if (!active)
        return (char *)name;

    const char *rest = after(name, PROBE_NAME);
    if (rest && !*rest)
        return (char *)settings[AUDIT_PROBE];
    if (!*settings[AUDIT_STAGED])
        return (char *)name;
    return (char *)(flag == LA_SER_ORIG ? redirect_name(name) : redirect_candidate(name));
}
