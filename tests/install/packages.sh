#!/usr/bin/env bash
# The Debian packages, in a new root that has nothing but what they ask for.
source "$(dirname "$0")/user.sh"
source "$(dirname "$0")/debian.sh"

test_they_install_work_and_purge() {
    local inside='env -i PATH=/usr/sbin:/usr/bin bash /source/tests/install/in-root.sh packages'
    need lintian
    [ "$(id -u)" = 0 ] || skip "making a root takes root"
    quietly "$WEFT_SOURCE/scripts/package" debs

    mkdir -p source/build/test
    cp -R "$WEFT_SOURCE/tests" source
    cp -R "$WEFT_BUILD/test/inject-toys" source/build/test
    make_root /dev/null --variant=apt --format=null --customize-hook='copy-in debs source /' \
        --customize-hook="chroot \"\$1\" $inside"
    lintian --allow-root --fail-on error debs/{weft,libweft1,libweft-dev}_*.deb
}

run_case "$@"
