# shellcheck shell=bash
# A plant of hosts in namespaces, with a name server and Avahi daemons of its own.
# shellcheck source=service.sh
source "$(dirname "${BASH_SOURCE[0]}")/service.sh"
need curl jq dnsmasq

# Reruns the case with private mounts too, so that it can have its own resolv.conf.
enter_plant() {
    isolate "$@"
    [ -n "${WEFT_TEST_HAS_MOUNTS:-}" ] || WEFT_TEST_HAS_MOUNTS=1 exec unshare --mount bash "$0" "$@"
}

# names N...: plant.test now has the addresses of those hosts.
names() {
    local n
    for n; do echo "192.0.2.$n plant.test"; done >hosts
    [ -z "${pid[dns]:-}" ] || kill -HUP "${pid[dns]}"
}

# start_dns [DNSMASQ_OPTION]...: at the bridge's address, once there is a host.
# shellcheck disable=SC2120 # its options are optional
start_dns() {
    if [ ! -e resolv.conf ]; then
        printf '%s\n' 'nameserver 192.0.2.1' 'options timeout:1 attempts:1' >resolv.conf
        echo 'hosts: dns' >nsswitch.conf
        mount --bind resolv.conf /etc/resolv.conf
        mount --bind nsswitch.conf /etc/nsswitch.conf
    fi
    : >dns.log
    launch dns dnsmasq --no-daemon --conf-file=/dev/null --no-resolv --no-hosts --local=/#/ \
        --bind-interfaces --listen-address=192.0.2.1 "--addn-hosts=$PWD/hosts" "$@"
    eventually says dns.log "read $PWD/hosts"
}

# start_avahi HOST: a message bus and a daemon for that host alone.
start_avahi() {
    need avahi-daemon dbus-daemon
    if [ ! -e passwd ]; then
        printf '%s\n' root:x:0:0::/:/bin/sh avahi:x:0:0::/:/bin/sh >passwd
        printf '%s\n' root:x:0: avahi:x:0: >group
        mount --bind passwd /etc/passwd && mount --bind group /etc/group
    fi
    if [ ! -e "$1.bus" ]; then
        echo "<busconfig><listen>unix:path=$PWD/$1.bus</listen><policy context='default'>
            <allow own='*'/><allow send_destination='*'/><allow receive_sender='*'/>
            </policy></busconfig>" >"$1.bus.conf"
        start "$1-bus" dbus-daemon "--config-file=$1.bus.conf" --nofork --print-address
    fi
    printf '%s\n' '[server]' "host-name=$1" use-ipv6=no allow-interfaces=eth0 '[wide-area]' \
        enable-wide-area=no >"$1.avahi.conf"
    : >"$1-avahi.log"
    # shellcheck disable=SC2016 # for the inner shell
    host=$1 launch "$1-avahi" env "DBUS_SYSTEM_BUS_ADDRESS=unix:path=$PWD/$1.bus" \
        unshare --mount sh -c 'mount -t tmpfs run /run && exec "$@"' - \
        avahi-daemon --no-drop-root --no-chroot --no-rlimits -f "$PWD/$1.avahi.conf"
    eventually says "$1-avahi.log" "startup complete"
}

# configure WHERE [JQ_MEMBERS [JQ_MEMBERS_OF_PULL]]: the one configuration of every host.
configure() {
    make_token token && make_token control
    jq -n "{listen: \"0.0.0.0:7460\", token_file: \"../token\", control_token_file: \"../control\",
        threads: 1, serve: [{domain: \"mxl\", provider: \"tcp\"}], ${2:-}} + {pull: [{discover: \"$1\",
        domain: \"mxl\", provider: \"tcp\", token_file: \"../token\", ${3:-}}]}" >plant.json
}

flow_of() { printf '%s%04d' "${id%????}" "$1"; }

# equip N: the host hN, with a domain and a flow of its own.
equip() {
    add_host "h$1" "$1"
    mkdir "h$1" && make_domain "h$1/mxl" "${history:-4}"
    start "play$1" weft play "h$1/mxl" --id "$(flow_of "$1")" --size 96x8 --rate 10
}

# join N: runs its service, whose name is sN.
join() {
    host=h$1 start "s$1" env -C "h$1" "DBUS_SYSTEM_BUS_ADDRESS=unix:path=$PWD/h$1.bus" \
        weft serve --config ../plant.json
    url[s$1]=http://192.0.2.$1:7460
}

# has_plant N COUNT: the host mirrors the flow of that many others, each straight from its origin.
has_plant() {
    shows "s$1" "(.sources | length) == $2 and all(.sources[]; .state == \"connected\") and
        ([.flows[] | select(.role == \"mirror\")] |
         length == $2 and all(.lag_ms and (.links | length) == 1 and (.via | length) == 1))"
}
