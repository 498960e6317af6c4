#!/usr/bin/env bash
# Other ways to build: from a git URL, inside another project, with other tools, for aarch64.
# What is cloned is the last commit.
source "$(dirname "$0")/user.sh"
source "$(dirname "$0")/debian.sh"

# build SOURCE CMAKE_OPTION...: into the folder `built`.
build() {
    quietly cmake -S "$1" -B built -G Ninja -DWEFT_WERROR=ON "${@:2}"
    quietly cmake --build built --parallel "$(nproc)"
}

unit_tests() {
    quietly ctest --test-dir built --parallel "$(nproc)" --output-on-failure --no-tests=error \
        --label-regex '^unit$'
    grep -E 'tests passed|\(Skipped\)' log
}

need_repository() {
    git -C "$WEFT_SOURCE" rev-parse HEAD >/dev/null || skip "the source is not a git repository"
}

test_from_a_git_url_with_a_deep_libdir() {
    need_repository
    quietly git clone "file://$WEFT_SOURCE" clone
    build clone -DCMAKE_INSTALL_PREFIX="$PWD/first" -DCMAKE_INSTALL_LIBDIR="lib/$(cc -dumpmachine)"
    quietly cmake --install built
    rm -rf clone built
    mv first moved
    use_prefix moved

    quietly unprivileged "$prefix/bin/weft" demo --seconds 2
    check_helpers
    use_examples_both_ways
}

test_with_fetchcontent() {
    need_repository
    mkdir project
    cp "$WEFT_SOURCE"/examples/*.c project
    sed "/^if(NOT TARGET/i include(FetchContent)\n\
FetchContent_Declare(weft GIT_REPOSITORY file://$WEFT_SOURCE GIT_TAG $(git -C "$WEFT_SOURCE" rev-parse HEAD))\n\
FetchContent_MakeAvailable(weft)" "$WEFT_SOURCE/examples/CMakeLists.txt" >project/CMakeLists.txt
    build project
    loads built/send-flow libmxl-fabrics.so.1 built/_deps/weft-build/lib
    [ ! -e built/_deps/weft-build/bin/weft ] || fail "it built the tools unasked"
    lacks built/CMakeCache.txt CMAKE_BUILD_TYPE:STRING=Rel
    ln -s built programs
    run_examples
}

test_with_clang() {
    need clang
    build "$WEFT_SOURCE" -DCMAKE_C_COMPILER=clang -DWEFT_TESTS=ON
    unit_tests
    quietly built/bin/weft demo --seconds 2
}

# WEFT_LIBFABRIC_2 may name a prefix with libfabric 2.x; otherwise it comes from conda-forge.
test_against_libfabric_2_headers() {
    local fabric=${WEFT_LIBFABRIC_2:-}
    [ -n "$fabric" ] || fabric=$(bash -c 'source "$1" && conda_prefix libfabric-2.6.0 libfabric=2.6.0' \
        - "$WEFT_SOURCE/scripts/common.sh") || skip "libfabric 2.6.0 cannot be had from conda-forge"

    # Only its own headers: a conda prefix has those of other libraries too.
    mkdir -p fabric/include
    cp -RL "$fabric/include/rdma" fabric/include
    contains fabric/include/rdma/fabric.h 'FI_MAJOR_VERSION 2'
    printf '%s\n' 'Name: libfabric' 'Description: headers' 'Version: 2' \
        "Cflags: -I$PWD/fabric/include" >fabric/libfabric.pc
    PKG_CONFIG_PATH=$PWD/fabric build "$WEFT_SOURCE"
    ninja -C built -t deps >included
    contains included "$PWD/fabric/include/rdma/fabric.h"
    lacks included /usr/include/rdma/fabric.h

    WEFT_LIBFABRIC=$fabric/lib/libfabric.so.1 quietly built/bin/weft demo -p tcp --no-direct --seconds 2
}

test_for_aarch64() {
    local packages root=$PWD/arm64
    need aarch64-linux-gnu-gcc qemu-aarch64
    packages=$(awk '$1 == "build" && /-dev$/ { print $2 }' "$WEFT_SOURCE/scripts/packages.txt")
    make_root "$root" --variant=extract --architectures=arm64 --include="${packages//$'\n'/,}"
    # Its links must lead to its own files, not to this host's.
    find "$root" -type l -lname '/*' -printf '%l\0%p\0' |
        while read -rd '' to && read -rd '' link; do ln -sfn "$root$to" "$link"; done

    PKG_CONFIG_LIBDIR=$root/usr/lib/aarch64-linux-gnu/pkgconfig:$root/usr/share/pkgconfig \
        PKG_CONFIG_SYSROOT_DIR=$root build "$WEFT_SOURCE" -DWEFT_TESTS=ON \
        -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_SYSROOT="$root" \
        -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc \
        -DCMAKE_CROSSCOMPILING_EMULATOR="qemu-aarch64;-L;$root"
    unit_tests
}

run_case "$@"
