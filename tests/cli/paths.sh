#!/usr/bin/env bash
# weft send and weft receive on several paths, which are addresses on loopback.
source "$(dirname "$0")/senders.sh"
need jq

test_hitless_paths_on_two_providers_outlast_one_sender() {
    local kind
    make_domain a 2 && make_domain m 2
    play a 1
    receive hitless -p tcp,shm --json --interval 0.1
    send a 1 && send a 2
    for kind in video sound; do
        eventually has_event $kind-receive '.target == 1 and .provider == "tcp" and .units > 0'
        eventually has_event $kind-receive '.target == 2 and .provider == "shm" and .units > 0 and
            .skew_ms >= 0 and (.standby | not)'
    done
    watch m
    crash video-send-a-1 && crash sound-send-a-1
    goes_on m 'missed == 0'
    stop m.video m.sound video-receive sound-receive
    holds video-receive.out '.event == "totals" and .units > 10 and .lost == 0'
}

test_one_sender_shows_its_second_path_as_standby_and_ends_well() {
    make_domain a 2 && make_domain m 2
    play a 1
    receive failover -p tcp -n 127.0.0.1,127.0.0.2 --once
    send a 1 2
    watch m
    eventually says video-send-a-1.log "target 2: standby"
    eventually says video-receive.log "target 2: standby"
    [ "$(wc -l <video-receive.out)" = 2 ] || fail "not two target infos: $(<video-receive.out)"
    stop video-a
    ends 0 "${pid[video-send-a-1]}" video-send-a-1.log
    ends 0 "${pid[video-receive]}" video-receive.log
    contains video-receive.log "by all paths:"
}

test_a_second_sender_is_a_backup() {
    make_domain a 2 && make_domain b 2 && make_domain m 2
    play a 1 && play b 2
    receive failover -p tcp -n 127.0.0.1
    send a 1
    watch m
    send b 2
    eventually says video-send-b-2.log standby
    eventually says sound-send-b-2.log standby
    crash video-a && crash sound-a
    comes_to_see m 'take == 2' 1
    goes_on m
    eventually says video-send-a-1.log standby
}

test_wrong_lists_of_paths_are_refused() {
    local flow=(receive -d m --id "$id" --channels 2)
    refuses 2 "failover, hitless or spread, not 'both'" "${flow[@]}" --paths both
    refuses 2 "from 2 to 8 paths" "${flow[@]}" --paths spread -n 127.0.0.1
    refuses 2 "from 2 to 8 paths" "${flow[@]}" --paths spread -s ,,,,,,,,
    refuses 2 "one list has 3 paths, and another has 2" "${flow[@]}" --paths spread -p tcp,tcp -t a,b,c
    refuses 2 "a file for each path" "${flow[@]}" --paths spread -p tcp,tcp -t a
    refuses 2 "give --paths" "${flow[@]}" -n 127.0.0.1,127.0.0.2
}

isolate "$@"
run_case "$@"
