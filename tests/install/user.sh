# shellcheck shell=bash
# What a user does with an installed Weft. The tests of each way to install share it.
# shellcheck source=../inject/toys.sh
source "$(dirname "${BASH_SOURCE[0]}")/../inject/toys.sh"

# Programs are built and run in the scratch folder, and /dev/shm may forbid that.
WEFT_SCRATCH=${WEFT_SCRATCH:-${TMPDIR:-/tmp}}
example_flow=5fbec3b1-1b0f-417d-9059-8b94a47197ed

# quietly COMMAND...: shows its output only if it fails.
quietly() { "$@" >log 2>&1 || fail "$* failed: $(tail -n 60 log)"; }

# use_prefix FOLDER: sets `prefix` and `libdir`, and puts that weft first.
use_prefix() {
    prefix=$(realpath "$1")
    libdir=$(dirname "$(find "$prefix" -name libweft-shim.so)")
    PATH=$prefix/bin:$PATH
    export PKG_CONFIG_PATH=$libdir/pkgconfig
}

# Installs the build under test, and moves it. By components, since a whole installation would
# replace the install_manifest.txt of the user's own.
install_build() {
    local component
    for component in libraries development tools ffmpeg; do
        DESTDIR=$PWD/staged quietly cmake --install "$WEFT_BUILD" --prefix /first \
            --component $component
    done
    [ -d staged/first/bin ] || skip "this build installs to absolute folders"
    mv staged/first moved
    use_prefix moved
}

# unprivileged COMMAND...: as a user other than root.
unprivileged() {
    local drop=()
    [ "$(id -u)" != 0 ] || drop=(setpriv --reuid=65534 --regid=65534 --clear-groups)
    chmod a+rx .
    "${drop[@]}" "$@"
}

# loads PROGRAM LIBRARY FOLDER: the loader takes that library from there.
loads() {
    local path
    path=$(ldd "$1" | awk -v name="$2" '$1 == name { print $3 }')
    [ "$path" -ef "$3/$2" ] || fail "$1 takes $2 from '$path', not from $3"
}

# These two build the installed examples into the folder `programs`.
build_examples_with_pkg_config() {
    local example name package flags
    mkdir -p programs
    for example in write:libmxl read:libmxl send:libmxl-fabrics; do
        name=${example%:*}-flow package=${example#*:}
        read -ra flags < <(pkg-config --cflags --libs "$package")
        quietly cc "$prefix/share/doc/weft/examples/$name.c" -o "programs/$name" "${flags[@]}" \
            -Wl,-rpath,"$(pkg-config --variable=libdir "$package")"
    done
}

build_examples_with_cmake() {
    quietly cmake -S "$prefix/share/doc/weft/examples" -B programs -G Ninja \
        -DCMAKE_PREFIX_PATH="$prefix"
    quietly cmake --build programs
}

# The fade is a function of the index, so a frame under another index would show.
has_read_the_fade() {
    awk '/has luma/ { good++; if ($5 != 64 + 35 * ($2 % 25)) wrong++ }
         END { exit wrong || good < 3 }' "$1"
}

# One example writes a flow, one sends it to `weft receive`, and one reads the mirror.
run_examples() {
    local writer sender receiver reader process
    mkdir studio mirror
    programs/write-flow studio &
    writer=$!
    weft receive -d mirror --id $example_flow --size 480x270 --rate 25 -p tcp -n 127.0.0.1 \
        --no-sdk-protocol -t target.json >receiving &
    receiver=$!
    eventually test -s receiving -a -d studio/$example_flow.mxl-flow
    programs/send-flow studio $example_flow <target.json &
    sender=$!
    programs/read-flow mirror $example_flow >frames &
    reader=$!
    eventually has_read_the_fade frames

    kill $writer $receiver
    for process in $writer $sender $receiver $reader; do
        wait "$process" || fail "a program ended with status $?"
    done
    has_read_the_fade frames || fail "the wrong frames came: $(cat frames)"
}

use_examples_both_ways() {
    local way
    for way in pkg_config cmake; do
        rm -rf programs studio mirror receiving frames
        "build_examples_with_$way"
        run_examples
    done
}

# `weft run` and `weft inject` load libraries of their own into other programs.
check_helpers() {
    expect 0 weft run -- printenv LD_PRELOAD
    [ "$(cat out)" = "$libdir/libweft-shim.so" ] || fail "weft run preloads $(cat out)"

    toy_mpi
    expect 0 weft inject try --app ./app host -- ./app
    [ "$(xargs <out)" = "host host" ] || fail "weft inject try gave $(cat out)"
    plan 0 --shim host
    contains out "\"$libdir/libweft-shim.so\""
}
