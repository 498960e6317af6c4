# shellcheck shell=bash
# Compares what Weft offers with what was promised, in baseline/. scripts/baseline sets WEFT_RECORD:
# `additions` records all that passes the comparison, and `everything` skips the comparison.

baseline=$WEFT_SOURCE/tests/abi/baseline

# holds_to BASELINE NOW COMPARISON...: the comparison is given both files, and prints what broke.
holds_to() {
    [ "${WEFT_RECORD:-}" = everything ] || "${@:3}" "$baseline/$1" "$2" >broken ||
        fail "this breaks what $1 promises (see docs/stability.md):"$'\n'"$(cat broken)"
    [ -z "${WEFT_RECORD:-}" ] || cp "$2" "$baseline/$1"
}

has_all_lines() { [ -s "$1" ] && ! grep -vxFf "$2" "$1" | sed 's/^/gone: /' | grep .; }

# keeps_lines NAME: each line of the baseline is still among those on stdin.
keeps_lines() {
    LC_ALL=C sort -u >"$1.now"
    holds_to "$1.txt" "$1.now" has_all_lines
}

# fields LABEL [FILE]: a line of label, path and type for each value in the JSON. The label of an
# event has its name too. jq would take 2.0 for a whole number, so each real is made 0.5 first.
fields() {
    sed -E ':more; s/([,:[])-?[0-9]+[.e][0-9e+-]*([],}])/\1REAL\2/; t more; s/REAL/0.5/g' "${@:2}" |
        jq -r --arg name "$1" '
            def kind: if type != "number" then type elif . == floor then "integer" else "real" end;
            def step: if type == "number" then "[]" else ".\(.)" end;
            ([$name, .event // empty] | join(":")) as $name
            | paths as $path | "\($name) \($path | map(step) | add) \(getpath($path) | kind)"'
}

# reports LABEL ARGUMENT...: runs weft, and notes the fields that it prints, whatever its verdict.
reports() {
    weft "${@:2}" >out 2>err || { [ $? = 1 ] && [ -s out ]; } || fail "weft ${*:2}: $(cat err)"
    fields "$1" out >>seen
}

# A field must be there, and have a type that it had. Null stands for a value of any type that is
# not known just now, and an array may be empty of plain values.
has_all_fields() {
    awk '{ field = $1 " " $2 }
         FILENAME == ARGV[1] {
             promised[field]; if ($3 != "null") types[field] = types[field] " " $3; next }
         { seen[field] }
         field in types && $3 != "null" && !index(types[field], $3) {
             print field " was" types[field] ", and is " $3; broken = 1 }
         END { for (field in promised)
                   if (!(field in seen) && field !~ /\]$/) { print "gone: " field; broken = 1 }
               exit broken }' "$1" "$2"
}

# keeps_fields NAME: of the lines from `fields` in the file `seen`.
keeps_fields() {
    # What is null in this run keeps the type that an earlier one found.
    [ "${WEFT_RECORD:-}" != additions ] || cp "$baseline/$1.fields" earlier
    holds_to "$1.fields" seen has_all_fields
    [ -n "${WEFT_RECORD:-}" ] || return 0
    touch earlier
    awk '$3 == "null" { unknown[$1 " " $2]; next }
         { known[$1 " " $2]; print }
         END { for (field in unknown) if (!(field in known)) print field, "null" }' seen earlier |
        LC_ALL=C sort -u >"$baseline/$1.fields"
}
