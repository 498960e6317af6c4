#!/usr/bin/env bash
# weft record with several flows, containers and a slow output.
source "$(dirname "$0")/clips.sh"

# start_group: video, sound and data in the group Cam, each from a player of its own.
start_group() {
    make_domain d "${history:-4}"
    start video weft play d --group Cam --never-jump --id "$id" --label Picture "${small[@]}"
    start audio weft play d --group Cam --never-jump --id "$sound_id" --label Sound --channels 16
    start data weft play d --group Cam --never-jump --id "$data_id" --label Sound --data
    eventually all_are_live
}

all_are_live() { weft ls d --json >listing && is_true_of listing 'all(.flows[]; .state == "live")'; }
probe() { ffprobe -v error -count_packets -show_streams -show_format -of json "$1" >probed; }

test_each_container_holds_the_group_for_the_seconds_given() {
    local format
    need_clips
    start_group
    holds listing 'all(.flows[]; .group == "Cam")'
    for format in mov mkv nut; do
        expect 0 weft record d --group Cam --seconds 0.2 --output "copy.$format" --json
        contains err "cannot hold: leaving it out"
        holds out '.whole and .end == "count" and [.flows[].units] == [20, 9600] and
                   .flows[1].first_index == .flows[0].first_index * 480'
        probe "copy.$format"
        holds probed '[.streams[] | .codec_name, .channels] == ["v210", null, "pcm_f32le", 16] and
                      .streams[0].nb_read_packets == "20" and .streams[0].r_frame_rate == "100/1"'
    done
}

# Each box of a MOV starts with its size, and the sizes add up to the file's.
test_a_mov_on_a_pipe_has_its_sizes() {
    local at=0 size
    need_clips
    start_group
    weft record d --group Cam --seconds 0.3 --format mov 2>err | cat >copy
    while size=$(od -An -tu4 --endian=big -j $at -N 4 copy 2>/dev/null) && ((size > 0)); do
        at=$((at + size))
    done
    [ $at = "$(size_of copy)" ] || fail "the boxes end at $at of $(size_of copy) bytes"
    probe copy
    holds probed '.streams[0].nb_read_packets == "30"'
}

test_at_gives_the_first_index() {
    need_clips
    start_group
    eventually records_at_a_time
    holds out '.units == 2 and .first_index % 100 == 50 and .flows[1].first_index % 48000 == 24000'
}

# On a busy machine the time may pass before the recorder has started.
records_at_a_time() {
    weft record d 8b2d Picture --at $((EPOCHSECONDS + 1)).5 --count 2 --output copy.nut --json >out
}

test_a_flow_is_named_by_its_label_or_the_start_of_its_id() {
    need jq
    start_group
    for name in Picture 7A1C0; do
        expect 0 weft record d $name --count 1 --output copy --json
        holds out ".id == \"$id\""
    done
    refuses 1 "'Sound' names more than one flow" record d Sound
    refuses 1 "no flow in d has '7a1'" record d 7a1
    refuses 1 "there is no group 'Ca' in d" record d --group Ca --format raw
    refuses 1 "raw holds one flow, and these are 2" record d Picture 8b2d --format raw
}

test_a_name_that_promises_another_format_is_refused() {
    refuses 2 "cannot write .avi" record d "$id" --output copy.avi
    refuses 2 "--format takes" record d "$id" --format avi
    refuses 2 "a codec needs a container" record d "$id" --output copy.wav --audio-codec flac
}

test_an_encoder_can_be_chosen() {
    need_clips
    start_group
    expect 0 weft record d --group Cam --count 5 --output copy.mov --video-codec prores \
        --audio-codec pcm_s24le
    probe copy.mov
    holds probed '[.streams[].codec_name] == ["prores", "pcm_s24le"]'
    refuses 1 "FFmpeg has no video encoder 'aac'" record d Picture --output no.mov --video-codec aac
    refuses 1 "which mov cannot hold" record d "$data_id" --output no.mov
    [ ! -e no.mov ] || fail "it left a file"
}

test_a_recording_that_is_killed_can_be_played() {
    local format
    need_clips
    start_group
    for format in mov mkv nut; do
        launch $format weft record d --group Cam --output copy.$format
    done
    launch mp4 weft record d Picture --output copy.mp4
    for format in mov mkv nut; do
        eventually has_bytes copy.$format $((120 * (frame + 480 * 64)))
        crash $format
        probe copy.$format 2>/dev/null
        holds probed '.streams[0].nb_read_packets | tonumber >= 80'
    done
    eventually has_bytes copy.mp4 2000
    crash mp4
    probe copy.mp4
    holds probed '.streams[0].nb_read_packets | tonumber > 0'
}

has_two_jumps() { (($(grep -c "left out" "$1.log") >= 2)); }

# Matroska is left out, since its rounding alone can use up the millisecond.
test_timestamps_keep_the_sync_over_a_gap_that_is_left_out() {
    local format formats=(mov nut mp4) size
    need_clips
    flash_clip clip.nut -c:v v210 -c:a pcm_f32le
    make_domain d
    start play weft play d clip.nut --group Cam --loop
    for format in "${formats[@]}"; do
        launch "$format" weft record d --group Cam --wait --gaps skip --output "copy.$format"
    done
    for format in "${formats[@]}"; do eventually has_bytes "copy.$format" 1; done
    kill -STOP "${pid[play]}"
    sleep 1.3
    kill -CONT "${pid[play]}"
    for format in "${formats[@]}"; do eventually has_two_jumps "$format"; done
    size=$(size_of copy.nut)
    eventually has_bytes copy.nut $((size + 400000))
    stop play
    for format in "${formats[@]}"; do
        ends 1 "${pid[$format]}" "$format.log"
        is_in_sync "copy.$format" 2 1.3
    done
}

test_a_reader_that_is_slow_to_start_loses_nothing() {
    make_domain d 1
    start video weft play d --id "$id" --never-jump --size 480x100 --rate 25
    weft record d "$id" --count 50 2>err | { sleep 2 && cat >copy; }
    [ "$(size_of copy)" = $((50 * 128000)) ] || fail "the size is $(size_of copy)"
    weft record d "$id" --count 50 --buffer 0.1 2>err | { sleep 2 && cat >copy; } || true
    contains err "not read in time"
}

test_a_full_disk_is_named() {
    need_clips
    start_group
    (ulimit -f 100 && expect 1 weft record d --group Cam --output copy.mkv)
    contains err "cannot write copy.mkv: File too large"
}

test_ffmpeg_feeds_a_group_and_reads_it_with_no_format_given() {
    need_clips
    flash_clip clip.mp4 -pix_fmt yuv420p
    make_domain d
    { weft record d --group Cam --wait 2>record.log | encode -i - -c copy copy.nut; } &
    local recorder=$!
    eventually says record.log waiting
    encode -i clip.mp4 -c:v v210 -c:a pcm_f32le -f nut - | weft play d - --group Cam --never-jump
    ends 0 $recorder record.log
    is_in_sync copy.nut 1
}

run_case "$@"
