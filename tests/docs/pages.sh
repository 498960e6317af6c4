#!/usr/bin/env bash
# What the manual points to exists: its links, and the files that it names.
source "$(dirname "$0")/../support/test.sh"

pages=("$WEFT_SOURCE/README.md" "$WEFT_SOURCE"/docs/*.md)

# anchors_of PAGE: those that its headings get.
anchors_of() { sed -nE 's/^#+ //p' "$1" | tr 'A-Z ' 'a-z-' | tr -cd 'a-z0-9_\n-'; }

test_each_link_leads_to_a_file_and_a_heading() {
    local page link file count=0
    for page in "${pages[@]}"; do
        while read -r link; do
            file=$(dirname "$page")/${link%%#*}
            [[ $link != '#'* ]] || file=$page
            [ -e "$file" ] && [[ $link != *'#'* ]] ||
                grep -qxF -- "${link#*#}" <(anchors_of "$file") || echo "$page: $link"
            count=$((count + 1))
        done < <(grep -oP '\]\(\K(?!https?:)[^)]+' "$page")
    done >broken
    ((count > 50)) || fail "only $count links were found"
    [ ! -s broken ] || fail "these links lead nowhere: $(cat broken)"
}

test_each_path_into_the_source_exists() {
    local path
    grep -ohP '\x60\K(src|include|tests|scripts|bench|packaging)/[a-z0-9_./-]*(?=[\x60 ])' \
        "${pages[@]}" | sort -u >paths
    contains paths src/base
    while read -r path; do [ -e "$WEFT_SOURCE/$path" ] || echo "$path"; done <paths >missing
    [ ! -s missing ] || fail "the manual names these, which do not exist: $(cat missing)"
}

# That page names a file by the end of its path, in prose and in drawings alike.
test_each_file_in_the_architecture_exists() {
    local name
    (cd "$WEFT_SOURCE" && find src include tests -type f) >files
    grep -oP '[a-z0-9_/]+\.(c|h|def)\b' "$WEFT_SOURCE/docs/architecture.md" | sort -u >names
    contains names link.h
    while read -r name; do grep -qE "(^|/)$name\$" files || echo "$name"; done <names >missing
    [ ! -s missing ] || fail "architecture.md names these, which do not exist: $(cat missing)"
}

run_case "$@"
