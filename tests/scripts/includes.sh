#!/usr/bin/env bash
# scripts/check-includes, on a small tree that each case spoils in one way.
source "$(dirname "$0")/../support/test.sh"

# put FILE LINE...: appends to a file of the tree.
put() {
    mkdir -p "$(dirname "tree/$1")"
    printf '%s\n' "${@:2}" >>"tree/$1"
}

# table CELL...: writes the page, with one part for each first cell. A ' stands for a backquote.
table() {
    mkdir -p tree/docs
    {
        printf '%s\n' '## Parts' '| Folder | Its job |' '|---|---|'
        printf "| %s | It has nothing to do with 'src/other' |\n" "$@"
        printf '%s\n' '## Another table' "| 'src/other' | |"
    } | tr "'" '`' >tree/docs/architecture.md
}

checks() { expect "$1" "$WEFT_SOURCE/scripts/check-includes" tree; }

# finds TEXT: that is the only fault.
finds() {
    checks 1
    contains err "$1"
    [ "$(wc -l <err)" = 1 ] || fail "there is more than one fault: $(cat err)"
}

# A tree with no fault.
make_tree() {
    rm -rf tree
    table "'src/base'" "'src/link', 'src/link/ofi'" "'src/inject/elf'" "'src/inject/plan'"
    put src/base/log.h '#include <stdio.h>' 'struct log {' '};'
    put src/link/link.h '#include "base/log.h"' '#include "link/ofi/ofi.h"'
    put src/link/ofi/ofi.h '#include "link/link.h"'
    put src/inject/CMakeLists.txt
    put src/inject/elf/elf.h '#include "base/log.h"'
    put src/inject/plan/plan.h '#include "inject/elf/elf.h"'
    checks 0
}

test_an_include_of_a_later_part_fails_however_it_is_spelled() {
    local line
    for line in '#include "link/link.h"' '#include <link/link.h>' '  #  include "link/link.h"' \
        '#include "../link/link.h"' '#include "./../link/ofi/../link.h" /* why */'; do
        make_tree
        put src/base/log.c '#include "base/log.h"' "$line"
        finds 'src/base/log.c:2: src/base includes'
        contains err 'src/link comes after it'
    done
}

test_nested_folders_are_parts() {
    make_tree
    put src/inject/elf/elf.h '#include "inject/plan/plan.h"'
    finds 'src/inject/elf/elf.h:2: src/inject/elf includes inject/plan/plan.h'
}

test_the_order_comes_from_the_page() {
    make_tree
    table "'src/base'" "'src/link', 'src/link/ofi'" "'src/inject/plan'" "'src/inject/elf'"
    finds 'src/inject/plan includes inject/elf/elf.h'
    table "'src/base'" "'src/link'" "'src/link/ofi'" "'src/inject/elf'" "'src/inject/plan'"
    finds 'src/link includes link/ofi/ofi.h'
}

test_a_folder_that_the_table_lacks_fails() {
    local folder
    for folder in src/other src/base/nested src/inject; do
        make_tree
        put $folder/new.c
        finds "the table of parts lacks $folder"
    done
}

test_a_table_that_is_wrong_or_missing_fails() {
    make_tree
    rm -r tree/src/inject/plan
    finds 'names src/inject/plan, which holds no source'
    table "'src/base'" "'src/link', 'src/link/ofi'" "'src/inject/elf'" "'src/inject/elf'"
    finds 'names src/inject/elf twice'
    table
    checks 1
    contains err 'lacks src/base'
    rm tree/docs/architecture.md
    finds 'lacks docs/architecture.md'
}

test_a_tag_that_is_defined_twice_fails() {
    local definition
    for definition in 'struct log {' 'union log{' 'typedef enum log { A } log_t;' \
        '    static const struct log { int a; } table[] = {' $'struct\nlog /* why */\n{' \
        'struct __attribute__((packed, aligned(8))) log {' 'char *a = "/*"; struct log {'; do
        make_tree
        put src/link/link.c "$definition"
        finds 'the tag log is already defined at src/base/log.h:2'
        contains err src/link/link.c:
    done
}

test_uses_comments_and_strings_are_no_faults() {
    make_tree
    put src/base/log.c 'struct log;' 'struct log log = {0};' 'struct log *open(void)' '{' '}' \
        'enum { A };' 'enum { B };' '/*' '#include "link/link.h"' 'struct log {' '*/' \
        '// struct log {' 'char *text = "\" struct log {";' 'return (struct log){0};'
    checks 0
}

run_case "$@"
