/*
 * Stands in front of the calls that open a libfabric provider or a UCX transport. An MPI opens
 * several as it starts, and closes those that it does not choose, so closing is followed too.
 * The rules in preload_probe.c hold here as well.
 */
#include "inject/helpers/transports.h"

#include <dlfcn.h>
#include <rdma/fabric.h>
#include <stdio.h>
#include <string.h>

#include "inject/helpers/protocol.h"

enum {
    OPENED_LIMIT = 1024, /* over the life of a rank; later ones go unreported */
    NAME_LIMIT = 64,
};

struct opened {
    const void *object; /* a fabric's fid or a UCX interface; NULL once it is closed */
    const char *family;
    char name[NAME_LIMIT];
    struct fi_ops *own_ops, ops; /* of a fabric */
};

static struct opened all[OPENED_LIMIT];
static _Atomic size_t count;

static struct opened *add(const void *object, const char *family, const char *name)
{
    const size_t index = count++;

    if (index >= OPENED_LIMIT)
        return NULL;
    all[index].object = object;
    all[index].family = family;
    snprintf(all[index].name, NAME_LIMIT, "%s", name ? name : "");
    return &all[index];
}

static struct opened *forget(const void *object)
{
    for (size_t i = 0; i < count && i < OPENED_LIMIT; i++)
        if (all[i].object == object) {
            all[i].object = NULL;
            return &all[i];
        }
    return NULL;
}

void transports_report(int fd)
{
    for (size_t i = 0; i < count && i < OPENED_LIMIT; i++)
        if (all[i].object)
            dprintf(fd, PROBE_OPENED "\t%s\t%s\n", all[i].family, all[i].name);
}

/* RTLD_NEXT would miss a library that a plugin has loaded for itself. */
static void *real(const char *soname, const char *symbol)
{
    return dlsym(dlopen(soname, RTLD_LAZY | RTLD_NOLOAD), symbol);
}

/* ---- libfabric ---- */

static int close_fabric(struct fid *fid)
{
    fid->ops = forget(fid)->own_ops;
    return fid->ops->close(fid);
}

/* A provider such as ofi_rxm opens the one below it from within this call, and names both. */
static int open_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
    static _Atomic unsigned depth;
    __typeof__(fi_fabric) *const open = real("libfabric.so.1", "fi_fabric");

    depth++;
    const int result = open(attr, fabric, context);
    if (--depth > 0 || result != 0)
        return result;

    struct fid *fid = &(*fabric)->fid;
    struct opened *opened = add(fid, PROBE_LIBFABRIC, attr->prov_name);
    if (opened) {
        opened->own_ops = fid->ops;
        memcpy(&opened->ops, fid->ops,
               fid->ops->size < sizeof opened->ops ? fid->ops->size : sizeof opened->ops);
        opened->ops.close = close_fabric;
        fid->ops = &opened->ops;
    }
    return 0;
}

int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
    return open_fabric(attr, fabric, context);
}

/* Intel MPI opens libfabric itself, and takes its functions with this. */
void *dlvsym(void *handle, const char *name, const char *version)
{
    __typeof__(dlvsym) *const next = dlsym(RTLD_NEXT, "dlvsym");
    void *found = next(handle, name, version);

    return found && handle != RTLD_NEXT && strcmp(name, "fi_fabric") == 0 ? open_fabric : found;
}

/* ---- UCX. Its types are opaque here, and a status is 0 for success. ---- */

int uct_md_iface_config_read(void *domain, const char *transport, const char *prefix,
                             const char *file, void **config);
int uct_iface_open(void *domain, void *worker, const void *parameters, const void *config,
                   void **interface);
void uct_iface_close(void *interface);

static char configured[NAME_LIMIT];

/* This comes just before each uct_iface_open, and unlike that has the name as an argument. */
int uct_md_iface_config_read(void *domain, const char *transport, const char *prefix,
                             const char *file, void **config)
{
    __typeof__(uct_md_iface_config_read) *const read = real("libuct.so.0", __func__);

    snprintf(configured, sizeof configured, "%s", transport ? transport : "");
    return read(domain, transport, prefix, file, config);
}

int uct_iface_open(void *domain, void *worker, const void *parameters, const void *config,
                   void **interface)
{
    __typeof__(uct_iface_open) *const open = real("libuct.so.0", __func__);
    const int status = open(domain, worker, parameters, config, interface);

    if ((signed char)status == 0) /* ucs_status_t is a packed enum */
        add(*interface, PROBE_UCX, configured);
    return status;
}

void uct_iface_close(void *interface)
{
    __typeof__(uct_iface_close) *const close = real("libuct.so.0", __func__);

    forget(interface);
    close(interface);
}
