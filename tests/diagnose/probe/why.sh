#!/usr/bin/env bash
# weft why names what must change, and nothing else.
# shellcheck source=tests/diagnose/probe/common.sh
source "$(dirname "$0")/common.sh"

says() { [ "$(cat out)" = "$(printf '%s\n' "$@")" ] || fail "it says: $(cat out err)"; }

test_a_programs_hints_lack_only_mr_endpoint() {
    standin_use cxi
    FI_PROVIDER=cxi expect 1 weft why -- "$WEFT_BUILD/test/test-shim-opener" "$WEFT_LIBFABRIC" 1.19.2
    cause_is 'cxi needs FI_MR_ENDPOINT in mr_mode (FI_PROVIDER=cxi)'
}

test_a_call_without_hints_accepts_every_mode() {
    standin_use cxi
    FI_PROVIDER=cxi expect 0 weft why --json -- "$WEFT_BUILD/test/test-shim-opener" "$WEFT_LIBFABRIC" none
    holds out '[.calls[].providers[] | select(.eligible).name] == ["cxi"]'
}

test_several_fields_are_named_with_their_limits() {
    standin_use cxi
    expect 1 weft why -p cxi -c 'FI_MSG|FI_RMA|FI_ATOMIC' -t FI_EP_MSG --inject-size 256 \
        --cq_data_size 4 --mr_mode FI_MR_ALLOCATED
    says 'cxi does not offer FI_ATOMIC in caps' 'cxi does not offer ep_type FI_EP_MSG' \
        'cxi offers inject_size up to 192, not 256' 'cxi needs FI_MR_ENDPOINT in mr_mode'
}

test_a_real_provider_is_explained() {
    expect 0 weft why --json -p udp -c FI_MSG,FI_RMA
    holds out '.calls[0].providers | map({(.name): .changes[0].value}) | add |
           .udp == "FI_RMA" and .["udp;ofi_rxd"] == null'
}

test_wrong_calls_say_why() {
    expect 2 weft why -c FI_NONESUCH
    contains err "--caps does not take 'FI_NONESUCH'"
    expect 2 weft why --inject_size 18446744073709551616
    expect 2 weft why --api 2
    expect 2 weft why --src_address 127.0.0.1
    expect 2 weft why
    expect 1 weft why -- true
    contains err 'made no call of fi_getinfo'
}

run_case "$@"
