#include "service/route_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/json.h"
#include "base/json_fields.h"

#define NAME "routes.json"

enum {
    STATE_VERSION = 1
};

bool route_file_lock(const struct route_file *file)
{
    return !*file->path || flock(file->folder, LOCK_EX | LOCK_NB) == 0 ||
           FAIL(false, "another process is changing %s; try again", file->path);
}

void route_file_unlock(const struct route_file *file)
{
    if (*file->path)
        flock(file->folder, LOCK_UN);
}

/* file_replace() leaves its draft behind if it is killed. */
static void remove_drafts(const struct route_file *file, const char *path)
{
    DIR *folder = route_file_lock(file) ? opendir(path) : NULL;

    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (fnmatch(".routes.??????", entry->d_name, 0) == 0)
            unlinkat(file->folder, entry->d_name, 0);
    if (folder)
        closedir(folder);
    route_file_unlock(file);
}

bool route_file_open(struct route_file *file, const char *folder)
{
    *file = (struct route_file){0};
    if (!folder)
        return true;
    if (strlen(folder) + sizeof "/" NAME > sizeof file->path)
        return FAIL(false, "the path of the state is too long");
    if ((mkdir(folder, 0700) != 0 && errno != EEXIST) || access(folder, W_OK) != 0 ||
        (file->folder = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return FAIL(false, "cannot keep the state in %s: %m", folder);
    snprintf(file->path, sizeof file->path, "%s/" NAME, folder);
    remove_drafts(file, folder);
    return true;
}

void route_file_close(struct route_file *file)
{
    if (*file->path)
        close(file->folder);
    *file = (struct route_file){0};
}

bool route_file_has_changed(const struct route_file *file)
{
    const struct stat *seen = &file->seen;
    struct stat now;

    return *file->path && stat(file->path, &now) == 0 &&
           (now.st_ino != seen->st_ino || now.st_size != seen->st_size ||
            now.st_mtim.tv_sec != seen->st_mtim.tv_sec ||
            now.st_mtim.tv_nsec != seen->st_mtim.tv_nsec);
}

json_t *route_file_read(struct route_file *file)
{
    if (!*file->path || (stat(file->path, &file->seen) != 0 && errno == ENOENT))
        return json_object();

    json_t *state = json_parse_file(file->path);
    json_t *routes = json_object_get(state, "routes");
    if (count_in(state, "version") > STATE_VERSION)
        routes = FAIL(NULL, "%s is for a later release of Weft", file->path);
    else if (state && !json_is_object(routes))
        routes = FAIL(NULL, "%s has no object \"routes\"", file->path);
    json_incref(routes);
    json_decref(state);
    return routes;
}

/* What could not be read again must not be stored. */
static bool can_be_read(const char *text)
{
    json_t *state = json_parse_string(text, "the routes together");

    json_decref(state);
    return state != NULL;
}

bool route_file_write(struct route_file *file, json_t *routes)
{
    char draft[PATH_MAX];
    json_t *state = json_pack("{si sO}", "version", STATE_VERSION, "routes", routes);
    char *text = json_dumps(state, JSON_INDENT(1) | JSON_SORT_KEYS);
    bool is_written = text ? can_be_read(text) : FAIL(false, "no memory for the routes");

    /* The draft has a name of its own, which no copy that a user makes of the file would have. */
    if (is_written && *file->path) {
        snprintf(draft, sizeof draft, "%.*s.routes", (int)(strlen(file->path) - strlen(NAME)),
                 file->path);
        is_written =
            file_replace(draft, text, strlen(text), 0600) &&
            (rename(draft, file->path) == 0 || FAIL(false, "cannot write %s: %m", file->path));
    }
    if (is_written && *file->path) {
        fsync(file->folder);
        stat(file->path, &file->seen);
    }
    free(text);
    json_decref(state);
    return is_written;
}
