#!/usr/bin/env bash
# WAV as ffmpeg writes and reads it. tests/playout has the headers of other writers.
source "$(dirname "$0")/media.sh"

sound=(-f lavfi -i 'aevalsrc=sin(900*t)|random(0)-0.5|-t:s=44100:d=0.05')

test_each_kind_of_pcm_gives_the_floats_that_ffmpeg_gives() {
    need ffmpeg
    local codec outputs=() inputs=() number=0 codecs=(u8 s16le s24le s32le f32le f64le)
    for codec in "${codecs[@]}"; do outputs+=(-c:a "pcm_$codec" "$codec.wav"); done
    encode "${sound[@]}" "${outputs[@]}"
    outputs=()
    for codec in "${codecs[@]}"; do
        inputs+=(-i "$codec.wav") outputs+=(-map $((number++)) -f f32le "$codec.f32")
    done
    encode "${inputs[@]}" "${outputs[@]}"
    for codec in "${codecs[@]}"; do
        round_trip "$codec.wav" copy
        same "$codec.f32" copy
    done
    contains err "44100 Hz, 3 channels"
}

test_piped_wav_and_rf64_play_to_their_end() {
    need ffmpeg
    encode "${sound[@]}" -f f32le wanted
    for form in never always; do
        round_trip - copy < <(encode "${sound[@]}" -c:a pcm_f32le -rf64 $form -f wav -)
        same wanted copy
    done
}

test_ffmpeg_reads_what_is_recorded_to_a_file_and_to_a_pipe() {
    need ffmpeg
    noise $((16 * 4 * 1000)) >clip
    round_trip clip copy.wav --channels 16
    same clip <(encode -i copy.wav -c copy -f f32le -)
    start_recording d --wav > >(cat >piped)
    expect 0 play_whole copy.wav
    ends 0 "$recorder" record.log
    eventually has_bytes piped "$(size_of copy.wav)"
    same clip <(encode -i pipe:3 -c copy -f f32le - 3<piped)
}

test_a_flow_of_64_bit_samples_keeps_every_bit() {
    need ffmpeg
    cat >flow.json <<'END'
{"format": "urn:x-nmos:format:audio", "label": "Wide", "media_type": "audio/float32",
 "sample_rate": {"numerator": 44100}, "channel_count": 3, "bit_depth": 64}
END
    encode "${sound[@]}" -c:a pcm_s32le narrow.wav
    encode -i narrow.wav -f f64le wanted
    round_trip narrow.wav copy.wav --flow flow.json
    contains err "3 channels, 64-bit"
    same wanted <(encode -i copy.wav -c copy -f f64le -)
    round_trip wanted copy --flow flow.json
    same wanted copy
}

test_wav_that_cannot_be_played_is_named_with_its_fault() {
    need ffmpeg
    encode "${sound[@]}" good.wav
    head -c 30 good.wav >short.wav
    expect 1 weft play d short.wav
    contains err "ends inside its WAV header"
    head -c 3000 good.wav >short.wav
    expect 1 weft play d short.wav
    contains err "short.wav is cut short"
    head -c 12 good.wav >zeros.wav && truncate -s 1G zeros.wav
    expect 1 weft play d zeros.wav
    contains err "limit of 1024 WAV chunks"
    expect 1 weft play d good.wav --channels 2
    contains err "has 3 channels at 44100 Hz, but the flow is 44100 Hz, 2 channels"
    expect 1 weft play d good.wav "${small[@]}"
    contains err "the flow is not audio"
}

run_case "$@"
