#!/usr/bin/env bash
# The HTTP API keeps its routes, the fields of their answers, and its metrics. Its OpenAPI
# description is true.
source "$(dirname "$0")/../service/mock_nmos.sh"
source "$(dirname "$0")/baseline.sh"
need curl jq openssl

# note_answer NAME METHOD PATH [CURL_OPTION]...: notes its status, type and JSON fields.
note_answer() {
    local route=${3%????????-????-????-????-????????????} head
    route=${route/#\/js\/*/\/js\/} # the names of the page's modules may change
    route=${route/#\/v1\/routes\/*/\/v1\/routes\/} && route=${route%%\?*}
    head=$(get "$1" "$3" -X "$2" -o body -w '%{http_code} %{content_type}' "${@:4}") || return
    echo "$2 $route ${head%%;*}" >>answered
    jq -Rsc --arg method "$2" --arg path "$3" --arg head "${head%%;*}" \
        '{$method, $path, $head, body: (if $head | endswith("json") then fromjson else null end)}' \
        body >>exchanges
    [[ $route != /openapi.json ]] || return 0
    [[ $head != *json* ]] || fields "$1:$2:$route:${head%% *}" body >>seen
}

# The metrics of a link are there only while it is live.
note_metrics() {
    get "$1" /metrics >metrics
    grep -q '^weft_link_lag_seconds' metrics && grep -q '^weft_flow_lag_seconds' metrics &&
        grep -q '_clock_skew_seconds{' metrics || return
    awk '/^# TYPE/ { print "metric", $3, $4 }
         /^[a-z]/ { count = split($0, part, /[{,]|="[^"]*"/)
                    for (i = 2; i < count; i++)
                        if (part[i]) print "metric", part[1], "label", part[i] }' metrics >>answered
}

note_status() {
    shows "$1" 'all(.flows[]; .links != [] and .kind != "") and (.flows | length) == 2' || return
    note_answer "$1" GET /v1/status
}

status_passes() { weft status "${url[pull]}" --json >out 2>err; }

has_thumbnail() { note_answer serve GET "/v1/thumbnails/$id" --fail; }

has_events() {
    get serve "/v1/events/$event_id" | grep -q '"entry"' && note_answer serve GET "/v1/events/$event_id"
}

# Empty target info names no address, so the link is hindered and nothing is dialled.
subscribe() {
    get serve /v1/flows | jq --arg id "$id" '{describe: [$id],
        links: [.flows[] | select(.id == $id) | {id, generation, target: "{}"}]}' >call
    note_answer serve POST "$subscription" -H 'Content-Type: application/json' -d @call
    grep -q '"hindrances":{"' body
}

note_routing() {
    local control=(-H "Authorization: Bearer $(<control)")
    note_answer pull PUT /v1/routes/a "${control[@]}" "${json[@]}" -d "{\"url\": \"${url[serve]}\"}"
    note_answer pull GET /v1/routes
    note_answer pull GET /v1/routes/a
    note_answer pull GET /v1/offers
    note_answer pull DELETE /v1/routes/a "${control[@]}"
    note_answer pull DELETE /v1/routes/a
    weft route add a "${url[serve]}" --puller "${url[pull]}" --control-token-file control --json |
        fields route >>seen
}

# This works the proof out as docs/routing.md describes it.
note_proof() {
    local port proof
    serve guarded a -p tcp --token-file control
    port=$(printf %04x "${url[guarded]##*:}")
    proof=$(printf 'weft-proof-1p\0\0\0\0\0\0\0\0\0\0\xff\xff\x7f\0\0\x01%bwords' \
        "\\x${port:0:2}\\x${port:2}" | openssl dgst -sha256 -hmac "$(<control)" -r)
    note_answer guarded GET "/v1/proof?challenge=words&proof=${proof%% *}"
    stop guarded
}

note_nmos() {
    mock node 127.0.0.1 0
    add_node 1 "${url[node]}$connection" 127.0.0.1
    pull follower "${url[serve]}" c -p tcp --none --nmos-registry "${url[node]}"
    eventually shows follower '.nmos.receivers[0].state == "disconnected"'
    note_answer follower GET /v1/status
    get follower /metrics | sed -nE 's/^(weft_nmos\w+)\{(\w+)=.*/metric \1 label \2/p' >>answered
    stop follower
}

test_routes_fields_and_metrics() {
    local name path method
    make_domain a && make_domain b
    start video weft play a --id "$id" "${small[@]}"
    start audio weft play a --id "$sound_id" --audio
    serve serve a -p tcp -n 127.0.0.1
    make_token control
    pull pull "${url[serve]}" b -p tcp -n 127.0.0.1 --control-token-file control
    for name in serve pull; do
        eventually note_status $name
        eventually note_metrics $name
    done
    eventually status_passes
    fields status out >>seen

    for path in / /page.css /page.js /js/api.js /healthz /openapi.json /metrics /v1/flows \
        "/v1/meters/$sound_id" "/v1/meters/$data_id" /v1/status; do
        note_answer serve GET "$path"
    done
    eventually has_thumbnail
    eventually subscribe
    start events weft play a --id "$event_id" --events
    eventually has_events
    note_answer serve DELETE "$subscription"
    note_routing
    note_proof
    note_nmos
    get serve /openapi.json >openapi.json
    stop pull serve video audio events

    sed -nE 's/^ *\{"([A-Z]+)", "([^"]+)".*/\1 \2/p' "$WEFT_SOURCE"/src/service/*.c >offered
    contains offered 'GET /v1/status'
    while read -r method path; do contains answered "$method $path 200"; done <offered
    keeps_lines routes <answered
    keeps_fields routes
    /usr/bin/python3 -c 'import jsonschema' 2>/dev/null || skip "python3-jsonschema is not installed"
    /usr/bin/python3 "$WEFT_SOURCE/tests/abi/openapi.py" openapi.json offered exchanges
}

run_case "$@"
