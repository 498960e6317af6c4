#!/usr/bin/env bash
# pull --on-demand and --max-rate.
source "$(dirname "$0")/patterned.sh"
need jq curl

video=$(flow 1 0)
sound=$(flow 1 1)

# offer COUNT [WIDTH HEIGHT]: from the domain `a`.
offer() {
    make_domain a 1
    start writer "$patterned" write a 1 "$1" "${2:-480}" "${3:-64}"
    serve serve a
}

# take PULL_OPTION...: into `b`.
take() {
    [ -d b ] || make_domain b 1
    pull pull "${url[serve]}" b --on-demand --linger 0.2 "$@"
}

# The 50 slots of the video have a page each. Filled, they take 4,400 KiB.
is_given_back() { takes_at_most 220 "$1" "$video" && takes_at_most 8 "$1" "$sound"; }
lists() { weft ls b --json >ls.json && is_true_of ls.json "$1"; }

test_media_crosses_only_while_somebody_reads() {
    offer 4 && take
    eventually all_are available 4
    is_given_back b || fail "placeholders take $(du -sk b)"
    expect 0 weft status "${url[pull]}"
    lists 'all(.flows[]; .state == "available" and .demand == "none")' || fail "$(cat ls.json)"
    for _ in 1 2; do
        start one "${reader[@]}" b "$video"
        start two "${reader[@]}" b "$sound"
        eventually carries pull "$video" "$sound"
        eventually lists '[.flows[] | select(.state == "live" and .demand == "read")] | length == 2'
        timeout 60 "${reader[@]}" b "$video" 25
        carries pull "$video" "$sound" || fail "a reader that left ended the other's media"
        holds status.json '[.flows[].demand] == ["read", "read", "none", "none"]'
        kill -0 "${pid[one]}" "${pid[two]}"
        crash one && crash two
        eventually all_are available 4
        eventually is_given_back b
        eventually shows serve 'all(.flows[]; .links == [])'
    done
    stop pull serve
}

test_a_placeholder_that_conceals_is_given_back_too() {
    offer 2 && take --conceal black
    eventually all_are available 2
    timeout 60 weft record b "$video" --count 5 >copy || has_bytes copy 1
    eventually is_given_back b
    eventually all_are available 2
    stop pull
}

test_a_local_writer_makes_a_placeholder_an_ordinary_flow() {
    offer 2 && take && serve relay b
    eventually all_are available 2
    start local env ${MXL_PEER:+"LD_LIBRARY_PATH=$MXL_PEER"} "$patterned" write b 1 2 480 64
    eventually is pull "$video" refused clash
    eventually all_are refused 2
    eventually lists 'all(.flows[]; .state == "live" and .demand == "")'
    eventually is relay "$video" live
    timeout 60 "${reader[@]}" b "$video" 5
}

test_a_flow_lingers() {
    offer 1 && take --linger 600
    eventually all_are available 1
    timeout 60 "${reader[@]}" b "$video" 1
    eventually lists '.flows[0] | .demand == "lingering" and .state == "live"'
    weft ls b >out && contains out lingering
}

test_a_reader_in_a_read_only_container_is_demand() {
    need bwrap
    local box=(bwrap --unshare-all --die-with-parent --ro-bind / / --ro-bind "$PWD/b" /mnt)
    offer 2 && take
    "${box[@]}" true || skip "bubblewrap is not allowed here"
    eventually all_are available 2
    timeout 60 "${box[@]}" "${reader[@]}" /mnt "$video" 30
    timeout 60 "${box[@]}" "${reader[@]}" /mnt "$sound" 30
    eventually is_given_back b
}

test_events_cross_on_demand() {
    make_domain a 1 && serve serve a
    launch play weft play a --id "$event_id" --events
    take
    eventually all_are available 1
    for _ in 1 2; do
        expect 0 weft dump b "$event_id" --count 2 --timeout 60
        eventually all_are available 1
        eventually lists '.flows[0] | .state == "available" and .head == null'
    done
    stop pull serve
}

look_at() {
    get "$1" "/v1/thumbnails/$video" -o "$1.jpg"
    get "$1" "/v1/meters/$sound" -o "$1.json"
}

look_everywhere() { look_at pull && look_at relay && weft ls b >/dev/null; }
is_given_back_while_watched() { look_everywhere && is_given_back b; }
has_previews() { look_everywhere && is_true_of relay.json '.held_dbfs[0] > -120' && has_bytes relay.jpg 500; }

test_looking_at_a_flow_is_not_demand() {
    offer 2 && take
    eventually all_are available 2
    serve relay b
    eventually is relay "$video" available
    look_everywhere
    shows pull 'all(.flows[]; .demand == "none")' || fail "$(cat status.json)"
    is_given_back b || fail "looking took memory"
    start one "${reader[@]}" b "$video"
    start two "${reader[@]}" b "$sound"
    eventually has_previews
    crash one && crash two
    eventually is_given_back_while_watched
    stop relay pull
}

test_demand_passes_up_a_chain_and_two_relays_do_not_keep_each_other_going() {
    offer 2
    make_domain b 1 && make_domain c 1 && make_domain d 1
    serve relay b && serve other c
    pull pull "${url[serve]}" "${url[other]}" b --on-demand --linger 0.2
    pull second "${url[serve]}" "${url[relay]}" c --on-demand --linger 0.2
    pull last "${url[relay]}" d --on-demand --linger 0.2
    eventually is last "$video" available && eventually is second "$video" available
    start one "${reader[@]}" d "$video"
    start two "${reader[@]}" c "$video"
    eventually carries pull "$video"
    crash one && crash two
    for domain in b c d; do eventually is_given_back $domain; done
}

test_a_reader_outlasts_a_restart_of_the_puller() {
    offer 2 && take
    eventually all_are available 2
    start one "${reader[@]}" b "$video"
    start two "${reader[@]}" b "$sound"
    crash pull && crash two
    take
    eventually is pull "$video" live
    eventually takes_at_most 8 b "$sound"
    carries pull "$video" && kill -0 "${pid[one]}"
}

test_ordinary_mirrors_become_placeholders_and_back() {
    offer 2 && make_domain b 1
    pull pull "${url[serve]}" b && serve relay b
    eventually all_carry 2
    stop pull && take
    eventually is_given_back b
    stop pull && pull pull "${url[serve]}" b
    eventually lists 'all(.flows[]; .state == "live" and .demand == "")'
}

test_a_full_domain_is_a_state_and_no_signal() {
    if [ -z "${WEFT_TEST_HAS_MOUNTS:-}" ]; then
        unshare --map-root-user --mount true || skip "mount namespaces are not allowed here"
        WEFT_TEST_HAS_MOUNTS=1 unshare --map-root-user --mount bash "$self" "${FUNCNAME[0]#test_}"
        return
    fi
    offer 2
    mkdir b && mount -t tmpfs -o size=8m tmpfs b && at_exit umount -l "$PWD/b"
    take
    eventually all_are available 2
    cat /dev/zero >b/filler 2>/dev/null || true
    launch one "${reader[@]}" b "$video" 5
    launch two "${reader[@]}" b "$sound" 5
    eventually is pull "$video" failed "no space"
    eventually is pull "$sound" failed "no space"
    rm b/filler
    ends 0 "${pid[one]}" one.log && ends 0 "${pid[two]}" two.log
    stop pull
}

# Each video flow is 32.8 Mbit/s, and each sound 1.5.
test_the_flow_that_would_pass_the_limit_is_refused() {
    offer 4 && take --max-rate 40
    eventually all_are available 4
    start one "${reader[@]}" b "$video"
    launch two "${reader[@]}" b "$(flow 1 2)" 5
    eventually is pull "$(flow 1 2)" refused "needs 32.8 Mbit/s, and 32.8 of the 40.0"
    holds status.json '.bandwidth == {booked_bits_per_second: 32768000, max_bits_per_second: 4e7}'
    timeout 60 "${reader[@]}" b "$sound" 5
    crash one
    ends 0 "${pid[two]}" two.log
    eventually shows pull '.bandwidth.booked_bits_per_second == 0'
}

test_hitless_paths_count_twice_and_standby_does_not_count() {
    make_domain a 1 && make_domain b 1
    start writer "$patterned" write a 1 1 480 64
    serve serve a
    serve twin a
    local both=("${url[serve]}" "${url[twin]}")
    pull pull "${both[@]}" b --max-rate 40
    eventually shows pull '[.flows[].links[].state] | sort == ["live", "standby"]'
    holds status.json '.bandwidth.booked_bits_per_second == 32768000'
    stop pull && pull pull "${both[@]}" b --max-rate 40 --paths hitless
    eventually shows pull '[.flows[].links[].state] | sort == ["live", "refused"]'
    stop pull && pull pull "${both[@]}" b --max-rate 70 --paths hitless
    eventually shows pull '.bandwidth.booked_bits_per_second == 65536000'
}

test_wrong_settings_are_refused() {
    refuses 2 "needs --on-demand" pull 127.0.0.1 b --linger 1 --check
    refuses 2 "from 0 to 86400" pull 127.0.0.1 b --on-demand --linger 90000 --check
    echo '{"max_rate": 900, "pull": [{"url": "127.0.0.1", "domain": "b", "on_demand": true, "linger": 0}]}' >ok
    expect 0 weft pull --config ok --check
}

self=$(realpath "$0")
run_case "$@"
