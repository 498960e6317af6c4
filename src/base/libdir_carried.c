/*
 * libdir_find for the portable build, which is one file. It carries the libraries, and unpacks each
 * when it is first needed, since the loader of another program can only be given a path.
 *
 * The folder is named after a hash of the libraries. So a path always means the same bytes, on
 * every node that shares it, and a new build never changes a file that a running job has loaded.
 */
#include "base/libdir.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/embed.h"
#include "base/error.h"
#include "base/file.h"
#include "base/hash.h"

EMBED(carried_shim, LIBDIR_SHIM);
EMBED(carried_audit, LIBDIR_AUDIT);
EMBED(carried_probe, LIBDIR_PRELOAD_PROBE);

static const struct carried {
    const char *name, *start, *end;
} libraries[] = {
    {LIBDIR_SHIM, carried_shim, carried_shim_end},
    {LIBDIR_AUDIT, carried_audit, carried_audit_end},
    {LIBDIR_PRELOAD_PROBE, carried_probe, carried_probe_end},
};

static size_t size_of(const struct carried *library)
{
    return (size_t)(library->end - library->start);
}

/* The home folder is the default because a cluster's nodes share it, unlike /tmp. */
static bool choose_folder(char folder[PATH_MAX])
{
    const char *chosen = getenv("WEFT_LIBDIR"), *home = getenv("HOME"), *below = "";
    uint64_t hash = HASH_START;

    if (!chosen || !*chosen) {
        const struct passwd *user = home && *home ? NULL : getpwuid(geteuid());
        chosen = user ? user->pw_dir : home;
        below = "/.local/lib/weft";
    }
    if (!chosen || !*chosen)
        return FAIL(false, "this user has no home folder");
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        hash = hash_more(hash, libraries[i].start, size_of(&libraries[i]));
    return snprintf(folder, PATH_MAX, "%s%s/" WEFT_VERSION "-%016" PRIx64, chosen, below, hash) <
               PATH_MAX - NAME_MAX ||
           FAIL(false, "the folder's path is too long");
}

static bool make_folders(char *path)
{
    for (char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        const char next = *end;
        *end = '\0';
        const bool there = mkdir(path, 0755) == 0 || errno == EEXIST || access(path, F_OK) == 0 ||
                           FAIL(false, "cannot make %s: %m", path);
        *end = next;
        if (!there)
            return false;
    }
    return true;
}

/* Whoever can change the folder's files can run code in this user's programs. */
static bool is_fit(const char *folder)
{
    struct stat status;
    struct statvfs mount;

    if (lstat(folder, &status) != 0 || statvfs(folder, &mount) != 0)
        return FAIL(false, "cannot use %s: %m", folder);
    if ((status.st_uid != geteuid() && status.st_uid != 0) || (status.st_mode & 022))
        return FAIL(false, "another user can write in %s", folder);
    return !(mount.f_flag & ST_NOEXEC) || FAIL(false, "%s is mounted with noexec", folder);
}

static bool is_unpacked(const struct carried *library, const char *path)
{
    size_t size;
    char *bytes = file_read(path, size_of(library), &size);
    const bool same = bytes && size == size_of(library) && memcmp(bytes, library->start, size) == 0;

    free(bytes);
    return same;
}

/*
 * Ranks that start together all get here. The first to link its draft wins, and only a damaged file
 * is replaced: on NFS, replacing a file kills the processes that have it mapped on other nodes.
 */
static bool unpack(const struct carried *library, const char *path)
{
    char draft[PATH_MAX + 8];

    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    const int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return FAIL(false, "cannot write %s: %m", path);

    const bool done =
        (file_write_all(fd, library->start, size_of(library)) && fchmod(fd, 0755) == 0 &&
         fsync(fd) == 0 &&
         (link(draft, path) == 0 || is_unpacked(library, path) || rename(draft, path) == 0)) ||
        FAIL(false, "cannot write %s: %m", path);
    close(fd);
    unlink(draft);
    return done;
}

static bool provide(const struct carried *library, char path[PATH_MAX])
{
    char folder[PATH_MAX], file[2 * PATH_MAX];

    if (!choose_folder(folder) || !make_folders(folder) || !is_fit(folder))
        return false;
    snprintf(file, sizeof file, "%s/%s", folder, basename(library->name));
    return (is_unpacked(library, file) || unpack(library, file)) &&
           (realpath(file, path) || FAIL(false, "cannot use %s: %m", file));
}

bool libdir_find(const char *name, char path[PATH_MAX])
{
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        if (strcmp(name, libraries[i].name) == 0)
            return provide(&libraries[i], path) ||
                   FAIL_IN(false, "cannot unpack %s (WEFT_LIBDIR can name another folder)",
                           basename(name));
    return FAIL(false, "this build does not carry %s", name);
}

const char *libdir_remedy(void)
{
    return "Use a directory of yours that all nodes share.";
}
