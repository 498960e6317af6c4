#include "flow/damage.h"

#include <errno.h>
#include <fcntl.h>
#include <uuid.h>

#include "flow/folder.h"
#include "flow/storage.h"

enum {
    FILES_A_SEARCH = 16
};

void damage_set_error(const struct weft_ring *ring)
{
    char id[UUID_STR_LEN];

    uuid_unparse_lower(ring->shape.id, id);
    weft_error_set("flow %s in %s is damaged: one of its files was cut short or lost while in use",
                   id, ring->domain);
}

/* The MXL SDK removes a flow file by file. That is no damage to readers, who may finish reading. */
static bool is_sound(const char *path, size_t size, bool is_writer)
{
    struct stat file;

    if (fstatat(AT_FDCWD, path, &file, 0) != 0)
        return !is_writer || (errno != ENOENT && errno != ENOTDIR);
    return S_ISREG(file.st_mode) && (uint64_t)file.st_size >= size;
}

static bool next_files_are_sound(struct weft_ring *ring, bool is_writer)
{
    const uint32_t count = ring->media.count;
    char folder[PATH_MAX], path[PATH_MAX];

    folder_of_flow(folder, ring->domain, ring->shape.id);
    for (uint32_t i = 0; i < MIN(count, FILES_A_SEARCH); i++) {
        if (!ring->storage->sole_file)
            folder_slot(path, folder, atomic_fetch_add(&ring->next_searched, 1) % count);
        else
            folder_file(path, folder, ring->storage->sole_file);
        if (!is_sound(path, ring->media.size, is_writer))
            return false;
    }
    return true;
}

mxlStatus damage_search(struct weft_ring *ring, bool is_writer)
{
    /* The files are found by name, so they were this ring's only if it is still there after. */
    if (!guard_is_damaged(&ring->guard) &&
        !(is_sound(ring->data_path, sizeof *ring->data, false) &&
          next_files_are_sound(ring, is_writer)) &&
        ring_is_current(ring))
        weft_guard_condemn(&ring->guard);
    return damage_or(ring, MXL_STATUS_OK);
}
