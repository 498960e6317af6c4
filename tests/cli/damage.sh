#!/usr/bin/env bash
# A command whose flow is cut short ends with a message, and not with SIGBUS.
source "$(dirname "$0")/media.sh"

start_playing() {
    make_domain a 1
    weft play a --id "$id" "${small[@]}" 2>play.log &
    player=$!
    eventually has_media a
}

# The player is stopped, or it might meet the cut first and remove the flow.
cut_source() {
    kill -STOP "$player"
    truncate -s 0 "a/$id.mxl-flow/data"
}

ends_damaged() {
    ends 1 "$1" "$2"
    contains "$2" "is damaged: one of its files was cut short"
}

start_link() {
    make_domain b 1
    weft receive -d b --flow "a/$id.mxl-flow/flow_def.json" -p tcp -n 127.0.0.1 \
        -t info 2>receive.log >/dev/null &
    receiver=$!
    eventually test -s info
    weft send -d a -f "$id" -t @info -p tcp 2>send.log &
    sender=$!
    eventually has_media b
}

test_play_record_and_ls() {
    start_playing
    weft record a "$id" --output copy 2>record.log &
    recorder=$!
    eventually has_bytes copy "$frame"
    cut_source
    ends_damaged "$recorder" record.log
    weft ls a >out 2>&1 || true
    contains out "cut short"
    kill -CONT "$player"
    ends_damaged "$player" play.log
    is_empty a
}

test_send() {
    start_playing
    start_link
    cut_source
    ends_damaged "$sender" send.log
}

test_receive() {
    start_playing
    start_link
    truncate -s 0 "b/$id.mxl-flow/grains/data.3"
    ends_damaged "$receiver" receive.log
}

try_to_isolate "$@"
run_case "$@"
