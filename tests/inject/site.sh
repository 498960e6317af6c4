# shellcheck shell=bash
# What administrators ordinarily do around an injection.
source "$(dirname "${BASH_SOURCE[0]}")/toys.sh"

test_a_folder_with_the_programs_name_does_not_hide_it() {
    toy_mpi
    mkdir -p work/app
    cd work
    PATH=$OLDPWD:$PATH expect 0 weft inject plan --app app ../host
}

test_a_folder_that_cannot_be_listed_does_not_pass_for_applied() {
    need_strace
    export ASAN_OPTIONS=detect_leaks=0 # the leak checker cannot run under strace
    toy_mpi
    strace -o /dev/null -P "$into/.weft/1/override" -e inject=getdents64:error=EIO \
        weft inject apply --app ./app host >out
    prints ./app host host
}

test_the_trusted_directory_can_be_the_override_directory() {
    toy_mpi
    library host/lib/libdriver.so.1 "$(says driver host)"
    library host/lib/libother.so.1 "$(says other host)"
    program app driver host/lib/libdriver.so.1 "$(rpath stack/libc)"
    apply 0 --into "$trusted" --host-path host/lib --from-host libother.so.1 \
        host/lib/libdriver.so.1
    apply 0 --into "$trusted" host/lib/libdriver.so.1
    prints ./app host
    expect 0 weft inject check "$trusted"
}

test_a_second_apply_says_what_it_takes_away() {
    toy_mpi
    apply 0 host/lib/libfabric.so.1
    apply 0 host
    finds_nothing
    plan 0 host/lib/libfabric.so.1
    finds warning replaces "libmpi.so.40"
    apply 0 host/lib/libfabric.so.1
    finds warning replaces "libmpi.so.40"
    apply 0 host/lib/libfabric.so.1
    finds_nothing
}

test_a_library_that_other_users_cannot_read_is_named() {
    umask 022
    toy_mpi
    chmod -R go+rX .
    chmod 700 host
    plan 0 host
    finds warning unreadable "$PWD/host is"
    chmod 755 host
    chmod 640 host/lib/libfabric.so.1
    plan 0 host
    finds warning unreadable "$PWD/host/lib/libfabric.so.1 is"

    chmod 700 . # an injection for one user
    plan 0 host
    finds_nothing
}

test_check_notices_that_the_shim_is_passed_by() {
    toy_mpi
    own_tools tools
    ln -s "$WEFT_BUILD/lib/weft" tools/lib
    module tools/lib/libweft-shim.so "$(says fi_who shim)" -Wl,-soname,libweft-shim.so
    PATH=$PWD/tools/bin:$PATH
    mv app through_mpi
    program app fi_who stack/lib/libfabric.so.1 "$(rpath "${override[@]}")"
    apply 0 --shim
    prints ./app shim
    expect 0 weft inject check "$into"

    mv through_mpi app
    prints ./app stack stack
    expect 1 weft inject check --json "$into"
    finds error trial "without the shim"
}

run_case "$@"
