#!/usr/bin/env bash
# weft demo checks every byte, between two processes, on each provider that runs on any host.
source "$(dirname "$0")/beds.sh"
# shellcheck source=../standin/use.sh
source "$(dirname "$0")/../standin/use.sh"

need jq
export FI_UNIVERSE_SIZE=16

writes_every_byte() {
    checks_every_byte "$1"
    holds out '.flows[0].sender.path == "remote write"'
}

test_tcp() {
    direct 0 writes_every_byte tcp
}

test_shm() {
    direct 0 writes_every_byte shm
}

test_rxm_over_tcp() {
    writes_every_byte 'tcp;ofi_rxm'
}

test_rxd_over_udp() {
    writes_every_byte 'udp;ofi_rxd'
}

test_mrail() {
    FI_OFI_MRAIL_ADDR=127.0.0.1 writes_every_byte ofi_mrail
}

test_the_cxi_standin() {
    standin_use cxi abort,delay=2000,reorder
    writes_every_byte cxi
}

test_the_efa_standin() {
    standin_use efa abort,delay=2000,reorder
    writes_every_byte efa
}

run_case "$@"
