/*
 * Stands in front of the calls that open a libfabric provider or a UCX transport. An MPI opens
 * several as it starts, and closes those that it does not choose, so closing is followed too.
 * It does so from one thread. The rules in preload_probe.c hold here as well.
 */
#include "inject/helpers/preload_probe.h"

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
static size_t count;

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

/*
 * The definition that `caller` would have been given. The loader looks among the program's
 * libraries, and then among those that the caller's plugin or module has loaded for itself.
 */
static void *real(const char *symbol, const void *caller)
{
    void *found = dlsym(RTLD_NEXT, symbol);
    Dl_info place;
    void *library =
        !found && dladdr(caller, &place) ? dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;

    if (library) {
        found = dlsym(library, symbol);
        dlclose(library);
    }
    if (!found)
        probe_die("cannot find the real", symbol);
    return found;
}

#define REAL(function) ((__typeof__(function) *)real(#function, __builtin_return_address(0)))

/* ---- libfabric ---- */

static int close_fabric(struct fid *fid)
{
    fid->ops = forget(fid)->own_ops;
    return fid->ops->close(fid);
}

/* A provider such as ofi_rxm opens the one below it from within this call, and names both. */
static int open_fabric(__typeof__(fi_fabric) *open, struct fi_fabric_attr *attr,
                       struct fid_fabric **fabric, void *context)
{
    static unsigned depth;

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
    return open_fabric(REAL(fi_fabric), attr, fabric, context);
}

static __typeof__(fi_fabric) *looked_up;

static int open_looked_up(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
    return open_fabric(looked_up, attr, fabric, context);
}

/* Intel MPI opens libfabric itself, and takes its functions with this. */
void *dlvsym(void *handle, const char *name, const char *version)
{
    __typeof__(dlvsym) *const next = dlsym(RTLD_NEXT, "dlvsym");
    void *found = next(handle, name, version);

    if (!found || handle == RTLD_NEXT || handle == RTLD_DEFAULT || strcmp(name, "fi_fabric") != 0)
        return found;
    looked_up = found;
    return open_looked_up;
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
    snprintf(configured, sizeof configured, "%s", transport ? transport : "");
    return REAL(uct_md_iface_config_read)(domain, transport, prefix, file, config);
}

int uct_iface_open(void *domain, void *worker, const void *parameters, const void *config,
                   void **interface)
{
    const int status = REAL(uct_iface_open)(domain, worker, parameters, config, interface);

    if ((signed char)status == 0) /* ucs_status_t is a packed enum */
        add(*interface, PROBE_UCX, configured);
    return status;
}

void uct_iface_close(void *interface)
{
    forget(interface);
    REAL(uct_iface_close)(interface);
}
