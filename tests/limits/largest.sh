#!/usr/bin/env bash
# The limits that take long to reach, such as the largest flows. Those need up to 8 GiB in /dev/shm.
source "$(dirname "$0")/texts.sh"
source "$(dirname "$0")/../standin/use.sh"
need curl jq
(($(df --output=avail -k /dev/shm | tail -n 1) >= 8 << 20)) || skip "/dev/shm has less than 8 GiB free"

# crosses FORMAT...: the file `clip` arrives whole, by the direct paths and through libfabric.
crosses() {
    local way link
    for way in "tcp" "shm" "tcp --no-direct"; do
        read -ra link <<<"-p $way -n 127.0.0.1 --once"
        start receive weft receive -d b --id "$id" "$@" "${link[@]}" -t info
        start_recording b --output copy
        launch send weft send -d a -f "$id" -t @info --wait "${link[@]}"
        expect 0 weft play a clip --id "$id" "$@" --delay 10 --never-jump
        ends 0 "${pid[send]}" send.log
        ends 0 "${pid[receive]}" receive.log
        ends 0 "$recorder" record.log
        same clip copy
        rm copy
    done
}

# A frame has 684 MiB. record keeps a copy of one, and a black one for gaps.
test_picture() {
    cap 1536 120
    random_bytes 1 $((16384 * 43776)) >clip
    crosses --size 16384x16384 --rate 1/10
}

test_channels() {
    cap 256 120
    make_domain a 1 && make_domain b 1
    random_bytes 2 $((4096 * 4 * 4800)) >clip
    crosses --channels 4096
}

test_ring() {
    cap 128 120
    make_domain a 2048 && make_domain b 2048
    random_bytes 3 $((8 * frame)) >clip
    crosses --size 96x8 --rate 8
}

test_targets_of_one_sender() {
    local i targets=()
    cap 256 120
    start play weft play a --id "$id" --size 96x8 --rate 5
    for ((i = 0; i < 256; i++)); do
        start "$i" weft receive -d "b$i" --id "$id" --size 96x8 --rate 5 -p tcp -n 127.0.0.1 \
            --no-sdk-protocol
        targets+=(-t "${url[$i]}")
    done
    launch send weft send -d a -f "$id" "${targets[@]}"
    for ((i = 0; i < 256; i++)); do eventually has_media "b$i"; done
    stop send
}

test_flows_of_a_domain() {
    (($(ulimit -Hn) >= 20000)) || skip "a process may have fewer than 20,000 descriptors"
    ulimit -n 20000
    cap 2048 600 # a link reserves some 600 KiB at the server, and touches little of it
    start crowd "$WEFT_BUILD/bench/crowd" a 2048
    kill -USR1 "${pid[crowd]}"
    serve serve a -p tcp
    pull pull "${url[serve]}" b -p tcp
    eventually shows pull '[.flows[] | select(.state == "source idle")] | length == 2048'
    expect 0 weft status "${url[pull]}"

    start play weft play a --id "$id" --data
    eventually shows pull '.sources[0].trouble | contains("only 2048 of its flows")'
    shows pull '.flows | length == 2048' || fail "the mirrors have changed"
    stop pull serve play
}

test_what_a_probe_sees() {
    local probe=(probe --local --timeout 30 -p plain --require send)
    cap 128 120
    standin_use plain domains=4096
    expect 0 weft "${probe[@]}" -d plain4095
    lacks err "only the first"
    standin_use plain domains=4097
    refuses 0 "only the first 4096" "${probe[@]}" -d plain0
}

run_case "$@"
