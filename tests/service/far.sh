# shellcheck shell=bash
# A host behind a long or lossy link, for tests and benchmarks. Not every kernel has netem, so the
# packets go through VDE's wirefilter.
# shellcheck source=service.sh
source "$(dirname "${BASH_SOURCE[0]}")/service.sh"

has_carrier() { ip link show "$1" | grep -q LOWER_UP; }

# lengthen NAME BRIDGE ROUND_TRIP_MS: puts a wire between the device to-NAME and its bridge. The
# round trip is an even number. The wire holds its packets while the process wire-NAME is stopped.
lengthen() {
    local never
    need vde_switch wirefilter
    ip tuntap add "near-$1" mode tap || skip "tap devices are not allowed here"
    ip -batch - <<END
tuntap add far-$1 mode tap
link add beyond-$1 up type bridge
link set to-$1 master beyond-$1
link set far-$1 txqueuelen 10000 master beyond-$1 up
link set near-$1 txqueuelen 10000 master $2 up
END
    # Both programs end when their input does.
    mkfifo "$1.input"
    exec {never}<>"$1.input"
    vde_switch --hub --tap "far-$1" --sock "$PWD/$1.hub" <&"$never" &>"$1.hub.log" &
    eventually test -S "$1.hub/ctl"
    wirefilter -v "$PWD/$1.hub:tap://near-$1" -d $(($3 / 2)) <&"$never" &>"$1.wire.log" &
    pid[wire-$1]=$!
    eventually has_carrier "near-$1"
    eventually has_carrier "far-$1"
}

# add_far_host NAME N ROUND_TRIP_MS: as add_host.
add_far_host() {
    add_host "$1" "$2"
    lengthen "$1" bridge0 "$3"
}

# crosses DIRECT BED_ARGUMENT...: between programs on the Fabrics API, which wait for each transfer.
crosses() {
    add_far_host b 2 200
    WEFT_DIRECT=$1 expect 0 "$WEFT_BUILD/test/bed" --provider tcp --node 192.0.2.2 \
        --far "/proc/${pid[b]}/ns/net" "${@:2}"
    holds out '[.targets[][]] | all(.good > 0 and .wrong + .out_of_order + .missed + .reconnects == 0)'
    holds out "[.targets[][]] | all(.direct == ($1 == 1))"
}

# lose_packets HOST PERCENT: each way. The tap devices have cut them to the size of the wire's.
lose_packets() {
    need nft
    nft -f - <<END
add table netdev loss-$1
add chain netdev loss-$1 out { type filter hook ingress device far-$1 priority 0; }
add chain netdev loss-$1 back { type filter hook ingress device near-$1 priority 0; }
add rule netdev loss-$1 out numgen random mod 100 <= $(($2 - 1)) drop
add rule netdev loss-$1 back numgen random mod 100 <= $(($2 - 1)) drop
END
}
