#!/usr/bin/env bash
# The long runs. They assert times and CPU, so they want a machine with little else to do. Each case
# prints its figures: see them with `ctest --test-dir build -L soak -V`.
source "$(dirname "$0")/beds.sh"

need jq

# The median of each quarter of a series.
# shellcheck disable=SC2016 # they are jq's variables
quarters='def median: sort | .[length / 2 | floor];
    def quarters: (length / 4 | floor) as $n | [range(4) as $q | .[$q * $n:][:$n] | median];'

# show FILTER: of each bed that has ended.
show() {
    local report
    for report in *.json; do echo "${report%.json}: $(jq -c "$1" "$report")"; done
}

# Memory is compared from the second quarter on, since buffers are first touched under faults.
test_ten_minutes_of_random_faults() {
    local seed=${WEFT_SEED:-$((RANDOM + 1))}
    echo "WEFT_SEED=$seed"
    start_soaks --seed "$seed" random:600
    at_exit show "$quarters"'{
        faults: (.faults | group_by(.fault) | map({(.[0].fault): length}) | add),
        recovery_ms: ([.faults[].recovery_ms] | {median: median, longest: max}),
        interrupted: (.faults | map(select(.interrupted)) | length),
        slowest: (.faults | sort_by(.recovery_ms)[-3:]),
        good: ([.targets[][].good] | add), wrong: ([.targets[][].wrong] | add),
        survivors: .survivors | map_values(map_values(quarters))}'
    finish_beds '(.faults | length >= 200)' '[.faults[] | select(.recovery_ms > 500)] == []' \
        "$quarters"'.survivors | all(.descriptors | quarters | .[3] <= .[0])' \
        "$quarters"'.survivors | all(.resident_kib | quarters | .[3] <= .[1] + 1024)'
}

# These end between TCP's retransmissions. A link that waited for the next would take over 400 ms.
test_short_cuts_heal_sooner_than_tcp_would() {
    local cuts=(cut:0.{20..40})
    need_router
    start_bed direct direct 1 routed "${large[@]}" "${cuts[@]}"
    start_bed libfabric direct 0 routed "${cuts[@]}"
    at_exit show '[.faults[].recovery_ms] | sort'
    finish_beds '[.faults[].recovery_ms] | length == 21 and all(. != null and . < 350)'
}

test_a_target_stopped_for_six_seconds_costs_the_others_nothing() {
    start_on_each --targets 3 run:1 stop-target:6 run:1
    at_exit show '{faults, missed: [.targets[] | map_values(.missed)]}'
    finish_beds '[.targets[1:][][]] | all(.missed == 0)' '.faults[0].recovery_ms <= 500'
}

test_an_idle_link_takes_under_a_hundredth_of_a_core() {
    start_on_each idle:10
    at_exit show .idle_percent_of_a_core
    finish_beds '.idle_percent_of_a_core | add < 1'
}

test_no_simulated_history_of_a_million_breaks_a_guarantee() {
    WEFT_RUNS=1000000 "$WEFT_BUILD/test/test-fabrics-simulation" no_history_breaks_a_guarantee
}

test_no_simulated_history_on_several_paths_breaks_a_guarantee() {
    WEFT_RUNS=5000 "$WEFT_BUILD/test/test-fabrics-path_simulation"
}

run_case "$@"
