#include "client/domain.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "format/definition.h"

#define FLOW_SUFFIX ".mxl-flow"

bool domain_open(struct domain *domain, const char *path, bool make)
{
    *domain = (struct domain){.path = path};
    if (make && access(path, F_OK) != 0) {
        domain->made = mkdir(path, 0777) == 0;
        if (!domain->made && errno != EEXIST)
            return FAIL(false, "cannot make the domain %s: %m", path);
    }
    domain->instance = mxlCreateInstance(path, NULL);
    return domain->instance != NULL;
}

bool domain_open_fabrics(struct domain *domain)
{
    return mxlFabricsCreateInstance(domain->instance, NULL, &domain->fabrics) == MXL_STATUS_OK;
}

void domain_close(struct domain *domain, bool failed)
{
    if (domain->fabrics)
        mxlFabricsDestroyInstance(domain->fabrics);
    if (domain->instance)
        mxlDestroyInstance(domain->instance);
    if (domain->made && failed)
        rmdir(domain->path);
    *domain = (struct domain){0};
}

bool domain_entry_is_flow(const char *name, char id[FLOW_ID_SIZE])
{
    char stem[FLOW_ID_SIZE];

    text_copy(stem, sizeof stem, name);
    return id_read(id, stem) && strcmp(id, stem) == 0 &&
           strcmp(name + strlen(id), FLOW_SUFFIX) == 0;
}

bool domain_has_flow(const char *path, const char *id)
{
    char data[PATH_MAX], usual[FLOW_ID_SIZE];
    uuid_t bytes;

    if (!id || !definition_parse_id(id, bytes))
        return false;
    uuid_unparse_lower(bytes, usual);
    snprintf(data, sizeof data, "%s/%s" FLOW_SUFFIX "/data", path, usual);
    /* mxl-k8s would take a failed access() for a reader's request. */
    return faccessat(AT_FDCWD, data, F_OK, 0) == 0;
}

bool domain_has_writer(const struct domain *domain, const char *id)
{
    bool is_active = false;

    return domain_has_flow(domain->path, id) &&
           mxlIsFlowActive(domain->instance, id, &is_active) == MXL_STATUS_OK && is_active;
}

bool domain_replace_definition(const struct domain *domain, const char *id, const char *text)
{
    char path[PATH_MAX];
    struct stat old;

    snprintf(path, sizeof path, "%s/%s" FLOW_SUFFIX "/flow_def.json", domain->path, id);
    if (stat(path, &old) != 0)
        return FAIL(false, "cannot examine %s: %m", path);
    return file_replace(path, text, strlen(text), old.st_mode & ACCESSPERMS);
}

bool path_await(const char *path, uint64_t deadline_ns, stop_check stopping)
{
    while (access(path, F_OK) != 0 && errno == ENOENT) {
        if (stopping() || clock_now_ns() >= deadline_ns)
            return FAIL(false, "%s does not exist", path);
        poll(NULL, 0, APPEARANCE_CHECK_MS);
    }
    return true;
}
