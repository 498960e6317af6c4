#!/usr/bin/env bash
# Mirrors survive, or are made again, when folders are moved or damaged under a running service.
source "$(dirname "$0")/service.sh"
need curl jq

play() { start play weft play a --id "$id" "${small[@]}" --label Camera; }

test_a_domain_that_is_moved_away_is_made_again() {
    play
    serve serve a -p tcp
    pull pull "${url[serve]}" b -p tcp
    eventually is pull "$id" live
    mv b old
    eventually has_flow b
    eventually is pull "$id" live
    has_flow old || fail "what was moved away was removed"
    stop pull
}

test_a_flow_chosen_by_label_stays_chosen_while_its_server_cannot_read_it() {
    local inode definition=a/$id.mxl-flow/flow_def.json
    play
    serve serve a -p tcp
    pull pull "${url[serve]}" b -p tcp --label Camera
    eventually is pull "$id" live
    inode=$(inode_of b)

    stop serve
    cp "$definition" saved && echo '[' >"$definition"
    serve serve a -p tcp --listen "${url[serve]#*//}"
    eventually is pull "$id" failed flow_def.json
    holds status.json '.flows[0].label == "Camera"'
    cp saved "$definition"
    eventually is pull "$id" live
    [ "$(inode_of b)" = "$inode" ] || fail "the mirror was made again"
}

test_a_kept_mirror_goes_once_the_listing_is_complete_again() {
    play
    serve serve a -p tcp
    pull pull "${url[serve]}" b -p tcp
    eventually is pull "$id" live
    stop pull
    stop play
    rmdir a
    eventually shows serve '.domains[0].trouble != ""'
    pull pull "${url[serve]}" b -p tcp
    eventually shows pull '.sources[0].trouble != ""'
    mkdir a
    eventually lacks_flow b
}

try_to_isolate "$@"
run_case "$@"
