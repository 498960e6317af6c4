#!/usr/bin/env bash
# The libraries keep their functions, types and constants.
source "$(dirname "$0")/../support/test.sh"
source "$(dirname "$0")/baseline.sh"

# describe LIBRARY HEADERS: its public functions, and all types of those headers that they reach.
describe() {
    need abidw abidiff readelf
    readelf -S "$1" >sections
    grep -q debug_info sections || skip "the libraries were built without debug information"
    cat >private <<END
[suppress_function]
name_regexp = ^($(private_exports))\$
drop = yes
END
    abidw --headers-dir "$2" --drop-private-types --exported-interfaces-only \
        --suppressions private --no-architecture --no-corpus-path --no-comp-dir-path \
        --no-elf-needed --no-show-locs --no-parameter-names --short-locs --type-id-style hash "$1" |
        grep -vE "<elf-symbol name='($(private_exports))'"
}

compatible() { abidiff --no-added-syms --no-default-suppression "$@"; }

keeps_abi() {
    describe "$WEFT_BUILD/lib/$1.so.1" "$WEFT_SOURCE/include" >now.abi
    holds_to "$1.abi" now.abi compatible
}

test_libmxl() { keeps_abi libmxl; }

test_libmxl_fabrics() { keeps_abi libmxl-fabrics; }

test_the_shims_symbols() {
    nm -D --defined-only "$WEFT_BUILD/lib/libweft-shim.so" | awk '{ print $3 }' | keeps_lines shim
}

# Macros, and enums that no function names, leave no trace in a library.
test_constants() {
    {
        printf '#include <%s>\n' stdio.h weft/{diagnostics,fabrics,flow}.h mxl/time.h
        echo 'int main(void) {'
        sed -nE 's/^(#define |    )((MXL|WEFT)_[A-Z_]+)( [=0-9(U]|,).*/\2/p' \
            "$WEFT_SOURCE"/include/*/*.h | grep -v ^MXL_VERSION_ |
            sed 's/.*/printf("& %llu\\n", (unsigned long long)&);/'
        echo '}'
    } >constants.c
    cc -I"$WEFT_SOURCE/include" constants.c -o constants
    ./constants | keeps_lines constants
}

# toy NAME [SED_SCRIPT]: describes a small library, after that edit of its source.
toy() {
    mkdir -p include
    sed "${2:-}" >include/toy.h <<'END'
enum state { OFF, ON };
struct status { enum state state; int sent; int lost; };
typedef struct link *handle;
int ask(handle link, struct status *status, unsigned short wait);
END
    sed "${2:-}" >toy.c <<'END'
#include "include/toy.h"
struct link { int secret; };
int ask(handle link, struct status *status, unsigned short wait) { return link->secret; }
int other(void) { return 0; }
END
    cc -g -shared -fPIC toy.c -o toy.so
    describe toy.so include >"$1"
}

test_the_comparison_tells_a_break_from_an_addition() {
    local edit
    toy before
    for edit in '/other/d' 's/unsigned short/unsigned/' 's/int sent; int lost/int lost; int sent/' \
        's/int lost/long lost/' 's/OFF, ON/OFF, HALF, ON/'; do
        toy after "$edit"
        ! compatible before after >/dev/null || fail "$edit passes for compatible"
    done
    for edit in '/other/{p; s/other/third/}' 's/int secret/long more; &/' 's/OFF, ON/&, HALF/'; do
        toy after "$edit"
        compatible before after || fail "$edit passes for a break"
    done
}

run_case "$@"
