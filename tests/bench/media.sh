#!/usr/bin/env bash
# The media benchmark runs, and its checks can fail. Nothing here looks at how fast anything is.
source "$(dirname "$0")/../support/test.sh"

PATH=$WEFT_BUILD/bench:$WEFT_SOURCE/bench/media:$PATH

test_each_case_gives_figures() {
    need jq
    expect 0 mxlbench --ms 10
    jq -r 'select(.messages > 0 and all(.figures[]; . > 0)) | .case' out | diff - <(mxlbench --list)
}

test_spoiled_byte_fails_each_kind_of_case() {
    local name
    for name in video_throughput audio64_throughput local_grain; do
        expect 1 mxlbench --ms 10 --spoil "$name"
        contains out "wrong payload in message 3"
        lacks out figures
    done
}

test_comparison_takes_turns_on_the_peers_libraries() {
    need jq
    mkdir peer
    cp "$WEFT_BUILD"/lib/libmxl{,-fabrics}.so.1 peer
    expect 0 compare --ms 10 --turns 2 --json peer data_latency
    [ "$(jq -j '.side + " "' out)" = "peer weft weft peer " ] || fail "wrong turns: $(cat out)"
    contains out "$PWD/peer/libmxl-fabrics.so.1"

    expect 0 compare --ms 10 --turns 1 peer local_grain
    contains out ns_a_turn
    expect 1 compare . local_grain
    contains err "has no libmxl.so.1"
}

test_table_has_medians_and_ratios() {
    need jq
    printf '{"case": "c", "side": "%s", "figures": {"f": %s}}\n' \
        peer 2 weft 6 weft 100 peer 4 peer 1 weft 2 >turns
    expect 0 jq -rs -f "$WEFT_SOURCE/bench/media/medians.jq" turns
    [ "$(xargs <out)" = "c f 6 2 3 2 25" ] || fail "wrong row: $(cat out)"
}

run_case "$@"
