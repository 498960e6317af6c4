# shellcheck shell=bash
# shellcheck disable=SC2154 # `id` and `sound_id` are those of service/viewers.sh
# weft send and weft receive on two paths, with the flows of service/viewers.sh.
# shellcheck source=../service/viewers.sh
source "$(dirname "${BASH_SOURCE[0]}")/../service/viewers.sh"

# receive MODE OPTION...: both flows into the domain m, with the target infos KIND.1 and KIND.2.
receive() {
    local both=(weft receive -d m --paths "$@")
    launch video-receive "${both[@]}" --id "$id" --size 96x8 --rate "${WEFT_TEST_RATE:-50}" -t video.1,video.2
    launch sound-receive "${both[@]}" --id "$sound_id" --channels 2 -t sound.1,sound.2
}

# send DOMAIN PATH...
send() {
    local kind path targets
    local -A ids=([video]=$id [sound]=$sound_id)
    for kind in video sound; do
        targets=()
        for path in "${@:2}"; do targets+=(-t "@$kind.$path"); done
        launch "$kind-send-$1-$2" weft send -d "$1" -f "${ids[$kind]}" --wait --once "${targets[@]}"
    done
}

has_event() { jq -es "any(.[]; $2)" "$1.out" >/dev/null; }

# The reports in which a path has brought media. An emulated guest is too slow to ask jq.
count_reports() { grep -c "\"target\":$2,.*\"units_per_s\":[1-9]" "$1-receive.out" || true; }
has_reports() { (($(count_reports "$1" "$2") >= $3)) || ! sleep 0.3; }

# comes_by PATH: both flows come by it for two more reports. It needs --json.
comes_by() {
    local video sound
    video=$(count_reports video "$1") sound=$(count_reports sound "$1")
    eventually has_reports video "$1" $((video + 2))
    eventually has_reports sound "$1" $((sound + 2))
}
