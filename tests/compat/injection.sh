#!/usr/bin/env bash
# An injection that release 0.1.0 applied is checked, replaced, restored and undone by this build.
# shellcheck disable=SC2154 # toy_mpi sets into and trusted, and need_release sets release
source "$(dirname "$0")/../inject/toys.sh"
source "$(dirname "$0")/release.sh"
need_release

old_apply() { expect 0 "$release/bin/weft" inject apply --app ./app "$@"; }

# is_checked_and_undone ARGUMENT...: of the old apply, which uses the trusted directory too.
is_checked_and_undone() {
    toy_site
    snapshot stack host >before
    old_apply "$@"
    [ -e "$trusted/libpmix.so.2" ]
    expect 0 weft inject check --json "$into"
    contains out '"changed":[]'
    prints ./app host host

    touch -d 2001-01-01 host/lib/libfabric.so.1
    rm "$trusted/libpmix.so.2"
    expect 1 weft inject check --json "$into"
    finds note changed "$PWD/host/lib/libfabric.so.1"
    finds error damaged "$trusted/libpmix.so.2 has been removed"

    expect 0 weft inject undo "$into"
    prints ./app stack stack
    snapshot stack host | diff before -
    [ ! -e host_injections ]
}

test_its_stubs_are_checked_and_undone() { is_checked_and_undone host; }

test_its_copies_are_checked_and_undone() { is_checked_and_undone --mode copy host; }

test_its_injection_is_replaced_and_restored() {
    toy_site
    snapshot stack >before
    old_apply host
    apply 0 host/lib/libfabric.so.1
    finds warning replaces libmpi.so.40
    prints ./app stack host
    expect 0 weft inject undo --last "$into"
    prints ./app host host
    expect 0 weft inject check "$into"
    expect 0 weft inject undo "$into"
    snapshot stack | diff before -
    [ ! -e host_injections ]
}

run_case "$@"
