# Completion of weft for fish. Commands and flags come from weft's own --help.

# __weft_described PATTERN [COMMAND]: what the pattern captures in each line, a tab, and the rest.
function __weft_described
    weft $argv[2..] --help 2>/dev/null | sed -nE "/^Example/q; s/^$argv[1] +/\\1\t/p"
end

function __weft_choices
    set -l words (commandline -opc)
    if contains -- -- $words
        return
    else if test (count $words) = 1
        __weft_described '  ([a-z]+)'
    else if string match -q -- '-*' (commandline -ct)
        __weft_described '  [-a-zA-Z, ]{4}(--[a-z_-]+)( [^ ]*[A-Z|][^ ]*)?' $words[2]
    else if test "$words[2..]" = inject
        __weft_described '  ([a-z]+) ' inject
    end
end

complete -c weft -n __fish_use_subcommand -f
complete -c weft -a '(__weft_choices)'
