#!/usr/bin/env bash
# The public headers, and what the two MXL libraries export and need.
source "$(dirname "$0")/../support/test.sh"

compile_each_header() {
    local header
    need "$1"
    for header in "$WEFT_SOURCE"/include/*/*.h; do
        printf '#include <%s>\n' "${header#"$WEFT_SOURCE"/include/}"{,} >unit
        echo 'typedef int not_empty;' >>unit
        "$@" -Wall -Wextra -Wpedantic -Wundef -Werror -I"$WEFT_SOURCE/include" -fsyntax-only unit ||
            fail "$header does not compile alone"
    done
}

# check_exports LIBRARY FOLDER COUNT HEADER...: COUNT is that of the MXL functions.
check_exports() {
    local library=$WEFT_BUILD/lib/$1 folder=$2 count=$3
    shift 3
    need nm readelf
    nm -D --defined-only "$library" | awk '{ print $3 }' | sort >exported
    sed -n 's/^ *\([a-zA-Z_0-9]*\);$/\1/p' "$WEFT_SOURCE/src/$folder"/*.map | sort >listed
    diff exported listed || fail "$library does not export just what its version script lists"

    (cd "$WEFT_SOURCE/include/mxl" && cat "$@") | grep -v '^ *\(/\*\|\*\)' |
        grep -o 'mxl[A-Za-z]*(' | tr -d '(' | sort -u >declared
    grep ^mxl exported | diff - declared || fail "$library does not export what $* declare"
    [ "$(wc -l <declared)" = "$count" ] || fail "there are not $count MXL functions"

    # A program linked against versioned symbols would not load the SDK's library.
    readelf -d "$library" >dynamic
    contains dynamic "soname: [${library##*/}]"
    lacks dynamic VERDEF
}

test_each_header_compiles_alone_as_c() { compile_each_header cc -x c -std=c11; }

test_each_header_compiles_alone_as_cxx() { compile_each_header c++ -x c++ -std=c++17; }

test_libmxl_exports() { check_exports libmxl.so.1 flow 47 mxl.h flow.h time.h; }

test_libmxl_fabrics_exports() { check_exports libmxl-fabrics.so.1 fabrics 25 fabrics.h; }

test_libmxl_does_not_link_libfabric() {
    ldd "$WEFT_BUILD/lib/libmxl.so.1" >needed
    contains needed libjansson
    lacks needed libfabric
}

run_case "$@"
