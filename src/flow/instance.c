/* Makes and destroys instances, and counts the uses of their handles. */
#include "flow/instance.h"

#include <stdlib.h>
#include <string.h>
#include <uuid.h>

#include <mxl/version.h>

#include "base/json.h"
#include "base/log.h"
#include "flow/folder.h"
#include "flow/mapped.h"
#include "flow/status.h"
#include "format/definition.h"

mxlStatus mxlGetVersion(mxlVersionType *version)
{
    if (!version)
        return FAIL_NULL("version");
    *version = (mxlVersionType){MXL_VERSION_MAJOR, MXL_VERSION_MINOR, MXL_VERSION_PATCH,
                                MXL_VERSION_BUILD, MXL_VERSION_FULL "." WEFT_VERSION};
    return MXL_STATUS_OK;
}

static char *resolve_domain(const char *domain)
{
    char path[PATH_MAX];
    struct stat status;

    if (!domain)
        return FAIL(NULL, "domain is NULL");
    if (!realpath(domain, path) || stat(path, &status) != 0)
        return FAIL(NULL, "cannot open the domain %s: %m", domain);
    if (!S_ISDIR(status.st_mode))
        return FAIL(NULL, "the domain %s is not a folder", domain);
    if (strlen(path) > FOLDER_MAX_DOMAIN)
        return FAIL(NULL, "the domain's path is past the limit of %d bytes", FOLDER_MAX_DOMAIN);

    char *copy = strdup(path);
    return copy ? copy : FAIL(NULL, "out of memory");
}

/* No option means anything yet, and programs that pass nonsense do run on the SDK. */
static void check_options(const char *options)
{
    if (!options || !*options)
        return;

    json_t *root = json_parse_string(options, "the text of the instance options");
    if (!root)
        weft_log(WEFT_LOG_WARNING, "%s; going on without", weft_last_error());
    json_decref(root);
}

mxlInstance mxlCreateInstance(const char *domain, const char *options)
{
    mxlInstance instance = calloc(1, sizeof *instance);
    if (!instance)
        return FAIL(NULL, "out of memory");

    pthread_mutex_init(&instance->lock, NULL);
    pthread_cond_init(&instance->has_acquired, NULL);
    instance->domain = resolve_domain(domain);
    if (!instance->domain) {
        weft_log(WEFT_LOG_INFO, "%s", weft_last_error());
        mxlDestroyInstance(instance);
        return NULL;
    }
    check_options(options);
    return instance;
}

static void destroy(mxlInstance instance, struct handle *handle)
{
    LIST_REMOVE(handle, link);
    handle->destroy(instance, handle);
}

mxlStatus mxlDestroyInstance(mxlInstance instance)
{
    if (!instance)
        return FAIL_NULL("instance");

    struct handles *lists[] = {&instance->groups, &instance->readers, &instance->writers};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        while (!LIST_EMPTY(lists[i]))
            destroy(instance, LIST_FIRST(lists[i]));
    pthread_cond_destroy(&instance->has_acquired);
    pthread_mutex_destroy(&instance->lock);
    free(instance->domain);
    free(instance);
    return MXL_STATUS_OK;
}

struct handle *instance_find(const struct handles *list, const uint8_t id[16])
{
    struct handle *handle;

    LIST_FOREACH (handle, list, link)
        if (uuid_compare(handle->ring->shape.id, id) == 0 && !handle->is_private &&
            !guard_is_damaged(&handle->ring->guard) && ring_is_current(handle->ring))
            break;
    return handle;
}

mxlStatus instance_release(mxlInstance instance, struct handles *list, const void *handle,
                           const char *kind)
{
    struct handle *found;

    pthread_mutex_lock(&instance->lock);
    LIST_FOREACH (found, list, link)
        if (found == handle)
            break;
    const bool owned = found != NULL;
    if (owned && --found->uses == 0)
        destroy(instance, found);
    pthread_mutex_unlock(&instance->lock);

    if (!owned)
        return FAIL(MXL_ERR_INVALID_ARG, "the %s is NULL, released, or another instance's", kind);
    return MXL_STATUS_OK;
}

mxlStatus instance_parse_id(mxlInstance instance, const char *text, uint8_t id[16])
{
    if (!instance || !text)
        return FAIL_NULL(instance ? "flowId" : "instance");
    if (!definition_parse_id(text, id))
        return FAIL(MXL_ERR_INVALID_ARG, "the flow id \"%.80s\" is not a UUID", text);
    return MXL_STATUS_OK;
}

mxlStatus instance_fail_no_flow(mxlInstance instance, const char *id)
{
    return FAIL(MXL_ERR_FLOW_NOT_FOUND, "%s has no flow %s", instance->domain, id);
}
