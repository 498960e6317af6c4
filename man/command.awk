# Turns the --help of the command `name` into its man page.
#
# Help has "Usage:" lines, then paragraphs and tables, then "Example:". A row of a table is an
# indented term, and its meaning after two spaces or in the table's column.

function end_block() {
    if (block == "verbatim")
        print ".fi"
    block = ""
}

function begin(kind, request) {
    if (block == kind)
        return
    end_block()
    block = kind
    if (request && !(fresh && request == ".PP"))
        print request
    fresh = 0
}

function section(heading) {
    if (heading == current)
        return
    end_block()
    print ".SH " heading
    current = heading
    fresh = 1
}

function bold_flags(text) {
    text = roff(text)
    gsub(/\\-(\\-)?[a-zA-Z]([a-zA-Z0-9_]|\\-)*/, "\\\\fB&\\\\fR", text)
    return text
}

# A term is flags with their values: each is a placeholder, a choice such as tff|bff, or a lone
# word before a gap.
function row(text,    gap, term) {
    gap = match(text, /  +/)
    if (match(text, /^(-[a-zA-Z], )?--[^ ]+ ([A-Z][^ a-z]*|[a-z]+\|[a-z|]+) [a-z]/))
        gap = RLENGTH - 1
    term = gap ? substr(text, 1, gap - 1) : text
    begin("row", "")
    print ".TP\n" (term ~ /^-/ ? bold_flags(term) : "\\fB" roff(term) "\\fR")
    if (gap)
        print roff(trim(substr(text, gap)))
}

function verbatim(text) {
    begin("verbatim", fresh ? ".nf" : ".PP\n.nf")
    print text
}

BEGIN {
    title("weft-" name, 1)
    print "weft\\-" name " \\- " roff(summary)
    section("SYNOPSIS")
}

current == "SYNOPSIS" && NF { verbatim(bold_flags(substr($0, length("Usage: ") + 1))); next }
current == "SYNOPSIS" { section("DESCRIPTION"); next }
/^Examples?:$/ { section("EXAMPLES"); next }
!NF { end_block(); next }
current == "EXAMPLES" { verbatim(roff(substr($0, 3))); next }
/^[^ ]/ { begin("text", ".PP"); print roff($0); next }
/^        / && block == "row" { print roff(trim($0)); next }

# Several flags on a line, with no meanings.
/^ +-.*( --[^ ]+ --|  -|\{)/ { verbatim(bold_flags(trim($0))); next }

{
    if ($1 ~ /^-/)
        section("OPTIONS")
    row(trim($0))
}

END {
    section("SEE ALSO")
    print ".BR weft (1)"
}
