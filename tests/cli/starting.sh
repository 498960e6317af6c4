#!/usr/bin/env bash
# Players that start together, or late.
source "$(dirname "$0")/media.sh"

has_answered() { says "$1.log" playing || says "$1.log" "live writer"; }
is_recording_after() { says record.log recording && (($(date +%s) > $1)); }

# A large ring takes long enough to make that both find the id free.
test_of_two_players_that_start_together_one_is_refused() {
    local name
    mkdir d
    for name in first second; do
        weft play d --id "$id" --size 1280x720 --delay 100 >/dev/null 2>$name.log &
    done
    for name in first second; do eventually has_answered $name; done
    [ "$(cat ./*.log | grep -c playing)" = 1 ] || fail "not just one plays: $(cat ./*.log)"
    has_flow d || fail "the one that was refused removed the flow"
}

test_a_player_that_misses_its_time_tells_where_it_began() {
    local at
    need jq
    noise $frame >clip
    make_domain d
    start_recording d --output copy --json >record.json
    # Again, if this machine is so slow that the time has passed before the player sees it.
    while at=$(($(date +%s) + 1)) &&
        ! weft play d - --id "$id" "${small[@]}" --at "$at" --json >play.json 2>play.log \
            < <(held_until is_recording_after $((at + 1)) <clip); do
        contains play.log "has passed"
    done
    ends 0 "$recorder" record.log
    holds play.json ".jumps > 0 and .first_index == $(jq .first_index record.json)"
}

run_case "$@"
