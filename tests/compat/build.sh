#!/usr/bin/env bash
# The fixture that builds release 0.1.0, before any test that needs it.
source "$(dirname "$0")/../support/test.sh"
source "$(dirname "$0")/release.sh"

test_the_release_builds_and_loads_its_own_libraries() {
    need_release
    expect 0 "$release/bin/weft" --version
    contains out 0.1.0
    expect 0 ldd "$release/bin/weft"
    contains out "libmxl.so.1 => $release/"
    contains out "libmxl-fabrics.so.1 => $release/"
}

run_case "$@"
