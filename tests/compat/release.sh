# shellcheck shell=bash
# Gives a test a build of release 0.1.0, made from the repository's own history. Source it after
# support/test.sh, and register the test with the fixture `release` (see CMakeLists.txt).

release_commit=b8be5b4b70fbcddefd41c4b1177a2f6d95748dc3

# build_release FOLDER: builds `weft` and the two MXL libraries, with no debugging information.
build_release() {
    rm -rf "$1"
    mkdir -p "$1/source"
    git -C "$WEFT_SOURCE" archive "$release_commit" | tar -x -C "$1/source"
    cmake -S "$1/source" -B "$1" -G Ninja -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS=-O1 >/dev/null
    cmake --build "$1" --target weft >"$1/log" || fail "release 0.1.0 does not build: $(cat "$1/log")"
    touch "$1/complete"
}

# need_release: sets `release` to a folder with that build's bin/weft and lib/libmxl.so.1.
# The build is cached outside the tree, so all build folders and runs share it.
need_release() {
    local lock
    release=${XDG_CACHE_HOME:-$HOME/.cache}/weft/release-${release_commit:0:7}-$(uname -m)
    [ ! -e "$release/complete" ] || return 0
    need git cmake ninja
    git -C "$WEFT_SOURCE" cat-file -e "$release_commit" 2>/dev/null ||
        skip "the source has no git history with release 0.1.0 (commit ${release_commit:0:7})"
    mkdir -p "${release%/*}"
    exec {lock}>"$release.lock"
    flock "$lock"
    [ -e "$release/complete" ] || build_release "$release"
    exec {lock}>&-
}
