#!/usr/bin/env bash
# From ffmpeg through play, send, receive and record, between two network namespaces.
source "$(dirname "$0")/media.sh"

# The case runs as the sending host, in a namespace of its own. `there` runs on the receiving one.
there=()

join_hosts() {
    unshare --net sleep 120 &
    local host=$!
    eventually test ! /proc/$host/ns/net -ef /proc/self/ns/net
    there=(nsenter "--net=/proc/$host/ns/net")
    ip link add near type veth peer name far netns $host || skip "veth links are not allowed here"
    ip address add 192.0.2.1/24 dev near
    ip link set near up
    ip link set lo up
    "${there[@]}" ip address add 192.0.2.2/24 dev far
    "${there[@]}" ip link set far up
    "${there[@]}" ip link set lo up
}

# carry NAME FLOW_ID FORMAT_FLAG...: sets up all that takes a flow to the file NAME.copy. Left to
# itself, the library would notice that the two hosts share their memory.
carry() {
    "${there[@]}" weft receive -d mirror --id "$2" -p tcp -n 192.0.2.2 -t "$1.json" --once \
        "${@:3}" >/dev/null 2>"$1.receive" &
    processes+=($!)
    "${there[@]}" weft record mirror "$2" --wait --output "$1.copy" 2>"$1.record" &
    processes+=($!)
    eventually says "$1.record" recording
    weft send -d source -f "$2" -t "@$1.json" --wait --once 2>"$1.send" &
    processes+=($!)
    eventually says "$1.send" "waiting for flow"
}

when_connected() { held_until says "$1.send" "connected to"; }

test_a_clip_with_sound_arrives_bit_for_bit() {
    local sound_id=${id/7a1c/8b2d} processes=() process
    need ffmpeg
    join_hosts
    make_domain source
    make_domain mirror
    encode -f lavfi -i testsrc2=s=320x180:r=25:d=0.6 -f lavfi -i sine=r=48000:d=0.6 -ac 2 clip.mkv
    carry video "$id" --size 320x180 --rate 25
    carry audio "$sound_id" --channels 2

    encode -i clip.mkv -c:v v210 -f rawvideo - | tee video.played | when_connected video |
        weft play source - --id "$id" --size 320x180 --rate 25 --batch 45 --never-jump &
    processes+=($!)
    encode -i clip.mkv -c:a pcm_f32le -f wav - | tee audio.wav | when_connected audio |
        weft play source - --id "$sound_id" --never-jump &
    processes+=($!)
    for process in "${processes[@]}"; do
        wait "$process" || fail "$(tail ./*.send ./*.receive ./*.record)"
    done

    contains video.send "connected to 192.0.2.2"
    contains video.send "on tcp"
    has_bytes video.copy $((15 * 180 * 896)) || fail "frames are missing"
    same video.played video.copy
    same <(encode -i audio.wav -c copy -f f32le -) audio.copy
}

isolate "$@"
run_case "$@"
