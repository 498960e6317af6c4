#!/usr/bin/env bash
# The benchmark of delay through the service counts what it should. Nothing here looks at speed.
source "$(dirname "$0")/../service/service.sh"

test_each_block_is_counted_as_timed_or_lost() {
    need jq
    make_domain a && make_domain b
    start clock "$WEFT_BUILD/bench/delay" audio 100 1 "$sound_id" a a b
    serve serve a
    pull pull "${url[serve]}" b -p tcp
    ends 0 "${pid[clock]}" clock.log
    grep '^{' clock.out | jq -s . >results
    holds results 'map(.name) == ["a", "b"] and all(.count == 100 and .lost < 100 and
        0 < .p50_ms and .p50_ms <= .p999_ms and .p999_ms <= .worst_ms)'
}

test_a_mirror_with_other_media_gives_no_figures() {
    launch other weft play b --id "$sound_id" --channels 16
    expect 1 "$WEFT_BUILD/bench/delay" audio 100 1 "$sound_id" a b
    contains err "nothing came to b"
}

run_case "$@"
