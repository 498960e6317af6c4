#include "inject/common/path.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"

enum {
    LINK_LIMIT = 40 /* the kernel's */
};

static const char *image = "";

const char *path_folder(const char *path)
{
    const char *slash = strrchr(path, '/');

    if (!slash)
        return ".";
    return slash == path ? "/" : arena_format("%.*s", (int)(slash - path), path);
}

const char *path_join(const char *folder, const char *name)
{
    return arena_format("%s/%s", strcmp(folder, "/") == 0 ? "" : folder, name);
}

bool path_is_name(const char *name)
{
    return *name && strlen(name) <= NAME_MAX && !strchr(name, '/') && strcmp(name, ".") != 0 &&
           strcmp(name, "..") != 0 && text_is_printable(name);
}

void path_set_image(const char *folder)
{
    image = folder;
}

const char *path_image(const char *path)
{
    return path_is_at_or_within(path, image) ? image : "";
}

const char *path_to_open(const char *path)
{
    return *path_image(path) ? path_resolve(path) : path;
}

/* The same, for a call that does not follow the path's last link. */
static const char *link_to_open(const char *path)
{
    return *path_image(path) ? path_resolve_folder(path) : path;
}

static const char *parent_of(const char *folder)
{
    return strcmp(folder, image) == 0 ? folder : path_folder(folder);
}

static const char *read_link(const char *path)
{
    char target[PATH_MAX];
    const ssize_t length = readlink(path, target, sizeof target);

    return length < 0 ? NULL : arena_format("%.*s", (int)length, target);
}

const char *path_link_target(const char *path)
{
    return read_link(link_to_open(path));
}

static const char *start_of(const char *path)
{
    char here[PATH_MAX];

    return path[0] != '/' && getcwd(here, sizeof here) ? arena_format("%s", here) : "/";
}

const char *path_resolve(const char *path)
{
    const char *done = start_of(path);
    char *rest = arena_format("%s", path);
    int links = 0;

    for (const char *part; (part = strsep(&rest, "/"));) {
        if (!*part || strcmp(part, ".") == 0)
            continue;
        const char *next = strcmp(part, "..") == 0 ? parent_of(done) : path_join(done, part);
        const char *target = read_link(next);
        if (target && ++links > LINK_LIMIT && *path_image(next))
            return path_join(image, PATH_LOOP); /* or the kernel would follow it out */
        if (!target || links > LINK_LIMIT) {
            done = next;
            continue;
        }
        rest = arena_format("%s/%s", target, rest ? rest : "");
        if (target[0] == '/')
            done = *path_image(next) ? image : "/";
    }
    return done;
}

const char *path_resolve_folder(const char *path)
{
    return path_join(path_resolve(path_folder(path)), basename(path));
}

const char *path_absolute(const char *path)
{
    const struct list parts = list_split(path, "/");
    const char *done = start_of(path);

    FOR_EACH (const char, part, &parts) {
        if (strcmp(part, "..") == 0)
            done = parent_of(path_link_target(done) ? path_resolve(done) : done);
        else if (strcmp(part, ".") != 0)
            done = path_join(done, part);
    }
    return done;
}

bool path_exists(const char *path)
{
    struct stat status;

    return lstat(link_to_open(path), &status) == 0;
}

bool path_is_folder(const char *path)
{
    struct stat status;

    return stat(path_to_open(path), &status) == 0 && S_ISDIR(status.st_mode);
}

bool path_is_within(const char *path, const char *folder)
{
    const size_t length = strlen(folder);

    return strncmp(path, folder, length) == 0 && path[length] == '/';
}

bool path_is_at_or_within(const char *path, const char *folder)
{
    return strcmp(path, folder) == 0 || path_is_within(path, folder);
}

bool path_is_writable(const char *folder)
{
    while (!path_exists(folder) && strlen(folder) > 1)
        folder = path_folder(folder);
    return eaccess(path_join(folder, "."), W_OK | X_OK) == 0;
}

const char *path_private_part(const char *path)
{
    const char *const ways[] = {path_absolute(path), path_resolve(path)};
    struct stat status;

    for (size_t i = 0; i < COUNT_OF(ways); i++)
        for (const char *at = ways[i]; strlen(at) > 1; at = path_folder(at))
            if (stat(at, &status) == 0 &&
                !(status.st_mode & (S_ISDIR(status.st_mode) ? S_IXOTH : S_IROTH)))
                return at;
    return NULL;
}

struct list path_matches(const char *folder, const char *pattern)
{
    struct list paths = {0};
    struct dirent **entries;

    const int count = scandir(path_to_open(folder), &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        if (fnmatch(pattern, entries[i]->d_name, FNM_PERIOD) == 0)
            list_add(&paths, path_join(folder, entries[i]->d_name));
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
    return paths;
}

const char *path_find_program(const char *name)
{
    const char *search = getenv("PATH");
    const struct list folders = list_split(search ? search : "/usr/bin:/bin", ":");

    if (strchr(name, '/'))
        return name;
    FOR_EACH (const char, folder, &folders) {
        const char *path = path_join(folder, name);
        if (access(path, X_OK) == 0 && !path_is_folder(path))
            return path;
    }
    return NULL;
}

bool path_make_folder(const char *path)
{
    const mode_t mask = umask(0);
    const bool made = mkdir(path, 0755) == 0;

    umask(mask);
    return made || FAIL(false, "cannot make the directory %s: %m", path);
}

bool path_sync(const char *path)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    /* Some network file systems cannot sync a directory, and need not. */
    const bool synced = (fd >= 0 && (fsync(fd) == 0 || errno == EINVAL)) ||
                        FAIL(false, "cannot write %s: %m", path);

    if (fd >= 0)
        close(fd);
    return synced;
}
