# shellcheck shell=bash
# shellcheck disable=SC2034 # its variables are for the tests that source it
# Helpers for the tests and benchmarks of `weft serve` and `weft pull`.
# shellcheck source=../cli/media.sh
source "$(dirname "${BASH_SOURCE[0]}")/../cli/media.sh"

sound_id=${id/7a1c/8b2d}
data_id=${id/7a1c/9c3e}
event_id=${id/7a1c/1e4f}
declare -A pid url

# add_host NAME N: a host at 192.0.2.N, on a bridge whose own address is 192.0.2.1.
add_host() {
    if ! ip link show bridge0 &>/dev/null; then
        ip link add bridge0 type bridge || skip "bridges are not allowed here"
        ip address add 192.0.2.1/24 dev bridge0
        ip link set bridge0 up
    fi
    unshare --net sleep 1800 &
    pid[$1]=$!
    eventually test ! /proc/$!/ns/net -ef /proc/self/ns/net
    ip link add "to-$1" master bridge0 up type veth peer name eth0 netns $! ||
        skip "veth links are not allowed here"
    nsenter "--net=/proc/$!/ns/net" \
        sh -ec "ip address add 192.0.2.$2/24 dev eth0; ip link set eth0 up; ip link set lo up"
}

# on HOST COMMAND...
on() { nsenter "--net=/proc/${pid[$1]}/ns/net" "${@:2}"; }

# Packets then vanish, and neither end is told.
cut_off() { ip link set "to-$1" nomaster; }
reconnect() { ip link set "to-$1" master bridge0; }

# [host=HOST] launch NAME COMMAND...: in the background, with its output in NAME.out and NAME.log.
launch() {
    local enter=()
    [ -z "${host:-}" ] || enter=(nsenter "--net=/proc/${pid[$host]}/ns/net")
    : >"$1.out"
    "${enter[@]}" "${@:2}" >"$1.out" 2>>"$1.log" &
    pid[$1]=$!
}

has_printed() { [ -s "$1.out" ] || ! kill -0 "${pid[$1]}" 2>/dev/null; }

# start NAME COMMAND...: launches a program, and waits for its first line, kept as url[NAME].
start() {
    launch "$@"
    eventually has_printed "$1"
    url[$1]=$(head -n 1 "$1.out")
    [ -n "${url[$1]}" ] || fail "$1 did not start: $(cat "$1.log")"
}

# A --listen among the arguments replaces the free port.
serve() { start "$1" weft serve --listen 127.0.0.1:0 "${@:2}"; }
pull() { start "$1" weft pull --listen 127.0.0.1:0 "${@:2}"; }

# stop NAME...: each must end cleanly, which under the sanitizers includes leaking nothing.
stop() {
    local name
    for name; do kill "${pid[$name]}"; done
    for name; do ends 0 "${pid[$name]}" "$name.log"; done
}

crash() {
    kill -KILL "${pid[$1]}"
    wait "${pid[$1]}" 2>/dev/null || true
}

make_token() { echo "token-of-$RANDOM-$RANDOM-for-tests" >"$1"; }

# get NAME PATH [CURL_OPTION]...: sends the token in the file `token`, if there is one.
get() {
    local header=()
    [ ! -e token ] || header=(-H "Authorization: Bearer $(<token)")
    curl -sS --noproxy '*' --max-time 30 "${header[@]}" "${@:3}" "${url[$1]}$2"
}

subscription=/v1/subscriptions/$data_id
json=(-H 'Content-Type: application/json')

# answers STATUS PATH [CURL_OPTION]...: checks the HTTP status from `serve`; the body goes to `out`.
answers() {
    local status
    status=$(get serve "$2" -o out -w '%{http_code}' "${@:3}")
    [ "$status" = "$1" ] || fail "${*:2} gave $status, not $1: $(cat out)"
}

# answer JQ_OBJECT: what mock-server says from now on.
answer() {
    jq -n --arg id "$id" --argjson n "$((++revision))" "{revision: \$n, has_links: true} + $1" >new
    mv new answer.json
}

# shows NAME FILTER: jq's filter is true of its status, which is left in status.json.
# If not, it pauses: a status changes only each tick, and jq is slow to start.
shows() {
    get "$1" /v1/status >status.json && is_true_of status.json "$2" && return
    sleep 0.1
    return 1
}

# is NAME FLOW_ID STATE [PART_OF_REASON]
is() {
    shows "$1" "any(.flows[]; .id == \"$2\" and .state == \"$3\" and
                    (.reason | contains(\"${4:-}\")))"
}

# all_are STATE COUNT: at the puller.
all_are() { shows pull "[.flows[] | select(.state == \"$1\")] | length == $2"; }

# all_carry COUNT: that many mirrors get media. On a busy machine, short rings may also lose some.
all_carry() { shows pull "[.flows[] | select(.lag_ms)] | length == $1"; }

inode_of() { stat -c %i "$1/${2:-$id}.mxl-flow/data"; }
lacks_flow() { [ ! -e "$1/${2:-$id}.mxl-flow" ]; }

# random_bytes SEED COUNT: the same for the same seed.
random_bytes() {
    head -c "$2" /dev/zero | openssl enc -aes-128-ctr -K "$(printf %032x "$1")" -iv "$(printf %032x 0)"
}

once_there() { held_until test -e "$1"; }
