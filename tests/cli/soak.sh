#!/usr/bin/env bash
# A looped clip through play, serve, pull and record, for long enough to show any drift.
source "$(dirname "$0")/clips.sh"
need_clips

test_flash_and_beep_stay_together_for_ten_minutes_and_after_a_cut() {
    loop_through_a_cut 600
    is_in_sync copy.mov 1000
    cat record.log
}

isolate "$@"
run_case "$@"
