/*
 * The shim's entry points: fi_getinfo, fi_fabric and fi_fabric2, in every version of libfabric's
 * ABI. All other objects are reached through these, so nothing else needs to be interposed.
 */
#include "diagnose/shim/lookup.h"

#include <dlfcn.h>
#include <rdma/fi_errno.h>
#include <string.h>

#include "base/log.h"
#include "diagnose/shim/capture.h"
#include "diagnose/shim/config.h"
#include "diagnose/shim/emulate/emulate.h"
#include "diagnose/shim/negotiate.h"
#include "diagnose/shim/real.h"
#include "diagnose/shim/registry.h"

/* libfabric uses these flags internally, when one provider calls fi_getinfo for another. */
#define PRIVATE_FLAGS (~UINT64_C(0) << 58)

static int no_library(void)
{
    weft_log(WEFT_LOG_ERROR, "libweft-shim is loaded, but no libfabric is");
    return -FI_ENOSYS;
}

/* Whether another copy of the shim comes next, as when one is preloaded over an injected one. */
static bool is_doubled(void)
{
    return real_owns(real_symbol("dlvsym", NULL));
}

static int getinfo(const char *version, const struct getinfo_call *call, struct fi_info **info,
                   const void *caller)
{
    __typeof__(fi_getinfo) *real = REAL(fi_getinfo, version);
    if (!real)
        return no_library();
    if (real_entered || call->flags & (PRIVATE_FLAGS | FI_PROV_ATTR_ONLY) || real_owns(caller) ||
        is_doubled())
        return real(call->api, call->node, call->service, call->flags, call->hints, info);
    if (!config()->valid)
        return -FI_EINVAL;

    struct capture_step step = {.call = "fi_getinfo", .getinfo = call};
    capture_begin(&step);
    int status = INSIDE(real(call->api, call->node, call->service, call->flags, call->hints, info));
    step.offers = status == 0 ? *info : NULL;
    capture_end(&step, status);
    /* Before 1.5 the structures lack fields that emulation needs. */
    if (status == 0 && config()->mode != SHIM_OFF && call->api >= FI_VERSION(1, 5))
        status = INSIDE(negotiate(version, call, info));
    return status;
}

static int open_fabric(const char *version, struct fi_fabric_attr *attr, struct fid_fabric **fabric,
                       void *context, const void *caller)
{
    __typeof__(fi_fabric) *real = REAL(fi_fabric, version);
    if (!real)
        return no_library();
    if (real_entered || real_owns(caller))
        return real(attr, fabric, context);

    const struct capture_step step = {.call = "fi_fabric",
                                      .provider = attr ? attr->prov_name : NULL};
    capture_begin(&step);
    const int status = capture_end(&step, INSIDE(real(attr, fabric, context)));
    if (status == 0 && registry_has_provider(step.provider))
        return emulate_fabric(*fabric);
    if (status == 0 && capture_is_on())
        watch_fabric(*fabric, step.provider);
    return status;
}

/* `at` is "@@" for the version that dlsym finds. */
#define VERSIONED(symbol, function, at, version)                                                   \
    __asm__(".symver " #function ", " #symbol at version)

#define GETINFO_VERSIONS(X)                                                                        \
    X(0, "@") X(1, "@") X(2, "@") X(3, "@") X(7, "@") X(8, "@") X(9, "@") X(10, "@@")
#define FABRIC_VERSIONS(X) X(0, "@") X(1, "@@")

#define GETINFO(minor, at)                                                                         \
    __typeof__(fi_getinfo) shim_getinfo_##minor;                                                   \
    VERSIONED(fi_getinfo, shim_getinfo_##minor, at, "FABRIC_1." #minor);                           \
    int shim_getinfo_##minor(uint32_t api, const char *node, const char *service, uint64_t flags,  \
                             const struct fi_info *hints, struct fi_info **info)                   \
    {                                                                                              \
        const struct getinfo_call call = {api, node, service, flags, hints};                       \
        return getinfo("FABRIC_1." #minor, &call, info, __builtin_return_address(0));              \
    }

#define FABRIC(minor, at)                                                                          \
    __typeof__(fi_fabric) shim_fabric_##minor;                                                     \
    VERSIONED(fi_fabric, shim_fabric_##minor, at, "FABRIC_1." #minor);                             \
    int shim_fabric_##minor(struct fi_fabric_attr *attr, struct fid_fabric **fabric,               \
                            void *context)                                                         \
    {                                                                                              \
        return open_fabric("FABRIC_1." #minor, attr, fabric, context,                              \
                           __builtin_return_address(0));                                           \
    }

GETINFO_VERSIONS(GETINFO)
FABRIC_VERSIONS(FABRIC)

int shim_fabric2(struct fi_info *info, struct fid_fabric **fabric, uint64_t flags, void *context);
VERSIONED(fi_fabric2, shim_fabric2, "@@", "FABRIC_1.8");

int shim_fabric2(struct fi_info *info, struct fid_fabric **fabric, uint64_t flags, void *context)
{
    __typeof__(shim_fabric2) *real = real_symbol("fi_fabric2", NULL);

    if (info && flags == 0)
        return open_fabric(NULL, info->fabric_attr, fabric, context, __builtin_return_address(0));
    return real ? real(info, fabric, flags, context) : -FI_ENOSYS;
}

void *exports_replace(const char *name, const char *version, void *found)
{
#define GETINFO_ROW(minor, at) {"fi_getinfo", "FABRIC_1." #minor, shim_getinfo_##minor},
#define FABRIC_ROW(minor, at) {"fi_fabric", "FABRIC_1." #minor, shim_fabric_##minor},
    static const struct {
        const char *name, *version;
        void *function;
    } exports[] = {{"fi_fabric2", "FABRIC_1.8", shim_fabric2},
                   GETINFO_VERSIONS(GETINFO_ROW) FABRIC_VERSIONS(FABRIC_ROW)};
    void *replacement = found;

    if (!found || real_entered)
        return found;
    if (!real_path())
        real_choose(found);
    /* Without a version the last row counts, which is the newest. */
    for (size_t i = 0; i < COUNT_OF(exports) && real_owns(found); i++)
        if (strcmp(name, exports[i].name) == 0 &&
            (!version || strcmp(version, exports[i].version) == 0))
            replacement = exports[i].function;
    dlerror(); /* the caller must not see a failure of the look-ups above */
    return replacement;
}
