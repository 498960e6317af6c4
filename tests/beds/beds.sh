# shellcheck shell=bash
# What the test beds share. `bed` is the program in bed/, whose usage says what it can do.
# shellcheck source=../support/test.sh
source "$(dirname "${BASH_SOURCE[0]}")/../support/test.sh"

export WEFT_BUILD
declare -A beds
# The direct paths lend the source's pages only for writes of over 512 KiB.
large=(--lines 600 --rate 25)

# checks_every_byte PROVIDER [OPTION]...: leaves the demo's result in `out`.
checks_every_byte() {
    expect 0 weft demo --json --size 384x96 --rate 25 --seconds 0.4 --provider "$@"
    holds out '.passed and (.flows | length == 3 and all(.good > 0 and .wrong == 0))'
    [ -z "$1" ] || holds out ".flows | all(.sender.provider == \"$1\")"
}

# Runs a command in a mount namespace with a /dev/shm of its own, if that is allowed here. A process
# that is killed while it connects leaves its shm segment behind.
with_own_shm() {
    local own=(unshare --map-root-user --mount sh -c
        'mount -t tmpfs shm /dev/shm && cd /dev/shm && exec "$@"' -)
    "${own[@]}" true 2>/dev/null || own=()
    exec "${own[@]}" "$@"
}

run_bed() { with_own_shm "$WEFT_BUILD/test/bed" "$@"; }

# start_bed NAME COMMAND...: starts one in the background, in a folder of that name.
start_bed() {
    mkdir "$1"
    (cd "$1" && "${@:2}") >"$1.json" 2>"$1.log" &
    beds[$1]=$!
}

# finish_beds [FILTER]...: waits for them all. Each has delivered good media and nothing else, in
# order; took a direct path if its name says so; and the filters are true of its report.
finish_beds() {
    local name filter broken=()
    for name in "${!beds[@]}"; do
        wait "${beds[$name]}" || broken+=("$name.log")
    done
    ((${#broken[@]} == 0)) || fail "$(tail -v "${broken[@]}")"
    for name in "${!beds[@]}"; do
        for filter in '[.targets[][]] | all(.good > 0 and .wrong + .out_of_order == 0)' "$@"; do
            holds "$name.json" "$filter"
        done
        case $name in
        *direct) holds "$name.json" '[.targets[][]] | all(.direct)' ;;
        *) holds "$name.json" '[.targets[][]] | all(.direct | not)' ;;
        esac
    done
    beds=()
}

# direct BOOL COMMAND...: with or without the direct paths under tcp and shm.
direct() { WEFT_DIRECT=$1 "${@:2}"; }

# routed [--loss PERCENT] [--nat] BED_ARGUMENT...: a bed on tcp, across a router.
routed() {
    exec unshare --map-root-user --net bash "$WEFT_SOURCE/tests/beds/router.sh" "$@"
}

can_route() {
    unshare --map-root-user --net sh -c 'ip link add near type veth peer name far &&
        echo 1 >/proc/sys/net/ipv4/conf/near/forwarding' 2>/dev/null
}

need_router() {
    need jq ip nsenter
    can_route || skip "network namespaces with veth links are not allowed here"
}

# start_on_each BED_ARGUMENT...: on tcp and shm, direct and through libfabric.
start_on_each() {
    local provider
    for provider in tcp shm; do
        start_bed "$provider-direct" direct 1 run_bed --provider $provider "${large[@]}" "$@"
        start_bed "$provider-libfabric" direct 0 run_bed --provider $provider "$@"
    done
}

# start_on_each_protocol ROUTED_ARGUMENT...: Weft's, direct and through libfabric, and the SDK's.
start_on_each_protocol() {
    start_bed direct direct 1 routed "$@" "${large[@]}"
    start_bed libfabric direct 0 routed "$@"
    start_bed sdk routed "$@" --sdk-protocol
}

# start_soaks BED_ARGUMENT...: as start_on_each, with two ends of each kind, one of which is never
# killed. tcp crosses a router, so that it can be cut.
start_soaks() {
    need_router
    set -- --initiators 2 --targets 2 "$@"
    start_bed tcp-direct direct 1 routed "$@" "${large[@]}"
    start_bed tcp-libfabric direct 0 routed "$@"
    start_bed tcp-shared direct 0 routed --share "$@"
    start_bed shm-direct direct 1 run_bed --provider shm "$@" "${large[@]}"
    start_bed shm-libfabric direct 0 run_bed --provider shm "$@"
}
