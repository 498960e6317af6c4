# shellcheck shell=bash
# The host gets a libfabric and a UCX that open things, and an MPI that does as $PML says.
source "$(dirname "${BASH_SOURCE[0]}")/toys.sh"

toy_transports() {
    toy_mpi
    library host/lib/libfabric.so.1 "$(says fi_who host)"'
        #include <rdma/fabric.h>
        static int done(struct fid *fid) { return 0; }
        static struct fi_ops ops = {sizeof ops, done};
        static struct fid_fabric fabrics[8], *next = fabrics;
        int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **made, void *context) {
            if (attr->prov_name[3] == 59)
                fi_fabric(&(struct fi_fabric_attr){.prov_name = "tcp"}, made, context);
            (*made = next++)->fid.ops = &ops;
            return 0;
        }' "$(versions 'FABRIC_1.0 { *; };')"
    library host/lib/libuct.so.0 'int uct_md_iface_config_read() { return 0; }
        int uct_iface_open(void *a, void *b, void *c, void *d, void **made) { *made = made; return 0; }
        void uct_iface_close() {}'
    cat >init.c <<'END'
#define _GNU_SOURCE
#include <dlfcn.h>
#include <rdma/fabric.h>
#include <stdlib.h>
#include <string.h>
int uct_md_iface_config_read(), uct_iface_open();
void uct_iface_close();
int open_transports(void)
{
    const char *pml = getenv("PML");
    struct fid_fabric *tried, *kept;
    void *first, *second;
    fi_fabric(&(struct fi_fabric_attr){.prov_name = "shm"}, &tried, 0);
    uct_md_iface_config_read(0, "cma");
    uct_iface_open(0, 0, 0, 0, &first);
    if (!strcmp(pml, "ofi") || (!strcmp(pml, "mixed") && atoi(getenv("RANK")) == 1))
        fi_fabric(&(struct fi_fabric_attr){.prov_name = "tcp;ofi_rxm"}, &kept, 0);
    if (!strcmp(pml, "intel"))
        ((typeof(fi_fabric) *)dlvsym(dlopen("libfabric.so.1", RTLD_NOW), "fi_fabric",
            "FABRIC_1.0"))(&(struct fi_fabric_attr){.prov_name = "efa"}, &kept, 0);
    if (!strcmp(pml, "ucx")) {
        uct_md_iface_config_read(0, "rc_mlx5");
        uct_iface_open(0, 0, 0, 0, &second);
    }
    uct_iface_close(first);
    return fi_close(&tried->fid);
}
END
    toy_launcher SIZE -DON_INIT='open_transports()' init.c host/lib/libuct.so.0 -lc -w
}
