#!/usr/bin/env bash
# Runs the commands of docs/tutorial.md, on three hosts in namespaces. Those for Kubernetes are left
# to install/kubernetes.sh.
source "$(dirname "$0")/../service/plant_tools.sh"
source "$(dirname "$0")/transcript.sh"

# A host's shell. It runs each file whose name it reads, and then writes the status beside it.
# shellcheck disable=SC2016 # for that shell
shell='
    hostname "$0" && mount -t tmpfs shm /dev/shm && cd "$0" || exit
    # A long history, since the test may share its machine.
    cp -R ../domain /dev/shm/mxl
    scp() { cp "${@:1:$#-1}" "../$(tr -d : <<<"${!#}")"; }
    sudo() { "$@"; }
    echo ready
    while read -r step <&3; do
        source "$step" >"$step.out" 2>"$step.err" 3<&-
        echo $? >"$step.status"
    done 3<>"../$0.steps"'

# Each host has the address N on both networks, and a name for the first.
open_host() {
    add_host "$1" "$2"
    ip link add "b-$1" master bridge1 up type veth peer name eth1 netns "${pid[$1]}"
    on "$1" sh -ec "ip address add 198.51.100.$2/24 dev eth1; ip link set eth1 up"
    printf '%s\n' "192.0.2.$2 $1 plant.example both.example" "198.51.100.$2 both.example" >>hosts
    mkdir "$1" && mkfifo "$1.steps"
    host=$1 start "$1-shell" unshare --uts --mount --pid --kill-child bash -c "$shell" "$1"
}

# type_at HOST FILE
type_at() {
    rm -f "$2.status"
    echo "$PWD/$2" >"$1.steps"
    eventually test -s "$2.status"
}

# A command whose output the page shows is safe to repeat, so it is, until things have settled.
follow_step() {
    local step=step$1 deadline=$((SECONDS + 60))
    echo "${commands[$1]}" >"$step"
    until type_at "${prompts[$1]}" "$step" && [ "$(<"$step.status")" = 0 ] &&
        prints_as_shown "$step.out" "${shown[$1]}"; do
        if [ -z "${shown[$1]}" ] || ((SECONDS > deadline)); then
            find . -name 'step*.err' -size +0 -exec tail -n 8 {} + >&2
            fail "${commands[$1]} exited $(<"$step.status"), and printed: $(cat "$step".{out,err})"
        fi
        sleep 0.2
    done
    printf '%s$ %s\n' "${prompts[$1]}" "${commands[$1]}" | cat - "$step.out"
}

test_its_commands_do_what_it_shows() {
    local n
    need openssl hostname
    read_transcript "$WEFT_SOURCE/docs/tutorial.md"
    ((${#commands[@]} > 30)) || fail "only ${#commands[@]} commands were found"
    make_domain domain
    ip link add bridge1 up type bridge || skip "bridges are not allowed here"
    : >hosts
    ip link add bridge0 up type bridge && ip address add 192.0.2.1/24 dev bridge0
    start_dns
    open_host studio 2 && open_host gallery 3 && open_host truck 4
    kill -HUP "${pid[dns]}"
    for n in "${!commands[@]}"; do
        [ "${prompts[n]}" = admin ] || follow_step "$n"
    done
}

enter_plant "$@"
WEFT_SCRATCH=${TMPDIR:-/tmp} run_case "$@"
