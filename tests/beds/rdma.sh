#!/usr/bin/env bash
# Boots a guest with soft-RoCE, and runs all of verbs.sh in it.
source "$(dirname "$0")/beds.sh"

run_guest() {
    local status=0
    "$WEFT_SOURCE/scripts/in-rdma-guest" -k "$1" -t 1500 -s "$WEFT_BUILD" \
        env WEFT_BUILD="$WEFT_BUILD" bash "$WEFT_SOURCE/tests/beds/verbs.sh" || status=$?
    ((status != 126)) || skip "no guest with kernel $1 can be had here"
    return $status
}

test_verbs_on_linux_6_1() {
    run_guest 6.1
}

test_verbs_on_linux_6_12() {
    run_guest 6.12
}

run_case "$@"
