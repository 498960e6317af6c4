#!/usr/bin/env bash
# Eight hosts with one configuration offer 50 flows each, and any of them can be read anywhere.
# shellcheck disable=SC2119 # start_dns needs no options
source "$(dirname "$0")/plant_tools.sh"
source "$(dirname "$0")/patterned.sh"

# timed WHAT COMMAND...: prints how long it took to hold.
timed() {
    local began=${EPOCHREALTIME/./}
    eventually "${@:2}"
    echo "$1: $(((${EPOCHREALTIME/./} - began) / 1000)) ms"
}

# has N SERVERS FLOWS: that many servers answer, and that many mirrors are available.
has() {
    shows "s$1" "[.sources[].state] == [range($2) | \"connected\"] and
        ([.flows[] | select(.role == \"mirror\" and .state == \"available\")] | length == $3)"
}

knows() { shows "s$1" ".sources | length == $2"; }

# The next host reads a video of each host, and the one after that a sound.
host_after() { echo $((($1 - 2 + $2) % 8 + 2)); }
video_for() { flow "$(host_after "$1" 7)" $((2 * $1)); }
sound_for() { flow "$(host_after "$1" 6)" $((2 * $1 + 1)); }

test_any_host_reads_any_flow_and_only_those_cross() {
    local n
    configure dns:plant.test '' 'on_demand: true, linger: 1'
    for n in {2..9}; do
        add_host "h$n" "$n"
        mkdir -p "h$n/mxl"
        start "writer$n" "$patterned" write "h$n/mxl" "$n" 50
    done
    names {2..8} && start_dns
    for n in {2..9}; do join "$n"; done
    for n in {2..8}; do eventually has "$n" 6 300; done
    names {2..9} && timed "a host joins, with its flows" has 2 7 350
    for n in {2..9}; do eventually has "$n" 7 350; done

    for n in {2..9}; do
        launch "video$n" "${reader[@]}" "h$n/mxl" "$(video_for "$n")"
        launch "sound$n" "${reader[@]}" "h$n/mxl" "$(sound_for "$n")"
    done
    for n in {2..9}; do
        timeout 120 "${reader[@]}" "h$n/mxl" "$(video_for "$n")" 50
        timeout 120 "${reader[@]}" "h$n/mxl" "$(sound_for "$n")" 50
    done >/dev/null
    for n in {2..9}; do
        carries "s$n" "$(video_for "$n")" "$(sound_for "$n")" || fail "others cross to host $n"
        holds status.json "[.flows[] | select(.role == \"source\") | .id + (.links[] | \"\")] ==
            ([\"$(video_for "$(host_after "$n" 1)")\", \"$(sound_for "$(host_after "$n" 2)")\"] | sort)"
        kill -0 "${pid[video$n]}" "${pid[sound$n]}" || fail "$(cat "video$n.log" "sound$n.log")"
    done
    for n in {2..9}; do crash "video$n" && crash "sound$n"; done
    for n in {2..9}; do eventually has "$n" 7 350; done

    crash s9
    timed "a host dies" is s2 "$(flow 9 0)" connecting
    names {2..8} && timed "a host leaves" knows 2 6
    eventually lacks_flow h2/mxl "$(flow 9 0)"
    stop s{2..8}
    cat s?.log >all.log && lacks all.log clash && lacks all.log loop
}

enter_plant "$@"
run_case "$@"
