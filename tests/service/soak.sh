#!/usr/bin/env bash
# The long runs, mostly over tcp between two network namespaces, and the runs with most flows.
source "$(dirname "$0")/crowd.sh"
need curl jq openssl

# This suite needs a quiet machine, where no flow of a crowd should be degraded.
all_carry() { all_are live "$1"; }

connect() {
    make_domain a && make_domain b
    add_host a 2
    host=a serve serve a --listen 192.0.2.2 --no-token
    pull pull 192.0.2.2 b -p tcp
}

test_dense_audio_loses_nothing_and_its_lag_stays_flat() {
    local seconds=${WEFT_SOAK_SECONDS:-600} bytes compare player
    bytes=$((seconds * 48000 * 64 * 4))
    connect
    weft record b "$id" --wait --gaps stop 2>record.log | cmp - <(random_bytes 1 $bytes) &
    compare=$!
    random_bytes 1 $bytes | once_there go |
        weft play a - --id "$id" --channels 64 --batch 48 --never-jump >/dev/null &
    player=$!
    eventually is pull "$id" "source idle"
    touch go
    while sleep 1 && kill -0 $player 2>/dev/null; do
        { get serve /v1/status && get pull /v1/status; } >>statuses.json
    done
    wait $compare || fail "the mirror's samples differ: $(cat record.log)"

    # The mirror's lag includes the writer's own, which tells a busy machine from a slow link.
    jq -s 'def median: sort | .[length / 2 | floor];
        def lags($role): [.[].flows[] | select(.role == $role) | .lag_ms | numbers];
        def tenths: (length / 10 | floor) as $n | [range(10) as $i | .[$i * $n:][:$n] | median];
        ([.[].flows[] | select(.role == "mirror") | .links[0]] | last) +
        {lags_ms: (lags("mirror") | tenths), worst_ms: (lags("mirror") | max),
         writer_lags_ms: (lags("source") | tenths)}' statuses.json | tee summary.json
    holds summary.json '.lost == 0 and .flagged == 0 and .reconnects == 0'
    holds summary.json '.lags_ms | max - min < 5'
}

resident_kib() { awk '/^RssAnon/ { print $2 }' "/proc/${pid[$1]}/status"; }

# soak_flow NAME FLOW_ID BYTES FORMAT_FLAG...: plays noise once `go` exists, and compares the mirror.
soak_flow() {
    weft record b "$2" --wait --gaps stop 2>"$1.log" | cmp - <(random_bytes 1 "$3") &
    pid[$1]=$!
    random_bytes 1 "$3" | once_there go | weft play a - --id "$2" --never-jump "${@:4}" >/dev/null &
}

test_300_flows_on_five_lanes_lose_nothing_and_memory_stays_flat() {
    local seconds=${WEFT_SOAK_SECONDS:-600} name
    local -A before
    connect
    start crowd "$WEFT_BUILD/bench/crowd" a 300
    soak_flow video "$id" $((seconds * 100 * frame)) "${small[@]}" --batch 3
    soak_flow sound "$sound_id" $((seconds * 48000 * 8 * 4)) --channels 8 --batch 48
    eventually all_are live 300
    eventually all_are "source idle" 2
    jq '[.flows[].links[].lost] | add' status.json >lost
    touch go
    sleep $((seconds / 4))
    for name in serve pull; do before[$name]=$(resident_kib $name); done
    for name in video sound; do wait "${pid[$name]}" || fail "the $name differs: $(<$name.log)"; done

    eventually all_are live 300
    holds status.json "[.flows[] | select(.state == \"live\") | .links[]] |
        all(.reconnects == 0) and (map(.lost) | add) == $(<lost)"
    for name in serve pull; do
        echo "$name: ${before[$name]} KiB, then $(resident_kib $name)"
        (($(resident_kib $name) < 2 * before[$name])) || fail "the memory of $name grows"
    done
    stop pull serve
}

test_flows_come_and_go_alone_for_minutes() { churn $((${WEFT_SOAK_SECONDS:-600} / 15)) -p tcp; }

test_1000_flows_take_at_most_16_connections() {
    need ss
    carry_crowd 1000 334 -p tcp
    has_few_connections
    stop pull serve
}

test_500_flows_fit_the_efa_stand_in() { carry_crowd_on efa 500 300; }
test_500_flows_fit_the_cxi_stand_in() { carry_crowd_on cxi 500 300; }

test_an_outage_of_20_seconds_logs_little() {
    local log
    connect
    launch play weft play a --id "$id" "${small[@]}"
    eventually says pull.log ": live"
    eventually says serve.log ": live"
    : >pull.log && : >serve.log
    cut_off a
    sleep 2
    for _ in {1..18}; do
        is pull "$id" connecting || fail "the status is not true: $(<status.json)"
        sleep 1
    done
    reconnect a
    eventually says pull.log ": live"
    eventually says serve.log ": live"
    cat pull.log serve.log
    for log in pull.log serve.log; do
        (($(wc -l <$log) < 10)) || fail "$log is too long"
    done
}

# The video is 11 Mbit/s. Two copies keep the queue of a link of 60 full, which delays it by 100 ms.
test_video_keeps_its_share_beside_file_copies() {
    local copy before
    need curl jq python3 tc
    make_domain a 2 && make_domain b 2
    add_host a 2
    on a ip link set eth0 gso_max_segs 4
    add_host b 3
    tc qdisc add dev to-b root tbf rate 60mbit burst 32k latency 100ms ||
        skip "traffic control is not allowed here"
    launch video weft play a --id "$id" --size 192x108 --rate 25
    launch sound weft play a --id "$sound_id" --audio
    host=a serve serve a --listen 192.0.2.2 --no-token
    host=b pull pull 192.0.2.2 b -p tcp --listen 192.0.2.3 --no-token
    eventually all_carry 2
    on a sh -c 'echo reno >/proc/sys/net/ipv4/tcp_congestion_control' # BBR would not fill the queue
    for copy in 1 2; do
        host=b start "sink$copy" python3 -c "import socket
server = socket.create_server(('192.0.2.3', 900$copy))
print('ready', flush=True)
connection = server.accept()[0]
while connection.recv(1 << 20): pass"
        host=a launch "copy$copy" bash -c "exec cat /dev/zero >/dev/tcp/192.0.2.3/900$copy"
    done
    # Starved, it would get a frame through every few seconds.
    before=$(jq ".flows[] | select(.id == \"$id\") | .links[0].units" status.json)
    eventually shows pull ".flows[] | select(.id == \"$id\") | .links[0] | .units > $before + 150"
    holds status.json ".flows[] | select(.id == \"$id\") | .links[0] | .lost < 300"
    kill -0 "${pid[copy1]}" "${pid[copy2]}" || fail "the copies did not run: $(cat copy?.log)"
}

isolate "$@"
run_case "$@"
