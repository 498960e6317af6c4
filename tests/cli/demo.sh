#!/usr/bin/env bash
# weft demo: it passes on right bytes, fails on a wrong one, and cleans up either way.
source "$(dirname "$0")/media.sh"

demo=(weft demo --size 96x8 --folder room)

# The slots of the demo's source video, whose files are smaller than those of its data.
video_slots() { find room -path '*/source/*.mxl-flow/grains/data.*' -size $((8192 + frame))c; }
is_playing() { has_media room/*/mirror; }

test_every_byte_is_checked_on_tcp_and_shm() {
    need jq
    mkdir room
    expect 0 "${demo[@]}" --provider tcp --seconds 0.3
    contains out "Provider tcp"
    contains out "every byte was right"
    expect 0 "${demo[@]}" --provider shm --seconds 0.3 --json
    holds out '.passed and (.flows | length == 3 and all(.good > 0 and .wrong == 0))'
    holds out '.flows[1] | .played == .good + .lost and .sender.provider == "shm"'
    is_empty room
}

# A demo ends by itself, so on a busy machine what is done to it may come too late. The two that
# follow then return 1, and are tried again.
is_playing_or_over() { is_playing || ! kill -0 "$1" 2>/dev/null; }

spoil_a_demo() {
    "${demo[@]}" --rate 10 --seconds 2 >out 2>err &
    local run=$! slot slots
    eventually is_playing_or_over $run
    mapfile -t slots < <(video_slots)
    # The player fills a slot well before it commits it.
    while [ -e "${slots[0]:-}" ]; do
        for slot in "${slots[@]}"; do
            printf x | dd of="$slot" bs=1 seek=$((8192 + 1234)) conv=notrunc,nocreat 2>/dev/null
        done
    done
    wait $run
    (($? == 1)) && says err "were wrong"
}

hold_up_a_demo() {
    "${demo[@]}" --seconds 2 --json >out 2>err &
    local run=$! receiver
    eventually is_playing_or_over $run
    receiver=$(pgrep --oldest --parent $run)
    kill -STOP "$receiver" && sleep 1 && kill -CONT "$receiver"
    ends 0 $run err
    holds out '.flows | all(.wrong == 0)'
    is_true_of out '.flows | any(.lost > 0)'
}

test_one_wrong_byte_fails_it() {
    mkdir room
    eventually spoil_a_demo
    contains err "byte 1234"
    lacks out "every byte was right"
    is_empty room
}

test_media_lost_in_a_stall_is_not_called_wrong() {
    need jq pgrep
    mkdir room
    eventually hold_up_a_demo
}

test_a_signal_or_a_crash_leaves_nothing_behind() {
    need pgrep
    mkdir room
    "${demo[@]}" --seconds 100 2>err &
    eventually is_playing
    kill -HUP $!
    ends 1 $! err
    contains err "stopped before the end"
    is_empty room

    "${demo[@]}" --seconds 100 --provider tcp 2>err &
    eventually is_playing
    kill -KILL "$(pgrep --newest --parent $!)"
    ends 1 $! err
    contains err "died"
    is_empty room
}

test_what_cannot_run_is_named() {
    mkdir room
    expect 1 "${demo[@]}" --provider nonesuch
    contains err nonesuch
    is_empty room
    expect 2 "${demo[@]}" --seconds 0
    expect 2 "${demo[@]}" --rate 0.5
}

run_case "$@"
