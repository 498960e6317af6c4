#!/usr/bin/env bash
# The installed man pages, and completion for bash.
source "$(dirname "$0")/user.sh"

# page SECTION NAME: as text.
page() { (cd "$prefix/share/man" && mandoc -Tascii -Owidth=200 "man$1/$2.$1") | sed 's/.\x08//g'; }

# flags_in FILE...: the long flags of their tables, for cli_parse() or for getopt.
# Two are taken only so that command lines of the MXL SDK's demo and of fi_info work as they are.
flags_in() {
    sed -nE -e '/"(initiator|src-addr)"/d' \
        -e 's/.*\{"([a-z_-]+)", (no|required|optional)_argument.*/--\1/p' \
        -e "s/.*\{\"([a-z_-]+)\", ('.', )?(\.[a-z]|SETS|APPENDS).*/--\1/p" "$@"
}

test_each_flag_is_on_its_commands_page() {
    local command flag cli=$WEFT_SOURCE/src/cli count=0
    need mandoc
    install_build
    page 1 weft >overview
    while read -r command; do
        contains overview "weft-$command(1)"
        page 1 "weft-$command" | tee -a all >text
        for flag in $(flags_in "$cli/$command.c"); do
            grep -qE -- "$flag([^a-z_-]|\$)" text || fail "weft $command --help lacks $flag"
            count=$((count + 1))
        done
    done < <(sed -n 's/^COMMAND(\(.*\))$/\1/p' "$cli/commands.def")
    ((count > 50)) || fail "only $count flags were found in the source"

    # Several commands share these.
    for flag in $(flags_in "$cli"/*.h); do contains all "$flag"; done
}

test_each_public_call_has_a_page() {
    local call
    need mandoc nm
    install_build
    nm -D --defined-only "$libdir"/libmxl*.so.1 | awk '$3 { print $3 }' |
        grep -vxE "$(private_exports)" >calls
    contains calls mxlFabricsTargetSetup
    while read -r call; do
        page 3 "$call" >text
        grep -qE "^ +[a-z].*[ *]$call\(" text || fail "the page of $call does not declare it"
    done <calls
}

test_the_pages_are_well_formed() {
    need mandoc
    install_build
    mandoc -Tlint -Wwarning "$prefix"/share/man/man1/* "$prefix"/share/man/man3/*.h.3
}

# completes 'WORD...' EXPECTED: the last word is the one being typed.
completes() {
    read -ra COMP_WORDS <<<"weft $1."
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1)) COMPREPLY=()
    COMP_WORDS[-1]=${COMP_WORDS[-1]%.}
    _weft weft "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
    [ "$(printf '%s\n' "${COMPREPLY[@]}" | sort -u | xargs)" = "$2" ] ||
        fail "'weft $1' completes to '${COMPREPLY[*]}', not '$2'"
}

test_bash_completes() {
    install_build
    # shellcheck source=../../packaging/completion/weft.bash
    source "$prefix/share/bash-completion/completions/weft"
    set +e +o pipefail
    completes 'rec' 'receive record'
    completes 'inject ' 'apply check plan try undo'
    completes 'inject plan --from' '--from-host --from-stack'
    completes 'demo --no-d' '--no-direct'
    completes 'why --max_m' '--max_msg_size'
    completes 'run --writedata de' 'decline'
    completes 'play --interlaced ' 'bff tff'
    completes 'demo -p tc' 'tcp'
    completes 'run -- ls --v' ''
    completes 'ls /dev/sh' ''
}

run_case "$@"
