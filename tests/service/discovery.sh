#!/usr/bin/env bash
# Pullers find their servers through DNS and Avahi, and give the token to no false one.
source "$(dirname "$0")/plant_tools.sh"

test_hosts_with_one_configuration_come_and_go() {
    local n
    configure dns:plant.test
    for n in 2 3 4; do equip $n; done
    names 2 3 && start_dns
    for n in 2 3 4; do join $n; done
    eventually has_plant 2 1 && eventually has_plant 4 2
    names 2 3 4
    for n in 2 3 4; do eventually has_plant $n 2; done
    names 2 4
    eventually has_plant 2 1
    contains s2.log "http://192.0.2.3:7460 has left"

    crash dns
    eventually shows s2 '.discovery[0].trouble | contains("cannot look up plant.test")'
    eventually has_plant 2 1
    stop s2 s3 s4
    cat s?.log >all.log && lacks all.log clash && lacks all.log loop
}

test_srv_records_and_a_route_to_any_host() {
    local route=(--puller 192.0.2.2 --control-token-file control)
    configure dns:_weft._tcp.plant.test '' 'none: true'
    equip 2 && equip 3 && names
    start_dns --host-record=two.test,192.0.2.2 --srv-host=_weft._tcp.plant.test,two.test,7460 \
        --host-record=three.test,192.0.2.3 --srv-host=_weft._tcp.plant.test,three.test,7999
    join 2
    host=h3 start s3 weft serve h3/mxl -p tcp --listen :7999 --token-file token
    eventually shows s2 '[.sources[] | .url, .state] == ["http://192.0.2.3:7999", "connected"]'
    holds status.json 'all(.flows[]; .role == "source")'
    expect 0 weft route add three --id "$(flow_of 3)" "${route[@]}"
    eventually has_plant 2 1
    expect 0 weft route rm three "${route[@]}"
    eventually lacks_flow h2/mxl "$(flow_of 3)"
    stop s2 s3
}

is_refused() { shows s2 "any(.sources[]; (.url | contains(\"$1\")) and (.reason | contains(\"$2\")))"; }

test_a_false_server_never_gets_the_token() {
    local impostor=(/usr/bin/python3 "$WEFT_SOURCE/tests/service/impostor.py")
    need /usr/bin/python3
    configure dns:plant.test
    equip 2 && equip 3 && add_host h4 4 && add_host h5 5
    names 3 4 5 && start_dns
    join 3
    host=h4 start echo "${impostor[@]}" 192.0.2.4
    host=h5 start relay "${impostor[@]}" 192.0.2.5 192.0.2.3
    join 2
    eventually is_refused 192.0.2.4 "has not proved that it has the token"
    eventually is_refused 192.0.2.5 "through NAT or a proxy"
    eventually shows s2 'any(.flows[]; .role == "mirror" and .lag_ms)'

    # The puller must not see the gap between the real server and the one that takes its place.
    kill -STOP "${pid[s2]}"
    crash s3
    host=h3 start heir "${impostor[@]}" 192.0.2.3
    kill -CONT "${pid[s2]}"
    eventually is_refused 192.0.2.3 "has not proved"
    stop s2
    cat echo.out relay.out heir.out >heard
    contains heard /v1/proof && lacks heard "$(<token)" && lacks heard Authorization
}

# certify NAME DNS_NAME
certify() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout "$1.key" \
        -out "$1.pem" -subj "/CN=$1" -addext "subjectAltName=DNS:$2" 2>/dev/null
}

test_a_certificate_must_have_the_discovered_name() {
    local n
    need openssl
    certify 3 plant.test && certify 4 other.test && cat 3.pem 4.pem >trusted.pem
    configure dns:plant.test '' 'ca_file: "../trusted.pem"'
    for n in 2 3 4; do equip $n; done
    names 3 4 && start_dns
    for n in 3 4; do
        host=h$n start s$n weft serve h$n/mxl -p tcp --listen :7460 --token-file token \
            --tls-cert $n.pem --tls-key $n.key
    done
    join 2
    eventually is_refused https://192.0.2.4 "cannot trust"
    eventually shows s2 "[.flows[] | select(.role == \"mirror\" and .lag_ms) | .id] == [\"$(flow_of 3)\"]"
    stop s2 s3 s4
}

test_avahi() {
    configure mdns 'announce: true'
    equip 2 && equip 3
    start_avahi h3
    join 2 && join 3
    eventually shows s2 '.discovery[0].trouble | contains("avahi-daemon")'
    start_avahi h2
    eventually has_plant 2 1 && eventually has_plant 3 1
    stop h2-avahi
    eventually shows s2 '.discovery[0].trouble != "" and .notices != []'
    eventually has_plant 2 1
    start_avahi h2
    eventually shows s2 '.discovery[0].trouble == "" and .notices == []'
    lacks s2.log "has left"
    eventually has_plant 3 1
    stop s3
    eventually shows s2 '.sources == [] and .discovery[0].trouble == ""'
    stop s2
}

test_wrong_settings() {
    refuses 2 "not like dns:NAME" pull --discover plant.test b
    refuses 2 "not like dns:NAME" pull --discover 'dns:a b' b
    refuses 2 "cannot be announced" serve a --announce
}

enter_plant "$@"
run_case "$@"
