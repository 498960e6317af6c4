#!/usr/bin/env bash
# Two hitless paths, of which one is 50 ms longer each way, with faults on one at a time. It prints
# its figures: see them with `ctest --test-dir build -R paths_soak -V`.
source "$(dirname "$0")/viewers.sh"
need curl jq nft

declare -A peers=([studio]=192.0.2.2 [second]=198.51.100.2)

now_ms() { echo $((${EPOCHREALTIME/./} / 1000)); }
pass_ms() { sleep "$(($1 / 1000)).$(printf %03d $(($1 % 1000)))"; }

# Each fault takes a path's name and a number of milliseconds.
lose() {
    lose_packets "$1" "${3:-$((5 + RANDOM % 30))}"
    pass_ms "$2"
    nft delete table netdev "loss-$1"
}

cut() { lose "$1" "$2" 100; }

stall() {
    kill -STOP "${pid[wire-$1]}"
    pass_ms "$2"
    kill -CONT "${pid[wire-$1]}"
}

# carries PATH SINCE_MS: both flows have come by it with media that was written after that time,
# and it has caught up.
carries() {
    local passed=$(($(now_ms) - $2))
    shows pull "[.flows[].links[] | select((.peer | contains(\"${peers[$1]}\")) and
        .lag_ms and .lag_ms < ([$passed, 400] | min))] | length == 2"
}

test_hitless_paths_lose_nothing_in_200_faults() {
    local seed=${WEFT_SEED:-$RANDOM} seconds=${WEFT_SOAK_SECONDS:-600} struck=0
    local faults=(cut stall lose) paths=(studio second) fault path ms ended
    echo "WEFT_SEED=$seed"
    make_domain a "${WEFT_SOAK_HISTORY:-4}" && make_domain b "${WEFT_SOAK_HISTORY:-4}"
    add_far_host studio 2 2
    add_second_network studio second
    lengthen second bridge1 102
    play a 1
    host=studio serve serve a --listen 0.0.0.0:7460 --no-token
    pull pull "${peers[studio]}" "${peers[second]}" b -p tcp --paths hitless
    for path in "${paths[@]}"; do eventually carries "$path" "$(now_ms)"; done
    watch b

    RANDOM=$seed SECONDS=0
    while ((SECONDS < seconds || struck < seconds / 3)); do
        fault=${faults[RANDOM % 3]} path=${paths[RANDOM % 2]}
        # Most are short. A few outlast the ring and every timeout.
        ms=$((RANDOM % 25 == 0 ? 4000 + RANDOM % 3000 : RANDOM % 3 == 0 ? RANDOM % 2000 : RANDOM % 400))
        $fault "$path" $ms
        ended=$(now_ms) struck=$((struck + 1))
        (eventually carries "$path" "$ended") || fail "$fault of $ms ms: $(<status.json)"
        echo "{\"fault\": \"$fault\", \"path\": \"$path\", \"ms\": $ms," \
            "\"recovery_ms\": $(($(now_ms) - ended))}" >>faults.json
        (($(count b.video missed) + $(count b.sound missed) == 0)) ||
            fail "media was lost: $(tail -v b.video b.sound faults.json pull.log serve.log)"
    done

    # A recovery ends when the status shows it, so it includes the time that asking takes.
    jq -sc '{faults: length, of_each: (group_by(.fault) | map({(.[0].fault): length}) | add),
        recovery_ms: (map(.recovery_ms) | sort | {median: .[length / 2 | floor], longest: last}),
        slowest: sort_by(.recovery_ms)[-3:]}' faults.json
    # The rings are long, so one path alone could make up for a short fault; but not in time.
    goes_on b 'missed == 0 && longest_wait_ms < 500 + held_up_ms'
    tail -v b.video b.sound
    eventually shows pull '.flows | length == 2'
    holds status.json 'all(.flows[]; .lost == 0 and all(.links[]; .reconnects > 0))'
    stop pull serve
}

isolate "$@"
run_case "$@"
