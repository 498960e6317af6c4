#!/usr/bin/env bash
# Replication between network namespaces. They share their memory, so the tests pin tcp.
source "$(dirname "$0")/service.sh"

# carry NAME FLOW_ID BYTES FORMAT_FLAG...: plays noise on host a once `go` exists. The flow stays
# until its copies are whole, since a mirror waits only half a second for the last media.
carry() {
    random_bytes "$3" "$3" >"$1.played"
    launch "$1-b" weft record b "$2" --wait --output "$1.b"
    launch "$1-c" weft record c "$2" --wait --output "$1.c"
    { once_there go <"$1.played" && eventually has_bytes "$1.b" "$3" && eventually has_bytes "$1.c" "$3"; } |
        weft play a - --id "$2" --never-jump "${@:4}" >/dev/null 2>&1 &
}

test_three_hosts_mirror_all_kinds_bit_for_bit() {
    local kind copy
    need curl jq openssl
    make_token token
    for copy in a b c; do make_domain $copy; done
    add_host a 2 && add_host b 3 && add_host c 4
    host=c launch pull-c weft pull 192.0.2.3 c -p tcp --token-file token --listen 192.0.2.4
    host=b launch pull-b weft pull "mxl://192.0.2.2$PWD/a" b -p tcp --token-file token
    host=b launch serve-b weft serve b --listen 192.0.2.3 --token-file token
    host=a serve serve-a a --listen 192.0.2.2 --token-file token
    url[pull-c]=http://192.0.2.4:7460
    carry video "$id" $((30 * frame)) "${small[@]}" --batch 3
    carry audio "$sound_id" $((14400 * 8 * 4)) --channels 8 --batch 48
    carry data "$data_id" $((30 * 4096)) --data --rate 100

    eventually shows serve-a '[.flows[].links[] | select(.state == "source idle")] | length == 3'
    eventually shows pull-c '[.flows[] | select(.state == "source idle")] | length == 3'
    holds status.json 'all(.flows[]; .links[0].provider == "tcp" and (.via | length) == 2)'
    same "a/$id.mxl-flow/flow_def.json" "c/$id.mxl-flow/flow_def.json"
    touch go
    for kind in video audio data; do
        for copy in b c; do
            ends 0 "${pid[$kind-$copy]}" "$kind-$copy.log"
            same $kind.played $kind.$copy
        done
    done
    holds c/domain_def.json 'keys == ["description", "id", "label", "tags"] and .tags == {}'
    stop pull-c pull-b serve-b serve-a
}

test_a_cut_is_shown_and_heals() {
    need curl jq
    make_domain a && make_domain b
    add_host a 2
    launch play weft play a --id "$id" "${small[@]}"
    host=a serve serve a --listen 192.0.2.2 --no-token
    pull pull 192.0.2.2 b -p tcp
    eventually is pull "$id" live
    local inode
    inode=$(inode_of b)

    cut_off a
    eventually is pull "$id" connecting 192.0.2.2:7460
    holds status.json '.sources[0].state == "connecting" and .flows[0].lag_ms == null'
    reconnect a
    eventually is pull "$id" live
    [ "$(inode_of b)" = "$inode" ] || fail "the mirror was made again"
}

# As the old and the new pod of a node do, during an update.
test_two_networks_serve_one_domain_at_the_same_port() {
    local n
    mkdir a
    for n in 2 3; do
        add_host "h$n" $n
        host=h$n start "serve$n" weft serve a -p tcp --listen 0.0.0.0:7460 --no-token
    done
    for n in 2 3; do expect 0 weft status 192.0.2.$n; done
    stop serve2 serve3
}

isolate "$@"
run_case "$@"
