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

    # A picture of two black pixels.
    printf 'YUV4MPEG2 W2 H1 F25:1 Ip Cmono\nFRAME\n\0\0' >clip
    ! dpkg-query -W 'libavcodec*' 2>/dev/null | grep -P '\t.' || fail "weft brought FFmpeg with it"
    refuses 1 "Install the package weft-ffmpeg" play clips clip
    install /debs/weft-ffmpeg_*.deb
    expect 0 weft play clips clip

    install /debs/libweft-dev_*.deb gcc libc6-dev pkgconf cmake ninja-build patchelf
    use_prefix /usr
    [ "$(pkg-config --cflags --libs libmxl-fabrics | xargs)" = "-lmxl-fabrics -lmxl" ] ||
        fail "pkg-config names the system's own folders"
    check_helpers
    use_examples_both_ways

    quietly apt-get purge -y weft-ffmpeg weft libweft-dev libweft1
    ! find /usr /etc -name '*weft*' -o -name '*mxl*' | grep . || fail "purging left these"
}

run_case "$@"
