#!/usr/bin/env bash
# What scripts/portable builds, in a root that has only glibc 2.28: not even a shell.
source "$(dirname "$0")/user.sh"
source "$(dirname "$0")/../inject/conda.sh"
source "$(dirname "$0")/../inject/image.sh"

old_gcc() { gcc -B"$sysroot/usr/lib64" --sysroot="$sysroot" "$@"; }

make_old_root() {
    need bwrap patchelf jq
    conda_glibc 2.28
    image_with_glibc "$sysroot/lib64"
    mkdir image/home
    cp "$WEFT_BUILD/test/portable/portable/weft" image/usr/bin
    in_root "$loader" --list /usr/bin/weft >out 2>err || {
        ! grep -q ^bwrap: err || skip "bubblewrap does not run here: $(cat err)"
        fail "$(cat out err)"
    }
}

# in_root [BUBBLEWRAP_OPTION]... COMMAND...: its network has only loopback.
in_root() {
    bwrap --bind image / --dev /dev --proc /proc --ro-bind /sys /sys --unshare-net --clearenv \
        --setenv HOME /home --setenv PATH /usr/bin:/opt/fabric/bin --chdir / "$@"
}

# As on a cluster, the site has a libfabric. This one is built for glibc 2.28 or older.
with_libfabric_1_15() {
    make_old_root
    conda libfabric-1.15.2 libfabric=1.15.2
    fabric=(--ro-bind "$prefix" /opt/fabric --setenv LD_LIBRARY_PATH /opt/fabric/lib)
}

test_inject_needs_nothing_else() {
    make_old_root
    cd image
    compiler=old_gcc
    mkdir -p "${override[0]}"
    build_mpi
    module host/lib/libfabric/libtoy-fi.so ""
    cd ..
    expect 0 in_root weft inject try --app /app /host -- /app
    [ "$(xargs <out)" = "host host" ] || fail "it printed $(cat out)"
    expect 0 in_root weft inject apply --json --app /app --shim /host
    finds_nothing
    expect 0 in_root --setenv LD_TRACE_LOADED_OBJECTS 1 /app
    contains out /host/lib/libmpi.so.40
    contains out libweft-shim.so
    expect 0 in_root weft inject check "/${override[0]}"
    expect 0 in_root weft inject undo "/${override[0]}"
    expect 0 in_root weft run -- /app
    [ "$(cat err out | xargs)" = "stack stack" ] || fail "it printed $(cat err out)"
}

test_without_libfabric_probe_says_so() {
    make_old_root
    expect 1 in_root weft probe --local
    contains err "cannot load libfabric"
}

test_it_carries_the_terms_of_what_it_links() {
    local package
    make_old_root
    expect 0 in_root weft --licenses
    for package in jansson elfutils zlib util-linux; do contains out "source package $package "; done
    contains out "GNU LESSER GENERAL PUBLIC LICENSE"
}

test_probe_works_on_libfabric_1_15() {
    local provider
    with_libfabric_1_15
    for provider in tcp shm; do
        expect 0 in_root "${fabric[@]}" weft probe --local --timeout 30 -p $provider \
            --require send,write,writedata,read
        contains out 1.15
    done
}

test_why_works_on_libfabric_1_15() {
    with_libfabric_1_15
    expect 0 in_root "${fabric[@]}" weft why -p tcp -c FI_MSG
    expect 1 in_root "${fabric[@]}" weft why -p tcp -c 'FI_MSG|FI_HMEM'
    contains out "does not offer FI_HMEM"
    expect 1 in_root "${fabric[@]}" weft why -- fi_info -p tcp -c FI_HMEM
    cat out err >both
    contains both "does not offer FI_HMEM"
}

# ofi_mrail offers remote data and has no fi_writedata.
test_run_works_around_a_provider_of_libfabric_1_15() {
    local probe=(weft probe --local --timeout 30 -p ofi_mrail --require writedata)
    with_libfabric_1_15
    fabric+=(--setenv FI_PROVIDER "tcp,ofi_rxm,ofi_mrail" --setenv FI_OFI_MRAIL_ADDR 127.0.0.1)
    expect 1 in_root "${fabric[@]}" "${probe[@]}"
    expect 0 in_root "${fabric[@]}" weft run -- "${probe[@]}"
}

test_it_also_runs_on_this_machines_glibc() {
    mkdir bin
    cp "$WEFT_BUILD/test/portable/portable/weft" bin
    export PATH=$PWD/bin:$PATH WEFT_LIBDIR=$PWD WEFT_SHIM_CACHE=$PWD/cache
    export FI_PROVIDER=tcp,ofi_rxm,ofi_mrail FI_OFI_MRAIL_ADDR=127.0.0.1
    expect 0 weft run -- weft probe --local --timeout 30 -p ofi_mrail --require writedata
}

test_media_refuses_libfabric_1_15() {
    conda libfabric-1.15.2 libfabric=1.15.2
    WEFT_LIBFABRIC=$prefix/lib/libfabric.so.1 WEFT_DIRECT=0 \
        refuses 1 "is libfabric 1.15; moving media needs 1.17" demo -p tcp --size 96x8 --seconds 1
}

run_case "$@"
