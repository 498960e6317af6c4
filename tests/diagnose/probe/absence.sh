#!/usr/bin/env bash
# weft probe and weft why give the right reason for a provider that is missing.
# shellcheck source=tests/diagnose/probe/common.sh
source "$(dirname "$0")/common.sh"

# is_absent PROVIDER ABSENCE TEXT: both commands say that of it.
is_absent() {
    expect 1 weft why --json -p "$1"
    holds out ".calls[0].providers | map(select(.name == \"$1\"))[0].absence == \"$2\""
    contains out "$3"
    weft probe -p "$1" --require send >said 2>&1 && fail "$1 passes"
    contains said "$3"
}

# plugin NAME SOURCE
plugin() {
    need gcc
    mkdir -p plugins
    gcc -shared -fPIC -x c - -o "plugins/lib$1-fi.so" -lfabric <<<"$2"
    export FI_PROVIDER_PATH=$PWD/plugins
}

test_not_built_in() {
    is_absent nonesuch not_built_in 'it is not built into this libfabric'
    is_absent 'nonesuch;ofi_rxm' not_built_in 'it is not built into this libfabric'
    FI_PROVIDER=nonesuch expect 1 weft why -c FI_MSG
    contains out 'nonesuch is unavailable: it is not built into'
}

# Some versions of libfabric list these two without a device, and others do not.
test_no_device() {
    [ -z "$(ls -A /sys/class/infiniband 2>/dev/null)" ] || skip "this host has an RDMA device"
    [ "$(uname -m)" = x86_64 ] || skip "other builds of libfabric may lack efa"
    is_absent verbs no_device 'it finds no device on this host'
    is_absent efa no_device 'it finds no device on this host'
    # Unsetting the variable would not help.
    FI_PROVIDER=tcp is_absent verbs no_device 'it finds no device on this host'
}

test_hidden_by_a_filter() {
    FI_PROVIDER=shm is_absent tcp hidden 'FI_PROVIDER=shm hides it'
    FI_PROVIDER=^udp is_absent udp hidden 'FI_PROVIDER=^udp hides it'
    FI_PROVIDER=^ofi_rxm is_absent 'tcp;ofi_rxm' hidden 'FI_PROVIDER=^ofi_rxm hides it'
    FI_PROVIDER=shm FI_TCP_NODELAY=1 is_absent tcp hidden 'FI_PROVIDER=shm hides it'
}

test_hidden_by_a_variable_of_its_own() {
    plugin toy '#include <rdma/fabric.h>
        #include <rdma/providers/fi_prov.h>
        #include <stdlib.h>
        #include <string.h>
        static int getinfo(uint32_t api, const char *node, const char *service, uint64_t flags,
                           const struct fi_info *hints, struct fi_info **info) {
            if (flags || getenv("FI_TOY_IFACE")) return -FI_ENODATA;
            *info = fi_allocinfo();
            (*info)->ep_attr->type = FI_EP_RDM;
            (*info)->domain_attr->name = strdup("toy0");
            (*info)->fabric_attr->name = strdup("toy");
            return 0;
        }
        static int fabric(struct fi_fabric_attr *a, struct fid_fabric **f, void *c) { return -1; }
        static struct fi_provider toy = {.name = "toy", .fi_version = FI_VERSION(9, 0),
                                         .getinfo = getinfo, .fabric = fabric};
        struct fi_provider *fi_prov_ini(void) { return &toy; }'
    expect 0 weft why -p toy
    FI_TOY_SIZE=1 FI_TOY_IFACE=eth9 is_absent toy hidden 'FI_TOY_IFACE=eth9 hides it'
    # libfabric looks where the loader does only while FI_PROVIDER_PATH is unset.
    mv plugins/libtoy-fi.so plugins/libusnic-fi.so
    LD_LIBRARY_PATH=$PWD/plugins FI_PROVIDER_PATH=/nonesuch \
        is_absent toy hidden 'FI_PROVIDER_PATH=/nonesuch hides it'
}

test_a_plugin_that_did_not_load() {
    plugin toy 'void *gone(void); void *fi_prov_ini(void) { return gone(); }'
    is_absent toy plugin 'its plugin libtoy-fi.so did not load: undefined symbol: gone'
    expect 0 weft why -c FI_MSG
    contains out 'toy is unavailable: its plugin'
    plugin toy 'int other;'
    is_absent toy plugin 'undefined symbol: fi_prov_ini'
    plugin toy 'void *fi_prov_ini(void) { return 0; }'
    is_absent toy no_device 'it finds no device on this host'
}

run_case "$@"
