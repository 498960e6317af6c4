#!/usr/bin/env bash
# weft ls: each state of a flow is reported correctly.
source "$(dirname "$0")/media.sh"

is_listed() { weft ls d --json | jq -e ".flows[] | select(.id == \"$id\") | $1" >/dev/null; }

test_a_flow_is_live_then_idle_then_abandoned() {
    need jq
    make_domain d 1
    weft play d --id "$id" "${small[@]}" >/dev/null &
    local player=$!
    eventually is_listed '.state == "live" and .lag_ms >= 0 and .lag_ms < 1000 and .width == 96'
    kill -STOP $player
    eventually is_listed '.state == "idle" and .lag_ms > 500'
    kill -KILL $player
    eventually is_listed '.state == "abandoned"'
    expect 0 weft ls d
    contains out "$id  96x8p100 v210"
}

test_no_batch_hint_keeps_stopped_audio_live() {
    need jq
    weft play d --id "$id" --audio --batch 2000000000 >/dev/null &
    eventually is_listed '.state == "live"'
    kill -STOP $!
    eventually is_listed '.state == "idle"'
}

test_audio_is_live_and_its_label_stays_text() {
    need jq
    make_domain d 1
    weft play d --id "$id" --channels 5 --label $'Mix \e[31m"A"\n' >/dev/null &
    eventually is_listed '.state == "live" and .channels == 5'
    expect 0 weft ls d
    contains out 'Mix ?[31m"A"?'
}

test_a_damaged_flow_is_listed_with_the_others() {
    weft play d --id "$id" --data --delay 100 >/dev/null &
    weft play d --audio --delay 100 >other &
    eventually has_flow d
    eventually has_bytes other 36
    truncate -s 100 "d/$id.mxl-flow/grains/data.1"
    expect 1 weft ls d
    contains out unreadable
    contains out data.1
    contains out "$(cat other)  48000 Hz, 2 channels    idle"
}

test_an_empty_domain_is_no_fault_and_a_missing_one_is() {
    mkdir d
    expect 0 weft ls d --json
    contains out '{"flows":[]}'
    expect 1 weft ls absent
    contains err absent
}

run_case "$@"
