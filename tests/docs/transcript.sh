# shellcheck shell=bash
# shellcheck disable=SC2034 # its variables are for the tests that source it
# Reads the commands of a page of the manual, and compares what they print with what the page shows.

# read_transcript PAGE: fills `prompts`, `commands` and `shown`, from its blocks of `console`.
# A command goes on after a backslash, and through a here-document that ends with END.
read_transcript() {
    local line state=prose n=-1
    prompts=() commands=() shown=()
    while IFS= read -r line; do
        if [[ $line == '```'* ]]; then
            [[ $line == '```console' ]] && state=output || state=prose
        elif [[ $state == output && $line =~ ^([a-z]+)\$\ (.*) ]]; then
            n=$((n + 1))
            prompts[n]=${BASH_REMATCH[1]} commands[n]=${BASH_REMATCH[2]} shown[n]=
        elif [[ $state == output ]]; then
            shown[n]+=$line$'\n'
        elif [[ $state == command ]]; then
            commands[n]+=$'\n'$line
        fi
        [[ $state != prose && $n -ge 0 ]] || continue
        state=output
        if [[ ${commands[n]} == *\\ || (${commands[n]} == *"<<'END'"* && ${commands[n]} != *END) ]]; then
            state='command'
        fi
    done <"$1"
}

without_measures() { sed -E 's,-?[0-9.]+( ms|/s| lost),N\1,g; s/ +/ /g; s/ $//; /^(\.\.\.)?$/d'; }

# prints_as_shown FILE TEXT: each line of the text is in the file, apart from what is measured.
prints_as_shown() {
    ! without_measures <<<"$2" | grep -vxFf <(without_measures <"$1") >/dev/null
}
