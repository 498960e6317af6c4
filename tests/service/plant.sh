#!/usr/bin/env bash
# A large plant. WEFT_PLANT_HOSTS sets its size. It prints how soon hosts are noticed.
# shellcheck disable=SC2119 # start_dns needs no options
source "$(dirname "$0")/plant_tools.sh"

# timed WHAT COMMAND...
timed() {
    local began=${EPOCHREALTIME/./}
    eventually "${@:2}"
    echo "$1: $(((${EPOCHREALTIME/./} - began) / 1000)) ms"
}

knows() { shows s2 "[.sources[] | select(.state == \"connected\")] | length == $1"; }

test_every_host_finds_every_other() {
    local n last=$((${WEFT_PLANT_HOSTS:-64} + 1))
    configure dns:plant.test '' "ids: [\"$(flow_of 3)\"]"
    for n in $(seq 2 $last); do history=1 equip "$n"; done
    # shellcheck disable=SC2046 # a word for each host
    names $(seq 2 $((last - 1))) && start_dns
    for n in $(seq 2 $last); do join "$n"; done
    eventually knows $((last - 3))
    # shellcheck disable=SC2046
    names $(seq 2 $last) && timed "a host joins" knows $((last - 2))
    for n in $(seq 4 $last); do
        eventually shows "s$n" '[.flows[] | select(.role == "mirror" and .lag_ms)] | length == 1'
    done
    # shellcheck disable=SC2046
    names $(seq 2 $((last - 1))) && timed "a host leaves" shows s2 ".sources | length == $((last - 3))"
}

enter_plant "$@"
run_case "$@"
