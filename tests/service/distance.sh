#!/usr/bin/env bash
# Links with a long round trip. The rings are long, so that a busy machine loses nothing. A run lasts
# until its last media has arrived, so a link that waited a round trip for each grain, or for each
# window of messages, would still be lapped.
source "$(dirname "$0")/far.sh"
need jq curl

test_blocks_of_1_ms_cross_200_ms_directly() { crosses 1 --rate 1000 --lines 3 --history 4000 run:3; }
test_blocks_of_1_ms_cross_200_ms_on_libfabric() { crosses 0 --rate 1000 --lines 3 --history 4000 run:3; }

has_sent() { is_true_of <(tail -n 1 send.out) "$1"; }

# On a local network, a frame of this size is sent by reference, and waits for the receiver's answer.
test_a_large_frame_waits_for_no_answer_from_far_away() {
    local format=(--id "$id" --size 960x432 --rate 5)
    make_domain a && make_domain b
    add_far_host b 2 20
    host=b launch receive weft receive -d b -p tcp -n 192.0.2.2 -t info "${format[@]}"
    launch send weft send -d a -f "$id" -t @info --wait --json --interval 0.1
    launch record weft record b "$id" --wait --count 1 --format raw --output copy
    random_bytes 1 $((2560 * 432)) >frame
    weft play a - --never-jump "${format[@]}" &>play.log < <(once_there go <frame && held_until test -e over </dev/null) &
    eventually has_sent '.state == "connected" and .direct and .path == "remote write"'
    kill -STOP "${pid[receive]}"
    touch go
    eventually has_sent '.units == 1'
    kill -CONT "${pid[receive]}"
    eventually cmp -s frame copy
    touch over
}

test_video_crosses_200_ms_on_libfabric_as_messages() {
    crosses 0 --lines 8 --history 2000 run:4
    holds out '.targets[0].video | .path == "send and receive" and (.choice | contains("is far"))'
}

# pull_from_a HISTORY_MS OPTION...
pull_from_a() {
    local domain
    for domain in a b; do
        mkdir $domain
        echo "{\"urn:x-mxl:option:history_duration/v1.0\": ${1}000000}" >$domain/options.json
    done
    launch play weft play a --id "$id" "${small[@]}"
    host=a serve serve a --listen 192.0.2.2 --no-token
    pull pull 192.0.2.2 b -p tcp "${@:2}"
}

test_a_history_that_is_too_short_is_named_with_one_that_would_do() {
    local advice="a history of 100 ms is too short for a round trip of"
    add_far_host a 2 182 # the wire may be a millisecond early each way
    pull_from_a 100
    eventually is pull "$id" degraded "$advice"
    holds status.json '.flows[0] | .links[0].round_trip_ms >= 180 and
        (.remedy | capture("both ends (?<ms>[0-9]+) ms").ms | tonumber) >= 4 * 180 + 200'
    eventually says pull.log "$advice"
    eventually says serve.log "$advice"
}

test_an_encrypted_link_crosses_200_ms() {
    add_far_host a 2 200
    pull_from_a 3000 --encrypt
    eventually shows pull '.flows[0].links[0].units > 400'
    holds status.json '.flows[0] | .reason == "" and (.links[0] | .encrypted and .lost + .reconnects == 0)'
}

# The congestion control of each connection of the host `a`, which sends the media.
algorithms() { on a ss -Htin state established | awk '/rto:/ { print $1 }' | sort -u | xargs; }

pull_with_bbr() {
    on a sh -c 'echo bbr >/proc/sys/net/ipv4/tcp_congestion_control' 2>/dev/null ||
        skip "a namespace may not use BBR here"
    pull_from_a 1000
    eventually is pull "$id" live
}

test_a_far_link_keeps_the_congestion_control_of_its_host() {
    add_far_host a 2 20
    pull_with_bbr
    [ "$(algorithms)" = bbr ] || fail "it uses $(algorithms)"
}

test_a_local_link_does_without_bbr() {
    add_host a 2
    pull_with_bbr
    [[ $(algorithms) =~ cubic|reno ]] || fail "it uses $(algorithms)"
}

isolate "$@"
run_case "$@"
