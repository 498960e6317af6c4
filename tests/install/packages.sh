#!/usr/bin/env bash
# Tests the Debian packages in new root file systems that hold only their dependencies.
source "$(dirname "$0")/user.sh"
source "$(dirname "$0")/debian.sh"
source "$(dirname "$0")/../compat/release.sh"

# Puts the packages and the tests in this folder, for a root to copy. CTest has built the packages.
gather() {
    [ "$(id -u)" = 0 ] || skip "making a root takes root"
    cp -R "$WEFT_BUILD/test/debs" .
    mkdir -p source/build/test
    cp -R "$WEFT_SOURCE/tests" source
    cp -R "$WEFT_BUILD/test/inject-toys" source/build/test
}

test_they_install_work_and_purge() {
    local inside='env -i PATH=/usr/sbin:/usr/bin bash /source/tests/install/in-root.sh packages'
    gather
    make_root /dev/null --variant=apt --format=null --customize-hook='copy-in debs source /' \
        --customize-hook="chroot \"\$1\" $inside"
}

test_they_upgrade_those_of_release_0_1_0() {
    local inside='env -i PATH=/usr/sbin:/usr/bin bash /source/tests/install/in-root.sh upgrade'
    gather
    mkdir release
    git -C "$WEFT_SOURCE" archive "$release_commit" | tar -x -C release ||
        skip "the source has no git history with release 0.1.0"
    quietly release/scripts/package old-debs
    make_root /dev/null --variant=apt --format=null \
        --customize-hook='copy-in debs old-debs source /' --customize-hook="chroot \"\$1\" $inside"
}

test_lintian_has_no_complaint() {
    need lintian
    lintian --allow-root --fail-on error,warning "$WEFT_BUILD"/test/debs/{weft,weft-ffmpeg,libweft1,libweft-dev}_*.deb
}

# The guest has no network but its own loopback.
test_the_services_run_under_systemd() {
    local install='apt-get install -y --no-install-recommends /debs/libweft1_*.deb /debs/weft_*.deb'
    local run='systemd.run="/bin/bash /source/tests/install/in-guest.sh services"'
    need qemu-system-x86_64 mke2fs
    [ "$(uname -m)" = x86_64 ] || skip "the guest is x86-64"
    gather
    make_root guest --variant=apt --include=systemd-sysv,linux-image-cloud-amd64 \
        --customize-hook='copy-in debs source /' --customize-hook="chroot \"\$1\" sh -c '$install'"
    quietly mke2fs -t ext4 -d guest disk 2G

    timeout -k 5 1200 qemu-system-x86_64 -accel tcg,thread=single -icount shift=1 -cpu Nehalem \
        -m 1024 -nodefaults -nic none -display none -no-reboot -serial file:console \
        -drive file=disk,format=raw,if=virtio -kernel guest/vmlinuz -initrd guest/initrd.img \
        -append "root=/dev/vda rw console=ttyS0 quiet panic=-1 mitigations=off $run" </dev/null
    contains console "the services passed"
}

run_case "$@"
