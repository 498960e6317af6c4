#!/usr/bin/env bash
# A flow whose files are taken away under its receiver.
source "$(dirname "$0")/media.sh"

test_a_receiver_whose_flow_is_removed_fails() {
    local receiver
    weft receive -d d --id "$id" "${small[@]}" -p tcp -n 127.0.0.1 >info 2>receive.log &
    receiver=$!
    eventually says receive.log listening
    rm -r d
    eventually says receive.log "has been removed"
    ends 1 "$receiver" receive.log
}

run_case "$@"
