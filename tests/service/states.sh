#!/usr/bin/env bash
# For each fault, both ends give the right state, cause, reason and exit status.
source "$(dirname "$0")/far.sh"
source "$(dirname "$0")/../compat/release.sh"
need curl jq

# reports END EXIT_STATUS STATE[/CAUSE] [PATTERN]: of the flow, in one run of `weft status`. The
# pattern is for its reason and remedy. The server is asked on its own host, which may be cut off.
reports() {
    local status=0 enter=()
    [ "$1" != serve ] || [ -z "${pid[studio]:-}" ] || enter=(on studio)
    "${enter[@]}" weft status "${url[$1]}" --json >status.json || status=$?
    [ "$status" = "$2" ] && is_true_of status.json "any(.flows[]; .id == \"$id\" and
        ([.state, .cause] - [\"\"] | join(\"/\") | test(\"^$3$\")) and
        (.reason + \"; \" + .remedy | test(\"${4:-}\")))" && return
    sleep 0.1
    return 1
}

# comes_to_report ARGUMENT...: waits for that, and shows the latest status if it does not come.
comes_to_report() { (eventually reports "$@") || fail "$(tail -v status.json "$scratch"/*.log)"; }

both_report() { comes_to_report pull "$@" && comes_to_report serve "$@"; }

# both_report_at_once: as both_report, for a state that passes before both could be asked in turn.
both_report_at_once() {
    mkdir -p at-server
    (cd at-server && comes_to_report serve "$@") &
    comes_to_report pull "$@"
    wait $! || fail "the server did not report it"
}

play() { launch play weft play a --id "$id" --never-jump --label Camera "$@"; }

# connect [PULL_OPTION]...: on this host.
connect() {
    serve serve a -p tcp
    pull pull "${url[serve]}" b -p tcp "$@"
}

# connect_hosts: from the host `studio`.
connect_hosts() {
    host=studio serve serve a --listen 192.0.2.2 --no-token
    pull pull 192.0.2.2 b -p tcp
}

start_live() {
    make_domain a 1 && make_domain b 1
    play "${small[@]}"
    "$1"
    both_report 0 live
}

# After a short outage a server catches up from its ring, which here has 100 frames.
has_left_the_ring() { has_passed a $(($1 + 150)); }

lost_lately="[0-9]+ frames were lost in the last 3 s; .*check the network"

test_a_writer_pauses_dies_and_ends() {
    make_domain a 4 && make_domain b 4
    launch play weft play a --id "$id" --label Camera "${small[@]}"
    connect
    both_report 0 live
    kill -STOP "${pid[play]}"
    both_report 0 "source idle" "its writer commits nothing"
    crash play
    both_report 0 "source idle" "its writer has gone"

    play "${small[@]}"
    both_report 0 live
    local before=$EPOCHSECONDS end
    stop play
    for end in serve pull; do
        comes_to_report $end 0 ended "its writer has ended"
        eventually says $end.log "ended: its writer has ended"
        holds status.json ".flows[0] | .label == \"Camera\" and .format == \"96x8p100 v210\" and
            .ended_at >= $before and .ended_at <= $EPOCHSECONDS"
    done
    eventually lacks_flow b
    expect 0 weft status "${url[pull]}"
    contains out "1 flow: 1 ended"
    grep -qE 'ended +at [0-9]{2}:[0-9]{2}:[0-9]{2}' out || fail "no time: $(<out)"

    play "${small[@]}"
    both_report 0 live
    holds status.json '.flows | length == 1'
    stop pull serve
}

test_a_dead_writers_flow_does_not_end_cleanly_when_it_is_removed() {
    start_live connect
    crash play
    both_report 0 "source idle" "its writer has gone"
    rm -r "a/$id.mxl-flow"
    eventually shows serve '.flows == []'
    eventually shows pull '.flows == []'
}

test_a_puller_stops_for_a_while() {
    start_live connect
    kill -STOP "${pid[pull]}"
    comes_to_report serve 1 degraded/link_down "the puller at 127.0.0.1 has gone silent"
    holds status.json '.flows[0].links[0].state == "connecting"'
    eventually has_left_the_ring "$(($(head_of b) + 100))"
    kill -CONT "${pid[pull]}"
    both_report_at_once 1 degraded/loss "$lost_lately"
}

test_what_a_restart_of_the_puller_missed_is_lost() {
    local head
    start_live connect
    crash pull
    head=$(head_of b)
    comes_to_report serve 1 degraded/link_down "the link to .*/b is down"
    eventually has_left_the_ring "$head"
    pull pull "${url[serve]}" b -p tcp
    both_report_at_once 1 degraded/loss "$lost_lately"
    both_report 0 live

    # Each index since the old head has come or is lost.
    kill -STOP "${pid[play]}"
    comes_to_report pull 0 "source idle"
    holds status.json ".flows[0].links[0] |
        .units + .flagged + .lost == $(head_of b) - $head"
}

test_a_server_stops_and_dies() {
    start_live connect
    kill -STOP "${pid[serve]}"
    comes_to_report pull 1 connecting "does not answer"
    crash serve
    comes_to_report pull 1 connecting "cannot reach"
    expect 1 weft status "${url[serve]}"
    eventually has_left_the_ring "$(head_of b)"
    serve serve a -p tcp --listen "${url[serve]#*//}"
    both_report_at_once 1 degraded/loss "$lost_lately"
}

test_the_network_is_cut() {
    add_host studio 2
    start_live connect_hosts
    cut_off studio
    comes_to_report pull 1 connecting 192.0.2.2:7460
    comes_to_report serve 1 degraded/link_down "the puller at 192.0.2.1 has gone silent"
    eventually shows pull '.sources[0].reason | contains("cannot reach")'
    reconnect studio
    both_report_at_once 1 degraded/loss "$lost_lately"
}

# limit_to MBIT: the flow needs 55 Mbit/s.
limit_to() {
    need tc
    add_host studio 2
    on studio ip link set eth0 gso_max_segs 4
    on studio tc qdisc add dev eth0 root tbf rate "$1mbit" burst 32k latency 50ms ||
        skip "traffic control is not allowed here"
    play --size 384x270 --rate 25
    connect_hosts
}

lines_of() { grep -c "$2" "$1.log"; }

test_a_link_carries_half() {
    local end
    make_domain a 1 && make_domain b 1
    limit_to 28
    both_report 1 degraded/slow_link "needs 55.3 Mbit/s and gets [12][0-9][.].*; pull fewer"
    for end in serve pull; do
        eventually says $end.log "degraded: the link is too slow"
        get $end /metrics >metrics
        grep -q '^weft_flow_state{.*state="degraded"} 1' metrics || fail "$(<metrics)"
        grep -q '^weft_link_degraded{.*cause="slow_link"} 1' metrics || fail "$(<metrics)"
    done
    expect 1 weft status "${url[pull]}"
    contains out "remedy: pull fewer flows"

    on studio tc qdisc delete dev eth0 root
    both_report 0 live
    for end in serve pull; do
        [ "$(lines_of $end 'degraded: the link is too slow')" = 1 ] || fail "$(<$end.log)"
    done
}

test_a_link_carries_nothing() {
    limit_to 3
    both_report 1 degraded/slow_link "no whole frame gets across: .* needs 55.3 Mbit/s and gets [0-3][.]"
}

test_packets_are_lost() {
    add_far_host studio 2 2
    play --size 192x108 --rate 25
    connect_hosts
    eventually shows pull '.flows[0].links[0].units > 0'
    lose_packets studio 20
    eventually shows pull '.flows[0].links[0].lost > 0'
    both_report 1 "degraded/(loss|slow_link)"
}

test_a_link_is_too_long_for_the_history() {
    local domain
    add_far_host studio 2 180
    for domain in a b; do
        mkdir $domain
        echo '{"urn:x-mxl:option:history_duration/v1.0": 100000000}' >$domain/options.json
    done
    play "${small[@]}"
    connect_hosts
    both_report 1 degraded/long_link \
        "a history of 100 ms is too short for a round trip of [0-9]+ ms; give the domains at both ends [0-9]{4} ms"
}

# The puller reaches the server, but neither can make a connection for media.
test_a_firewall_keeps_the_link_down() {
    need nft
    add_host studio 2
    nft "add table inet t; add chain inet t i { type filter hook input priority 0; };
         add rule inet t i iifname bridge0 tcp flags == syn reject with tcp reset" ||
        skip "nftables is not allowed here"
    play "${small[@]}"
    host=studio serve serve a --listen 192.0.2.2 --no-token
    pull pull 192.0.2.2 b -p tcp --advertise 192.0.2.1
    comes_to_report pull 1 connecting "192.0.2.1.*refused"
    comes_to_report serve 1 degraded/link_down "192.0.2.1.*refused"
}

test_the_ends_have_no_provider_in_common() {
    play "${small[@]}"
    serve serve a -p tcp
    pull pull "${url[serve]}" b -p shm
    comes_to_report pull 1 refused tcp
    comes_to_report serve 1 degraded/link_down tcp
    holds status.json '.flows[0].links[0].state == "refused"'
}

# The server is asked for no link, so it has no fault of its own to show.
test_a_mirror_cannot_be_made() {
    make_domain a 1
    mkdir b && echo '{"urn:x-mxl:option:history_duration/v1.0": -1}' >b/options.json
    play "${small[@]}"
    connect
    comes_to_report pull 1 failed options.json
    comes_to_report serve 0 live
    holds status.json '.flows[0].links == []'
}

test_a_clock_is_37_s_out() {
    local offset
    need faketime
    ! is_sanitized || skip "libfaketime cannot be preloaded before the sanitizers"
    play "${small[@]}"
    serve serve a -p tcp
    for offset in +37:late -37:early; do
        start pull env LD_PRELOAD="$(faketime now printenv LD_PRELOAD)" FAKETIME="${offset%:*}" \
            FAKETIME_DONT_FAKE_MONOTONIC=1 weft pull "${url[serve]}" b -p tcp --listen 127.0.0.1:0
        both_report 1 degraded/lag \
            "arrives 3[67].[0-9] s ${offset#*:} .* history is 200 ms.*; set the TAI offset of 37 s"
        stop pull
    done
}

test_a_source_is_flagged_invalid() {
    make_domain a 1 && make_domain b 1
    launch writer "$WEFT_BUILD/test/invalid-writer" a "$id" 1
    serve serve a -p tcp
    comes_to_report serve 1 degraded/invalid_source "^all of the source's frames .*; check the input"
    pull pull "${url[serve]}" b -p tcp
    both_report 1 degraded/invalid_source "^all of the source's frames"
    crash writer
    launch writer "$WEFT_BUILD/test/invalid-writer" a "$id" 2
    both_report 1 degraded/invalid_source "^some of the source's frames"
}

test_a_failed_flow_keeps_its_label() {
    local end
    play "${small[@]}"
    eventually has_media a
    crash play
    truncate -s 0 "a/$id.mxl-flow/data"
    connect --label Camera
    for end in serve pull; do
        comes_to_report $end 1 failed data
        holds status.json '.flows[0].label == "Camera"'
    done
}

# It would show a state that it does not know as failed.
test_release_0_1_0_is_told_no_new_state() {
    need_release
    make_domain a && make_domain b
    launch writer "$WEFT_BUILD/test/invalid-writer" a "$id" 1
    launch sound weft play a --id "$sound_id" --never-jump --audio
    serve serve a -p tcp
    comes_to_report serve 1 degraded/invalid_source
    start pull "$release/bin/weft" pull "${url[serve]}" b -p tcp --listen 127.0.0.1:0
    eventually is pull "$sound_id" live
    stop sound
    eventually is serve "$sound_id" ended
    eventually shows pull '[.flows[] | .state, .links[0].flagged > 0] | .[0] != "failed" and .[1:] == [true]'
    eventually lacks_flow b "$sound_id"
}

test_an_invalid_source_is_seen_through_release_0_1_0() {
    need_release
    make_domain a 4 && make_domain b 4
    launch writer "$WEFT_BUILD/test/invalid-writer" a "$id" 1
    start serve "$release/bin/weft" serve a -p tcp --listen 127.0.0.1:0
    pull pull "${url[serve]}" b -p tcp
    comes_to_report pull 1 degraded/invalid_source "all that comes is flagged invalid"
}

isolate "$@"
run_case "$@"
