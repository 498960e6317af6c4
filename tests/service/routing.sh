#!/usr/bin/env bash
# Routes change what a running puller mirrors. Also `weft gc`, and the status of a local puller.
source "$(dirname "$0")/service.sh"
need curl jq

# set_up [PLAY_OPTION]...: serves a video and a sound. `router` starts a puller that takes routes.
set_up() {
    make_domain a 20 && make_domain b 20
    make_token token && make_token control
    start video weft play a --id "$id" "${small[@]}" --label 'Camera 1' "$@"
    start audio weft play a --id "$sound_id" --audio --label Microphone
    serve serve a -p tcp --token-file token
}

router() { pull pull "$@" b -p tcp --token-file token --control-token-file control --state state; }
route() { weft route "$@" --puller "${url[pull]}" --control-token-file control; }

# [with=TOKEN_FILE] puts STATUS NAME BODY
puts() {
    local status
    status=$(curl -sS --noproxy '*' -o out -w '%{http_code}' -X PUT "${json[@]}" -d "$3" \
        -H "Authorization: Bearer $(<"${with:-control}")" "${url[pull]}/v1/routes/$2")
    [ "$status" = "$1" ] || fail "the route $3 gave $status, not $1: $(cat out)"
}

is_mirrored() { shows pull "any(.flows[]; .id == \"$1\" and .lag_ms)"; }
routes_have() { get pull /v1/routes >routes.json && is_true_of routes.json ".routes | $1"; }

test_a_route_adds_a_flow_outlasts_a_crash_and_takes_its_mirror_along() {
    set_up && router
    route add camera "${url[serve]}" --label 'Camera *' >out
    contains out "label 'Camera *'"
    route add sound "${url[serve]}/?id=$sound_id" >out
    eventually is_mirrored "$id" && eventually is_mirrored "$sound_id"
    holds status.json '.sources | length == 1'

    crash pull && router
    eventually is_mirrored "$id"
    expect 0 weft route ls --puller "${url[pull]}" --token-file token --json
    holds out "[.routes[] | .name, .state, .flows[]] ==
        [\"camera\", \"connected\", \"$id\", \"sound\", \"connected\", \"$sound_id\"]"
    expect 0 route rm camera && eventually lacks_flow b
    eventually is_mirrored "$sound_id"
    expect 0 route rm sound && eventually lacks_flow b "$sound_id"
    eventually shows pull '.sources == []'
    expect 1 route rm sound && contains err "there is no route sound"
    stop pull serve video audio
}

test_what_a_route_may_not_do() {
    local source
    set_up && router
    source="\"url\": \"${url[serve]}\""
    with=token puts 403 a "{$source}" && contains out "needs the control token"
    make_token wrong && with=wrong puts 401 a "{$source}"
    get pull /v1/routes/a -X DELETE >out
    contains out "needs the control token"
    puts 403 a "{$source, \"domain\": \"$PWD/elsewhere\"}" && [ ! -e elsewhere ]
    puts 403 a "{$source, \"domain\": \"b/../a\"}"
    puts 403 a "{$source, \"token_file\": \"control\"}"
    puts 400 a "{$source, \"lables\": []}" && contains out 'no setting \"lables\"'
    puts 400 a "{$source, \"ids\": [\"camera\"]}" && contains out "is no UUID"
    puts 400 a '{}' && contains out 'url\" is missing'
    puts 400 a%2Fb "{$source}"
    routes_have '. == []'

    puts 200 a "{$source, \"domain\": \"$PWD/b/\", \"ids\": []}"
    eventually routes_have '.[0].state == "connected"'
    holds routes.json '.routes[0].flows == []'
    get pull /v1/offers >out
    holds out '.servers[0].flows | all(.chosen | not)'
    get pull /v1/routes/a -X POST -i >out
    contains out "Allow: GET, HEAD, PUT, DELETE"
    get serve /v1/routes/a -X DELETE >out
    contains out "it takes no changes"
    refuses 1 "must differ" pull b --token-file token --control-token-file token --listen 127.0.0.1:0
    stop pull serve video audio
}

# churn COUNT: a curl configuration with that many changes, on the live flow's server and another.
churn() {
    local n address
    for ((n = 0; n < $1; n++)); do
        address=${url[serve]}
        ((n % 3 != 2)) || address+=$PWD/a
        ((n == 0)) || echo next
        printf '%s\n' "url = ${url[pull]}/v1/routes/r$((n % 3))" 'noproxy = *' fail \
            "header = \"Authorization: Bearer $(<control)\"" 'output = /dev/null' \
            'write-out = "%{http_code}\n"'
        if ((n / 3 % 2)); then
            echo 'request = DELETE'
        else
            printf '%s\n' 'request = PUT' 'header = "Content-Type: application/json"' \
                "data = {\"url\":\"$address\",\"ids\":[\"$sound_id\"],\"labels\":[\"$n\"]}"
        fi
    done
}

test_a_thousand_changes_cost_a_live_flow_nothing() {
    local before inode
    set_up && router "${url[serve]}?id=$id"
    eventually is_mirrored "$id"
    before=$(jq -c '.flows[0] | [.lost, .links[0].reconnects]' status.json) inode=$(inode_of b)
    launch record weft record b "$id" --output frames --json
    eventually has_bytes frames $frame
    churn 1002 >changes
    curl -sS --fail-early -K changes >codes || fail "$(tail -n 60 pull.log)"
    [ "$(grep -c '^200$' codes)" = 1002 ] || fail "$(sort codes | uniq -c)"
    eventually lacks_flow b "$sound_id"
    eventually shows pull '[.flows[] | select(.lag_ms)] == .flows and (.sources | length) == 1'
    holds status.json ".flows | length == 1 and (.[0] | [.lost, .links[0].reconnects]) == $before"
    [ "$(inode_of b)" = "$inode" ] || fail "the mirror was made again"
    stop record # it fails if it has missed a frame
    stop pull serve video audio
}

# The flow is slow, so that a busy machine cannot make the first way look silent.
test_a_second_way_to_a_server_leaves_the_first_alone() {
    set_up --rate 2 && router "${url[serve]}?id=$id"
    eventually is_mirrored "$id"
    route add again "${url[serve]}$PWD/a" --id "$id" >out
    eventually shows pull '[.flows[0].links[].state] == ["live", "standby"]'
    eventually shows serve "any(.flows[]; .id == \"$id\" and (.links | length) == 2)"
    shows pull '.flows[0] | .lost == 0 and all(.links[]; .reconnects == 0)'
    lacks pull.log "now comes from"
    stop pull serve video audio
}

# Change N sets the label N. After a kill, the label is that of the last answer, or the next.
test_a_kill_leaves_the_old_routes_or_the_new() {
    local round n answered
    make_domain a && make_token token && make_token control
    serve serve a -p tcp --token-file token
    router
    for round in 1 2 3 4 5 6; do
        puts 200 r "{\"url\": \"${url[serve]}\", \"labels\": [\"0\"]}"
        for ((n = 1; n <= 400; n++)); do
            ((n == 1)) || echo next
            printf '%s\n' "url = ${url[pull]}/v1/routes/r" 'noproxy = *' 'request = PUT' \
                "header = \"Authorization: Bearer $(<control)\"" 'output = /dev/null' \
                'header = "Content-Type: application/json"' 'write-out = "%{stderr}%{http_code}\n"' \
                "data = {\"url\":\"${url[serve]}\",\"labels\":[\"$n\"]}"
        done >changes
        curl -s --fail-early -K changes 2>codes &
        n=$!
        eventually has_bytes codes $((round * 12))
        crash pull
        wait "$n" || true
        answered=$(grep -c '^200$' codes)
        router
        routes_have "length == 1 and (.[0].route.labels[0] | tonumber - $answered | . == 0 or . == 1)" ||
            fail "after $answered answers: $(cat routes.json)"
    done
    stop pull serve
    [ -z "$(find state -name '.routes.*')" ] || fail "drafts are left: $(ls -A state)"
}

test_the_state_is_never_lost() {
    local flags=(b -p tcp --control-token-file control --state state --listen 127.0.0.1:0)
    make_token token && make_token control && mkdir state
    echo '{"version": 1, "routes": {"old": {"url": "127.0.0.1:1", "domain": "gone"}}}' >state/routes.json
    router
    routes_have '.[0].state == "refused" and (.[0].reason | contains("only into a domain"))'
    puts 200 new '{"url": "127.0.0.1:1"}'
    holds state/routes.json '.version == 1 and (.routes | keys) == ["new", "old"]'
    start second weft pull "${flags[@]}"
    route rm old
    url[pull]=${url[second]} && eventually routes_have 'length == 1'
    stop pull second

    echo '{"version": 2}' >state/routes.json && refuses 1 "later release" pull "${flags[@]}"
    echo '{"version": 1, "rou' >state/routes.json && refuses 1 routes.json pull "${flags[@]}"
    contains state/routes.json '"rou'
}

# configure JQ_MEMBERS
configure() {
    jq -n "{listen: \"127.0.0.1:0\", pull: [{url: \"${url[serve]}\", domain: \"b\", provider: \"tcp\",
        token_file: \"token\", $1}]}" >c.json
}

test_empty_lists_and_reloads() {
    set_up
    configure 'ids: []' && start pull weft pull --config c.json
    contains pull.log "has only empty lists"
    eventually all_carry 2
    holds status.json '.reload == null'
    configure 'ids: [], none: true' && kill -HUP "${pid[pull]}"
    eventually shows pull '.reload.ok and .flows == []'
    configure 'nothing: true' && kill -HUP "${pid[pull]}"
    eventually shows pull '.reload.ok == false and (.reload.error | contains("no setting"))'
    expect 0 weft status "${url[pull]}" && contains out "the last reload failed"
    stop pull serve video audio
}

status_says() { weft status "${@:2}" >out 2>err || true && says out "$1"; }

test_a_puller_without_a_port_says_what_is_on_offer() {
    set_up
    refuses 1 "no puller of yours" status ./b
    launch pull weft pull "${url[serve]}" b -p tcp --token-file token --label 'Kamera *'
    eventually status_says "matches the label 'Kamera *'; on offer are 'Camera 1', 'Microphone'"
    contains pull.log "on offer are 'Camera 1'"
    launch other weft pull "${url[serve]}" c -p tcp --token-file token --id "$id"
    eventually status_says "into $PWD/c" ./c
    refuses 1 "has 2 pullers" status
    stop pull other serve video audio
}

test_gc_removes_only_abandoned_mirrors() {
    set_up
    pull pull "${url[serve]}" b -p tcp --token-file token && eventually all_carry 2
    stop pull
    pull pull "${url[serve]}" b -p tcp --token-file token --id "$id" && eventually all_carry 1
    start local weft play b --id "$data_id" --data && crash local
    expect 0 weft gc b --dry-run && contains out "would remove $sound_id"
    expect 0 weft gc b && [ "$(cat out)" = "removed $sound_id  Microphone" ]
    lacks_flow b "$sound_id"
    [ ! -e "b/.weft-mirrors/$sound_id" ]
    expect 0 weft gc b --all && contains out "removed $data_id" && lacks out "$id"
    eventually all_carry 1
    stop pull serve video audio
}

# `weft status` calls a fixed port by default, and looks for every puller in its network namespace.
isolate "$@"
run_case "$@"
