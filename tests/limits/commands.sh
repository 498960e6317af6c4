#!/usr/bin/env bash
# The limits of docs/commands.md, docs/probing.md and the commands' help.
source "$(dirname "$0")/texts.sh"
source "$(dirname "$0")/../standin/use.sh"
need jq
cap 128 10

u32() {
    local shift
    for shift in 0 8 16 24; do printf '%b' "\\x$(printf %02x $(($1 >> shift & 255)))"; done
}

# wav CHUNKS BYTES: one sample after that many chunks, which end at that offset.
wav() {
    local i
    printf 'RIFF\xff\xff\xff\xffWAVEfmt \x10\0\0\0\1\0\1\0\x80\xbb\0\0\0\x77\1\0\2\0\x10\0'
    for ((i = 2; i < $1; i++)); do printf 'JUNK\0\0\0\0'; done
    local rest=$(($2 - 36 - 8 * ($1 - 1)))
    printf JUNK && u32 $rest && head -c $rest /dev/zero
    printf 'data\2\0\0\0\1\1'
}

test_a_wav_header() {
    expect 0 weft play d - --json < <(wav 1024 $((256 << 20)))
    holds out '.units == 1'
    refuses 1 "limit of 1024 WAV chunks" play d - < <(wav 1025 10000)
    refuses 1 "limit of 256 MiB" play d - < <(wav 2 $(((256 << 20) + 2)))
}

test_a_definition_in_a_file() {
    video_flow | padded $((4 << 20)) >flow.json
    expect 0 weft play d --flow flow.json --count 1
    echo >>flow.json
    refuses 1 "limit of 4194304 bytes" play d --flow flow.json
    refuses 1 "limit of 4194304 bytes" play d --flow /dev/zero
}

# dense COUNT: JSON with that many values. Empty objects take the most memory for their size.
dense() { echo "{\"later\": [$(repeat $(($1 - 3)) x | sed 's/x/{},/g') {}]}"; }

test_the_values_in_json() {
    refuses 1 'no setting "later"' serve --check --config <(dense 400000)
    refuses 1 "limit of 400000 values" serve --check --config <(dense 400001)
}

test_flags_of_a_flow() {
    expect 0 weft play d --size 2x1 --count 1
    refuses 1 "to 16384" play d --size 16385x1
    refuses 1 "to 16384" play d --size 2x16385
    refuses 1 "to 4096" play d --channels 4097
}

test_a_file_of_target_info() {
    start play weft play a --id "$id" "${small[@]}"
    start receive weft receive -d b --id "$id" "${small[@]}" -p tcp -n 127.0.0.1 --no-sdk-protocol -t info
    padded $((1 << 20)) <info >largest
    launch send weft send -d a -f "$id" -t @largest
    eventually has_media b
    echo >>largest
    refuses 1 "limit of 1048576 bytes" send -d a -f "$id" -t @largest
    stop send receive play
}

test_the_targets_of_a_sender() {
    local i targets=()
    for ((i = 0; i <= 256; i++)); do targets+=(-t "@$i"); done
    refuses 2 "the limit is 256 targets" send -d a -f "$id" "${targets[@]}"
}

test_a_benchmark() {
    expect 0 weft bench -p tcp --size 7680x4320 --seconds 0.05 data
    refuses 2 7680x4320 bench --size 7681x4320
    refuses 2 7680x4320 bench --size 7680x4321
    refuses 2 --seconds bench --seconds 60.1
}

test_the_calls_that_why_explains() {
    local calls=(why --json -- "$WEFT_BUILD/test/test-shim-opener")
    export FI_PROVIDER=plain WEFT_SHIM_CACHE=cache ASAN_OPTIONS=verify_asan_link_order=0
    standin_use plain
    expect 0 weft "${calls[@]}" "$WEFT_LIBFABRIC" calls 32
    holds out '.complete and (.calls | length == 32)'
    expect 0 weft "${calls[@]}" "$WEFT_LIBFABRIC" calls 33
    holds out '.complete == false and (.calls | length == 32)'
}

run_case "$@"
