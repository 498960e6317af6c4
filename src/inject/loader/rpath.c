/*
 * Expands search paths. Directory listings are cached because an EESSI program has hundreds in its
 * RPATH, on a network file system, and each round of planning searches them all again.
 */
#include "inject/loader/loader.h"

#include <ctype.h>
#include <elf.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "inject/common/path.h"

/* The length of `$NAME` or `${NAME}` at `text`, or 0. */
static size_t token_length(const char *text, const char *name)
{
    const bool braces = text[1] == '{';
    const char *start = text + 1 + braces;
    const size_t length = strlen(name);

    if (strncmp(start, name, length) != 0)
        return 0;
    if (braces)
        return start[length] == '}' ? length + 3 : 0;
    return isalnum((unsigned char)start[length]) || start[length] == '_' ? 0 : length + 1;
}

const char *rpath_expand(const struct loader *loader, const struct elf_file *elf, const char *path,
                         const char *text)
{
    const char *done = "";

    /* No path is this long, and the time to expand it would grow with the square of its length. */
    if (strlen(text) >= PATH_MAX)
        return text;
    for (const char *dollar; (dollar = strchr(text, '$'));) {
        const char *value = "$";
        size_t length;
        if ((length = token_length(dollar, "ORIGIN")))
            value = path_folder(path);
        else if ((length = token_length(dollar, "LIB")))
            value = loader->lib;
        else if ((length = token_length(dollar, "PLATFORM")))
            value = elf->machine == EM_X86_64 ? "x86_64" : "aarch64";
        done = arena_format("%s%.*s%s", done, (int)(dollar - text), text, value);
        text = dollar + MAX(length, 1);
    }
    return *done ? arena_format("%s%s", done, text) : text;
}

const struct list *rpath_folders(const struct loader *loader, const struct elf_file *elf,
                                 const char *path)
{
    static const struct list none;
    static struct map known;
    const char *text = elf->runpath ? elf->runpath : elf->rpath;

    if (!text)
        return &none;
    /* A bind can put another file at a path, and one file can be read by two loaders. */
    const char *key = arena_format("%p %p %s", (const void *)loader, (const void *)text, path);
    struct list *folders = map_get(&known, key);
    if (folders)
        return folders;

    const struct list entries = list_split(text, ":");
    folders = ARENA_NEW(struct list);
    FOR_EACH (const char, entry, &entries) {
        const char *folder = rpath_expand(loader, elf, path, loader_locate(loader, entry));
        if (folder[0] == '/' && strlen(folder) < PATH_MAX)
            list_add(folders, folder);
    }
    map_put(&known, key, folders);
    return folders;
}

const struct folder_listing *rpath_folder(const char *path)
{
    static struct map known;
    struct folder_listing *folder = map_get(&known, path);

    if (folder)
        return folder;
    folder = ARENA_NEW(struct folder_listing);
    folder->resolved = path_resolve(path);
    folder->listed = eaccess(folder->resolved, R_OK) == 0 || errno == ENOENT;

    const struct list entries = path_matches(path, "*");
    FOR_EACH (const char, entry, &entries)
        map_put(&folder->names, basename(entry), entry);
    map_put(&known, path, folder);
    return folder;
}
