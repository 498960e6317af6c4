#!/usr/bin/env bash
# weft why heeds the providers that the hints exclude with ^.
# shellcheck source=tests/diagnose/probe/common.sh
source "$(dirname "$0")/common.sh"

test_an_excluded_provider_is_not_called_eligible() {
    # Only the layer could give udp these capabilities.
    expect 1 weft why -p 'udp;^ofi_rxd' -c FI_MSG,FI_RMA
    contains out 'udp does not offer FI_RMA in caps'
    lacks out 'is eligible'

    FI_PROVIDER=udp,ofi_rxd expect 0 weft why -p '^ofi_rxd' -c FI_MSG
    contains out 'udp is eligible'
    contains out 'udp;ofi_rxd is unavailable: the hints exclude it'
}

run_case "$@"
