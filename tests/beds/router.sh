#!/usr/bin/env bash
# Turns the new network namespace that it runs in into a router between two more, and runs a bed.
#
#   initiators 192.0.2.2 -- 192.0.2.1 router 198.51.100.1 -- 198.51.100.2 targets
#
#   --loss PERCENT  of the packets, each way
#   --nat           the targets can be reached only through the router's ports 7000 to 7011
set -euo pipefail

# Leaves the new host's namespace open as descriptor $2, which is all that keeps it.
add_host() {
    local link=to-$1 net=$3 there=(nsenter "--net=/proc/$$/fd/$2")
    unshare --net sleep 60 &
    while [ /proc/$!/ns/net -ef /proc/self/ns/net ]; do sleep 0.01; done
    eval "exec $2</proc/$!/ns/net"
    ip link add "$link" type veth peer name wire netns $!
    kill $!
    wait $! || true
    ip -batch - <<<"address add $net.1/24 dev $link"$'\n'"link set $link up"
    echo 1 >"/proc/sys/net/ipv4/conf/$link/forwarding"
    # Packets of the usual size, so that a loss strikes in the middle of a grain.
    "${there[@]}" ip -batch - <<END
link set lo up
link set wire up gso_max_segs 1
address add $net.2/24 dev wire
route add default via $net.1
END
}

lose() {
    nft -f - <<END
add table ip loss
add chain ip loss forward { type filter hook forward priority 0; }
add rule ip loss forward numgen random mod 100 < $1 drop
END
}

translate() {
    nft -f - <<END
add table ip nat
add chain ip nat before { type nat hook prerouting priority dstnat; }
add chain ip nat after { type nat hook postrouting priority srcnat; }
add chain ip nat forward { type filter hook forward priority 0; policy drop; }
add rule ip nat before ip daddr 192.0.2.1 tcp dport 7000-7011 dnat to 198.51.100.2
add rule ip nat after masquerade
add rule ip nat forward ct status dnat accept
END
}

[ "$(ip -o link show up)" = "" ] || { echo "router.sh: this namespace is in use" >&2 && exit 1; }
add_host near 8 192.0.2
add_host far 9 198.51.100
while true; do
    case $1 in
    --loss) lose "$2"; shift ;;
    --nat) translate ;;
    *) break ;;
    esac
    shift
done
exec "$WEFT_BUILD/test/bed" --near /proc/self/fd/8 --far /proc/self/fd/9 --provider tcp \
    --node 198.51.100.2 "$@"
