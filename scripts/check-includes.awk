# The work of scripts/check-includes. Its arguments are the architecture page, then all of src/.

function fault(place, text) {
    print place ": " text
    failed = 1
}

function here() { return FILENAME ":" FNR }

function folder_of(path) {
    sub(/\/[^\/]*$/, "", path)
    return path
}

BEGIN {
    page = ARGV[1]
    for (i = 2; i < ARGC; i++) {
        is_file[ARGV[i]] = 1
        is_folder[folder_of(ARGV[i])] = 1
    }
}

# ---- The table: each row is a part, and its first cell names the part's folders ----

function read_row(cell,    folder) {
    rows++
    while (match(cell, /`src\/[^`]+`/)) {
        folder = substr(cell, RSTART + 1, RLENGTH - 2)
        cell = substr(cell, RSTART + RLENGTH)
        if (folder in row_of)
            fault(here(), "the table of parts names " folder " twice")
        else if (!(folder in is_folder))
            fault(here(), "the table of parts names " folder ", which holds no source")
        row_of[folder] = rows
    }
}

FILENAME == page {
    if (/^#/)
        in_parts = $0 ~ /^## Parts\r?$/
    if (in_parts && /^\|/ && split($0, cells, "|"))
        read_row(cells[2])
    next
}

FILENAME !~ /\.(c|h|def|inc)$/ { next }

# ---- C, less its comments ----

# Returns the line with comments removed and literals emptied. `in_comment` carries over lines.
function code_of(line,    code, token) {
    for (;;) {
        if (in_comment) {
            if (!match(line, /\*\//))
                return code
            line = substr(line, RSTART + RLENGTH)
            in_comment = 0
        }
        if (!match(line, /\/\*|\/\/|"([^"\\]|\\.)*"|'([^'\\]|\\.)*'/))
            return code line
        token = substr(line, RSTART, RLENGTH)
        code = code substr(line, 1, RSTART - 1) (token ~ /^\// ? " " : "\"\"")
        line = substr(line, RSTART + RLENGTH)
        if (token == "//")
            return code
        in_comment = token == "/*"
    }
}

# ---- Includes ----

function without_dots(path) {
    while (sub(/\/\.\//, "/", path) || sub(/[^\/.][^\/]*\/\.\.\//, "", path))
        continue
    return path
}

# The compiler looks beside the including file for a quoted name, and then in src/.
function check_include(line,    name, header, from, to) {
    if (!match(line, /"[^"]+"|<[^>]+>/))
        return
    name = substr(line, RSTART + 1, RLENGTH - 2)
    from = folder_of(FILENAME)
    header = substr(line, RSTART, 1) == "\"" ? without_dots(from "/" name) : ""
    if (!(header in is_file))
        header = without_dots("src/" name)
    to = folder_of(header)
    if (header in is_file && from in row_of && to in row_of && row_of[to] > row_of[from])
        fault(here(), from " includes " name ", but " to " comes after it in " page)
}

# ---- Tags ----

function define(tag) {
    if (tag in defined_at)
        fault(here(), "the tag " tag " is already defined at " defined_at[tag])
    else
        defined_at[tag] = here()
}

# A definition is a keyword, a tag and a brace, which may be on different lines.
function check_tags(code,    token) {
    gsub(/__attribute__ *\(\(([^()]|\([^()]*\))*\)\)/, " ", code)
    while (match(code, /[A-Za-z0-9_]+|[^ \t\r\\]/)) {
        token = substr(code, RSTART, RLENGTH)
        code = substr(code, RSTART + RLENGTH)
        if (token == "{" && second_last ~ /^(struct|union|enum)$/ && last ~ /^[A-Za-z_]/)
            define(last)
        second_last = last
        last = token
    }
}

{
    code = code_of($0)
    if (code ~ /^[ \t]*#[ \t]*include/)
        check_include($0)
    else
        check_tags(code)
}

END {
    for (folder in is_folder)
        if (!(folder in row_of))
            fault(page, "the table of parts lacks " folder)
    exit failed
}
