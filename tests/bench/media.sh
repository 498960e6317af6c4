#!/usr/bin/env bash
# The media benchmark runs, and its checks can fail. Nothing here looks at how fast anything is.
source "$(dirname "$0")/../support/test.sh"

PATH=$WEFT_BUILD/bench:$WEFT_SOURCE/bench/media:$PATH

test_each_case_gives_figures() {
    need jq
    expect 0 mxlbench --ms 10 --height 90
    jq -r 'select(.messages > 0 and (.figures | length > 0 and all(. > 0))) | .case' out | diff - <(mxlbench --list)
}

test_spoiled_byte_fails_each_kind_of_case() {
    local name
    for name in video_throughput audio64_throughput local_grain; do
        expect 1 mxlbench --ms 10 --height 90 --spoil "$name"
        contains out "wrong payload in message 3"
        lacks out figures
    done
}

test_several_targets_and_flows_each_get_every_message() {
    need jq
    expect 0 mxlbench --ms 10 --height 90 --targets 3 --flows 2 slice_throughput data_latency
    jq -es 'length == 2 and all(.messages > 0 and .messages % 6 == 0)' out
}

test_comparison_alternates_libraries_and_checks_each_path() {
    need jq
    mkdir peer
    cp "$WEFT_BUILD"/lib/libmxl{,-fabrics}.so.1 peer
    expect 0 compare --ms 10 --turns 2 --only 'tcp data_latency blocking' --save saved peer
    contains out "4 KiB grain, p50 µs, blocking"
    [ "$(jq -j '.turns[].contender + " "' saved)" = "direct libfabric peer libfabric peer direct " ] ||
        fail "wrong order: $(cat saved)"

    # A library that is loaded from another folder does not count as the baseline's.
    ln -sf "$WEFT_BUILD"/lib/libmxl{,-fabrics}.so.1 peer
    expect 1 compare --ms 10 --turns 1 --only local_grain --save saved peer
    contains out "it loaded another libmxl"
    expect 1 compare .
    contains err "has no libmxl.so.1"
}

test_encrypted_video_is_compared_with_a_bare_loop() {
    need jq
    expect 0 encrypted 1 10
    grep -qE '^\| 1080p, GB/s \| [0-9.]+ .* \| [0-9.]+× ' out || fail "no row: $(cat out)"
}

test_tables_and_plot_follow_from_saved_results() {
    need jq
    printf '{"job": "tcp video_throughput blocking", "contender": "%s", "figures": {"gb_per_s": %s}}' \
        peer 2 direct 3 direct 100 peer 4 peer 1 direct 2 libfabric 1 |
        jq -s '{version: 1, turns: ., limits: [{method: "tcp send", gb_per_s: 2},
            {method: "tcp sendfile", gb_per_s: 4}, {method: "memcpy", gb_per_s: 9}]}' >saved
    printf '%s\n' before '<!-- figures -->' stale '<!-- end of figures -->' after >performance.md
    expect 0 compare --load saved --docs .
    contains out "| 1080p, GB/s | 3 | 2 | 1.5× | – | 75% |"
    contains out "| 1080p, GB/s | 1 | 2 | 0.5× | – | 25% |"
    diff performance.md <(printf '%s\n' before '<!-- figures -->' "$(cat out)" \
        '<!-- end of figures -->' after)
    contains performance.svg "1080p, GB/s"

    # Each ratio is taken within its own run.
    jq '.turns[].figures.gb_per_s *= 2 | .turns[6].figures.gb_per_s = 3' saved >later
    expect 0 compare --load later --load saved
    contains out "| 1080p, GB/s | 3 to 6 | 2 to 4 | 1.5× | – | 75 to 150% |"
    contains out "| 1080p, GB/s | 1 to 3 | 2 to 4 | 0.5 to 0.75× | – | 25 to 75% |"

    # A run that is interrupted leaves an empty file.
    : >saved
    expect 1 compare --load saved --docs .
    contains performance.md "1080p, GB/s"
}

run_case "$@"
