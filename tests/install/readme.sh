#!/usr/bin/env bash
# The README's way to install works after its first command, which builds no tests.
source "$(dirname "$0")/user.sh"

files_in() { (cd "$1" && find . ! -type d | sort); }

test_everything_installs_after_scripts_demo() {
    local build_type
    mkdir clone
    cp -R "$WEFT_SOURCE"/{CMakeLists.txt,bench,cmake,docs,examples,include,man,packaging} \
        "$WEFT_SOURCE"/{scripts,src,tests} clone

    # The build type is in the name of an installed file, so it stays.
    build_type=$(sed -n 's/^CMAKE_BUILD_TYPE:STRING=//p' "$WEFT_BUILD/CMakeCache.txt")
    quietly cmake -S clone -B clone/build -G Ninja -DCMAKE_BUILD_TYPE="$build_type" \
        -DCMAKE_C_COMPILER_LAUNCHER="$WEFT_SOURCE/tests/install/reuse-object" \
        "$(sed -n 's/^CMAKE_INSTALL_LIBDIR:/-D&/p' "$WEFT_BUILD/CMakeCache.txt")"
    CI=false quietly clone/scripts/demo --help
    [ -z "$(find clone/build -type f -name 'test-*')" ] || fail "scripts/demo built tests"
    quietly cmake --install clone/build --prefix "$PWD/after-demo"
    rm -rf clone

    # The build under test is what the README's second command, scripts/test, leaves.
    install_build
    diff <(files_in "$prefix") <(files_in after-demo) || fail "the two installations differ"

    use_prefix after-demo
    contains "$prefix/share/man/man1/weft.1" 'weft\-demo'
    check_helpers
}

run_case "$@"
