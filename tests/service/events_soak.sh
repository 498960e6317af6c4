#!/usr/bin/env bash
# A million events through weft serve and weft pull, between two network namespaces.
source "$(dirname "$0")/event_tools.sh"

# play_a_million SOURCE_HISTORY_SECONDS: at 10,000 a second, once the mirror is being read.
play_a_million() {
    make_domain a "$1" && make_domain b 6
    mkfifo lines
    exec 3<>lines
    start play weft play a lines --events --id "$id" --rate 10000
    replicate_between_hosts
    watch_mirror b
    seq 0 999999 | sed 's/.*/{"type": "x-test:count", "text": "&"}/' >&3 &
}

await_the_last() {
    local thousands
    for ((thousands = 100; thousands < 1000; thousands += 100)); do
        eventually shows pull ".flows[0].links[0] | .units + .lost >= ${thousands}000"
    done
    eventually shows pull '.flows[0].links[0] | .units + .lost == 1000000'
    eventually says mirror.out " 999999"
    tally_mirror
}

test_a_million_events_cross_a_lossy_link_in_order() {
    need nft
    play_a_million 6
    nft -f - <<<'add table ip loss
        add chain ip loss input { type filter hook input priority 0; }
        add rule ip loss input iifname bridge0 numgen random mod 100 < 1 drop'
    await_the_last
    [ "$(tally_mirror)" = "1000000 0" ] || fail "$(tally_mirror)"
    stop mirror pull serve play
}

test_with_cuts_each_missing_event_is_counted() {
    local seconds shown missed
    play_a_million 1
    for seconds in 0.2 2 0.5 4 1.5; do
        mirror_grows 50000
        cut_off far
        sleep "$seconds"
        reconnect far
    done
    await_the_last
    read -r shown missed < <(tally_mirror)
    ((missed > 0 && shown + missed == 1000000)) || fail "$shown shown, and $missed missed"
    holds status.json ".flows[0].links[0] | .units == $shown and .lost == $missed"
}

isolate "$@"
run_case "$@"
