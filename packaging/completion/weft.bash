# shellcheck shell=bash
# Completion of weft for bash. Commands and flags come from weft's own --help.

_weft_words() {
    local weft=$1 previous=$2 command=${COMP_WORDS[1]} help
    if ((COMP_CWORD == 1)); then
        "$weft" --help | sed -n 's/^  \([a-z]\+\) .*/\1/p'
        echo --help --version
        return
    fi

    help=$("$weft" "$command" --help | sed '/^Example/,$d')
    if [[ ${COMP_WORDS[COMP_CWORD]} == -* ]]; then
        grep -oE -- '--[a-z][a-z0-9_-]*[a-z0-9]([^_{a-z0-9-]|$)' <<<"$help" |
            grep -oE -- '--[a-z0-9_-]+'
        echo --help
    elif ((COMP_CWORD == 2)) && [[ $command == inject ]]; then
        sed -n 's/^.\{7\}weft inject \([a-z]\+\) .*/\1/p' <<<"$help"
    elif [[ $previous == --provider || $previous == -p ]]; then
        echo tcp shm verbs efa cxi
    elif [[ $previous =~ ^--[a-z-]+$ ]]; then
        sed -n "s/^ *$previous \([a-z][a-z|]*\) .*/\1/p" <<<"$help" | tr '|' ' '
    fi
}

_weft() {
    local i
    for ((i = 2; i < COMP_CWORD; i++)); do
        [[ ${COMP_WORDS[i]} == -- ]] || continue
        # What follows is another program's command line, which bash-completion can take over.
        ! declare -F _command_offset >/dev/null || _command_offset $((i + 1))
        return
    done
    mapfile -t COMPREPLY < <(compgen -W "$(_weft_words "${1/#\~/$HOME}" "$3" 2>/dev/null)" -- "$2")
}

complete -o default -F _weft weft
