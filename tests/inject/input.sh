# shellcheck shell=bash
# Wrong files and wrong calls.
source "$(dirname "${BASH_SOURCE[0]}")/toys.sh"

# refused CODE TEXT ARGUMENT...: with a remedy, and with nothing made.
refused() {
    apply 1 "${@:3}"
    finds error "$1" "$2"
    lacks out '"remedy":null'
    [ ! -e host_injections ]
}

# poke FILE OFFSET BYTES
poke() { printf '%b' "$3" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none; }

test_a_file_that_is_no_library_is_named() {
    toy_mpi
    echo 'INPUT(libfabric.so.1)' >script.so
    head -c 30 host/lib/libfabric.so.1 >header.so
    head -c 5000 host/lib/libfabric.so.1 >short.so
    cp host/lib/libfabric.so.1 power.so && poke power.so 18 '\x15'
    cp host/lib/libfabric.so.1 small.so && poke small.so 4 '\x01'
    gcc -c -xc /dev/null -o object.o
    mkfifo pipe.so
    mkdir empty

    refused bad-file "$PWD/script.so is not an ELF file" script.so
    refused bad-file "$PWD/header.so is cut short" header.so
    refused bad-file "$PWD/short.so is cut short at 5000 bytes" short.so
    refused wrong-machine "$PWD/power.so is for ppc64le" power.so
    refused bad-file "$PWD/small.so is for another machine" small.so
    refused bad-file "$PWD/object.o is neither a program nor a shared library" object.o
    refused bad-file "$PWD/pipe.so is not a regular file" pipe.so
    refused bad-file "$PWD/absent.so cannot be opened" absent.so
    refused bad-file "$PWD/app is a program" app
    refused unused "$PWD/empty holds no library" empty
    refused unused "the programs load $PWD/stack/lib/libmpi.so.40 already" stack/lib/libmpi.so.40
    library mpich/libmpi.so.12 ""
    refused wrong-mpi "was built for Open MPI, whose ABI is not that of MPICH" mpich/libmpi.so.12
    refused libc "is part of libc" stack/libc/libc.so.6
    refused bad-file "$PWD/script.so is not an ELF file" --app script.so host
    refused bad-path "control character" $'new\nline'
}

test_a_missing_or_broken_dependency_is_named() {
    toy_mpi
    library apart/libcxi.so.1 "$(says cxi host)"
    mpi_library host "$(passes MPI_cxi cxi)" apart/libcxi.so.1
    refused missing "$PWD/host/lib/libmpi.so.40 needs libcxi.so.1, which is not found" host
    echo rubbish >host/lib/libcxi.so.1
    refused missing "$PWD/host/lib/libcxi.so.1 is not an ELF file" host
    rm host/lib/libcxi.so.1
    apply 0 --host-path apart host
    prints ./app host host
}

test_a_stack_that_is_not_mounted_is_named() {
    toy_mpi
    rm "$loader"
    refused no-loader "$loader cannot be opened" host
}

test_an_unwritable_directory_is_named() {
    local as_user=()
    toy_mpi
    mkdir -p "$into"
    chmod 555 "$into"
    # Root gives up the right to ignore permissions.
    [ "$(id -u)" != 0 ] || as_user=(setpriv "--bounding-set=-dac_override" --inh-caps=-all)
    expect 1 "${as_user[@]}" weft inject apply --app ./app host
    contains err "cannot make the directory $into/.weft: Permission denied"
    contains err "Run this as the directory's owner"
    expect 0 "${as_user[@]}" weft inject plan --app ./app host
    contains err "warning: cannot write in $into"
    apply 1 --into app host
    finds error bad-directory "$PWD/app is not a directory"
    apply 1 --trusted stack/lib host
    finds error bad-directory "is not a trusted directory"
}

test_names_in_files_cannot_drive_the_terminal() {
    toy_mpi
    patchelf --add-needed $'lib\e[2J\xff.so' host/lib/libmpi.so.40
    expect 1 weft inject plan --app ./app host
    contains err 'lib?[2J?.so'
    plan 1 host
    finds error missing 'lib?[2J?.so'
}

# A wrapper stub takes the SONAME of the library that it stands for.
test_a_name_that_is_no_file_name_is_refused() {
    toy_mpi
    module stack/lib/libmpi_cxx.so.40 "" -Wl,-soname,../../../../escaped
    patchelf --add-needed libmpi_cxx.so.40 app
    refused bad-file "cannot be the name of a file" host/lib/libfabric.so.1
    refused bad-file "lib?.so, which cannot be" $'lib\e.so=host/lib/libfabric.so.1'
}

test_an_entry_of_a_search_path_that_is_too_long_is_passed_over() {
    toy_mpi
    printf -- '-rpath=%s:%s:%s' "$(head -c 400000 /dev/zero | tr '\0' '$')" \
        "$(printf '/a%.0s' {1..200000})" "$PWD/host/lib" >search-path
    mpi_library host "" -Wl,@search-path
    plan 0 host
}

test_weft_finds_its_helpers_from_its_own_file() {
    toy_mpi
    own_tools "my tools"
    ln -s "my tools/bin/weft" linked
    expect 1 ./linked inject apply --app ./app host
    contains err "my tools/bin/../lib/weft/inject-witness.so is missing"
    cp -r "$WEFT_BUILD/lib/weft" "my tools/lib"
    expect 0 ./linked inject apply --app ./app host
    prints ./app host host
}

test_wrong_calls_exit_2() {
    local call words
    for call in "" frobnicate plan "plan x" "plan --app x" "plan --app x --mode soft y" \
        "plan --app x --verify y z" "try --app x y" "try --app x y --" \
        "try --runs 0 --app x y -- z" "apply --app= y" "apply --app x --skip-trial --verify y z" \
        check "undo a b" "undo --nope a"; do
        read -ra words <<<"$call"
        expect 2 weft inject "${words[@]}"
        contains err "weft inject --help"
    done
    expect 0 weft inject plan --help
    contains out Example:
}

run_case "$@"
