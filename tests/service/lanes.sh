#!/usr/bin/env bash
# Many flows on the few connections between a server and a puller.
source "$(dirname "$0")/crowd.sh"

# firewall HOST RULE: for what comes in. The host "." is the test's own.
firewall() {
    local enter=()
    [ "$1" = . ] || enter=(on "$1")
    "${enter[@]}" nft "add table inet t; add chain inet t i { type filter hook input priority 0; };
                       add rule inet t i $2" || skip "nftables is not allowed here"
}

test_a_puller_that_takes_no_connection_gets_encrypted_media_and_heals() {
    need curl jq nft
    make_domain a && make_domain b
    add_host a 2
    firewall . "iifname bridge0 tcp flags == syn drop"
    firewall a "tcp flags == syn tcp dport != 7460 drop"
    start crowd "$WEFT_BUILD/bench/crowd" a 3
    host=a serve serve a --listen 192.0.2.2 --no-token
    pull pull 192.0.2.2 b --encrypt
    eventually all_are live 3
    holds status.json 'all(.flows[].links[]; .encrypted)'
    cut_off a
    eventually all_are connecting 3
    reconnect a
    eventually all_are live 3
    stop pull serve
}

# A proxy passes only HTTP. The rule here drops what begins as a call does.
test_the_server_dials_the_released_ports_if_no_call_gets_through() {
    need curl jq nft ss
    make_domain a && make_domain b
    add_host a 2
    firewall a "tcp dport 7460 @th,256,64 0x2000110077656674 drop"
    firewall . "iifname bridge0 tcp flags == syn tcp dport < 61000 drop"
    start crowd "$WEFT_BUILD/bench/crowd" a 3
    host=a serve serve a --listen 192.0.2.2 --no-token
    pull pull 192.0.2.2 b -p tcp
    eventually all_are live 3
    [ "$(ss -Htn state established 'sport >= 61000' | wc -l)" = 4 ] || fail "$(ss -tn)"
}

test_connections_and_ports_do_not_grow_with_the_flows() {
    need curl jq ss
    carry_crowd 60 20 -p tcp
    has_few_connections
    stop pull serve
}

# Readers hold nothing that a mirror waits for, so the lane that it shares goes on.
test_two_paths_may_leave_from_one_address() {
    launch play weft play a --id "$id" --never-jump "${small[@]}"
    serve serve a -p tcp --listen 0.0.0.0:7460 --no-token
    pull pull 127.0.0.1 127.0.0.2 b -p tcp --paths hitless
    eventually shows pull '.flows[0].links | length == 2 and all(.units > 50)'
    holds status.json '.flows[0].links | all(.reconnects == 0)'
}

test_a_stopped_reader_holds_up_no_flow() {
    need curl jq
    make_domain a && make_domain b
    launch sound weft play a --id "$sound_id" --audio
    launch data weft play a --id "$data_id" --data
    serve serve a
    pull pull "${url[serve]}" b -p tcp
    launch reader weft record b "$data_id" --wait --output copy
    eventually has_bytes copy 1
    kill -STOP "${pid[reader]}"
    expect 0 weft record b "$sound_id" --wait --count 48000 --gaps stop --timeout 60 --output sound
    shows pull "any(.flows[]; .id == \"$data_id\" and .links[0].units > 25)" || fail "$(<status.json)"
}

test_domains_and_endpoints_do_not_grow_with_the_flows() {
    need curl jq
    carry_crowd_on cxi 30 18
}

test_flows_come_and_go_alone_on_tcp() { churn 1 -p tcp; }
test_flows_come_and_go_alone_on_shm() { churn 1 -p shm; }
test_flows_come_and_go_alone_on_libfabric() { WEFT_DIRECT=0 churn 1 -p tcp; }

test_flows_come_and_go_alone_where_writes_are_late() {
    standin_use efa delay=2000,reorder
    churn 1 -p efa
}

# The video is 55 Mbit/s and the sound 3, on a link of 20.
test_video_gives_way_to_sound_in_whole_frames() {
    local end
    need curl jq tc
    make_domain a 2 && make_domain b 2
    add_host a 2
    on a tc qdisc add dev eth0 root tbf rate 20mbit burst 32k latency 400ms ||
        skip "traffic control is not allowed here"
    launch video weft play a --id "$id" --size 384x270 --rate 25
    launch sound weft play a --id "$sound_id" --never-jump --audio
    host=a serve serve a --listen 192.0.2.2 --no-token
    pull pull 192.0.2.2 b -p tcp
    eventually shows pull '[.flows[].links[] | select(.units > 0)] | length == 2'
    expect 0 weft record b "$sound_id" --count $((3 * 48000)) --gaps stop --timeout 60 --output copy
    eventually shows pull ".flows[] | select(.id == \"$id\") | .links[0] |
        .lost > 20 and .units > 20 and .flagged == 0 and .reconnects == 0 and .lag_ms < 1500"
    for end in serve pull; do
        eventually shows $end 'any(.flows[].links[]; .congested and
            .path_bits_per_second > 5e6 and .path_bits_per_second < 25e6)'
    done
    on a tc qdisc delete dev eth0 root
    for end in serve pull; do eventually shows $end 'all(.flows[].links[]; .congested | not)'; done
}

# A frame takes 110 ms on this link. Its parts are counted as transfers, and pass through the relay.
test_a_frame_that_crosses_slowly_is_passed_on_in_parts() {
    local end
    need curl jq tc
    make_domain a && make_domain b && make_domain c
    add_host a 2
    on a tc qdisc add dev eth0 root tbf rate 20mbit burst 16k latency 400ms ||
        skip "traffic control is not allowed here"
    noise $((276480 * 4)) >clip
    launch video weft play a clip --id "$id" --size 384x270 --rate 4 --loop --never-jump
    host=a serve serve a --listen 192.0.2.2 --no-token
    pull pull 192.0.2.2 b -p tcp
    serve relay b
    pull last "${url[relay]}" c -p tcp
    for end in pull last; do
        eventually shows $end '.flows[].links[] | .units > 8 and .transfers > 4 * .units and .flagged == 0'
    done
    expect 0 weft record c "$id" --count 4 --gaps stop --timeout 60 --output copy
    diff <(split -b 276480 --filter=cksum clip | sort) <(split -b 276480 --filter=cksum copy | sort)
}

isolate "$@"
run_case "$@"
