#!/usr/bin/env bash
# The Debian packages, in a new root that has nothing but what they ask for.
source "$(dirname "$0")/user.sh"
source "$(dirname "$0")/debian.sh"

# This runs in the new root, where there is no compiler at first.
use_packages() {
    local libdir
    apt-get install -qq -y --no-install-recommends /debs/libweft1_*.deb /debs/weft_*.deb >/dev/null
    cd /tmp || exit
    setpriv --reuid=65534 --regid=65534 --clear-groups weft demo --seconds 2
    weft probe --local -p tcp -t rdm --require send --timeout 30
    libdir=$(dirname /usr/lib/*/libweft-shim.so)
    [ "$(weft run -- printenv LD_PRELOAD)" = "$libdir/libweft-shim.so" ]

    # These two load libmicrohttpd and libcurl.
    mkdir domain
    coproc weft serve domain --listen 127.0.0.1:0
    read -r url <&"${COPROC[0]}"
    weft status "$url"
    kill "$COPROC_PID"

    apt-get install -qq -y --no-install-recommends /debs/libweft-dev_*.deb \
        gcc libc6-dev pkgconf cmake ninja-build patchelf >/dev/null
    WEFT_BUILD=/build bash /weft/tests/install/packages.sh --in-root

    apt-get purge -qq -y weft libweft-dev libweft1 >/dev/null
    [ -z "$(find /usr /etc -name '*weft*' -o -name '*mxl*')" ]
}

test_they_install_work_and_purge() {
    need lintian
    [ "$(id -u)" = 0 ] || skip "making a root takes root"
    quietly "$WEFT_SOURCE/scripts/package" debs

    mkdir -p weft build/test
    cp -R "$WEFT_SOURCE/tests" weft
    cp -R "$WEFT_BUILD/test/inject-toys" build/test
    { declare -f use_packages && echo use_packages; } >script
    # shellcheck disable=SC2016 # mmdebstrap gives each hook the root as $1
    make_root /dev/null --variant=apt --format=null \
        --customize-hook='copy-in debs weft build script /' \
        --customize-hook='chroot "$1" env -i PATH=/usr/sbin:/usr/bin bash -ex /script'
    quietly lintian --allow-root --fail-on error debs/{weft,libweft1,libweft-dev}_*.deb
}

# The rest of what is done in the root, with this file's helpers.
in_root() {
    use_prefix /usr
    [ "$(pkg-config --cflags --libs libmxl-fabrics | xargs)" = "-lmxl-fabrics -lmxl" ] ||
        fail "pkg-config names the system's own folders"
    cd "$(mktemp -d)" || exit
    check_helpers
    use_examples_both_ways
}

if [ "${1:-}" = --in-root ]; then in_root; else run_case "$@"; fi
