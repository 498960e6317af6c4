#!/usr/bin/env bash
# A large plant. WEFT_PLANT_HOSTS sets its size. It prints how soon hosts are noticed, and what a
# host costs that takes one small flow.
# shellcheck disable=SC2119 # start_dns needs no options
source "$(dirname "$0")/plant_tools.sh"

# timed WHAT COMMAND...
timed() {
    local began=${EPOCHREALTIME/./}
    eventually "${@:2}"
    echo "$1: $(((${EPOCHREALTIME/./} - began) / 1000)) ms"
}

cpu_ticks() { awk '{ print $14 + $15 }' "/proc/$1/stat"; }

print_cost() {
    local before
    before=$(cpu_ticks "$1")
    sleep 10
    echo "a host: $((($(cpu_ticks "$1") - before) * 100 / $(getconf CLK_TCK))) thousandths of a core," \
        "$(awk '/^VmRSS/ { print $2 }' "/proc/$1/status") kB"
}

knows() { shows s2 "[.sources[] | select(.state == \"connected\")] | length == $1"; }

# A larger mesh needs many cores. Past 32 hosts it also needs more than the 1,024 neighbours that a
# kernel allows by default, over all its namespaces.
test_every_host_finds_every_other() {
    local n last=$((${WEFT_PLANT_HOSTS:-16} + 1))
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
    print_cost "${pid[s2]}"
    # shellcheck disable=SC2046
    names $(seq 2 $((last - 1))) && timed "a host leaves" shows s2 ".sources | length == $((last - 3))"
}

test_one_host_finds_64_servers() {
    local n
    configure dns:plant.test '' "ids: [\"$(flow_of 3)\"]"
    history=1 equip 2 && history=1 equip 3
    for n in {3..66}; do
        ((n == 3)) || on h3 ip address add "192.0.2.$n/24" dev eth0
        host=h3 start "s$n" weft serve "h$n/mxl" -p tcp --threads 1 --listen "192.0.2.$n" --token-file token
        mkdir -p "h$((n + 1))"
    done
    names {3..65} && start_dns
    join 2
    eventually knows 63
    names {3..66} && timed "a server joins" knows 64
    eventually shows s2 '[.flows[] | select(.role == "mirror" and .lag_ms)] | length == 1'
    print_cost "${pid[s2]}"
    names {3..65} && timed "a server leaves" shows s2 '.sources | length == 63'
}

enter_plant "$@"
run_case "$@"
