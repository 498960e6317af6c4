#include "inject/install/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "base/tree.h"
#include "inject/common/findings.h"
#include "inject/common/path.h"
#include "inject/common/store_paths.h"
#include "inject/install/manifest.h"

static const char unwritable_remedy[] =
    "Run this as the directory's owner, or give --into another; `weft inject try` needs none.";

static uint64_t number_of(const char *name)
{
    uint64_t number = 0;

    return name && text_to_u64(name, 1, INT64_MAX, &number) ? number : 0;
}

uint64_t store_live(const char *into)
{
    return number_of(path_link_target(store_current(into)));
}

static const char *own_file(const struct store *store, const char *name)
{
    return path_join(store_folder(store->into), name);
}

static bool fail(const struct store *store)
{
    return findings_fail(store->findings, "unwritable", unwritable_remedy);
}

/* The directories that are missing on the way to `folder`, outermost first. */
static struct list missing_folders(const char *folder)
{
    const struct list parts = list_split(folder, "/");
    struct list missing = {0};
    const char *path = "/";

    FOR_EACH (const char, part, &parts) {
        path = path_join(path, part);
        if (!path_exists(path))
            list_add(&missing, path);
    }
    return missing;
}

static bool make_folders(const struct list *folders)
{
    FOR_EACH (const char, folder, folders)
        if (!path_make_folder(folder) && errno != EEXIST)
            return false;
    return true;
}

/* Removes only the empty ones. */
static void remove_folders(const struct list *folders)
{
    for (size_t i = folders->count; i-- > 0;)
        rmdir(folders->items[i]);
}

static bool take_lock(struct store *store)
{
    const char *path = own_file(store, "lock");
    struct stat status;

    store->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (store->lock < 0) {
        weft_error_set("cannot write in %s: %m", store_folder(store->into));
        return fail(store);
    }
    /* Go on if flock is unsupported, as on some Lustre mounts. A deleted lock counts as busy. */
    const bool busy = flock(store->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (!busy && fstat(store->lock, &status) == 0 && status.st_nlink > 0)
        return true;
    close(store->lock);
    return findings_add(store->findings, ERROR, "busy", "Try again when it has ended.",
                        "another `weft inject` is changing %s", store->into);
}

static bool save_journal(const struct store *store)
{
    json_t *journal =
        json_pack("{si so so}", "format", MANIFEST_FORMAT, "made", json_safe_strings(&store->made),
                  "linked", json_safe_strings(&store->linked));

    return manifest_save(own_file(store, "journal.json"), journal);
}

static bool read_journal(struct store *store)
{
    const char *path = own_file(store, "journal.json");

    if (!path_exists(path))
        return true;
    json_t *journal = manifest_load(path);
    if (!journal)
        return findings_fail(store->findings, "bad-manifest",
                             "If it is damaged, delete it; what Weft made outside the override "
                             "directory must then be removed by hand.");
    store->made = manifest_list(json_object_get(journal, "made"));
    store->linked = manifest_list(json_object_get(journal, "linked"));
    json_decref(journal);
    return true;
}

static void remove_or_warn(const struct store *store, const char *path)
{
    if (!tree_remove(path))
        findings_add(store->findings, WARNING, "unwritable", "Remove it by hand.",
                     "cannot remove %s: %m", path);
}

static void sweep_links(const struct store *store, const char *folder, bool in_use)
{
    const struct list entries = path_matches(folder, "*");

    FOR_EACH (const char, path, &entries)
        if (store_owns(store->into, path) && !(in_use && path_exists(path_resolve(path))))
            remove_or_warn(store, path);
}

static struct list linked_folders(const struct manifest *manifest)
{
    struct list folders = {0};

    FOR_EACH (const struct made_file, file, &manifest->made)
        FOR_EACH (const char, folder, &file->folders)
            list_add_new_text(&folders, folder);
    return folders;
}

static void sweep(const struct store *store)
{
    const uint64_t live = store_live(store->into);
    const struct list entries = path_matches(store_folder(store->into), "*");
    struct manifest manifest = {0};
    const bool known = live && manifest_read(store_generation(store->into, live), &manifest);
    const struct list in_use = linked_folders(&manifest);

    sweep_links(store, store->into, live);
    FOR_EACH (const char, folder, &store->linked)
        sweep_links(store, folder, known ? list_has_text(&in_use, folder) : live);
    FOR_EACH (const char, path, &entries) {
        const char *name = basename(path);
        const uint64_t number = number_of(name);
        const bool kept = number == live || (known ? number == manifest.previous : number < live);
        if (number ? !kept
                   : strcmp(name, "scratch") == 0 || strcmp(name, "next") == 0 ||
                         strstr(name, "journal.json.") == name)
            remove_or_warn(store, path);
    }
}

bool store_open(struct store *store, const char *into, struct list *findings)
{
    struct list missing = missing_folders(store_folder(into));

    *store = (struct store){.into = into, .findings = findings};
    if (!(make_folders(&missing) || fail(store)) || !take_lock(store)) {
        remove_folders(&missing);
        return false;
    }
    if (!read_journal(store)) {
        close(store->lock);
        return false;
    }
    list_append(&store->made, &missing);
    sweep(store);
    if (missing.count == 0 || save_journal(store) || fail(store))
        return true;
    store_close(store);
    return false;
}

bool store_add_folder(struct store *store, const char *folder)
{
    const struct list missing = missing_folders(folder);

    list_append(&store->made, &missing);
    if (!list_add_new_text(&store->linked, folder) && missing.count == 0)
        return true;
    return (save_journal(store) && make_folders(&missing)) || fail(store);
}

const char *store_scratch(struct store *store)
{
    const char *path = own_file(store, "scratch");

    return path_make_folder(path) || fail(store) ? path : NULL;
}

static bool add_link(struct store *store, const char *folder, const char *name)
{
    const char *path = path_join(folder, name);

    if (strcmp(folder, store->into) != 0 && !store_add_folder(store, folder))
        return false;
    if (store_owns(store->into, path) || symlink(store_link_target(store->into, path), path) == 0)
        return true;
    if (errno == EEXIST)
        return findings_in_the_way(store->findings, path);
    weft_error_set("cannot write %s: %m", path);
    return fail(store);
}

static bool link_before_switch(struct store *store, const char *generation)
{
    struct manifest manifest;

    if (!manifest_read(generation, &manifest))
        return findings_fail(store->findings, "bad-manifest", NULL);
    FOR_EACH (const struct made_file, file, &manifest.made)
        FOR_EACH (const char, folder, &file->folders)
            if (!add_link(store, folder, file->name))
                return false;

    const struct list folders = linked_folders(&manifest);
    FOR_EACH (const char, folder, &folders)
        if (!path_sync(folder))
            return fail(store);
    return true;
}

bool store_switch(struct store *store, uint64_t number)
{
    const char *generation = store_generation(store->into, number);
    const char *current = store_current(store->into), *next = own_file(store, "next");

    if (number && !link_before_switch(store, generation))
        return false;

    const bool switched =
        number ? symlink(basename(generation), next) == 0 && rename(next, current) == 0
               : unlink(current) == 0 || errno == ENOENT;
    if (!switched) {
        weft_error_set("cannot change %s: %m", current);
        return fail(store);
    }
    /* The switch has happened, so a failure to sync is only a warning. */
    if (!path_sync(store_folder(store->into)))
        findings_add(store->findings, WARNING, "unwritable", NULL, "%s", weft_last_error());
    return true;
}

/* Drops from the journal the directories that are gone, or hold none of our links any more. */
static void shorten_journal(struct store *store)
{
    const size_t before = store->made.count + store->linked.count;
    struct list made = {0}, linked = {0};

    FOR_EACH (const char, folder, &store->made)
        if (path_exists(folder))
            list_add(&made, folder);
    FOR_EACH (const char, folder, &store->linked) {
        const struct list entries = path_matches(folder, "*");
        FOR_EACH (const char, path, &entries)
            if (store_owns(store->into, path))
                list_add_new(&linked, folder);
    }
    store->made = made;
    store->linked = linked;
    if (made.count + linked.count < before)
        save_journal(store); /* if this fails, the extra entries do no harm */
}

void store_close(struct store *store)
{
    const bool live = store_live(store->into) != 0;

    sweep(store);
    remove_folders(&store->made);
    if (live) {
        shorten_journal(store);
    } else {
        unlink(own_file(store, "journal.json"));
        unlink(own_file(store, "lock"));
    }
    close(store->lock);
    if (!live && rmdir(store_folder(store->into)) == 0)
        remove_folders(&store->made);
}
