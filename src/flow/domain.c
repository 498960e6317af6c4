/* The calls that look at a domain's folders without opening a flow. */
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>

#include <weft/flow.h>

#include "base/log.h"
#include "flow/folder.h"
#include "flow/instance.h"
#include "flow/layout.h"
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

/* Tells whether the flow has a writer. With `removes`, removes it if it has none. */
static mxlStatus test_for_writer(mxlInstance instance, const char *flow_id, bool removes,
                                 bool *is_active)
{
    char folder[PATH_MAX];
    uint8_t id[16];

    mxlStatus status = instance_parse_id(instance, flow_id, id);
    if (status != MXL_STATUS_OK)
        return status;
    if (!is_active)
        return FAIL_NULL("isActive");

    const int guard = folder_lock(folder_of_flow(folder, instance->domain, id));
    const int lock = folder_open_data(folder);
    if (lock >= 0)
        *is_active = !folder_try_exclusive(lock);
    else if (errno == ENOENT || errno == ENOTDIR)
        status = instance_fail_no_flow(instance, flow_id);
    else
        status = status_of_errno("open", folder);
    if (removes && lock >= 0 && !*is_active)
        status = folder_remove(instance->domain, folder);
    folder_unlock(lock);
    folder_unlock(guard);
    return status;
}

mxlStatus mxlIsFlowActive(mxlInstance instance, const char *flowId, bool *isActive)
{
    return test_for_writer(instance, flowId, false, isActive);
}

mxlStatus weft_flow_remove(mxlInstance instance, const char *flowId)
{
    bool is_active = false;
    const mxlStatus status = test_for_writer(instance, flowId, true, &is_active);

    if (is_active)
        return FAIL(MXL_ERR_CONFLICT, "flow %s in %s has a writer", flowId, instance->domain);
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

static void collect(const char *domain, const char *name)
{
    const bool is_flow = fnmatch("*" LAYOUT_FLOW_SUFFIX, name, 0) == 0;
    const bool is_draft = fnmatch(LAYOUT_DRAFT_PREFIX "*", name, 0) == 0;
    char folder[PATH_MAX];
    struct stat entry;

    if (!(is_flow || is_draft) || lstat(folder_file(folder, domain, name), &entry) != 0 ||
        !S_ISDIR(entry.st_mode))
        return;

    const bool old = folder_is_older(folder, ABANDONED_AFTER_S);
    const int guard = is_flow || old ? folder_lock(folder) : -1;
    if (guard < 0)
        return;

    const int lock = folder_open_data(folder);
    if (lock >= 0 ? folder_try_exclusive(lock) : errno == ENOENT && old) {
        if (folder_remove(domain, folder) == MXL_STATUS_OK)
            weft_log(WEFT_LOG_INFO, "removed %s, which had no writer", folder);
        else
            weft_log(WEFT_LOG_INFO, "%s", weft_last_error());
    }
    folder_unlock(lock);
    folder_unlock(guard);
}

mxlStatus mxlGarbageCollectFlows(mxlInstance instance)
{
    if (!instance)
        return FAIL_NULL("instance");

    DIR *domain = opendir(instance->domain);
    if (!domain)
        return status_of_errno("list", instance->domain);
    for (const struct dirent *entry; (entry = readdir(domain));)
        collect(instance->domain, entry->d_name);
    closedir(domain);
    return MXL_STATUS_OK;
}
