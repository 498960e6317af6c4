# shellcheck shell=bash
# Small libraries under other loaders than this machine's: older ones, and aarch64's.
source "$(dirname "${BASH_SOURCE[0]}")/toys.sh"
source "$(dirname "${BASH_SOURCE[0]}")/conda.sh"

old_gcc() { gcc -B"$sysroot/usr/lib64" --sysroot="$sysroot" "$@"; }

# old_site VERSION: on that glibc of conda-forge's. The program takes a versioned symbol from behind
# a stub, and a plugin gives the preloaded probe something to open.
old_site() {
    conda_glibc "$1"
    make_loader "$sysroot/lib64/ld-linux-x86-64.so.2"
    ln -s "$sysroot/lib64" stack/libc
    compiler=old_gcc
    build_mpi
    program app "MPI_who fi_who" stack/lib/lib{mpi.so.40,fabric.so.1} "$(rpath "${override[@]}")"
    module host/lib/libfabric/libtoy-fi.so ""
}

test_glibc_2_28_takes_stubs() {
    old_site 2.28
    expect 0 weft inject try --app ./app host -- ./app
    [ "$(xargs <out)" = "host host" ] || fail "it printed $(cat out)"
    apply 0 host
    prints ./app host host
    expect 0 weft inject check "$into"
}

test_glibc_2_28_takes_an_activated_injection() {
    old_site 2.28
    program app "MPI_who fi_who" stack/lib/lib{mpi.so.40,fabric.so.1} "$(rpath stack/lib stack/libc)"
    cp app later
    apply 0 --env stack host
    finds_nothing # conda-forge's is RHEL's, whose audit interface is that of 2.35
    expect 0 weft inject check stack
    # shellcheck source=/dev/null
    source stack/etc/conda/activate.d/zz-weft-activate.sh
    prints ./app host host
    prints ./later host host
}

test_glibc_2_17_refuses_stubs_and_takes_copies() {
    old_site 2.17
    apply 1 host
    finds error trial "under the stack's loader"
    contains out "use --mode copy"
    prints ./app stack stack

    expect 0 weft inject try --mode copy --app ./app host -- ./app
    [ "$(xargs <out)" = "host host" ] || fail "it printed $(cat out)"
    apply 0 --mode copy host
    prints ./app host host
    expect 0 weft inject check "$into"

    apply 0 --env stack --mode copy host
    finds warning slow-calls "slows every call"

    mpi_library host "$(says fi_who host)"
    plan 0 host/lib/libmpi.so.40
    finds warning order "libmpi.so.40 overrides symbols of"
}

# The emulator keeps its pages of 4 KiB: with -p 65536, version 7.2 fails on programs with no stub
# too.
test_stubs_for_aarch64_are_aligned_for_64_kib_and_load() {
    need aarch64-linux-gnu-gcc qemu-aarch64
    [ "$(uname -m)" != aarch64 ] || skip "the default tests cover this machine"
    compiler=aarch64-linux-gnu-gcc loader=/usr/aarch64-linux-gnu/lib/ld-linux-aarch64.so.1
    into=$PWD/${override[0]}
    mkdir stack && ln -s "${loader%/*}" stack/libc
    build_mpi
    # shellcheck disable=SC2317 # `prints` calls it
    emulated() { qemu-aarch64 "${variables[@]}" ./app; }
    local variables=()
    prints emulated stack stack

    apply 1 host
    finds error wrong-machine "is for aarch64, and cannot run here"
    apply 0 --skip-trial host/lib/libfabric.so.1
    prints emulated stack host
    apply 0 --skip-trial host
    prints emulated host host
    readelf -hlW "$into/libmpi.so.40" >out
    contains out AArch64
    [ "$(awk '$1 == "LOAD" { print $2, $3, $NF }' out)" = \
        "0x000000 0x0000000000000000 0x10000" ] || fail "$(cat out)"

    # The audit module's system calls: it shows the first generation in place of the live one.
    "$compiler" -shared -fPIC -nostdlib -ffreestanding -O2 -D_GNU_SOURCE -I"$WEFT_SOURCE/src" \
        "$WEFT_SOURCE/src/inject/helpers/audit.c" -Wl,-z,defs -o audit.so
    printf '%s\0' "$into/.weft/1" "$into/.weft/current" "$into" >settings
    variables=(-E LD_AUDIT="$PWD/audit.so" -E WEFT_INJECT_AUDIT=settings)
    prints emulated stack host
}

run_case "$@"
