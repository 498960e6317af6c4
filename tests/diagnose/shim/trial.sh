#!/usr/bin/env bash
# The trial calls a provider healthy only if it saw the writes work.
# shellcheck source=tests/diagnose/probe/common.sh
source "$(dirname "$0")/../probe/common.sh"

# tried FAULTS: the result of the shim's trial goes to `err`. The two plain writes are spared.
tried() {
    standin_use cxi "$1,after=2"
    FI_PROVIDER=cxi expect 0 weft run -v -- "$WEFT_BUILD/test/test-shim-opener" "$WEFT_LIBFABRIC"
    lacks err 'has writes with remote data'
}

test_a_crash_or_an_error_is_not_remembered_as_health() {
    tried writedata=works,write=crash
    contains err 'could not tell whether it has fi_writedata: writedata fails'
    tried writedata=works,write_errors=100
    contains err 'could not tell whether it has fi_writedata: writedata fails'
}

test_a_write_that_goes_wrong_is_named() {
    tried writedata=corrupt
    contains err 'the remote data is'
}

run_case "$@"
