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

need_repository() {
    commit=$(git -C "$WEFT_SOURCE" rev-parse HEAD) || skip "the source is not a git repository"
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
    cat >fetch <<END
include(FetchContent)
FetchContent_Declare(weft GIT_REPOSITORY "file://$WEFT_SOURCE" GIT_TAG $commit)
FetchContent_MakeAvailable(weft)
END
    sed '/^project(/r fetch' "$WEFT_SOURCE/examples/CMakeLists.txt" >project/CMakeLists.txt
    build project
    loads built/send-flow libmxl-fabrics.so.1 built/_deps/weft-build/lib
    [ ! -e built/_deps/weft-build/bin/weft ] || fail "it built the tools unasked"
    lacks built/CMakeCache.txt CMAKE_BUILD_TYPE:STRING=Rel
    ln -s built programs
    run_examples
}

# WEFT_FABRIC_HEADERS may name a folder with rdma/ in it. conda-forge's libfabric has no headers.
test_with_clang_and_libfabric_2_headers() {
    local conda headers=${WEFT_FABRIC_HEADERS:-$PWD/trixie/usr/include}
    need clang
    [ -n "${WEFT_FABRIC_HEADERS:-}" ] ||
        release=trixie make_root trixie --variant=extract --include=libfabric-dev
    mkdir -p fabric/include
    cp -RL "$headers/rdma" fabric/include
    contains fabric/include/rdma/fabric.h 'FI_MAJOR_VERSION 2'
    printf '%s\n' 'Name: libfabric' 'Description: headers' 'Version: 2' \
        "Cflags: -I$PWD/fabric/include" >fabric/libfabric.pc

    PKG_CONFIG_PATH=$PWD/fabric build "$WEFT_SOURCE" -DCMAKE_C_COMPILER=clang
    ninja -C built -t deps >included
    grep -qF /fabric/include/rdma/fabric.h included || fail "it did not use those headers"
    ! grep -m 1 /usr/include/rdma/f included || fail "it used the host's headers too"

    conda=$(source "$WEFT_SOURCE/scripts/common.sh" &&
        conda_prefix libfabric-2.6.0 libfabric=2.6.0) ||
        skip "it builds, but libfabric 2.6.0 cannot be installed from conda-forge here to run it on"
    export WEFT_LIBFABRIC=$conda/lib/libfabric.so.1
    quietly built/bin/weft demo -p tcp --no-direct --seconds 2
    quietly built/bin/weft run --lacking tcp -- built/bin/weft probe --local -p tcp -d lo -t rdm \
        --require write,writedata --timeout 30
}

test_for_aarch64() {
    local packages sysroot=$PWD/arm64
    need aarch64-linux-gnu-gcc qemu-aarch64
    packages=$(awk '$1 == "build" && /-dev$/ { print $2 }' "$WEFT_SOURCE/scripts/packages.txt")
    make_root "$sysroot" --variant=extract --architectures=arm64 --include="${packages//$'\n'/,}"
    chmod a+rx . # qemu looks for every path in it first, and some tests give up root
    # Its links must lead to its own files, not to this host's.
    find "$sysroot" -type l -lname '/*' -printf '%l\0%p\0' |
        while read -rd '' to && read -rd '' link; do ln -sfn "$sysroot$to" "$link"; done

    PKG_CONFIG_LIBDIR=$sysroot/usr/lib/aarch64-linux-gnu/pkgconfig:$sysroot/usr/share/pkgconfig \
        PKG_CONFIG_SYSROOT_DIR=$sysroot build "$WEFT_SOURCE" -DWEFT_TESTS=ON \
        -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_SYSROOT="$sysroot" \
        -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_FIND_ROOT_PATH_MODE_PROGRAM=NEVER \
        -DCMAKE_CROSSCOMPILING_EMULATOR="$WEFT_SOURCE/tests/install/emulator;$sysroot"

    # The one left out loads a stub for the machine of the host's own libraries.
    ctest --test-dir built --parallel "$(nproc)" --output-on-failure --no-tests=error \
        --label-regex '^unit$' --exclude-regex a_stub_reads_back_and_loads |
        grep -vE '^ +Start +[0-9]+:| Passed +[0-9.]+ sec$'
}

run_case "$@"
