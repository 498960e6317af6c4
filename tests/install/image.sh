#!/usr/bin/env bash
# Follows the Containerfile's steps in Debian roots, which stand in for a container engine and for
# its base image, and runs the result as the chart does.
source "$(dirname "$0")/user.sh"
source "$(dirname "$0")/debian.sh"

# follow FILE: leaves each stage in a folder of its name, and the last one in `image`.
follow() {
    local word rest stage from to arguments=()
    # shellcheck disable=SC2162 # a backslash continues a line there too
    while read word rest; do
        case $word in
        '' | '#' | EXPOSE | CMD) ;;
        ARG) arguments+=("${rest//\"/}") ;;
        FROM)
            read -r _ _ stage <<<"$rest"
            cp -a base "${stage:=image}"
            ;;
        COPY)
            read -r from to <<<"${rest/#--from=build /$PWD/build}"
            [[ $from == /* ]] || from=$WEFT_SOURCE/$from
            mkdir -p "$stage${to%/*}" && cp -R "$from" "$stage$to"
            ;;
        RUN)
            quietly bwrap --bind "$stage" / --dev /dev --proc /proc --cap-add ALL --chdir / \
                env "${arguments[@]}" sh -c "$rest" </dev/null
            ;;
        USER) user=$rest ;;
        ENTRYPOINT) entrypoint=$(jq -r '.[0]' <<<"$rest") ;;
        *) fail "this test does not know $word" ;;
        esac
    done <"$1"
}

# contained ARGUMENT...: as the image's user, with no capability, and a root that is read-only.
contained() {
    bwrap --ro-bind image / --dev /dev --perms 1777 --tmpfs /dev/shm --proc /proc --unshare-net \
        --cap-add CAP_SETUID --cap-add CAP_SETGID --clearenv --setenv PATH /usr/bin --chdir / \
        setpriv --reuid "${user%:*}" --regid "${user#*:}" --clear-groups --inh-caps -all "$@"
}

test_its_steps_give_a_weft_that_replicates() {
    local user entrypoint
    [ "$(id -u)" = 0 ] || skip "making a root takes root"
    need bwrap jq
    make_root base --variant=minbase
    follow "$WEFT_SOURCE/packaging/Containerfile"
    [ "$(contained id -un)" = weft ] || fail "the image does not run as weft"
    [ ! -e image/usr/bin/gcc ] || fail "the image has the compiler"
    # shellcheck disable=SC2016 # for the inner shell
    expect 0 contained sh -ec '
        cd /dev/shm
        $0 play a --label Bars --size 96x8 --rate 10 >id & play=$!
        $0 serve a --provider tcp & serve=$!
        $0 pull localhost b --provider tcp & pull=$!
        trap "kill $play $serve $pull" EXIT
        until [ -s id ]; do sleep 0.1; done
        $0 record b "$(cat id)" --wait --timeout 60 --count 5 --output take
        test -s take && $0 ls b' "$entrypoint"
    contains out Bars
}

run_case "$@"
