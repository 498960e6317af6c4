#!/usr/bin/env bash
# The portable build unpacks what it carries. These cases use one for this machine's own glibc.
# shellcheck disable=SC2154 # toy_mpi sets into
source "$(dirname "$0")/user.sh"
source "$(dirname "$0")/../inject/toy_env.sh"

use_portable() {
    mkdir bin home
    cp "$WEFT_BUILD/portable/weft" bin
    PATH=$PWD/bin:$PATH HOME=$PWD/home
    unset WEFT_LIBDIR
}

preloaded() { weft run -- printenv LD_PRELOAD; }

test_a_copy_alone_runs_and_injects() {
    use_portable
    expect 0 weft run -- cat /proc/self/maps
    contains out "$PWD/home/.local/lib/weft/"
    cmp "$(preloaded)" "$WEFT_BUILD/lib/libweft-shim.so"

    toy_mpi
    module host/lib/libfabric/libtoy-fi.so ""
    apply 0 host
    finds_nothing
    rm -r home/.local
    prints ./app host host
    expect 0 weft inject check "$into"
}

test_an_injection_into_an_environment_outlives_what_was_unpacked() {
    use_portable
    toy_env
    apply_env 0 host
    rm -r home/.local
    activate stack
    prints stack/bin/app host host
}

test_it_has_four_commands_and_unpacks_nothing_unasked() {
    use_portable
    [ "$(weft --help | sed -n 's/^  \([a-z]\+\) .*/\1/p' | xargs)" = "probe why run inject" ] ||
        fail "$(weft --help)"
    expect 0 weft --licenses
    contains out "Apache License"
    expect 0 weft why -p tcp -c FI_MSG
    rmdir home
}

test_ranks_that_start_together_share_one_file() {
    local rank ranks=()
    use_portable
    for rank in {1..16}; do
        # shellcheck disable=SC2016 # the rank expands it
        WEFT_LIBDIR=shared/deep weft run -- sh -c 'stat -c "%i %n" "$LD_PRELOAD"' >"rank.$rank" 2>&1 &
        ranks+=($!)
    done
    for rank in {1..16}; do ends 0 "${ranks[rank - 1]}" "rank.$rank"; done
    [ "$(sort -u rank.*)" = "$(stat -c '%i %n' "$PWD"/shared/deep/*/*)" ] || fail "$(cat rank.*)"
}

test_a_damaged_file_is_replaced_and_a_whole_one_needs_no_writing() {
    local shim
    use_portable
    shim=$(preloaded)
    printf x | dd of="$shim" bs=1 seek=1 conv=notrunc status=none
    [ "$(preloaded)" = "$shim" ] || fail "the path has changed"
    cmp "$shim" "$WEFT_BUILD/lib/libweft-shim.so"

    unshare --mount true || skip "cannot make a mount namespace"
    expect 0 unshare --mount sh -c 'mount -o bind,ro home home && weft run -- true'
}

test_a_folder_that_will_not_do_is_named() {
    use_portable
    touch file
    WEFT_LIBDIR=./file refuses 1 "cannot make ./file/" run -- true
    contains err WEFT_LIBDIR
    chmod g+w "$(dirname "$(preloaded)")"
    refuses 1 "another user can write in" run -- true

    unshare --mount true || skip "cannot make a mount namespace"
    expect 1 unshare --mount sh -c 'mount -t tmpfs -o noexec none home && weft run -- true'
    contains err "mounted with noexec"
}

run_case "$@"
