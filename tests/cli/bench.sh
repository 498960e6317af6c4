#!/usr/bin/env bash
# weft bench, on one host and as client and server on loopback. No test checks speed.
source "$(dirname "$0")/media.sh"

bench=(weft bench --size 100x23 --seconds 0.01 --folder room)

# start_listener OPTION...: sets `listener` and `port`; its messages go to server.log.
start_listener() {
    mkdir -p room server
    rm -f server.log
    weft bench --listen 127.0.0.1:0 --folder server "$@" 2>server.log &
    listener=$!
    eventually says server.log "on port"
    port=$(sed -n 's/.*on port //p' server.log)
}

has_ring() { [ -n "$(find "$1" -name '*.mxl-flow' 2>/dev/null)" ]; }

test_each_medium_is_measured_on_this_host() {
    need jq
    mkdir room
    expect 0 "${bench[@]}" --provider tcp --json
    holds out '.latency_until == "arrival" and .ping_us == null'
    holds out '[.media[].message_bytes] == [8832, 883, 4096, 384, 12288]'
    holds out '.media | all(.provider == "tcp" and .throughput.per_s > 0 and .latency.p50_us > 0)'
    expect 0 "${bench[@]}" --provider shm audio2
    contains out "Provider shm"
    lacks out 4096
    is_empty room
}

test_direct_path_can_be_turned_off() {
    need jq
    mkdir room
    expect 0 env -u WEFT_DIRECT "${bench[@]}" -p tcp --json data
    holds out '.media[0].direct'
    expect 0 "${bench[@]}" -p tcp --json --no-direct data
    holds out '.media[0].direct == false'
    expect 0 weft demo --size 96x8 --seconds 0.3 --folder room -p tcp --json --no-direct
    holds out '.flows | all(.sender.direct == false and .receiver.direct == false)'
}

test_two_hosts_report_what_their_latency_includes() {
    need jq
    start_listener
    expect 0 "${bench[@]}" --to "127.0.0.1:$port" --provider tcp --json slice audio64
    holds out '.latency_until == "receipt" and .ping_us > 0 and (.media | length == 2)'
    holds out '.media | all(.provider == "tcp" and .throughput.receiver_cpu_percent > 0)'
    ends 0 "$listener" server.log
    is_empty server
}

test_a_failure_at_either_host_ends_both() {
    start_listener --provider nonesuch
    expect 1 "${bench[@]}" --to "127.0.0.1:$port" data
    contains err nonesuch
    ends 1 "$listener" server.log

    start_listener
    "${bench[@]}" --to "127.0.0.1:$port" --seconds 60 data 2>err &
    eventually has_ring server
    kill -TERM $!
    ends 1 $! err
    ends 1 "$listener" server.log
    is_empty room
    is_empty server
}

test_what_cannot_run_is_named() {
    start_listener
    printf '%048d' 0 >"/dev/tcp/127.0.0.1/$port"
    ends 1 "$listener" server.log
    contains server.log "does not speak"
    expect 1 "${bench[@]}" --to nowhere
    contains err "is not HOST:PORT"
    expect 1 "${bench[@]}" --folder missing
    contains err "cannot make a folder in missing"
    expect 2 "${bench[@]}" --size 96x8
    expect 2 "${bench[@]}" film
}

run_case "$@"
