# shellcheck shell=bash
# What the tests of staying on air share: the program in programme.c, and a host on two networks.
# shellcheck source=far.sh
source "$(dirname "${BASH_SOURCE[0]}")/far.sh"

# play DOMAIN TAKE [LINES]: video and sound, as the processes video-DOMAIN and sound-DOMAIN.
play() {
    local kind
    for kind in video sound; do
        launch "$kind-$1" "$WEFT_BUILD/test/programme" play "$1" $kind "${@:2}"
    done
}

# watch DOMAIN: starts its viewers. Their reports are DOMAIN.video and DOMAIN.sound.
watch() {
    local kind
    for kind in video sound; do
        launch "$1.$kind" "$WEFT_BUILD/test/programme" watch "$1" $kind "$1.$kind"
    done
    comes_to_see "$1" 'good > 0'
}

# count REPORT EXPRESSION: of the counts in a viewer's report.
count() (echo $(($(<"$1"), $2)))

sees() { [ -e "$1" ] && (($(count "$@"))); }

# comes_to_see DOMAIN VIDEO_CONDITION [SOUND_CONDITION]
comes_to_see() {
    (eventually sees "$1.video" "$2" && eventually sees "$1.sound" "${3:-$2}") ||
        fail "$(tail -v "$1".{video,sound} ./*.log)"
}

# count_afresh DOMAIN
count_afresh() {
    local before
    before=$(count "$1.video" resets)
    kill -USR1 "${pid[$1.video]}" "${pid[$1.sound]}"
    comes_to_see "$1" "resets > $before"
}

# goes_on DOMAIN [CONDITION]: its viewers get another ten frames, and have had nothing wrong.
goes_on() {
    local kind
    comes_to_see "$1" "good > $(count "$1.video" good) + 10" "good > $(count "$1.sound" good) + 9600"
    for kind in video sound; do
        sees "$1.$kind" "wrong + invalid == 0 && (${2:-1})" ||
            fail "not ${2:-right}: $(tail -v "$1.$kind" ./*.log)"
    done
}

# add_second_network HOST NAME: the host is also 198.51.100.2, and can be cut off there as NAME.
add_second_network() {
    ip -batch - <<END
link add bridge1 up type bridge
address add 198.51.100.1/24 dev bridge1
link add to-$2 master bridge1 up type veth peer name eth1 netns ${pid[$1]}
END
    on "$1" sh -ec "ip address add 198.51.100.2/24 dev eth1; ip link set eth1 up"
}
