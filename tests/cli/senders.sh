# shellcheck shell=bash
# weft send and weft receive on two paths, with the flows of service/viewers.sh.
source "$(dirname "${BASH_SOURCE[0]}")/../service/viewers.sh"

# receive MODE OPTION...: both flows into the domain m, with the target infos KIND.1 and KIND.2.
receive() {
    local both=(weft receive -d m --paths "$@")
    launch video-receive "${both[@]}" --id "$id" --size 96x8 --rate 50 -t video.1,video.2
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

has_figures_past() {
    tail -n 4 "$1-receive.out" | jq -es "any(.[]; .event == \"figures\" and .target == $2 and
        .last_index > $3)" >/dev/null || ! sleep 0.1
}

# comes_by PATH: both flows come by it with media that no path has reported yet. Needs --json.
comes_by() {
    local kind head
    for kind in video sound; do
        head=$(jq -s 'map(.last_index) | max // 0' $kind-receive.out)
        eventually has_figures_past $kind "$1" "$head"
    done
}
