#!/usr/bin/env bash
# weft play: what goes into a flow, as weft record reads it back.
source "$(dirname "$0")/media.sh"

test_video_comes_back_from_first_frame_to_last() {
    noise $((20 * frame)) >clip
    round_trip clip copy "${small[@]}" --batch 3
    same clip copy
    contains out "$id"
    is_empty d
}

test_data_comes_back() {
    noise $((5 * 4096)) >clip
    round_trip clip copy --data --rate 59.94
    same clip copy
}

test_audio_keeps_its_opening_silence_and_its_last_short_block() {
    { head -c $((3 * 4 * 1000)) /dev/zero && noise $((3 * 4 * 4001)); } >clip
    round_trip clip copy --channels 3
    same clip copy
}

test_interlaced_frames_with_a_key_come_back() {
    noise $((3 * (frame + 8 * 128))) >clip
    round_trip clip copy --size 96x8 --interlaced bff --alpha --rate 29.97
    same clip copy
    contains err "96x8i29.97 v210a"
}

test_loop_repeats_the_file_up_to_the_count() {
    noise $((2 * frame)) >clip
    round_trip clip copy "${small[@]}" --loop --count 5
    same <(cat clip clip && head -c $frame clip) copy
}

test_pattern_moves_and_ffmpeg_sees_its_colours() {
    need ffmpeg
    make_domain d
    start_recording d --output copy
    expect 0 play_whole --size 100x12 --count 2
    ends 0 "$recorder" record.log
    encode -f v210 -video_size 100x12 -i copy -pix_fmt yuv422p10le -f rawvideo planes
    # The luma of the first and last bars, of BT.709 at 75%.
    [ "$(od -An -tu2 -N2 planes)" -eq 721 ] || fail "the first bar is not grey"
    [ "$(od -An -tu2 -j196 -N2 planes)" -eq 111 ] || fail "the last bar is not blue"
    ! cmp -s <(head -c 4800 planes) <(tail -c 4800 planes) || fail "the pattern stands still"
}

# On a busy machine the time may pass before both have started.
play_two_in_step() {
    local at=$((EPOCHSECONDS + 2))
    weft play d --json --at $at --never-jump --count 1 "${small[@]}" >video &
    weft play e --json --at $at --never-jump --count 1 --audio >audio
    local status=$?
    wait $! && ((status == 0))
}

test_players_given_one_time_start_at_one_moment() {
    need jq
    eventually play_two_in_step
    holds audio ".first_index == $(jq -s 'last.first_index * 480' video)"
}

test_a_late_pipe_leaves_a_gap_and_says_so() {
    need jq
    {
        noise $frame
        eventually has_media d
        sleep 1.1
        noise $frame
    } | weft play d - "${small[@]}" --id "$id" --json >out 2>err
    holds out '.units == 2 and .jumps >= 1'
    contains err "leaving a gap"
}

test_a_missing_id_and_group_hint_are_supplied_and_named() {
    video_flow >flow.json
    expect 0 weft play d --flow flow.json --count 1
    contains err "flow.json has no id; using $(cat out)"
    contains err "flow.json has no group hint"
}

test_a_file_that_ends_inside_a_frame_is_not_played() {
    noise $((frame + 7)) >clip
    expect 1 weft play d clip "${small[@]}"
    contains err "clip ends inside frame 2, after 7 of its 2048 bytes"
    [ ! -e d ] || fail "it left the domain that it made"
}

test_a_pipe_that_ends_inside_a_frame_plays_the_whole_ones_and_fails() {
    noise $((2 * frame + 7)) >clip
    make_domain d
    start_recording d --output copy
    expect 1 play_whole - "${small[@]}" < <(cat clip)
    contains err "stdin ends inside frame 3"
    ends 0 "$recorder" record.log
    same <(head -c $((2 * frame)) clip) copy
}

test_input_that_is_not_raw_media_is_named() {
    printf '\0\0\0\030ftypisom and so on' >clip.mp4
    expect 1 weft play d clip.mp4 "${small[@]}"
    contains err "is MP4"
    : >empty
    expect 1 weft play d empty "${small[@]}"
    contains err "empty is empty"
    expect 1 weft play d absent "${small[@]}"
    contains err "cannot open absent"
    noise $frame >raw
    expect 2 weft play d raw
    contains err "give --size"
}

test_a_bad_flow_file_is_named_with_its_fault() {
    video_flow | sed 's/"numerator": 100/"numerator": 0/' >flow.json
    expect 1 weft play d --flow flow.json
    contains err flow.json
    contains err grain_rate
    echo '{"id": ' >flow.json
    expect 1 weft play d --flow flow.json
    contains err flow.json
    [ ! -e d ] || fail "it left the domain that it made"
}

test_wrong_calls_exit_with_2() {
    local call
    for call in "" "d a b" "d --size 96" "d --rate fast" "d --rate 0" "d --size 96x8 --audio" \
        "d --flow f --size 96x8" "d --id camera" "d --count 0" "d --at 5" "d --delay -1"; do
        # shellcheck disable=SC2086
        expect 2 weft play $call
    done
}

test_a_second_writer_is_refused_and_a_signal_removes_the_flow() {
    mkfifo pipe
    weft play d - --id "$id" "${small[@]}" 2>log <>pipe &
    local player=$!
    noise $frame >pipe
    eventually says log playing
    expect 1 weft play d --id "$id" "${small[@]}" --count 1
    contains err "has a live writer"
    kill -INT $player
    ends 0 $player log
    is_empty d
}

test_a_full_domain_is_named_and_left_clean() {
    unshare -rm true 2>/dev/null || skip "mount namespaces are not allowed here"
    mkdir d
    expect 1 unshare -rm sh -c \
        'mount -t tmpfs -o size=1m tmpfs d && weft play d || { ls -A d; exit 1; }'
    contains err "no space"
    [ ! -s out ] || fail "it left $(cat out)"
}

run_case "$@"
