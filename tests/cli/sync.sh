#!/usr/bin/env bash
# A clip through play, serve, pull and record, between two network namespaces.
source "$(dirname "$0")/clips.sh"
need_clips

test_flash_and_beep_stay_together_in_a_loop_and_after_a_cut() { loop_through_a_cut 1; }

# The flows stay until the copy is whole, since a mirror waits only half a second for the last media.
test_v210_and_pcm_arrive_identical() {
    encode -f lavfi -i testsrc2=s=100x20:r=30000/1001 -f lavfi -i 'anoisesrc=r=48000:d=1.001' \
        -t 1.001 -ac 6 -c:v v210 -c:a pcm_s24le clip.mov
    mirror_group 4
    launch record weft record b --group Cam --wait --output copy.mkv --seconds 1.001 --json
    host=a launch play weft play a clip.mov --group Cam --never-jump --loop --delay 4
    ends 0 "${pid[record]}" record.log
    holds record.out '.whole and [.flows[].units] == [30, 48048]'
    same <(encode -i clip.mov -an -c copy -f rawvideo -) <(encode -i copy.mkv -an -c copy -f rawvideo -)
    same <(encode -i clip.mov -f f32le -) <(encode -i copy.mkv -c:a copy -f f32le -)
}

test_samples_that_a_mirror_lost_are_reported() {
    mirror_group 1
    host=a launch play weft play a --id "$id" --never-jump --audio
    eventually is pull "$id" live
    launch record weft record b "$id" --output copy --json
    eventually has_bytes copy 1
    cut_off a
    eventually is pull "$id" connecting
    eventually has_passed a $(($(head_of b) + 2 * 48000))
    reconnect a
    eventually says record.log "filled in"
    kill "${pid[record]}"
    ends 1 "${pid[record]}" record.log
    holds record.out ".missing > 0 and (.whole | not) and .units * 8 == $(size_of copy)"
}

isolate "$@"
run_case "$@"
