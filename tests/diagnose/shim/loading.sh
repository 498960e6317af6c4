#!/usr/bin/env bash
# The shim gets under unmodified programs, and finds out by trial what to do.
# shellcheck source=tests/diagnose/probe/common.sh
source "$(dirname "$0")/../probe/common.sh"

data_writes=writedata,inject_writedata,writemsg
opener=$WEFT_BUILD/test/test-shim-opener

test_the_real_ofi_mrail_gets_working_writes() {
    export FI_OFI_MRAIL_ADDR=127.0.0.1
    local probe=(weft probe -p 'tcp;ofi_rxm;ofi_mrail' --timeout 30 --json --require)
    expect 1 "${probe[@]}" writedata
    verdicts_are writedata=unimplemented
    expect 0 weft run --lacking ofi_mrail -- "${probe[@]}" "$data_writes"
}

test_a_trial_decides_and_is_remembered_by_settings() {
    standin_use cxi
    export FI_PROVIDER=cxi
    expect 1 weft run -v --writedata decline -- "$opener" "$WEFT_LIBFABRIC"
    contains err 'lacks writedata: fi_writedata: Function not implemented (-38) (by trial)'
    contains err 'is left out'
    expect 0 weft run -v -- "$opener" "$WEFT_LIBFABRIC"
    contains err '(remembered)'
    contains err 'are emulated'

    standin_use cxi writedata=works
    expect 0 weft run -v --writedata decline -- "$opener" "$WEFT_LIBFABRIC"
    contains err 'has writes with remote data (by trial)'
    contains out cxi
}

test_only_what_is_lacking_is_named() {
    standin_use cxi writedata=works,writemsg_data=enosys
    FI_PROVIDER=cxi expect 0 weft run -v -- "$opener" "$WEFT_LIBFABRIC"
    contains err 'lacks writemsg'
}

test_a_write_that_never_ends_is_not_taken_for_one_that_works() {
    standin_use cxi writedata=works,write=hang,after=2 # the two plain writes pass
    FI_PROVIDER=cxi expect 0 weft run -- "$opener" "$WEFT_LIBFABRIC"
    contains err 'could not tell whether it has fi_writedata: writedata fails'
}

test_help_after_the_program_is_the_programs() {
    expect 0 weft run --lacking none printf '%s\n' --help
    [ "$(cat out)" = --help ] || fail "the program printed $(cat out)"
    expect 0 weft run --lacking none --help printf
    contains out "Usage: weft run"
}

test_wrong_settings_are_named() {
    standin_use cxi
    expect 2 weft run --writedata maybe -- true
    expect 2 weft run
    expect 127 weft run -- ./absent
    WEFT_SHIM_WRITEDATA=maybe expect 1 weft run -- "$opener" "$WEFT_LIBFABRIC"
    contains err "WEFT_SHIM_WRITEDATA takes emulate, decline or off, not 'maybe'"
}

run_case "$@"
