#!/usr/bin/env bash
# Event flows through weft serve and weft pull.
source "$(dirname "$0")/event_tools.sh"

# Each line that is written to descriptor 3 becomes an event in the domain `a`.
play_pipe() {
    mkfifo lines
    exec 3<>lines
    start play weft play a lines --events --id "$id" "$@"
}

count() { seq "$1" "$2" | sed 's/.*/{"type": "x-test:count", "text": "&"}/' >&3; }
source_has() { weft ls a --json | grep -q "\"head\":$1,"; }

test_a_mirror_has_each_event_as_it_was() {
    make_domain a && make_domain b
    play_pipe --rate 100
    count 0 4
    jq -nc '{type: "100", registry: "smpte", data: ("00ff" * 5000)}' >&3
    serve serve a
    pull pull "${url[serve]}" b
    expect 0 weft dump b "$id" --wait --count 8 --json
    same out <(weft dump a "$id" --count 8 --json)
    eventually shows pull '.flows[0] | .kind == "event" and .links[0].units == 8'
    get pull "/v1/events/$id" >latest
    holds latest '.events | length == 8 and .[0].text == "0" and .[5].size == 4096'
    stop pull serve play
}

test_a_quiet_flow_is_live_for_as_long_as_it_has_a_writer() {
    make_domain a && make_domain b
    play_pipe
    serve serve a
    pull pull "${url[serve]}" b
    eventually is pull "$id" live
    count 0 0
    # Longer than it takes to call a link of any other kind too slow.
    eventually shows pull '.flows[0].links[0].units == 1'
    sleep 3.5
    is pull "$id" live || fail "$(cat status.json)"
    is serve "$id" live || fail "$(cat status.json)"
    crash play
    eventually is pull "$id" "source idle" "its writer has gone"
    stop pull serve
}

test_a_puller_that_restarts_misses_and_repeats_nothing() {
    make_domain a && make_domain b
    play_pipe
    serve serve a
    pull pull "${url[serve]}" b
    watch_mirror b
    count 0 99
    eventually mirror_has 100
    crash pull
    count 100 199
    eventually source_has 199
    pull pull "${url[serve]}" b
    count 200 299
    eventually mirror_has 300
    stop mirror pull serve play
    [ "$(tally_mirror)" = "300 0" ] || fail "$(tally_mirror)"
}

# The source's ring has 200 slots.
test_a_cut_loses_what_left_the_ring_and_counts_it() {
    mkdir a && make_domain b
    play_pipe
    replicate_between_hosts
    watch_mirror b
    count 0 99
    eventually mirror_has 100

    : >serve.log
    cut_off far
    count 100 100
    eventually grep -q "flow $id .*: connecting" serve.log
    count 101 349
    eventually source_has 349
    reconnect far
    eventually says mirror.out " 349"
    eventually shows pull '.flows[0].links[0] | .units + .lost == 350'
    kill "${pid[mirror]}"
    ends 1 "${pid[mirror]}" mirror.log
    # The kernel may still deliver event 100, which was in flight.
    [[ $(tally_mirror) =~ ^(300 50|301 49)$ ]] || fail "$(tally_mirror)"
    holds status.json ".flows[0].links[0].lost == ${BASH_REMATCH[1]#* }"
    stop pull serve play
}

isolate "$@"
run_case "$@"
