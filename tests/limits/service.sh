#!/usr/bin/env bash
# The limits of docs/replicating.md.
source "$(dirname "$0")/texts.sh"
need curl jq
[ "${1:-}" != connections ] || isolate "$@"
cap 128 10

# hold COUNT ADDRESS: opens connections, which come from the address that they go to.
hold() {
    local i fd
    for ((i = 0; i < $1; i++)); do
        exec {fd}<>"/dev/tcp/$2/7460"
        printf G >&"$fd" # the kernel keeps a connection from the service until its first byte
        held+=("$fd")
    done
}

is_healthy_at() { curl -sf --noproxy '*' --max-time 30 "http://$1:7460/healthz" >/dev/null; }
has_callers() { (($(ss -Htn 'sport = 7460' | wc -l) == $1)); }

test_connections() {
    local held=() last began=$SECONDS
    for last in 1 2 3 4 5; do ip address add "192.0.2.$last/32" dev lo; done
    serve serve a -p tcp --listen 0.0.0.0:7460 --no-token
    hold 127 192.0.2.1
    is_healthy_at 192.0.2.1 || fail "it refused a host's 128th connection"
    eventually has_callers 127
    hold 1 192.0.2.1
    ! is_healthy_at 192.0.2.1 || fail "it took a host's 129th connection"

    hold 128 192.0.2.2 && hold 128 192.0.2.3 && hold 127 192.0.2.4
    is_healthy_at 192.0.2.5 || fail "it refused the 512th connection"
    eventually has_callers 511
    hold 1 192.0.2.4
    ! is_healthy_at 192.0.2.5 || fail "it took a 513th connection"

    read -rt 60 -u "${held[0]}" || (($? == 1)) || fail "an idle connection was kept"
    ((SECONDS - began >= 9)) || fail "an idle connection was closed early"
    eventually is_healthy_at 192.0.2.1
    stop serve
}

test_a_request() {
    serve serve a -p tcp
    echo "{\"later\": $(nested 63)}" | padded $((4 << 20)) >body
    answers 200 "$subscription" "${json[@]}" --data-binary @body
    echo >>body
    answers 413 "$subscription" "${json[@]}" --data-binary @body
    answers 400 "$subscription" "${json[@]}" -d "{\"later\": $(nested 64)}"
    contains out "64 levels"
    stop serve
}

test_pullers() {
    serve serve a -p tcp
    get serve "${subscription%???}[100-356]" "${json[@]}" -d '{}' -w '\n%{http_code}\n' >out
    [ "$(grep -c '^200$' out) $(tail -n 1 out)" = "256 429" ] || fail "$(tail out)"
    answers 200 "${subscription%???}100" -X DELETE
    answers 200 "$subscription" "${json[@]}" -d '{}'
    stop serve
}

# asks_for STATUS PULLER COUNT [TARGET]: links to flows that the server lacks, so it dials nobody.
asks_for() {
    jq -nc --arg target "${4:-$2}" "{links: [range($3) |
        {id: \"${id%????}\\(. + 1000)\", generation: 1, \$target}]}" >body
    answers "$1" "${subscription%?}$2" "${json[@]}" -d @body
}

test_links() {
    local puller
    serve serve a -p tcp
    asks_for 400 1 2049
    contains out "at most 2048"
    asks_for 400 1 1 "$(repeat 4097 x)"
    asks_for 200 1 1 "$(repeat 4096 x)"
    for puller in 1 2 3 4; do asks_for 200 $puller 2048; done
    asks_for 429 5 1
    contains out "8192 links"
    shows serve '[.pullers[].links] | add == 8192' || fail "links were lost"
    stop serve
}

# flow_of ID SIZE: makes a flow in `a` whose stored definition has that size.
flow_of() {
    start "$1" weft play a --id "$1" "${small[@]}"
    padded "$2" <"a/$1.mxl-flow/flow_def.json" >new
    mv new "a/$1.mxl-flow/flow_def.json"
}

test_a_definition() {
    flow_of "$id" 65536
    flow_of "$data_id" 65537
    serve serve a -p tcp
    pull pull "${url[serve]}" b -p tcp
    eventually is pull "$id" live
    same {a,b}/"$id.mxl-flow/flow_def.json"
    eventually is pull "$data_id" failed "the limit is 65536"
    stop pull serve
}

test_the_part_of_a_label_that_is_seen() {
    start first weft play a --id "$id" --data --label "$(repeat 254 a)bc"
    start second weft play a --id "$data_id" --data --label "$(repeat 255 a)b"
    serve serve a -p tcp
    pull pull "${url[serve]}" b -p tcp --label '*b'
    eventually shows pull "[.flows[] | select(.state == \"live\").id] == [\"$id\"]"
    stop pull serve
}

# tells_of_flow HOPS: the mock has one flow, which has come through that many domains.
tells_of_flow() {
    video_flow | jq --arg id "$id" '.id = $id | .tags["urn:x-nmos:tag:grouphint/v1.0"] = ["a:b"]' >flow
    answer "{flows: [{\$id, generation: \$n, state: \"live\"}], descriptions: [{\$id, generation: \$n,
             via: [range($1) | {id: tostring}], definition: $(jq -Rs . flow)}]}"
}

# answers_with SIZE: the mock adds the time, in 30 bytes.
answers_with() {
    local start='{"revision":99,"flows":[],"later":"'
    printf '%s"}' "$start$(repeat $(($1 - ${#start} - 2 - 30)) x)" >new
    mv new answer.json
}

test_what_a_puller_is_told() {
    local revision=0
    start mock "$WEFT_BUILD/test/mock-server" answer.json 0
    pull pull "${url[mock]}" b -p tcp
    tells_of_flow 17
    eventually is pull "$id" refused "over 16 domains"
    tells_of_flow 16
    eventually has_flow b

    answer "{flows: [range(2049) | {id: \"${id%????}\\(. + 1000)\", generation: 1}]}"
    eventually shows pull '.sources[0].state == "failed"'
    answers_with $((4 << 20))
    eventually shows pull '.sources[0].state == "connected"'
    answers_with $(((4 << 20) + 1))
    eventually shows pull '.sources[0].reason | contains("answers with over 4194304 bytes")'
    stop pull
}

test_a_configuration() {
    # shellcheck disable=SC2016 # jq's variable
    local kind entry='{domain: tostring} + if $kind == "pull" then {url: "localhost"} else {} end'
    for kind in serve pull; do
        jq -n --arg kind $kind "{threads: 64, (\$kind): [range(1024) | $entry]}" >c.json
        expect 0 weft serve --check --config c.json
        jq -n --arg kind $kind "{(\$kind): [range(1025) | $entry]}" >c.json
        refuses 1 "up to 1024" serve --check --config c.json
    done
    echo '{"threads": 65, "serve": []}' >c.json
    refuses 1 "at most 64" serve --check --config c.json
    refuses 1 "limit of 4194304 bytes" serve --check --config /dev/zero
}

test_a_token() {
    local length
    for length in 16 512; do
        repeat $length t >token
        serve serve a -p tcp --token-file token
        expect 0 weft status "${url[serve]}" --token-file token
        stop serve
    done
    for length in 15 513; do
        repeat $length t >token
        refuses 1 "has $length characters" serve a --listen 127.0.0.1:0 --token-file token
    done
}

run_case "$@"
