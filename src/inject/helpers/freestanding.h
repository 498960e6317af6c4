/* System calls, strings and paths for the audit module, which has no libc. Not thread-safe. */
#pragma once

#include <fcntl.h>
#include <linux/limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* A system call with no libc. Returns what the kernel does: a negative errno on failure. */
static inline long system_call(long number, long a, long b, long c, long d)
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

/* The rest of `text` if it starts with `start`, or NULL. */
static inline const char *after(const char *text, const char *start)
{
    while (*start)
        if (*text++ != *start++)
            return NULL;
    return text;
}

static inline const char *next_string(const char *text)
{
    while (*text++)
        continue;
    return text;
}

static inline bool is_equal(const char *first, const char *second)
{
    const char *rest = after(first, second);

    return rest && !*rest;
}

static inline const char *base_name(const char *path)
{
    const char *base = path;

    for (; *path; path++)
        if (*path == '/')
            base = path + 1;
    return base;
}

/* A path that is too long comes out empty, and so is not found. */
static inline const char *join(char path[PATH_MAX], const char *folder, const char *part,
                               const char *name)
{
    const char *const parts[] = {folder, part, name};
    size_t used = 0;

    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        for (const char *at = parts[i]; *at && used < PATH_MAX; at++)
            path[used++] = *at;
    path[used < PATH_MAX ? used : 0] = '\0';
    return path;
}

static inline bool exists(const char *path)
{
    return system_call(SYS_faccessat, AT_FDCWD, (long)path, F_OK, 0) == 0;
}

static inline bool is_same_file(const char *first, const char *second)
{
    static struct stat a, b;

    return system_call(SYS_newfstatat, AT_FDCWD, (long)first, (long)&a, 0) == 0 &&
           system_call(SYS_newfstatat, AT_FDCWD, (long)second, (long)&b, 0) == 0 &&
           a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

/* Whether `folder` holds `path`, at most `depth` directories further down. Links are followed. */
static inline bool lies_in(const char *path, const char *folder, size_t depth)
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
