#compdef weft
# Completion of weft for zsh. Commands and flags come from weft's own --help.

local weft=${~words[1]} dashes=${words[(i)--]}
local -a choices

_weft_described() { $weft "${@:2}" --help 2>/dev/null | sed -nE "/^Example/q; s/^$1 +/\\1:/p" }

if ((dashes < CURRENT)); then
    shift $dashes words
    ((CURRENT -= dashes))
    _normal
elif ((CURRENT == 2)); then
    choices=(${(f)"$(_weft_described '  ([a-z]+)')"})
    _describe command choices
elif [[ $PREFIX == -* ]]; then
    choices=(${(f)"$(_weft_described '  [-a-zA-Z, ]{4}(--[a-z_-]+)( [^ ]*[A-Z|][^ ]*)?' $words[2])"})
    _describe option choices
elif ((CURRENT == 3)) && [[ $words[2] == inject ]]; then
    choices=(${(f)"$(_weft_described '  ([a-z]+) ' inject)"})
    _describe action choices
else
    _files
fi
