#!/usr/bin/env bash
# Release 0.1.0 and this build share a domain and a link, in both roles. Each case moves a clip of
# video, one of audio and one of data, and compares every byte.
source "$(dirname "$0")/../service/service.sh"
source "$(dirname "$0")/release.sh"
need jq curl
need_release

old=$release/bin/weft
new=$WEFT_BUILD/bin/weft
kinds=(video audio data)
declare -A flow=([video]=$id [audio]=$sound_id [data]=$data_id)
declare -A units=([video]=12 [audio]=4800 [data]=12)
declare -A unit_size=([video]=$((frame + 8 * 128)) [audio]=$((3 * 4)) [data]=4096)

# describe KIND: sets `format` to the flags of that kind's flow.
describe() {
    case $1 in
    video) format=("${small[@]}" --alpha --batch 2) ;;
    audio) format=(--channels 3 --batch 48) ;;
    data) format=(--data --rate 100) ;;
    esac
    format+=(--id "${flow[$1]}")
}

# start_clips PLAYER RECORDER DOMAIN: makes the flows in the domain `a`, and records those of DOMAIN.
# A player reads a pipe, which holds too little for a commit until clips_arrive_whole fills it.
start_clips() {
    local kind fd
    for kind in "${kinds[@]}"; do
        noise $((units[$kind] * unit_size[$kind])) >"$kind.clip"
        launch "record-$kind" "$2" record "$3" "${flow[$kind]}" --wait --timeout 60 \
            --count "${units[$kind]}" --output "$kind.copy"
        mkfifo "$kind.pipe"
        exec {fd}<>"$kind.pipe"
        head -c 100 "$kind.clip" >&"$fd"
        describe "$kind"
        launch "play-$kind" "$1" play a "$kind.pipe" --never-jump "${format[@]}"
    done
}

clips_arrive_whole() {
    local kind
    for kind in "${kinds[@]}"; do eventually says "record-$kind.log" recording; done
    for kind in "${kinds[@]}"; do tail -c +101 "$kind.clip" >"$kind.pipe"; done
    for kind in "${kinds[@]}"; do
        ends 0 "${pid[record-$kind]}" "record-$kind.log"
        same "$kind.clip" "$kind.copy"
    done
    stop "${kinds[@]/#/play-}"
}

share_a_domain() {
    make_domain a
    start_clips "$1" "$2" a
    clips_arrive_whole
    is_empty a
}

# share_a_link SENDER RECEIVER PROVIDER DIRECT. Each end's domain is shared with the other build too.
share_a_link() {
    local kind link=(-p "$3" --no-sdk-protocol --json)
    [ "$3" = shm ] || link+=(-n 127.0.0.1)
    export WEFT_DIRECT=$4
    make_domain a && make_domain b
    start_clips "$2" "$1" b
    for kind in "${kinds[@]}"; do
        describe "$kind"
        launch "receive-$kind" "$2" receive -d b -t "$kind.json" "${link[@]}" "${format[@]}"
        launch "send-$kind" "$1" send -d a -f "${flow[$kind]}" -t "@$kind.json" --wait "${link[@]}"
    done
    for kind in "${kinds[@]}"; do eventually says "send-$kind.out" '"connected"'; done
    clips_arrive_whole
    stop "${kinds[@]/#/send-}" "${kinds[@]/#/receive-}"
    for kind in "${kinds[@]}"; do
        holds "send-$kind.out" ".provider == \"$3\" and .direct == ($4 == 1) and .lost == 0"
        holds "receive-$kind.out" ".units == ${units[$kind]} and .lost == 0 and .flagged == 0"
    done
}

# replicate SERVER PULLER
replicate() {
    make_domain a && make_domain b
    start_clips "$2" "$1" b
    start serve "$1" serve a --listen 127.0.0.1:0
    start pull "$2" pull "${url[serve]}" b --listen 127.0.0.1:0
    eventually shows serve '[.flows[].links[] | select(.state == "source idle")] | length == 3'
    clips_arrive_whole
    stop pull serve
}

test_we_read_what_the_release_writes() { share_a_domain "$old" "$new"; }
test_the_release_reads_what_we_write() { share_a_domain "$new" "$old"; }

test_the_release_sends_on_direct_tcp() { share_a_link "$old" "$new" tcp 1; }
test_the_release_sends_on_direct_shm() { share_a_link "$old" "$new" shm 1; }
test_the_release_sends_on_libfabric_tcp() { share_a_link "$old" "$new" tcp 0; }
test_the_release_sends_on_libfabric_shm() { share_a_link "$old" "$new" shm 0; }
test_the_release_receives_on_direct_tcp() { share_a_link "$new" "$old" tcp 1; }
test_the_release_receives_on_direct_shm() { share_a_link "$new" "$old" shm 1; }
test_the_release_receives_on_libfabric_tcp() { share_a_link "$new" "$old" tcp 0; }
test_the_release_receives_on_libfabric_shm() { share_a_link "$new" "$old" shm 0; }

# refuse_the_clear SENDER RECEIVER: this build asks for encryption, which the release lacks.
refuse_the_clear() {
    local -A asks=(["$old"]=--no-sdk-protocol ["$new"]=--encrypt)
    make_domain a && make_domain b
    launch play "$new" play a --id "$id" "${small[@]}"
    launch receive "$2" receive -d b -t info -p tcp -n 127.0.0.1 --id "$id" "${small[@]}" "${asks[$2]}" --json
    launch send "$1" send -d a -f "$id" -t @info --wait "${asks[$1]}"
    eventually says send.log "asks for encryption"
    eventually says receive.log "asks for encryption"
    stop send receive
    holds receive.out '.bytes == 0'
}

test_the_release_cannot_send_where_encryption_is_asked_for() { refuse_the_clear "$old" "$new"; }
test_the_release_cannot_receive_where_encryption_is_asked_for() { refuse_the_clear "$new" "$old"; }

test_the_release_serves() { replicate "$old" "$new"; }
test_the_release_pulls() { replicate "$new" "$old"; }

test_the_release_pulls_from_a_server_that_has_event_flows() {
    make_domain a && make_domain b
    start events "$new" play a --events --id "$event_id"
    start video "$new" play a --id "$id" "${small[@]}"
    start serve "$new" serve a --listen 127.0.0.1:0
    eventually is serve "$event_id" live
    start pull "$old" pull "${url[serve]}" b --listen 127.0.0.1:0
    eventually is pull "$id" live
    holds status.json '.flows | length == 1'
    eventually "$old" status "${url[pull]}"
    stop pull serve
    lacks pull.log "$event_id"
}

run_case "$@"
