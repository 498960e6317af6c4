# Turns the public header `name` into its man page, and makes each function's name lead there.
#
# The first comment describes the header. Each later one goes under the declarations that it stands
# above, and one between dashes is a heading.

# Indented lines of a comment are a table.
function prose(comment, paragraph,    lines, count, i, text, verbatim, indented) {
    count = split(comment, lines, "\n")
    for (i = 1; i < count; i++) {
        indented = lines[i] ~ /^ /
        if (indented != verbatim)
            text = text (indented ? ".nf\n" : ".fi\n")
        verbatim = indented
        text = text (lines[i] == "" ? paragraph : roff(lines[i])) "\n"
    }
    return text (verbatim ? ".fi\n" : "")
}

function end_entry() {
    if (code)
        body = body (after_heading ? "" : ".PP\n") ".nf\n.ft B\n" code ".ft\n.fi\n"
    if (code && comment)
        body = body ".RS 4\n" prose(comment, ".PP") ".RE\n"
    if (code)
        after_heading = 0
    if (!description)
        description = comment
    code = comment = ""
}

function note_function(line,    alias) {
    if (!match(line, /(mxl|weft_)[A-Za-z_]*\(/))
        return
    alias = substr(line, RSTART, RLENGTH - 1)
    print ".so man3/" page ".3" >("man3/" alias ".3")
    close("man3/" alias ".3")
    aliases = aliases ",\n" alias
}

BEGIN {
    page = name
    sub(/\//, "-", page)
    after_heading = 1
}

/^\/\* ---- / {
    gsub(/^\/\* ---- | ---- \*\/$/, "")
    body = body ".SS " roff($0) "\n"
    after_heading = 1
    next
}

/^\/\*/ { end_entry(); in_comment = 1 }

in_comment {
    in_comment = $0 !~ /\*\/$/
    if ($0 == "/*" || $0 == " */")
        next
    sub(/ \*\/$/, "")
    comment = comment substr($0, 4) "\n"
    next
}

# What is there for the compiler alone.
/^#(if|else|endif|include|define [A-Z_]+_H$)/ || /^extern "C"/ { end_entry(); next }
/^\{$/ { in_body = 1 }
in_body || /^\}$/ { in_body = in_body && $0 != "}"; next }

!NF && !in_type { end_entry(); next }

{
    if (/\{$/ || /^\}/)
        in_type = !/^\}/
    if (/^MXL_EXPORT /)
        unindent = sub(/^MXL_EXPORT /, "")
    else if (/^[^ ]/)
        unindent = 0
    else if (unindent)
        sub(/^           /, "")
    if (/^[a-z]/ && !/^typedef/)
        note_function($0)
    code = code roff($0) "\n"
}

END {
    end_entry()
    summary = description
    gsub(/\n/, " ", summary)
    sub(/[.:] .*/, "", summary)

    title(page, 3)
    print roff(page) aliases " \\- " roff(summary)
    print ".SH SYNOPSIS\n.nf\n.B #include <" name ">\n.PP"
    print roff("cc ... $(pkg-config --cflags --libs libmxl" (name ~ /fabrics/ ? "-fabrics)" : ")"))
    printf ".fi\n.SH DESCRIPTION\n%s", prose(description, ".PP")
    printf ".SH DECLARATIONS\n%s", body
    print ".SH SEE ALSO\n.BR weft (1)"
}
