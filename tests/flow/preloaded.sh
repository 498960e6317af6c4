#!/usr/bin/env bash
# What a preloaded library, such as that of mxl-k8s, sees of writers and readers. See spy.c.
source "$(dirname "$0")/../cli/media.sh"

spied=(env "LD_PRELOAD=$WEFT_BUILD/test/libspy.so"
    "ASAN_OPTIONS=${ASAN_OPTIONS:-}:verify_asan_link_order=0")
play=(weft play d --id "$id" "${small[@]}")

leave_flow_behind() {
    echo '{"keepFiles": true}' >options
    expect 0 "${play[@]}" --count 1 --flow-options options
}

test_making_and_removing_a_flow_requests_nothing() {
    make_domain d
    expect 0 "${spied[@]}" "${play[@]}" --count 1
    lacks err spy:
}

test_replacing_a_flow_requests_nothing() {
    make_domain d
    leave_flow_behind
    expect 0 "${spied[@]}" weft play d --id "$id" --audio --count 1
    lacks err "spy: request"

    leave_flow_behind
    rm "d/$id.mxl-flow/data"
    touch -d '1 hour ago' "d/$id.mxl-flow"
    expect 0 "${spied[@]}" "${play[@]}" --count 1
    lacks err "spy: request"
}

test_a_writer_that_joins_is_seen() {
    make_domain d
    leave_flow_behind
    expect 0 "${spied[@]}" "${play[@]}" --count 1
    contains err "spy: writer $PWD/d/$id.mxl-flow/data"
    lacks err "spy: request"
}

test_a_reader_requests_a_missing_flow_and_is_never_a_writer() {
    make_domain d
    expect 1 "${spied[@]}" weft record d "$id" --output copy
    contains err "spy: request $PWD/d/$id.mxl-flow/"

    leave_flow_behind
    expect 0 "${spied[@]}" weft ls d
    contains out "$id"
    lacks err spy:
}

run_case "$@"
