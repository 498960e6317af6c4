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

# A program, a flow and a configuration of the old release must all work on the new one.
test_upgrade() {
    [ -d /old-debs ] || fail "this installs packages, so it runs only in the root that packages.sh makes"
    install /old-debs/{libweft1,libweft-dev,weft}_*.deb gcc libc6-dev
    expect 0 weft --version
    contains out 0.1.0
    printf '%s\n' '#include <mxl/mxl.h>' 'int main(void) { return !mxlCreateInstance("a", ""); }' >old.c
    quietly gcc old.c -o old -lmxl
    mkdir -p /etc/weft
    echo '{"serve": [{"domain": "a"}]}' >/etc/weft/weft.json
    weft play a --size 96x8 &
    eventually compgen -G 'a/*.mxl-flow'

    install /debs/{libweft1,libweft-dev,weft}_*.deb
    [ "$(dpkg-query -Wf '${Version}\n' weft libweft1 libweft-dev | sort -u)" = \
        "$(dpkg-deb --field /debs/weft_*.deb Version)" ] || fail "$(dpkg-query -W '*weft*')"
    [ -z "$(dpkg --verify weft libweft1 libweft-dev)" ] || fail "$(dpkg --verify)"
    ./old
    expect 0 weft serve --check --config /etc/weft/weft.json
    expect 0 weft record a "$(basename a/*.mxl-flow .mxl-flow)" --count 5 --output copy
    unprivileged weft demo --seconds 2
    kill $!
}

run_case "$@"
