/* The stand-in's exports, and the real libfabric behind them. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "standin/standin.h"

#define EXPORT __attribute__((visibility("default")))

static void *real;
static bool alone;                /* FI_PROVIDER names the stand-in, so tcp is hidden */
static _Thread_local bool inside; /* libfabric calls its own exports */

static void load(void)
{
    const char *path = getenv("WEFT_STANDIN_LIBFABRIC");

    real = dlopen(path && *path ? path : "libfabric.so.1", RTLD_NOW);
    if (!real) {
        fprintf(stderr, "stand-in: %s\n", dlerror());
        abort();
    }
}

static void *find(const char *name, const char *version)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load);
    void *function = version ? dlvsym(real, name, version) : NULL;
    return function ? function : dlsym(real, name);
}

#define REAL(name, version) ((__typeof__(name) *)find(#name, version))

/*
 * A program that loads the stand-in in place of libfabric protects its signal handlers during that
 * load, so the real library must be loaded now. A preloaded stand-in is in every process of a test,
 * so it waits until libfabric is called.
 */
EXPORT const bool standin_is_global = true;

__attribute__((constructor)) static void load_if_opened(void)
{
    if (!dlsym(RTLD_DEFAULT, "standin_is_global"))
        find("fi_version", NULL);
}

EXPORT uint32_t fi_version(void)
{
    return REAL(fi_version, NULL)();
}

EXPORT const char *fi_strerror(int error)
{
    return REAL(fi_strerror, NULL)(error);
}

EXPORT char *fi_tostr_r(char *text, size_t size, const void *data, enum fi_type type)
{
    return REAL(fi_tostr_r, NULL)(text, size, data, type);
}

EXPORT struct fi_info *fi_dupinfo(const struct fi_info *info)
{
    return real_dupinfo(info);
}

EXPORT void fi_freeinfo(struct fi_info *info)
{
    real_freeinfo(info);
}

struct fi_info *real_dupinfo(const struct fi_info *info)
{
    return REAL(fi_dupinfo, NULL)(info);
}

void real_freeinfo(struct fi_info *info)
{
    REAL(fi_freeinfo, NULL)(info);
}

int real_getinfo(uint32_t api, const char *node, const char *service, uint64_t flags,
                 const struct fi_info *hints, struct fi_info **info)
{
    inside = true;
    const int status = REAL(fi_getinfo, NULL)(api, node, service, flags, hints, info);
    inside = false;
    return status;
}

int real_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric)
{
    return REAL(fi_fabric, NULL)(attr, fabric, NULL);
}

/* libfabric reads FI_PROVIDER once, as it starts, and must then keep tcp for us. */
static void start_libfabric(void)
{
    struct settings settings;
    struct fi_info *info = NULL;
    const char *filter = getenv("FI_PROVIDER");

    alone = settings_read(&settings, 0) && filter && strcmp(filter, settings.name) == 0;
    if (!alone)
        return;
    setenv("FI_PROVIDER", base_provider(), 1);
    real_getinfo(FI_VERSION(1, 17), NULL, NULL, FI_PROV_ATTR_ONLY, NULL, &info);
    real_freeinfo(info);
    setenv("FI_PROVIDER", settings.name, 1);
}

static int getinfo(const char *version, uint32_t api, const char *node, const char *service,
                   uint64_t flags, const struct fi_info *hints, struct fi_info **info)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct fi_info *others = NULL;

    if (inside)
        return REAL(fi_getinfo, version)(api, node, service, flags, hints, info);
    pthread_once(&once, start_libfabric);

    inside = true;
    const int status =
        alone ? -FI_ENODATA : REAL(fi_getinfo, version)(api, node, service, flags, hints, &others);
    inside = false;

    struct fi_info **end = info;
    for (*end = profile_infos(api, node, service, flags, hints); *end;)
        end = &(*end)->next;
    *end = status == 0 ? others : NULL;
    return *info ? 0 : status;
}

#define GETINFO(name, at, version)                                                                 \
    EXPORT __typeof__(fi_getinfo)(name);                                                           \
    int name(uint32_t api, const char *node, const char *service, uint64_t flags,                  \
             const struct fi_info *hints, struct fi_info **info)                                   \
    {                                                                                              \
        return getinfo(version, api, node, service, flags, hints, info);                           \
    }                                                                                              \
    __asm__(".symver " #name ", fi_getinfo" at version)

GETINFO(standin_getinfo_3, "@", "FABRIC_1.3");
GETINFO(standin_getinfo_7, "@", "FABRIC_1.7");
GETINFO(standin_getinfo_8, "@", "FABRIC_1.8");
GETINFO(standin_getinfo_9, "@", "FABRIC_1.9");
GETINFO(standin_getinfo_10, "@@", "FABRIC_1.10");

EXPORT __typeof__(fi_fabric) standin_fabric;
__asm__(".symver standin_fabric, fi_fabric@@FABRIC_1.1");

int standin_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
    struct settings settings;

    if (attr && attr->prov_name && settings_read(&settings, 0) &&
        strcmp(attr->prov_name, settings.name) == 0)
        return fabric_open(attr, fabric, context);
    return REAL(fi_fabric, NULL)(attr, fabric, context);
}
