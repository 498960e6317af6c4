# shellcheck shell=bash
# shellcheck disable=SC2034 # its variables are for the tests that source it
# What the tests of the media commands share.
# shellcheck source=../support/test.sh
source "$(dirname "${BASH_SOURCE[0]}")/../support/test.sh"

id=7a1c0e52-3b4d-4f60-9a7b-0c1d2e3f4a5b
# A v210 line of 96 pixels has 256 bytes.
small=(--size 96x8 --rate 100)
frame=2048

# make_domain NAME [SECONDS]: by default its rings outlast a clip, so a busy machine loses nothing.
make_domain() {
    mkdir "$1"
    echo "{\"urn:x-mxl:option:history_duration/v1.0\": ${2:-4}000000000}" >"$1/options.json"
}

# try_to_isolate "$@": reruns the case in a network namespace that has only loopback, if it may.
# There no other test can take a port while its owner restarts.
try_to_isolate() {
    if [ -n "${WEFT_TEST_IS_ISOLATED:-}" ]; then
        ip link set lo up
    elif command -v ip >/dev/null && unshare --map-root-user --net true 2>/dev/null; then
        WEFT_TEST_IS_ISOLATED=1 exec unshare --map-root-user --net bash "$0" "$@"
    fi
}

isolate() {
    need ip nsenter
    try_to_isolate "$@"
    [ -n "${WEFT_TEST_IS_ISOLATED:-}" ] || skip "network namespaces are not allowed here"
}

# Its start is fixed. If that looked like a container's by chance, a player would wait for more of it.
noise() { head -c "$1" <(printf noise && exec cat /dev/urandom); }
size_of() { stat -c %s "$1"; }
says() { grep -qsF -- "$2" "$1"; }
has_flow() { [ -d "$1/$id.mxl-flow" ]; }
has_media() { weft ls "$1" --json 2>/dev/null | grep -q '"head":[0-9]'; }
head_of() { weft ls "$1" --json | jq '.. | .head? // empty'; }
has_passed() { (($(head_of "$1") > $2)); }
has_bytes() { [ -e "$1" ] && (($(size_of "$1") >= $2)); }
is_empty() { [ -z "$(find "$1" -mindepth 1 ! -name options.json)" ] || fail "$1 is not empty"; }
same() { cmp "$1" "$2" || fail "$1 and $2 differ"; }
encode() { ffmpeg -v error -nostdin "$@"; }

# held_until COMMAND...: passes on the start of stdin, and the rest once the command succeeds.
# A user would give the player --delay, but no delay is long enough for every machine.
held_until() {
    dd bs=1000 count=1 iflag=fullblock status=none
    eventually "$@"
    cat
}

# start_recording DOMAIN OPTION...: sets `recorder`; its messages go to record.log.
start_recording() {
    rm -f record.log
    weft record "$1" "$id" --wait "${@:2}" 2>record.log &
    recorder=$!
    eventually says record.log waiting
}

# play_whole ARGUMENT...: into the domain `d`, and with no gap however long it is held up.
play_whole() { weft play d --id "$id" --never-jump "$@"; }

# round_trip INPUT OUTPUT PLAY_OPTION...: plays into the domain `d`, and records all of it.
round_trip() {
    [ -d d ] || make_domain d
    start_recording d --output "$2"
    expect 0 play_whole "$1" "${@:3}"
    ends 0 "$recorder" record.log
}

# video_flow: a definition of the small video, with neither id nor group hint.
video_flow() {
    cat <<'END'
{"format": "urn:x-nmos:format:video", "label": "Camera 1", "media_type": "video/v210",
 "frame_width": 96, "frame_height": 8, "grain_rate": {"numerator": 100}}
END
}
