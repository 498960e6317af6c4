# shellcheck shell=bash
# What the quick and the long tests of many flows share.
source "$(dirname "${BASH_SOURCE[0]}")/service.sh"
source "$(dirname "${BASH_SOURCE[0]}")/../standin/use.sh"

# The stand-in loads libfabric by itself, and with it libinfinipath, which turns SIGTERM into exit 1.
export IPATH_NO_BACKTRACE=1

# carry_crowd FLOWS VIDEO_FLOWS PULL_OPTION...: returns once they all get media.
carry_crowd() {
    local history=$(($1 > 100 ? 1 : 4)) # each slot is a mapping, and a process has 65,530
    make_domain a $history && make_domain b $history
    start crowd "$WEFT_BUILD/bench/crowd" a "$1" "$2"
    serve serve a
    pull pull "${url[serve]}" b "${@:3}"
    eventually all_carry "$1"
}

# On loopback each connection has two ends. The puller listens for five lanes, and for its status.
has_few_connections() {
    local count=$(($(ss -Htn state established | wc -l) / 2))
    echo "$count connections"
    ((count <= 16)) || fail "$count connections: $(ss -tn)"
    (($(ss -Htln | wc -l) <= 7)) || fail "too many ports: $(ss -tln)"
}

# carry_crowd_on STAND_IN FLOWS VIDEO_FLOWS
carry_crowd_on() {
    local end
    standin_use "$1"
    mkdir usage
    WEFT_STANDIN_USAGE=$PWD/usage carry_crowd "$2" "$3" -p "$1"
    holds status.json "all(.flows[].links[]; .provider == \"$1\") and
        ([.flows[].links[] | select(.path == \"remote write\")] | length == $3)"
    for end in serve pull; do
        cat "usage/${pid[$end]}.json"
        holds "usage/${pid[$end]}.json" \
            '.domains <= 5 and .endpoints == 5 and .buffer_bytes < 256 * 1024 * 1024'
    done
    stop pull serve
}

# choose JQ_OBJECT: has the puller of `churn` choose again.
choose() {
    jq ".pull[0] += $1" pull.json >new.json && mv new.json pull.json
    kill -HUP "${pid[pull]}"
}

# churn ROUNDS -p PROVIDER: a video and a sound flow must arrive bit for bit, and on one link each,
# while twelve other flows leave and join their lanes, first at the puller and then at the server.
churn() {
    local round kind
    need curl jq openssl
    make_domain a && make_domain b
    serve serve a
    jq -n "{listen: \"127.0.0.1:0\", pull: [{url: \"${url[serve]}\", domain: \"b\", provider: \"$3\"}]}" >pull.json
    start pull weft pull --config pull.json
    steady video "$id" "${small[@]}" --batch 3
    steady sound "$sound_id" --channels 2 --batch 480
    eventually all_are "source idle" 2
    touch go
    for ((round = 0; round < $1; round++)); do
        start crowd "$WEFT_BUILD/bench/crowd" a 12 8
        eventually all_are live 14
        choose "{ids: [\"$id\", \"$sound_id\"]}"
        eventually shows pull '.flows | map(select(.state != "ended")) | length == 2'
        choose '{ids: []}'
        eventually all_are live 14
        crash crowd
        find a -name '*.mxl-flow' ! -name "$id*" ! -name "$sound_id*" -prune -exec rm -r {} +
        eventually shows pull '.flows | map(select(.state != "ended")) | length == 2'
    done
    holds status.json 'all(.flows[] | select(.state != "ended") | .links[];
        .reconnects == 0 and .lost == 0 and .flagged == 0)'
    eventually maps_flows pull 2
    eventually maps_flows serve 2
    stop pull serve
    for kind in video sound; do
        has_bytes $kind.copy $((10 * frame)) || fail "little $kind came: $(cat $kind-record.log)"
        cmp -n "$(size_of $kind.copy)" $kind.copy <(random_bytes 1 "$(size_of $kind.copy)") ||
            fail "the $kind differs"
    done
}

# steady NAME FLOW_ID FORMAT_FLAG...: plays noise once `go` exists, and records it in NAME.copy.
steady() {
    launch "$1-record" weft record b "$2" --wait --gaps stop --output "$1.copy"
    weft play a - --id "$2" --never-jump "${@:3}" &>/dev/null \
        < <(random_bytes 1 $((1 << 34)) 2>/dev/null | once_there go) &
}

# maps_flows NAME COUNT: the process has let go of the memory of all other flows.
maps_flows() {
    [ "$(grep -o '[0-9a-f-]*\.mxl-flow' "/proc/${pid[$1]}/maps" | sort -u | wc -l)" = "$2" ]
}
