#!/usr/bin/env bash
# weft play with what FFmpeg decodes, as weft record reads it back.
source "$(dirname "$0")/clips.sh"
need_clips

picture=(-f lavfi -i testsrc2=s=96x64:r=25:d=0.2)

# copy_clip INPUT OUTPUT [PLAY_OPTION]...: the totals of the recording are left in `totals`.
copy_clip() {
    [ -d d ] || make_domain d
    rm -f record.log
    weft record d --group Cam --wait --output "$2" --json >totals 2>record.log &
    local recorder=$!
    eventually says record.log waiting
    expect 0 weft play d "$1" --group Cam --never-jump --json "${@:3}"
    ends 0 $recorder record.log
}

stream_of() { ffprobe -v error -show_streams -select_streams "$2" -of json "$1" | jq '.streams[0]' >stream; }

# looks_like FILE FILE: their pictures differ by no more than rounding does.
looks_like() {
    encode -i "$1" -i "$2" -lavfi '[0]format=rgb24[a];[1]format=rgb24[b];[a][b]psnr=f=psnr' -f null -
    awk '{ sub(/.*psnr_avg:/, ""); if ($1 + 0 < 25 && $1 != "inf") bad = 1 } END { exit bad || !NR }' psnr ||
        fail "$1 does not look like $2: $(cat psnr)"
}

test_each_stream_becomes_a_flow_of_the_group() {
    encode "${picture[@]}" -f lavfi -i sine=d=0.2 -f lavfi -i sine=r=96000:d=0.2 \
        -map 1 -map 0 -map 2 -c:v ffv1 -c:a flac clip.mkv
    copy_clip clip.mkv copy.nut --id "$id"
    jq -s 'map(select(.event == "end"))' out >ends
    holds ends "map(.group) == [\"Cam\", \"Cam\", \"Cam\"] and .[0].id == \"$id\""
    holds totals '[.flows[] | [.format, .units]] == [["96x64p25 v210", 5],
                  ["48000 Hz, 1 channel", 9600], ["96000 Hz, 1 channel", 19200]]'
    looks_like clip.mkv copy.nut
    is_empty d
}

test_a_piped_container_is_not_taken_for_raw_video() {
    local format
    for format in nut mpegts; do
        copy_clip - copy.nut --size 48x32 < <(encode "${picture[@]}" -c:v mpeg2video -q:v 2 -f $format -)
        holds totals '.format == "48x32p25 v210" and .units == 5'
    done
}

test_a_stream_with_no_container_is_not_taken_for_raw_media() {
    local format
    for format in mp2 adts ac3; do
        encode -y -f lavfi -i sine=r=48000:d=0.4 -f $format stream
        copy_clip - copy.nut --channels 2 < <(cat stream)
        holds totals '.format == "48000 Hz, 2 channels" and .units >= 19200 and .units < 22000'
    done
    for format in h264 mpeg2video; do
        encode -y "${picture[@]}" -f $format stream
        copy_clip - copy.nut --size 48x2 < <(cat stream)
        holds totals '.format == "48x2p25 v210" and .units == 5'
    done
}

test_raw_sound_may_begin_with_a_sync_word() {
    { printf '\xff\xfb\x90\x00' && noise 39996; } >raw
    round_trip raw copy --channels 2
    same raw copy
}

test_an_mp4_that_a_pipe_cannot_carry_gets_the_remedy() {
    encode -f lavfi -i testsrc2=s=320x240:d=0.4 -crf 0 -preset ultrafast clip.mp4
    refuses 1 "must be played from a file" play d - < <(cat clip.mp4)
}

test_an_odd_height_can_be_recorded_as_mp4() {
    encode -f lavfi -i testsrc=s=96x55:d=0.2 -c:v ffv1 clip.mkv
    copy_clip clip.mkv copy.mp4
    stream_of copy.mp4 v
    holds stream '.width == 96 and .height == 56'
}

test_sound_that_starts_late_keeps_its_place() {
    flash_clip whole.nut -c:v ffv1 -c:a pcm_f32le
    encode -i whole.nut -af atrim=start=0.2 -c:v copy -c:a pcm_f32le clip.nut
    copy_clip clip.nut copy.mp4
    is_in_sync copy.mp4 1
}

test_a_variable_rate_becomes_constant_and_stays_in_sync() {
    flash_clip clip.mp4 -vf "select='not(between(n,3,7))'" -fps_mode passthrough -pix_fmt yuv420p
    copy_clip clip.mp4 copy.mkv
    holds totals '.format == "48x16p29.97 v210" and .units == 17'
    is_in_sync copy.mkv 1
}

test_joined_transport_streams_play_on() {
    encode "${picture[@]}" -c:v mpeg2video -output_ts_offset 100 late.ts -c:v mpeg2video early.ts
    cat late.ts early.ts >clip.ts
    weft play d clip.ts --json >out 2>err || contains err damaged
    holds out '.units == 10'
}

test_a_phones_rotation_is_applied() {
    encode "${picture[@]}" -pix_fmt yuv420p -qp 0 upright.mp4
    encode -i upright.mp4 -c copy -metadata:s:v rotate=90 clip.mp4
    ffprobe -v error -show_streams clip.mp4 | grep -q rotation= ||
        encode -y -display_rotation 90 -i upright.mp4 -c copy clip.mp4
    copy_clip clip.mp4 copy.nut
    holds totals '.format == "64x96p25 v210"'
    looks_like clip.mp4 copy.nut
}

test_field_order_and_colour_reach_the_recording() {
    encode "${picture[@]}" -vf setfield=bff -flags +ildct+ilme -c:v mpeg2video -q:v 2 \
        -colorspace bt2020nc -color_primaries bt2020 -color_trc arib-std-b67 clip.ts
    copy_clip clip.ts copy.mkv
    holds totals '.format == "96x64i25 v210" and .units == 5'
    stream_of copy.mkv v
    holds stream '[.field_order, .color_space, .color_transfer] == ["bt", "bt2020nc", "arib-std-b67"]'
    copy_clip copy.mkv again.mov
    stream_of again.mov v
    holds stream '[.field_order, .color_space, .color_transfer] == ["bt", "bt2020nc", "arib-std-b67"]'
}

test_alpha_becomes_a_key_and_comes_back() {
    encode -f lavfi -i "color=red:s=6x2,format=rgba,geq=r=255:g=0:b=0:a='255*gte(X,3)'" -frames 1 logo.png
    copy_clip logo.png copy.mkv --loop --count 3
    holds totals '.format == "6x2p25 v210a" and .units == 3'
    encode -i copy.mkv -frames 1 -f rawvideo planes
    [ "$(tail -c 12 planes | od -An -tu2 | xargs)" = "0 0 0 1023 1023 1023" ] || fail "wrong alpha"
    round_trip logo.png copy
    # Three clear pixels at level 64, and three opaque at 940.
    [ "$(tail -c 8 copy | od -An -tx4 | xargs)" = "04010040 3aceb3ac" ] || fail "wrong key"
}

test_sound_alone_loops_without_a_break() {
    encode -f lavfi -i anoisesrc=r=48000:d=0.1003 clip.flac
    copy_clip clip.flac copy.nut --loop --count $((3 * 4814))
    same <(encode -stream_loop 2 -i clip.flac -f f32le -) <(encode -i copy.nut -f f32le -)
}

test_wav_that_is_not_pcm_is_decoded() {
    encode -f lavfi -i sine=r=8000:d=0.1 -c:a pcm_mulaw clip.wav
    expect 0 weft play d - --json <clip.wav
    holds out '.format == "48000 Hz, 1 channel" and .units == 4800'
}

test_bytes_that_are_not_media_are_refused_whatever_their_name() {
    local name
    for name in notes.txt clip.mp4 clip.sw clip.yuv clip.h264; do
        seq 20000 >$name
        refuses 2 "$name is in no format that FFmpeg recognises" play d $name
    done
    printf '1\n00:00:01,000 --> 00:00:02,000\nHello\n' >clip.srt
    refuses 1 "clip.srt has no video or audio" play d clip.srt
    encode "${picture[@]}" -y clip.mp4
    head -c 1000 clip.mp4 >short.mp4
    refuses 1 "moov atom not found" play d short.mp4
    refuses 1 "do not apply" play d clip.mp4 --data
    [ ! -e d ] || fail "it made a domain"
}

test_a_clip_that_is_cut_short_plays_what_it_has_and_fails() {
    encode "${picture[@]}" -c:v v210 -movflags faststart clip.mov
    truncate -s -20000 clip.mov
    expect 1 weft play d clip.mov --json
    contains err "clip.mov is damaged"
    holds out '.units >= 3'
}

test_a_url_is_played() {
    encode "${picture[@]}" clip.mkv
    expect 0 weft play d "file://$PWD/clip.mkv" --json
    holds out '.units == 5'
    refuses 1 "Protocol not found" play d nonesuch://clip
    seq 20000 >clip.sw
    refuses 1 "is in no format that FFmpeg recognises" play d "file://$PWD/clip.sw"
}

test_a_transport_stream_is_joined_over_udp() {
    [ -n "${WEFT_TEST_IS_ISOLATED:-}" ] || skip "network namespaces are not allowed here"
    ffmpeg -v error -nostdin -re -f lavfi -i testsrc2=s=96x64:r=25:d=60 -g 5 \
        -f mpegts 'udp://127.0.0.1:9000?pkt_size=1316' &
    expect 0 weft play d 'udp://127.0.0.1:9000?timeout=60000000' --count 5 --json
    holds out '.format == "96x64p25 v210" and .units == 5'
}

test_a_late_pipe_moves_all_flows_alike() {
    flash_clip clip.nut -c:v v210 -c:a pcm_f32le
    encode -stream_loop 5 -i clip.nut -c copy long.nut
    make_domain d
    launch record weft record d --group Cam --wait --output copy.nut
    { head -c -400000 long.nut && eventually has_media d && sleep 3.5 && tail -c 400000 long.nut; } |
        weft play d - --group Cam --json >out 2>err
    contains err "leaving a gap"
    ends 1 "${pid[record]}" record.log
    flashes copy.nut | tail -n 1 >last
    beeps copy.nut | tail -n 1 >>last
    awk '{ time[NR] = $1 } END { exit NR != 2 || (time[1] - time[2]) ^ 2 > 1e-6 }' last ||
        fail "the last flash and beep are at $(cat last)"
}

test_a_signal_ends_it_though_its_pipe_has_stalled() {
    flash_clip clip.nut -c:v v210 -c:a pcm_f32le
    encode -stream_loop 2 -i clip.nut -c copy -f matroska clip
    mkfifo pipe
    launch play weft play d pipe
    exec 3>pipe
    head -c -3000 clip >&3
    eventually has_media d
    stop play
    lacks play.log damaged
    is_empty d
}

test_without_the_module_raw_media_plays_and_a_clip_gets_the_remedy() {
    encode "${picture[@]}" clip.mkv
    mkdir bin lib
    cp "$WEFT_BUILD/bin/weft" bin
    cp -a "$WEFT_BUILD"/lib/libmxl* lib
    ! ldd bin/weft lib/* | grep libav || fail "something links to FFmpeg"
    PATH=$PWD/bin:$PATH
    refuses 1 "Install the package weft-ffmpeg" play d clip.mkv
    refuses 1 "Install the package weft-ffmpeg" record d --group Cam --output copy.mov
    noise $frame >raw
    round_trip raw copy "${small[@]}"
}

try_to_isolate "$@"
run_case "$@"
