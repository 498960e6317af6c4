#!/usr/bin/env bash
# weft pull --nmos-registry, against a stand-in for a registry and its Nodes.
source "$(dirname "$0")/mock_nmos.sh"
need curl jq

# The server and the registry are on host a. This host has the puller, and a Node with Receiver 1.
start_plant() {
    make_domain a && make_domain b
    add_host a 2
    launch play weft play a --id "$id" "${small[@]}"
    launch sound weft play a --id "$sound_id" --audio
    host=a serve serve a --listen 192.0.2.2 --no-token
    host=a mock registry 192.0.2.2 3211
    mock node 192.0.2.1 3215
    add_node 1 "${url[node]}$connection" 192.0.2.1
}

start_pull() { pull pull 192.0.2.2 b -p tcp --nmos-registry "${url[registry]}" --linger 0 "$@"; }

# receiver_is N STATE [PART_OF_REASON]
receiver_is() {
    shows pull "any(.nmos.receivers[]; .label == \"In $1\" and .state == \"$2\" and
                    (.reason | contains(\"${3:-}\")))"
}

registry_is() { shows pull ".nmos | .state == \"$1\" and (.reason | contains(\"${2:-}\"))"; }
crosses() { shows pull "any(.flows[]; .id == \"$1\" and .lag_ms)"; }
server_sends() { shows serve "[.flows[] | select(.links != []) | .id] == $1"; }
has_lines() { (($(wc -l <"$1") >= $2)); }

# polled NAME: waits until that mock has had some more requests.
polled() { eventually has_lines "$1.log" $(($(wc -l <"$1.log") + ${2:-3})); }

test_a_patch_starts_a_flow_and_another_stops_it() {
    start_plant
    add_receiver 2 1
    start_pull
    eventually receiver_is 2 disconnected
    eventually all_are available 2
    server_sends '[]'

    patch 1 true "$id"
    eventually crosses "$id"
    holds status.json ".nmos.receivers[0] | .state == \"connected\" and .flow_id == \"$id\" and
                       .domain == \"$PWD/b\""
    eventually server_sends "[\"$id\"]"
    weft status "${url[pull]}" >out || true
    contains out "NMOS registry ${url[registry]}/x-nmos/query/v1.3, connected"
    contains out "(In 1), connected, flow $id"
    get pull /metrics >metrics
    contains metrics 'weft_nmos_registry_up{peer="http://192.0.2.2:3211/x-nmos/query/v1.3"} 1'

    # The flow stays for its other Receiver. A controller may copy the Sender's domain id.
    patch 2 true "${id^^}" "$(uuid d 9)"
    patch 1 true "$sound_id"
    eventually server_sends "[\"$id\", \"$sound_id\"]"
    patch 2 false "$id"
    eventually server_sends "[\"$sound_id\"]"
    patch 1 true "$data_id"
    eventually receiver_is 1 waiting "no server offers"
    eventually server_sends '[]'
    eventually all_are available 2
    contains pull.log "(In 2): disconnected"
    stop pull serve
}

test_flows_outlast_the_registry_and_a_reload() {
    start_plant
    add_receiver 2 1
    start_pull
    patch 1 true "$id"
    eventually crosses "$id"

    crash registry
    eventually registry_is connecting "cannot reach ${url[registry]}"
    expect 1 weft status "${url[pull]}"
    kill -HUP "${pid[pull]}"
    eventually says pull.log reloaded
    patch 2 true "$sound_id"
    eventually crosses "$sound_id"

    # It comes back empty, and with an earlier clock.
    : >registered
    host=a mock registry 192.0.2.2 3211
    eventually registry_is connected
    patch 2 false "$sound_id"
    eventually server_sends "[\"$id\"]"
    add_node 3 "${url[node]}$connection" 192.0.2.1
    eventually receiver_is 3 disconnected
    holds status.json ".flows[] | select(.id == \"$id\") | .links[0].reconnects == 0"
    [ "$(grep -c '(In 1)' pull.log)" = 1 ] || fail "Receiver 1 changed: $(cat pull.log)"

    # A silent Node keeps its flows for as long as the registry lists them.
    patch 3 true "$sound_id"
    eventually crosses "$sound_id"
    crash node
    eventually says pull.log "(In 1): gone"
    eventually server_sends "[\"$sound_id\"]"
    receiver_is 3 failed "cannot reach ${url[node]}"
    stop pull
}

test_only_the_nodes_of_this_host_are_called() {
    local n
    start_plant
    host=a mock far 192.0.2.2 3216
    mock loopback 127.0.0.1 3217
    for n in {10..34}; do add_node "$n" "${url[far]}$connection" 192.0.2.2; done
    add_node 2 "${url[node]}$connection" 192.0.2.1 192.0.2.2 # as with a bridge that all hosts have
    add_node 3 "${url[loopback]}$connection" 127.0.0.1
    add_node 4 "${url[far]}$connection" 192.0.2.1
    add_node 5 "${url[loopback]}$connection" 192.0.2.1 127.0.0.1
    add_node 6 "${url[node]}/other?$connection" 192.0.2.1
    add_node 7 "http://192.0.2.1@192.0.2.2:3216$connection" 192.0.2.1
    add_receiver 8 1 urn:x-nmos:transport:rtp
    register receivers '{"id": "../other", "device_id": 7}'
    for n in {40..64}; do add_receiver "$n" 1; done
    make_token token
    start_pull --token-file token
    eventually shows pull '[.nmos.receivers[] | select(.state == "disconnected")] | length == 26'
    for n in 4 5 6 7; do eventually receiver_is $n failed "no Connection API"; done
    holds status.json '.nmos.receivers | length == 30'
    lacks far.log GET
    lacks loopback.log GET
    lacks node.log other
    lacks node.log Bearer
    lacks registry.log Bearer
    stop pull

    # A listed network stands for the containers of this host. Node 4 is still not at that address.
    start_pull --nmos-node 192.0.2.2/31
    eventually receiver_is 34 disconnected
    polled far
    receiver_is 4 failed "no Connection API"
    stop pull
}

test_each_flow_goes_to_the_domain_that_its_receiver_reads() {
    start_plant
    make_domain c
    echo "{\"id\": \"$(uuid d 1)\"}" >b/domain_def.json
    echo "{\"id\": \"$(uuid D 2)\"}" >c/domain_def.json
    add_receiver 2 1 && add_receiver 3 1 && add_receiver 4 1
    constrain 1 "$(uuid d 2)"
    constrain 3 "$(uuid d 3)"
    jq -n --arg registry "${url[registry]}/x-nmos/query/" '{listen: "127.0.0.1:0",
        nmos_registry: $registry, pull: [{url: "192.0.2.2", domain: ("b", "c"), provider: "tcp"}]}' \
        >config.json
    start pull weft pull --config config.json
    patch 1 true "$id" "$(uuid d 1)"
    patch 2 true "$sound_id" "$(uuid d 1)"
    patch 3 true "$id" "$(uuid d 1)"
    patch 4 true "$id"
    eventually receiver_is 3 ignored "it reads the domain $(uuid d 3)"
    eventually receiver_is 4 ignored "which of the 2 domains"
    eventually shows pull "[.flows[] | select(.state != \"available\") | .domain[-1:] + .id] | sort ==
                           [\"b$sound_id\", \"c$id\"]"
    stop pull
}

test_a_registry_may_lack_optional_queries() {
    local quirks n=1
    start_plant
    for quirks in unfiltered "unpaged slashes" "unpaged unfiltered"; do
        echo "$quirks" >3211.quirks
        start_pull
        eventually receiver_is 1 disconnected
        add_receiver $((++n)) 1
        eventually receiver_is $n disconnected
        stop pull
    done
    lacks registry.log elsewhere
}

# says_raw PORT COMMAND...: that mock answers everything with the command's output.
says_raw() { "${@:2}" >new && mv new "$1.raw"; }
repeat() { head -c "$2" /dev/zero | tr '\0' "$1"; }

test_bad_answers_are_shown_and_stop_no_flow() {
    local n
    start_plant
    for n in {2..12}; do add_receiver "$n" 1; done
    start_pull
    patch 1 true "$id"
    eventually crosses "$id"

    says_raw 3211 repeat ' ' $(((4 << 20) + 1))
    says_raw 3215 echo '{"master_enable": true, "transport_params": [{"mxl_flow_id": "../a"}]}'
    eventually registry_is failed "over 4194304 bytes"
    eventually receiver_is 1 failed "no UUID"
    says_raw 3211 repeat '[' 65
    says_raw 3215 echo '<html>'
    eventually registry_is failed "limit of 64 levels"
    eventually receiver_is 1 failed "not JSON"
    says_raw 3211 jq -cn '[range(100001)]'
    eventually registry_is failed "over 100000 resources"
    echo stuck >3211.quirks
    rm 3211.raw 3215.raw
    eventually registry_is failed "no way to the next page"
    echo locked >3211.quirks
    eventually registry_is refused "wants authorization"
    rm 3211.quirks
    eventually registry_is connected

    # Neither the status nor the end of the program waits for servers that hang.
    kill -STOP "${pid[registry]}" "${pid[node]}"
    eventually receiver_is 1 failed "Timeout"
    eventually crosses "$id"
    holds status.json ".flows[] | select(.id == \"$id\") | .links[0].reconnects == 0"
    stop pull
}

test_too_many_receivers_are_refused_until_they_go() {
    start_plant
    jq -nc --arg device "$(uuid b 1)" --arg mxl $mxl 'range(1024) | {list: "receivers", resource:
        {id: "e000\(. + 1000)-0000-4000-8000-000000000000", device_id: $device, transport: $mxl}}' \
        >>registered
    echo unpaged >3211.quirks
    start_pull
    eventually registry_is failed "over 1024 Receivers"
    holds status.json '.nmos.receivers | length == 1024'
    : >registered
    add_node 2 "${url[node]}$connection" 192.0.2.1
    eventually receiver_is 2 disconnected
    stop pull
}

# A server with TLS stands in for the registry: once it is trusted, it is found to be none.
test_the_certificate_of_the_registry_is_checked() {
    need openssl
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert \
        -subj /CN=registry -addext subjectAltName=IP:127.0.0.1 2>/dev/null
    serve registry a --tls-cert cert --tls-key key
    start_pull
    eventually registry_is refused "see --nmos-ca-file"
    stop pull
    start_pull --nmos-ca-file cert
    eventually registry_is failed "HTTP status 404"
    stop pull registry
}

test_bad_settings_are_refused() {
    local bad
    for bad in registry:3211 ws://registry 'http://registry?a' http://user@registry \
        http://registry/x-nmos/registration/v1.3; do
        refuses 2 "cannot use the NMOS registry" pull 192.0.2.2 b --nmos-registry "$bad"
    done
    for bad in 10.0.0.0/33 10.0.0.0/0 mixer:80 '*'; do
        refuses 2 "the NMOS node '$bad'" pull 192.0.2.2 b --nmos-registry http://r --nmos-node "$bad"
    done
    refuses 2 "need --nmos-registry" pull 192.0.2.2 b --nmos-node mixer
    refuses 1 "cannot read absent" pull 192.0.2.2 b --nmos-registry https://r --nmos-ca-file absent
}

isolate "$@"
run_case "$@"
