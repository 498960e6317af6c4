/* The calls that look at a domain's folders without opening a flow. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>

#include <weft/flow.h>

#include "base/log.h"
#include "flow/event_ring.h"
#include "flow/folder.h"
#include "flow/instance.h"
#include "flow/layout.h"
#include "flow/prompt.h"
#include "flow/status.h"

/* A writer locks its draft moments after making it, so one this old with no lock is abandoned. */
#define ABANDONED_AFTER_S 60

mxlStatus mxlIsTmpFs(const char *path, bool *isTmpFs)
{
    struct statfs system;

    if (!path || !isTmpFs)
        return FAIL_NULL(path ? "isTmpFs" : "path");
    if (statfs(path, &system) != 0)
        return status_of_errno("examine", path);
    *isTmpFs = system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC;
    return MXL_STATUS_OK;
}

static mxlStatus fail_to_open(mxlInstance instance, const char *flow_id, const char *folder)
{
    return errno == ENOENT || errno == ENOTDIR ? instance_fail_no_flow(instance, flow_id)
                                               : status_of_errno("open", folder);
}

/* Closes `lock`, which is the folder's `data`. */
static bool is_written(const char *folder, int lock)
{
    const bool shows_writer = folder_shows_writer(lock);
    const int guard = shows_writer ? -1 : folder_lock(folder);
    const bool has_writer = shows_writer || folder_has_writer(lock);

    folder_unlock(lock);
    folder_unlock(guard);
    return has_writer;
}

bool weft_ring_has_writer(const struct weft_ring *ring)
{
    char folder[PATH_MAX];
    const int lock =
        folder_open_data(folder_of_flow(folder, weft_ring_domain(ring), weft_ring_shape(ring)->id));

    return lock >= 0 && is_written(folder, lock);
}

mxlStatus mxlIsFlowActive(mxlInstance instance, const char *flowId, bool *isActive)
{
    char folder[PATH_MAX];
    uint8_t id[16];

    const mxlStatus status = instance_parse_id(instance, flowId, id);
    if (status != MXL_STATUS_OK)
        return status;
    if (!isActive)
        return FAIL_NULL("isActive");

    const int lock = folder_open_data(folder_of_flow(folder, instance->domain, id));
    if (lock < 0)
        return fail_to_open(instance, flowId, folder);
    *isActive = is_written(folder, lock);
    return MXL_STATUS_OK;
}

mxlStatus weft_flow_remove(mxlInstance instance, const char *flowId)
{
    char folder[PATH_MAX];
    uint8_t id[16];

    mxlStatus status = instance_parse_id(instance, flowId, id);
    if (status != MXL_STATUS_OK)
        return status;

    const int guard = folder_lock(folder_of_flow(folder, instance->domain, id));
    const int lock = guard < 0 ? -1 : folder_open_data_at(guard);
    if (lock < 0)
        status = fail_to_open(instance, flowId, folder);
    else if (folder_try_claim(folder, lock))
        status = folder_remove(instance->domain, folder);
    else
        status = FAIL(MXL_ERR_CONFLICT, "flow %s in %s has a writer", flowId, instance->domain);
    folder_unlock(lock);
    folder_unlock(guard);
    return status;
}

mxlStatus mxlGetFlowDef(mxlInstance instance, const char *flowId, char *buffer, size_t *bufferSize)
{
    char folder[PATH_MAX];
    uint8_t id[16];
    size_t length;

    mxlStatus status = instance_parse_id(instance, flowId, id);
    if (status != MXL_STATUS_OK)
        return status;
    if (!bufferSize)
        return FAIL_NULL("bufferSize");

    char *text = folder_read_definition(folder_of_flow(folder, instance->domain, id), &length);
    if (!text)
        return errno == ENOENT ? instance_fail_no_flow(instance, flowId) : status_for_errno();
    if (buffer && *bufferSize > length)
        memcpy(buffer, text, length + 1);
    else
        status =
            FAIL(MXL_ERR_INVALID_ARG, "the definition needs a buffer of %zu bytes", length + 1);
    *bufferSize = length + 1;
    free(text);
    return status;
}

/* Weft writes to a draft's `data` only once it holds the lock, which it keeps from then on. */
static bool has_been_locked(const char *draft)
{
    char path[PATH_MAX];
    struct stat data;

    return fstatat(AT_FDCWD, folder_file(path, draft, LAYOUT_DATA), &data, 0) == 0 &&
           data.st_size > 0;
}

static void collect(const char *domain, const char *name)
{
    const bool is_flow = fnmatch("*" LAYOUT_FLOW_SUFFIX, name, 0) == 0;
    const bool is_draft = fnmatch(LAYOUT_DRAFT_PREFIX "*", name, 0) == 0;
    char folder[PATH_MAX];
    struct stat entry;

    if (!(is_flow || is_draft) ||
        fstatat(AT_FDCWD, folder_file(folder, domain, name), &entry, AT_SYMLINK_NOFOLLOW) != 0 ||
        !S_ISDIR(entry.st_mode))
        return;

    const bool old = folder_is_older(folder, ABANDONED_AFTER_S);
    const bool lock_tells =
        is_flow || old || (folder_is_own_draft(name) && has_been_locked(folder));
    const int guard = lock_tells ? folder_lock(folder) : -1;
    if (guard < 0)
        return;

    const int lock = folder_open_data_at(guard);
    if (lock >= 0 ? folder_try_claim(folder, lock) : errno == ENOENT && old) {
        if (folder_remove(domain, folder) == MXL_STATUS_OK)
            weft_log(WEFT_LOG_INFO, "removed %s, which had no writer", folder);
        else
            weft_log(WEFT_LOG_INFO, "%s", weft_last_error());
    }
    folder_unlock(lock);
    folder_unlock(guard);
}

static mxlStatus collect_all(mxlInstance instance, bool only_own_drafts)
{
    DIR *domain = opendir(instance->domain);
    if (!domain)
        return status_of_errno("list", instance->domain);
    for (const struct dirent *entry; (entry = readdir(domain));)
        if (!only_own_drafts || folder_is_own_draft(entry->d_name))
            collect(instance->domain, entry->d_name);
    closedir(domain);
    return MXL_STATUS_OK;
}

mxlStatus mxlGarbageCollectFlows(mxlInstance instance)
{
    if (!instance)
        return FAIL_NULL("instance");
    return collect_all(instance, false);
}

void weft_collect_drafts(mxlInstance instance)
{
    collect_all(instance, true);
}
