#!/usr/bin/env bash
# The commands keep their flags, and the fields of what they print with --json.
source "$(dirname "$0")/../service/service.sh"
source "$(dirname "$0")/../standin/use.sh"
source "$(dirname "$0")/baseline.sh"
need jq

commands() { weft --help | sed -n 's/^  \([a-z]\+\) .*/\1/p'; }

test_flags() {
    local command
    for command in $(commands); do
        echo "$command"
        weft "$command" --help | sed '/^Example/,$d' |
            grep -oE -- '(^| |\[)(-[a-zA-Z], )?--[a-z][a-z0-9_{},-]*[a-z}]' |
            sed -E "s/^[ []?/$command /; s/(-.), (.*)/\\2\\n$command \\1 \\2/"
    done | keeps_lines flags
}

test_each_command_with_json_has_a_baseline() {
    local command
    for command in $(commands); do
        weft "$command" --help >help
        ! grep -q -e --json help || [ -n "${WEFT_RECORD:-}" ] ||
            grep -qE "^${command}[ :-]" "$baseline"/*.fields ||
            fail "nothing checks $command --json"
    done
}

test_play_record_and_ls() {
    make_domain d
    start video weft play d --id "$id" "${small[@]}" --json
    start audio weft play d --id "$sound_id" --audio
    reports record record d "$id" --count 2 --output frames --json
    start data weft play d --data
    reports dump dump d Data --count 1 --json
    stop data
    start events weft play d --events
    reports dump dump d Events --count 1 --json
    stop events
    mkdir "d/$data_id.mxl-flow"
    noise 100 >"d/$data_id.mxl-flow/data"
    reports ls ls d --json
    stop video audio
    fields play video.out >>seen
    keeps_fields media
}

has_figures() { grep -q '"event":"figures".*"lag_ms":[-0-9]' "$1"; }

test_send_and_receive() {
    local link=(-p tcp -n 127.0.0.1 --no-sdk-protocol --interval 0.05 --json)
    make_domain a && make_domain b
    start play weft play a --id "$id" "${small[@]}"
    start receive weft receive -d b --id "$id" "${small[@]}" -t target "${link[@]}"
    start send weft send -d a -f "$id" -t @target "${link[@]}"
    eventually has_figures send.out
    eventually has_figures receive.out
    stop send receive play
    fields send send.out >>seen
    fields receive receive.out >>seen
    keeps_fields link
}

test_demo_and_bench() {
    reports demo demo -p tcp --size 96x8 --seconds 1 --json
    reports bench bench -p tcp --seconds 0.1 --json data
    keeps_fields measuring
}

test_probe_and_why() {
    local probe=(probe --json --timeout 30 -p cxi --require "write,writedata")
    standin_use cxi
    reports probe "${probe[@]}" --local
    launch listener weft "${probe[@]}" --listen 127.0.0.1:0
    eventually grep -qs 'listening on port' listener.log
    reports probe-connect "${probe[@]}" \
        --connect "127.0.0.1:$(awk '{ print $NF; exit }' listener.log)"
    reports why why --json -p cxi -c 'FI_MSG|FI_ATOMIC' --mr_mode FI_MR_ALLOCATED --inject_size 256
    reports why why --json -p ofi_mrail -c FI_MSG
    FI_PROVIDER=tcp FI_TCP_IFACE=lo reports why-command why --json -- \
        "$WEFT_BUILD/test/test-caller" 'ask=tcp;ofi_rxm' open
    FI_PROVIDER=nonesuch reports why-command why --json -- "$WEFT_BUILD/test/test-caller" ask fail
    keeps_fields probing
}

test_probe_under_a_launcher() {
    local rank=("$(command -v weft)" probe --timeout 30 --json -p plain --require write)
    need mpirun.openmpi
    standin_use plain
    expect 1 mpirun.openmpi --allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo \
        -n 2 "${rank[@]}" : -n 1 env WEFT_STANDIN_FAULTS=write=enosys "${rank[@]}" \
        : -n 1 "${rank[@]}" --libfabric "$PWD"
    fields probe-job out >seen
    keeps_fields probing-job
}

test_the_comparison_tells_a_break_from_an_addition() {
    local edit report='{"flows":[{"id":"a","lost":1,"lag":2.0}],"via":["b"]}'
    fields toy <<<"$report" >before
    for edit in 's/lost/missed/' 's/1/"1"/' 's/1/1.0/' 's/"id":"a",//' 's/\[\({.*}\)\]/\1/'; do
        sed "$edit" <<<"$report" | fields toy >after
        ! has_all_fields before after >/dev/null || fail "$edit passes for compatible"
    done
    for edit in 's/"id"/"more":0,&/' 's/2.0/null/' 's/"b"//'; do
        sed "$edit" <<<"$report" | fields toy >after
        has_all_fields before after || fail "$edit passes for a break"
    done

    printf '%s\n' 'ls --json' 'play --loop' >before
    printf '%s\n' 'ls --json' 'play --loops' >after
    ! has_all_lines before after >/dev/null || fail "a renamed flag passes"
}

run_case "$@"
