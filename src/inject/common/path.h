/* Paths and directories. Results live in the arena, or point into the argument. */
#pragma once

#include <string.h> /* GNU basename, which leaves its argument alone */

#include "inject/common/arena.h"

const char *path_folder(const char *path);
const char *path_join(const char *folder, const char *name);

/* Whether `name` is a printable file name: no slash, and neither "." nor "..". */
bool path_is_name(const char *name);

/* An absolute path without `.` or `..`. Links are resolved only where a `..` requires it. */
const char *path_absolute(const char *path);

/* Follows every link, even one that dangles. The file need not exist. */
const char *path_resolve(const char *path);

/* The same, but the last part stays as it is, even if it is a link. */
const char *path_resolve_folder(const char *path);

/*
 * From now on `folder`, whose own links are resolved, is the root of a container's image: a link
 * or a `..` in it cannot lead out of it. path_image() returns it, or "" if `path` is not in it.
 */
#define PATH_LOOP "(a loop of links)" /* in an image, the name that such a loop resolves to */
void path_set_image(const char *folder);
const char *path_image(const char *path);

/* The path to give the kernel, which would follow an image's links to the host's files. */
const char *path_to_open(const char *path);

/* The target of a symbolic link, or NULL if `path` is not one. */
const char *path_link_target(const char *path);

/* A dangling link counts as existing. */
bool path_exists(const char *path);
bool path_is_folder(const char *path);
bool path_is_within(const char *path, const char *folder);
bool path_is_at_or_within(const char *path, const char *folder);

/* Whether this user could write in `folder`, after making it if need be. Sets errno. */
bool path_is_writable(const char *folder);

/* The file, or a directory above it, that other users cannot access; NULL if there is none. */
const char *path_private_part(const char *path);

/* The paths in `folder` whose names match `pattern`, sorted. */
struct list path_matches(const char *folder, const char *pattern);

/* Finds a program as the shell would, or returns NULL. */
const char *path_find_program(const char *name);

/* Like mkdir, but readable by all whatever the umask. Sets the last error. */
bool path_make_folder(const char *path);

/* Flushes a file or directory to its disk. Sets the last error. */
bool path_sync(const char *path);
