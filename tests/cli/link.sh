#!/usr/bin/env bash
# weft send and receive, on loopback.
source "$(dirname "$0")/media.sh"

# start_receiver DOMAIN OPTION...: sets `receiver`; its target info goes to DOMAIN.json.
start_receiver() {
    [ -d "$1" ] || make_domain "$1"
    rm -f "$1.log"
    weft receive -d "$1" --id "$id" -p tcp -n 127.0.0.1 -t "$1.json" "${@:2}" >"$1.out" 2>"$1.log" &
    receiver=$!
    eventually has_bytes "$1.out" 1
}

# start_sender OPTION...: sends from the domain `d`; sets `sender`.
start_sender() {
    [ -d d ] || make_domain d
    rm -f send.log
    weft send -d d -f "$id" -n 127.0.0.1 --wait "$@" >send.out 2>send.log &
    sender=$!
    eventually grep -qsE 'waiting|connect' send.log send.out
}

start_pattern() {
    [ -d d ] || make_domain d
    weft play d --id "$id" --never-jump "$@" <&0 >/dev/null 2>play.log &
    player=$!
    eventually has_flow d
}

# play_when_connected FILE TARGETS OPTION...: holds back all but the file's first bytes until then.
play_when_connected() {
    held_until has_connected "$2" <"$1" | play_whole - "${@:3}" >/dev/null
}

has_connected() {
    (($(cat send.log send.out | grep -cE 'connected to|"event":"state".*"connected"') >= $1))
}

# Some media, and none of it missing, arrives in a domain from now on.
flows_into() { weft record "$1" "$id" --count 3 --timeout 60 >/dev/null 2>&1; }

test_slices_of_both_planes_reach_two_targets() {
    need jq
    local format=("${small[@]}" --alpha)
    noise $((10 * (frame + 8 * 128))) >clip
    start_receiver a "${format[@]}" --once --json
    local first=$receiver
    start_receiver b "${format[@]}" --once --no-remote-write
    weft record a "$id" --output a.copy 2>a.record &
    local first_recorder=$!
    start_recording b --output b.copy
    eventually says a.record recording
    start_sender --once --json -t @a.json -t "$(cat b.out)"
    play_when_connected clip 2 "${format[@]}" --batch 2
    ends 0 "$sender" send.log
    ends 0 $first a.log
    ends 0 "$receiver" b.log
    ends 0 $first_recorder a.record
    ends 0 "$recorder" record.log
    same clip a.copy
    same clip b.copy
    holds a.out '.event == "end" and .units == 10 and .lost == 0 and .bytes == 30720'
    holds send.out '.target == 2 and .units == 10 and .path == "send and receive"'
    contains b.log "in all: 10 frames"
}

test_audio_in_small_blocks_arrives_whole() {
    noise $((8 * 4 * 4811)) >clip
    start_receiver a --channels 8 --once
    start_recording a --output copy
    start_sender --once -t @a.json
    play_when_connected clip 1 --channels 8 --batch 48
    ends 0 "$recorder" record.log
    same clip copy
    ends 0 "$sender" send.log
    contains send.log "in all: 4811 samples"
}

test_a_flow_that_begins_before_its_target_info_is_sent_from_its_start() {
    make_domain d 100 && make_domain a 100
    start_receiver a --data --rate 10
    start_recording a --count 1 --output copy
    eventually says record.log recording
    start_sender -t @late.json
    noise $((2 * 4096)) >clip
    start_pattern - --data --rate 10 < <(cat clip && eventually test -s copy)
    eventually has_media d
    cp a.json new && mv new late.json
    eventually has_bytes copy 4096
    same <(head -c 4096 clip) copy
}

test_a_restarted_receiver_needs_no_new_target_info() {
    start_receiver a "${small[@]}"
    [ "$(stat -c %a a.json)" = 600 ] || fail "others can read the target info"
    start_pattern "${small[@]}"
    start_sender -t "$(cat a.out)"
    eventually flows_into a
    kill -KILL "$receiver"
    wait "$receiver" || true
    start_receiver a "${small[@]}"
    eventually flows_into a
    kill -INT "$sender"
    ends 0 "$sender" send.log
    contains send.log "1 reconnects"
}

test_a_flow_that_is_made_again_is_sent_again() {
    start_receiver a "${small[@]}"
    start_sender -t @a.json
    start_pattern "${small[@]}"
    eventually flows_into a
    kill "$player"
    ends 0 "$player" play.log
    eventually says send.log "the flow is not in the domain"
    start_pattern "${small[@]}"
    eventually flows_into a
}

test_a_sender_with_an_idle_source_still_reconnects() {
    start_receiver a --data
    kill "$receiver"
    ends 0 "$receiver" a.log
    start_pattern --data --delay 100
    start_sender -t @a.json
    eventually says send.log "connecting: "
    start_receiver a --data
    eventually says a.log connected
}

test_another_format_is_refused_and_both_are_named() {
    start_receiver a --size 48x8 --rate 100
    start_pattern "${small[@]}"
    expect 1 weft send -d d -f "$id" -t @a.json
    contains err 48x8
    contains err 96x8
    eventually says a.log 96x8
}

test_a_flow_that_reaches_nobody_is_a_failure() {
    start_receiver a --data
    kill "$receiver"
    ends 0 "$receiver" a.log
    start_sender -t @a.json --once
    start_pattern --data
    eventually says send.log connecting
    kill "$player"
    ends 1 "$sender" send.log
    contains send.log "not all of the flow got across"
}

test_bad_target_info_is_named() {
    mkdir d
    echo '{"id": ' >cut.json
    : >empty
    expect 1 weft send -d d -f "$id" -t @cut.json
    contains err "cannot use the target in cut.json"
    expect 1 weft send -d d -f "$id" -t @empty
    contains err "it is empty"
    expect 1 weft send -d d -f "$id" -t '!!'
    contains err "neither JSON nor"
    expect 1 weft send -d d -f "$id" -t cut.json
    contains err "write @cut.json"
    expect 1 weft send -d d -f "$id" -t @absent
    contains err "cannot open absent"
    expect 2 weft send -d d -f "$id"
}

test_a_missing_flow_is_named() {
    start_receiver a --data
    mkdir d
    expect 1 weft send -d d -f "$id" -t @a.json
    contains err "there is no flow $id in d"
}

test_receive_supplies_a_group_hint_but_no_id() {
    video_flow >flow.json
    expect 1 weft receive -d a -f flow.json -p tcp -n 127.0.0.1
    contains err flow.json
    grep -qw id err || fail "it does not name the id: $(cat err)"
    start_receiver a -f flow.json
    contains a.log "flow.json has no group hint"
}

test_a_provider_that_is_not_there_is_named_and_nothing_is_left() {
    expect 1 weft receive -d a --id "$id" --data -p nonesuch -n 127.0.0.1
    contains err nonesuch
    [ ! -e a ] || fail "it left $(find a)"
}

try_to_isolate "$@"
run_case "$@"
