# shellcheck shell=bash
# Makes a container's image in the folder `image`, and runs programs in it under bubblewrap.

# image_with_glibc FOLDER: it has only that folder's glibc, where that glibc's loader expects it.
image_with_glibc() {
    local name
    libdir=$(LC_ALL=C grep -azm1 -E '^/lib[a-z0-9_/-]*/$' "$1"/ld-linux-*.so.? | tr -d '\0')
    libdir=${libdir%/}
    loader=$(patchelf --print-interpreter /bin/sh)
    mkdir -p image/{dev,proc,sys,tmp,etc,usr/bin} "image$libdir" "image${loader%/*}"
    for name in c.so.6 m.so.6 pthread.so.0 dl.so.2 rt.so.1 util.so.1 resolv.so.2; do
        cp "$1/lib$name" "image$libdir"
    done
    # As in Debian, the loader's usual name is an absolute link.
    cp "$1"/ld-linux-*.so.? "image$libdir/ld-image.so"
    ln -s "$libdir/ld-image.so" "image$loader"
}

# Needs toys.sh. The image's /usr/bin/app prints whose MPI and whose libfabric it has. Its own are
# in /opt/lib.
toy_image() {
    need patchelf jq
    image_with_glibc "$(dirname "$(realpath "$(gcc -print-file-name=libc.so.6)")")"
    cp -R "$WEFT_BUILD"/test/inject-toys/host .
    mkdir image/opt
    cp -R "$WEFT_BUILD"/test/inject-toys/stack/lib image/opt
    patchelf --force-rpath --set-rpath /opt/lib image/opt/lib/libmpi.so.40
    image_program "MPI_who MPI_fabric" -Wl,--disable-new-dtags,-rpath,/opt/lib
}

image_program() { program image/usr/bin/app "$1" image/opt/lib/libmpi.so.40 "${@:2}"; }

# bubblewrap_for BINDS: sets the array $container to a command that runs another in the image, with
# the mounts of that bind list of Apptainer's. The scratch folder is its /tmp.
bubblewrap_for() {
    local source target
    container=(bwrap --overlay-src "$PWD/image" --tmp-overlay / --dev-bind /dev /dev
        --bind /proc /proc --ro-bind /sys /sys --bind "$PWD" /tmp --chdir /tmp)
    while IFS=: read -rd , source target _; do
        [ -z "$target" ] || container+=(--ro-bind "$source" "$target")
    done <<<"$1,"
}

need_bubblewrap() {
    need bwrap
    mkdir -p empty
    bwrap --dev-bind / / --overlay-src empty --tmp-overlay "$PWD/empty" true 2>err ||
        skip "bubblewrap cannot mount an overlay here: $(cat err)"
}
