# shellcheck shell=bash
# --shim: libweft-shim gets ahead of libfabric, however a program comes to that.
source "$(dirname "${BASH_SOURCE[0]}")/toys.sh"

# A stand-in for the shim, which shows its place in the order: it marks the next library's answer.
toy_shim() {
    toy_mpi
    own_tools tools
    ln -s "$WEFT_BUILD/lib/weft" tools/lib
    module tools/lib/libweft-shim.so 'void *dlsym(void *, const char *); int sprintf(char *, ...);
        const char *fi_who(void) {
            static char text[32];
            sprintf(text, "shim+%s", ((const char *(*)(void))dlsym((void *)-1, "fi_who"))());
            return text;
        }' -Wl,-soname,libweft-shim.so
    PATH=$PWD/tools/bin:$PATH
}

test_it_goes_ahead_of_either_sides_libfabric() {
    toy_shim
    program direct fi_who stack/lib/libfabric.so.1 "$(rpath "${override[@]}")"
    apply 0 --shim
    prints ./app stack shim+stack
    prints ./direct shim+stack

    local mode
    for mode in stub copy; do
        apply 0 --shim --mode $mode host
        prints ./app host shim+host
        prints ./direct shim+host
        expect 0 weft inject check "$into"
    done
    expect 0 weft inject try --shim --app ./app -- ./app
    contains out shim+stack

    rm -r tools
    prints ./app host shim+host
}

test_a_plugin_gets_it_too() {
    toy_shim
    module host/lib/openmpi/mca_mtl_ofi.so "$(passes plugin fi_who)" host/lib/libfabric.so.1 \
        "$(runpath host/lib)"
    library host/lib/libopen-pal.so.40 "$(opens opal_ofi host/lib/openmpi/mca_mtl_ofi.so)"
    library host/lib/libmpi.so.40 "$(says MPI_who host) $(passes MPI_fabric opal_ofi)" \
        host/lib/libopen-pal.so.40
    apply 0 --shim host
    prints ./app host shim+host
}

test_the_real_shim_answers_for_the_real_libfabric() {
    need_unsanitized
    toy_stack
    echo '#include <dlfcn.h>
        #include <rdma/fabric.h>
        #include <string.h>
        static const char *file_of(void *function) {
            Dl_info info;
            return dladdr(function, &info) ? basename(info.dli_fname) : "nothing";
        }
        const char *getinfo(void) { return file_of(fi_getinfo); }
        const char *version(void) { return file_of(fi_version); }' >where.c
    program app "getinfo version" where.c -D_GNU_SOURCE -fPIC -lfabric "$(rpath "${override[@]}")"
    apply 0 --shim "$(gcc -print-file-name=libfabric.so.1)"
    prints ./app libweft-shim.so libfabric.so.1
}

test_it_is_refused_where_nothing_loads_libfabric() {
    toy_shim
    library stack/lib/libmpi.so.40 "$(says MPI_who stack) $(says MPI_fabric none)"
    apply 1 --shim
    finds error unused "loads libfabric.so.1"
}

run_case "$@"
