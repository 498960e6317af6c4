#!/usr/bin/env bash
# Where the threads that move media run, and at what priority.
source "$(dirname "$0")/service.sh"
need curl jq chrt

# threads NAME THREAD: prints the policy, priority and CPUs of each such thread, sorted.
threads() {
    local task name
    for task in "/proc/${pid[$1]}"/task/*; do
        name=$(<"$task/comm")
        [ "${task##*/}" != "${pid[$1]}" ] || name=main
        [ "$name" != "$2" ] ||
            echo "$(awk '{ print ($41 == 1 ? "fifo" : "other"), $40 }' "$task/stat")" \
                "$(sed -n 's/^Cpus_allowed_list:\t//p' "$task/status")"
    done | sort | paste -sd ';'
}

has_threads() { [ "$(threads "$1" "$2")" = "$3" ] || fail "$1 has $2: $(threads "$1" "$2"), not $3"; }

need_two_cpus() {
    [[ $(taskset -c 0,1 grep Cpus_allowed_list /proc/self/status) == *0-1 ]] ||
        skip "CPUs 0 and 1 are not both allowed here"
    taskset -cp 0,1 $$ >/dev/null
}

play_programme() {
    make_domain a
    launch video weft play a --id "$id" "${small[@]}"
    launch sound weft play a --id "$sound_id" --audio
}

test_in_real_time_sound_has_a_thread_of_its_own_above_video() {
    local end
    chrt --fifo 21 true 2>/dev/null || skip "real-time priority is not allowed here"
    need_two_cpus
    play_programme
    serve serve a --realtime --threads 1
    pull pull "${url[serve]}" b -p tcp --realtime --threads 1
    eventually all_carry 2
    for end in serve pull; do
        has_threads $end weft-media 'fifo 20 0-1;fifo 21 0-1'
        has_threads $end main 'other 0 0-1'
        shows $end .realtime
    done
    has_threads serve weft-flows 'fifo 20 0-1;fifo 21 0-1'
    stop pull serve
}

test_without_the_privilege_it_says_so_and_media_still_moves() {
    local without=(prlimit --rtprio=0)
    ((EUID != 0)) || without+=(setpriv --bounding-set -sys_nice)
    play_programme
    serve serve a
    start pull "${without[@]}" weft pull "${url[serve]}" b -p tcp --listen 127.0.0.1:0 --realtime
    eventually all_carry 2
    contains pull.log "without real-time priority, which is refused: Operation not permitted"
    contains pull.log "LimitRTPRIO=21"
    holds status.json '.realtime == false'
    [[ $(threads pull weft-media) != *fifo* ]] || fail "$(threads pull weft-media)"
}

test_each_thread_gets_one_of_the_cpus_that_are_named() {
    need_two_cpus
    play_programme
    serve serve a --cpus 1
    pull pull "${url[serve]}" b -p tcp --cpus 0-1
    eventually all_carry 2
    has_threads serve weft-media 'other 0 1'
    has_threads serve weft-flows 'other 0 1'
    has_threads serve main 'other 0 0-1'
    has_threads pull weft-media 'other 0 0;other 0 1'
}

test_a_wrong_list_of_cpus_is_refused() {
    local list
    for list in 1- 3-1 0,,1 ' 1' -1 1024 0x1 99999999999999999999; do
        refuses 2 'must be a list of CPUs below 1024' serve a --cpus "$list" --check
    done
    refuses 1 'CPU 1023 is not online' serve a --cpus 0,1023 --listen 127.0.0.1:0
}

test_a_reload_says_that_the_threads_stay() {
    mkdir a
    echo '{"listen": "127.0.0.1:0", "serve": [{"domain": "a"}]}' >config
    start serve weft serve --config config
    echo '{"listen": "127.0.0.1:0", "serve": [{"domain": "a"}], "realtime": true}' >config
    kill -HUP "${pid[serve]}"
    eventually says serve.log "stay as they are until a restart"
    shows serve '.realtime == false'
}

# as_nic DEVICE CPUS COMMAND...: runs it with a stand-in for sysfs, in which loopback is such a NIC.
as_nic() {
    mkdir -p "net-$2/lo/$1"
    echo "$2" >"net-$2/lo/$1/local_cpulist"
    # shellcheck disable=SC2016 # the inner shell expands them
    exec unshare --map-root-user --mount sh -c 'mount --bind "$0" /sys/class/net && exec "$@"' \
        "net-$2" "${@:3}"
}

test_a_lane_and_its_rings_are_on_the_node_of_its_nic() {
    need strace
    need_two_cpus
    (as_nic device 0 true) 2>/dev/null || skip "mount namespaces are not allowed here"
    play_programme
    start serve as_nic device 0 weft serve a --listen 127.0.0.1:0
    start pull as_nic lower_eth0/device 1 weft pull "${url[serve]}" b -p tcp --listen 127.0.0.1:0
    eventually all_carry 2
    has_threads serve weft-flows 'other 0 0'
    has_threads pull weft-media 'other 0 0-1;other 0 0-1;other 0 1'

    # The thread that makes a mirror is gone too soon to be looked at.
    launch tracer strace -f -e trace=sched_setaffinity -o trace -p "${pid[pull]}"
    eventually says tracer.log attached
    launch data weft play a --id "$data_id" --data
    eventually all_carry 3
    eventually grep -q 'sched_setaffinity(0, [0-9]*, \[1\])' trace
}

run_case "$@"
