#!/usr/bin/env bash
# What packages.sh does inside its root, which has the packages in /debs and no compiler at first.
source "$(dirname "$0")/user.sh"

install() { quietly apt-get install -y --no-install-recommends "$@"; }

# Together these commands load every library that Weft opens at run time.
check_what_is_loaded() {
    quietly weft probe --local -p tcp -d lo -t rdm --require send --timeout 30
    mkdir domain
    weft serve domain --listen 127.0.0.1:0 >url &
    eventually test -s url
    quietly weft status "$(cat url)"
    kill $!
    wait $!
}

test_packages() {
    [ -d /debs ] || fail "this installs packages, so it runs only in the root that packages.sh makes"
    install /debs/libweft1_*.deb /debs/weft_*.deb
    unprivileged weft demo --seconds 2
    check_what_is_loaded

    install /debs/libweft-dev_*.deb gcc libc6-dev pkgconf cmake ninja-build patchelf
    use_prefix /usr
    [ "$(pkg-config --cflags --libs libmxl-fabrics | xargs)" = "-lmxl-fabrics -lmxl" ] ||
        fail "pkg-config names the system's own folders"
    check_helpers
    use_examples_both_ways

    quietly apt-get purge -y weft libweft-dev libweft1
    ! find /usr /etc -name '*weft*' -o -name '*mxl*' | grep . || fail "purging left these"
}

run_case "$@"
