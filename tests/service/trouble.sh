#!/usr/bin/env bash
# One flow's trouble is that flow's: its files are cut short, locked, odd, or another user's.
source "$(dirname "$0")/service.sh"
need curl jq

other_id=${id/7a1c/6f0b}

play() { launch "play-$1" weft play a --id "$1" "${@:2}"; }

# two_flows PROVIDER PLAY_OPTION...: `id` is to have the trouble, and `other_id` is to go on.
# They share a lane if they are audio.
two_flows() {
    make_domain a 2 && make_domain b 2
    play "$id" "${@:2}"
    play "$other_id" --never-jump "${@:2}"
    serve serve a -p "$1"
    pull pull "${url[serve]}" b -p "$1"
    both_are_live
}

both_are_live() {
    eventually is pull "$id" live
    eventually is pull "$other_id" live
}

other_is_unharmed() {
    eventually is pull "$other_id" live
    holds status.json ".flows[] | select(.id == \"$other_id\") | .links[0].reconnects == 0"
    expect 0 weft record b "$other_id" --count 10 --timeout 60 --output copy
}

is_made_again() { [ -e "b/$id.mxl-flow" ] && [ ! "b/$id.mxl-flow/flow_def.json" -ef old ]; }

# cut_mirror FILE SIZE
cut_mirror() {
    ln -f "b/$id.mxl-flow/flow_def.json" old
    truncate -s "$2" "b/$id.mxl-flow/$1"
    eventually is_made_again
    eventually is pull "$id" live
    expect 0 weft record b "$id" --count 2 --timeout 60 --output copy
}

# cut_source FILE SIZE PLAY_OPTION...: its writer has died, so only the server meets the cut.
cut_source() {
    crash "play-$id"
    truncate -s "$2" "a/$id.mxl-flow/$1"
    get serve "/v1/thumbnails/$id" >/dev/null
    eventually is serve "$id" failed "cut short"
    eventually is pull "$id" failed "cut short"
    expect 1 weft status "${url[pull]}"
    play "$id" "${@:3}"
    eventually is pull "$id" live
}

test_a_mirror_that_is_cut_short_is_made_again() {
    two_flows tcp "${small[@]}"
    cut_mirror data 0
    cut_mirror grains/data.3 8192
    contains pull.log "cut short"
    other_is_unharmed
    stop pull serve
}

test_a_source_that_is_cut_short_fails_until_it_is_made_again() {
    two_flows tcp "${small[@]}"
    cut_source data 0 "${small[@]}"
    cut_source grains/data.3 10000 "${small[@]}"
    other_is_unharmed
    stop pull serve
}

test_audio_is_cut_short_at_both_ends() {
    two_flows shm --audio
    cut_mirror channels 4096
    cut_source channels 0 --audio
    other_is_unharmed
    stop pull serve
}

# There are twice as many flows as lanes.
test_video_that_shares_a_lane_with_a_cut_mirror_keeps_its_link() {
    local n
    two_flows tcp "${small[@]}"
    for n in 1 2 3 4 5 6; do play "${id/7a1c/000$n}" "${small[@]}"; done
    eventually shows pull '[.flows[] | select(.links[0].units > 0)] | length == 8'
    cut_mirror grains/data.3 0
    cut_source data 0 "${small[@]}"
    shows pull "all(.flows[] | select(.id != \"$id\"); .links[0].reconnects == 0)" ||
        fail "$(cat status.json)"
}

# hold FLOCK_OPTION PATH: for as long as the case runs.
hold() {
    # shellcheck disable=SC2016 # the inner shell expands them
    start holder bash -c 'exec 9<"$2"; flock "$1" 9; echo held; exec sleep 900' - "$1" "$2"
}

has_maker() { grep -qsx weft-maker "/proc/${pid[pull]}/task/"*/comm; }

test_a_locked_mirror_holds_up_nothing_else() {
    two_flows tcp "${small[@]}"
    stop pull
    hold -x "b/$id.mxl-flow"
    hold -x "b/$id.mxl-flow/data"
    pull pull "${url[serve]}" b -p tcp
    eventually has_maker
    eventually is pull "$other_id" live
    crash holder
    both_are_live
    stop pull serve
}

test_pipes_in_the_place_of_files_hold_up_nothing() {
    local name fifo=${id/7a1c/5e9a}
    two_flows tcp "${small[@]}"
    stop pull
    mkfifo "a/$data_id.mxl-flow" b/.mxl-tmp-0123456789abcdef
    mkdir "a/$fifo.mxl-flow" && mkfifo "a/$fifo.mxl-flow/"{data,flow_def.json}
    for name in options.json domain_def.json ".weft-mirrors/$id" \
        "$id.mxl-flow/"{access,flow_def.json,grains/data.1}; do
        rm "b/$name" && mkfifo "b/$name"
    done
    pull pull "${url[serve]}" b -p tcp
    both_are_live
    eventually is serve "$fifo" failed "not a file"
    stop pull serve
}

has_no_draft() { ! compgen -G 'b/.mxl-tmp-*' >/dev/null; }

test_what_a_killed_puller_left_half_made_is_removed() {
    two_flows tcp "${small[@]}"
    crash pull
    mv "b/$id.mxl-flow" b/.mxl-tmp-0123456789abcdef
    pull pull "${url[serve]}" b -p tcp
    eventually has_no_draft
    both_are_live
}

test_a_restart_on_a_full_domain_keeps_its_mirrors() {
    if [ -z "${WEFT_TEST_HAS_MOUNTS:-}" ]; then
        unshare --mount true 2>/dev/null || skip "mount namespaces are not allowed here"
        WEFT_TEST_HAS_MOUNTS=1 unshare --mount bash "$self" a_restart_on_a_full_domain_keeps_its_mirrors
        return
    fi
    mkdir b
    mount -t tmpfs -o size=2m tmpfs b || skip "tmpfs cannot be mounted here"
    at_exit umount -l "$PWD/b"
    play "$id" "${small[@]}"
    serve serve a -p tcp
    pull pull "${url[serve]}" b -p tcp
    eventually is pull "$id" live

    # The second name of the server changes the mirror's record.
    for server in "${url[serve]}" "${url[serve]}$PWD/a"; do
        stop pull
        rm -f b/domain_def.json
        cat /dev/zero >>b/filler 2>/dev/null || true
        play "$other_id" "${small[@]}"
        pull pull "$server" b -p tcp
        eventually is pull "$id" live
        eventually is pull "$other_id" failed "space"
        holds "b/.weft-mirrors/$id" ".source == \"$server\""
    done
    rm b/filler
    both_are_live
}

# as_nobody NAME COMMAND...: the build may be out of that user's reach, so it is given a copy.
as_nobody() { start "$1" env LD_LIBRARY_PATH="$PWD/lib" "${nobody[@]}" bin/weft "${@:2}"; }

pull_as_root_once() {
    nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups)
    "${nobody[@]}" true 2>/dev/null || skip "it takes root to be another user"
    chmod 755 .
    mkdir bin lib
    cp "$WEFT_BUILD/bin/weft" bin && cp -a "$WEFT_BUILD"/lib/libmxl*.so* lib
    play "$id" "${small[@]}"
    serve serve a -p tcp
    pull pull "${url[serve]}" b -p tcp
    eventually is pull "$id" live
    stop pull
    play "$other_id" "${small[@]}"
}

follow_advice() { bash -ec "$(sed -n 's/.*run as root: //p' | grep .)"; }

test_a_shared_domain_that_root_pulled_into_serves_other_users() {
    mkdir -m 1777 b
    pull_as_root_once
    as_nobody pull pull --listen 127.0.0.1:0 "${url[serve]}" b -p tcp
    eventually is pull "$other_id" live
    eventually is pull "$id" failed "run as root"
    jq -r '.flows[].reason' status.json | follow_advice
    both_are_live
}

test_a_domain_that_root_made_says_how_to_hand_it_over() {
    pull_as_root_once
    expect 1 env LD_LIBRARY_PATH="$PWD/lib" "${nobody[@]}" bin/weft pull "${url[serve]}" b \
        --listen 127.0.0.1:0
    follow_advice <err
    as_nobody pull pull --listen 127.0.0.1:0 "${url[serve]}" b -p tcp
    both_are_live
}

self=$(realpath "$0")
# A user namespace would have no other user.
[[ ${1:-} == *root* ]] || try_to_isolate "$@"
run_case "$@"
