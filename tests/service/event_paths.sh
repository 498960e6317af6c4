#!/usr/bin/env bash
# Event flows over two paths, and from a backup source.
source "$(dirname "$0")/event_tools.sh"

links_are() { shows pull "[.flows[0].links[].state] | sort == $1"; }

# The host `far` also gets 198.51.100.2, on a wire of its own that cut_off does not touch.
add_second_network() {
    ip link add blue up type veth peer name eth1 netns "${pid[far]}"
    ip address add 198.51.100.1/24 dev blue
    nsenter "--net=/proc/${pid[far]}/ns/net" \
        sh -ec "ip address add 198.51.100.2/24 dev eth1; ip link set eth1 up"
}

# loses_nothing_with_a_path_cut MODE STATES_OF_THE_LINKS
loses_nothing_with_a_path_cut() {
    make_domain a 20 && make_domain b 20
    add_host far 2 && add_second_network
    make_token token
    launch play weft play a --events --id "$id" --rate 200
    host=far launch serve weft serve a --listen 0.0.0.0:7460 --token-file token -p tcp
    pull pull 192.0.2.2:7460 198.51.100.2:7460 b --token-file token -p tcp --paths "$1"
    watch_mirror b
    eventually links_are "$2"

    cut_off far
    mirror_grows 200
    reconnect far
    eventually links_are "$2"
    ip link set blue down
    mirror_grows 200
    stop mirror
    [[ $(tally_mirror) == *" 0" ]] || fail "$(tally_mirror)"
    shows pull '.flows[0].lost == 0' || fail "$(cat status.json)"
    stop pull serve play
}

test_hitless_paths_bring_each_event_once() { loses_nothing_with_a_path_cut hitless '["live", "live"]'; }
test_failover_resumes_on_the_other_path() { loses_nothing_with_a_path_cut failover '["live", "standby"]'; }

# say DESCRIPTOR FIRST LAST: both sources give an event the same timestamp.
say() { seq "$2" "$3" | sed 's/.*/{"type": "x-test:count", "text": "&", "timestamp": &}/' >&"$1"; }

test_a_backup_takes_over_from_a_quiet_source_and_hands_back() {
    make_domain a && make_domain spare && make_domain b
    mkfifo main backup
    exec 3<>main 4<>backup
    start play weft play a main --events --id "$id"
    start spare weft play spare backup --events --id "$id"
    serve serve a
    serve standby spare
    pull pull "${url[serve]}" "${url[standby]}" b --conceal repeat
    watch_mirror b
    say 3 1 20 && say 4 1 20
    eventually mirror_has 20
    eventually links_are '["live", "standby"]'

    crash play
    eventually shows pull ".flows[0].source == \"${url[standby]}\""
    say 4 21 40
    eventually mirror_has 40

    start play weft play a main --events --id "$id"
    say 3 21 50
    eventually mirror_has 50
    say 4 41 60 && say 3 51 60
    eventually mirror_has 60
    stop mirror
    [ "$(tally_mirror)" = "60 0" ] || fail "$(tally_mirror)"
    eventually shows pull '.flows[0] | .lost == 0 and .concealed == 0 and .state == "live"'
    stop pull serve standby play spare
}

isolate "$@"
run_case "$@"
