#!/usr/bin/env bash
# Completion for zsh and fish.
source "$(dirname "$0")/user.sh"

# completes SHELL: what it offers for each of these lines includes the text.
completes() {
    local line wanted
    while IFS=: read -r line wanted; do
        "offer_$1" "$line" >offered
        contains offered "$wanted"
    done <<END
weft rec:record flows to a file
weft inject :leave DIR as it was found
weft demo --no-:transfer grains as messages
weft record --wa:wait for the flows to appear
weft ls mo:moved
END
}

offer_fish() {
    HOME=$PWD fish -c "source $prefix/share/fish/vendor_completions.d/weft.fish; complete -C '$1'"
}

# zsh completes only on a terminal.
offer_zsh() {
    zsh -fs "$prefix/share/zsh/site-functions" "$1" <<'END'
zmodload zsh/zpty
zpty shell zsh -fi
zpty -w shell "stty cols 200; fpath=($1 \$fpath); autoload compinit; compinit -Du; PS1=RE''ADY"
zpty -r shell line '*READY*'
zpty -w shell "$2"$'\t\C-u'"echo DO''NE"
zpty -r shell line '*DONE*'
print -r -- "$line"
END
}

test_fish() { need fish && install_build && completes fish; }

test_zsh() { need zsh && install_build && completes zsh; }

run_case "$@"
