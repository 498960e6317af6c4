/*
 * A library to preload, which reports on stderr what mxl-k8s would see of a program. That takes a
 * failed call on a flow's absolute path as a reader's request, and an open of `data` for writing as
 * the arrival of a writer.
 */
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int report_failure(const char *path, int result)
{
    if (result < 0 && errno == ENOENT && fnmatch("/*.mxl-flow*", path, 0) == 0) {
        dprintf(STDERR_FILENO, "spy: request %s\n", path);
        errno = ENOENT;
    }
    return result;
}

static int open_and_report(int folder, const char *path, int flags, va_list more)
{
    const mode_t mode = flags & O_CREAT ? va_arg(more, mode_t) : 0;
    const int fd = (int)syscall(SYS_openat, folder, path, flags, mode);

    if (fd >= 0 && !(flags & O_CREAT) && (flags & O_ACCMODE) != O_RDONLY &&
        fnmatch("/*.mxl-flow/data", path, 0) == 0)
        dprintf(STDERR_FILENO, "spy: writer %s\n", path);
    return report_failure(path, fd);
}

int open(const char *path, int flags, ...)
{
    va_list more;

    va_start(more, flags);
    const int fd = open_and_report(AT_FDCWD, path, flags, more);
    va_end(more);
    return fd;
}

int openat(int folder, const char *path, int flags, ...)
{
    va_list more;

    va_start(more, flags);
    const int fd = open_and_report(folder, path, flags, more);
    va_end(more);
    return fd;
}

int access(const char *path, int mode)
{
    return report_failure(path, faccessat(AT_FDCWD, path, mode, 0));
}

int stat(const char *path, struct stat *status)
{
    return report_failure(path, fstatat(AT_FDCWD, path, status, 0));
}

int lstat(const char *path, struct stat *status)
{
    return report_failure(path, fstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW));
}
