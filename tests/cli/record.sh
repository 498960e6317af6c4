#!/usr/bin/env bash
# weft record: how a recording ends, and its outputs. tests/playout covers gaps.
source "$(dirname "$0")/media.sh"

start_pattern() {
    make_domain d "${history:-4}"
    weft play d --id "$id" --never-jump "$@" >/dev/null 2>play.log &
    player=$!
    eventually says play.log playing
}

test_count_gives_exactly_that_many_frames() {
    need jq
    start_pattern "${small[@]}"
    expect 0 weft record d "${id^^}" --count 3 --output copy --json
    [ "$(size_of copy)" = $((3 * frame)) ] || fail "the size is $(size_of copy)"
    holds out '.units == 3 and .missing == 0 and .end == "count" and .whole'
}

test_no_key_writes_just_the_fill() {
    noise $((2 * frame)) >clip
    make_domain d
    start_recording d --output copy --no-key
    expect 0 play_whole clip "${small[@]}" --alpha --no-key
    ends 0 "$recorder" record.log
    same clip copy
}

test_a_flow_that_ends_before_the_count_is_a_failure() {
    make_domain d
    start_recording d --output copy --count 9
    expect 0 play_whole "${small[@]}" --count 2
    ends 1 "$recorder" record.log
    contains record.log "ended before 9 frames"
}

test_frames_missed_during_a_stall_are_filled_and_reported() {
    need jq
    history=1 start_pattern "${small[@]}"
    start_recording d --output copy --json >report
    eventually has_bytes copy $frame
    kill -STOP "$recorder"
    eventually has_passed d $(($(head_of d) + 130))
    kill -CONT "$recorder"
    eventually says record.log "filled in"
    kill $player
    ends 1 "$recorder" record.log
    holds report ".missing > 0 and .filled == .missing and .units * $frame == $(size_of copy)"
}

test_a_signal_leaves_a_wav_file_with_its_true_length() {
    start_pattern --channels 4
    start_recording d --output copy.wav
    eventually has_bytes copy.wav 1000
    kill -INT "$recorder"
    ends 0 "$recorder" record.log
    [ "$(od -An -tu4 -j64 -N4 copy.wav)" -eq $(($(size_of copy.wav) - 68)) ] || fail "wrong length"
}

test_a_reader_that_leaves_ends_it_quietly() {
    start_pattern "${small[@]}"
    weft record d "$id" 2>err | head -c 1 >/dev/null
    lacks err "Broken pipe"
}

test_a_signal_ends_it_though_its_pipe_is_full() {
    history=1 start_pattern --size 1280x720 --rate 5
    mkfifo pipe
    exec 3<>pipe
    start_recording d >pipe
    head -c 1 <&3 >/dev/null
    kill "$recorder"
    ends 0 "$recorder" record.log
}

test_a_full_disk_leaves_whole_frames() {
    start_pattern "${small[@]}"
    (ulimit -f 5 && expect 1 weft record d "$id" --output copy)
    contains err "cannot write copy: File too large"
    [ "$(size_of copy)" = $((2 * frame)) ] || fail "the size is $(size_of copy)"
}

test_a_failure_before_any_media_spares_the_old_file_and_makes_none() {
    start_pattern "${small[@]}" --delay 100
    echo precious >old
    expect 1 weft record d "$id" --output old --timeout 0.1
    contains err "no media for 0.1 s"
    contains old precious
    expect 1 weft record d "$id" --output new --timeout 0.1
    expect 1 weft record d "$id" --output new.wav
    contains err "WAV cannot hold"
    if [ -e new ] || [ -e new.wav ]; then fail "it left a file"; fi
}

test_a_missing_flow_is_named() {
    make_domain d
    expect 1 weft record d "$id"
    contains err "there is no flow $id in d"
    expect 1 weft record absent "$id" --wait --timeout 0.1
    contains err "absent does not exist"
    refuses 1 "no flow in d has 'camera' as its label" record d camera
    expect 2 weft record d "$id" --json
}

run_case "$@"
