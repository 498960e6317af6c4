# shellcheck shell=bash
# Plans for small images, whose mounts are then tried under bubblewrap.
source "$(dirname "${BASH_SOURCE[0]}")/toys.sh"
source "$(dirname "${BASH_SOURCE[0]}")/image.sh"

# Outside /dev, which a container takes from the host.
export WEFT_SCRATCH=/var/tmp

# plan_image STATUS ARGUMENT...
plan_image() { expect "$1" weft inject plan --json --root image --app /usr/bin/app "${@:2}"; }

# mounts SOURCE TARGET: the plan in `out` has that mount.
mounts() { contains out "{\"source\":\"$PWD/$1\",\"target\":\"$2\"}"; }

in_container() { "${container[@]}" /usr/bin/app; }

# container_prints WORD...: with the mounts of the plan in `out`.
container_prints() {
    need_bubblewrap
    bubblewrap_for "$(jq -r .container.apptainer_bind out)"
    prints in_container "$@"
}

test_the_hosts_libraries_go_over_the_images_and_nothing_is_written() {
    toy_image
    snapshot image host >before
    plan_image 0 host
    finds_nothing
    mounts host/lib/libmpi.so.40 /opt/lib/libmpi.so.40
    holds out ".programs[0].loader == \"$PWD/image$loader\""
    container_prints host host
    plan_image 0 host/lib/libfabric.so.1
    container_prints stack host
    snapshot image host | cmp before -
}

test_a_program_is_named_from_inside_from_outside_or_by_its_name() {
    local app
    toy_image
    ln -s image alias
    for app in /usr/bin/app app alias/usr/bin/app "$PWD/image/usr/bin/app"; do
        expect 0 weft inject plan --json --root alias --app "$app" host
        holds out ".programs[0].path == \"$PWD/image/usr/bin/app\""
    done
    expect 1 weft inject plan --json --root image --app /bin/sh host
    finds error bad-file "$PWD/image/bin/sh cannot be opened"
}

test_links_in_an_image_stay_in_it() {
    toy_image
    # Followed by the kernel, each of these would lead to the host's library.
    mkdir -p "image$PWD/host" image/host
    mv image/opt/lib "image$PWD/host"
    ln -s "$PWD/host/lib" image/opt/lib
    mkdir image/host/lib
    mv "image$PWD/host/lib/libfabric.so.1" image/host/lib
    ln -s "$(realpath --relative-to "image$PWD/host/lib" host/lib/libfabric.so.1)" "image$PWD/host/lib"
    plan_image 0 host/lib/libfabric.so.1
    comes_from libmpi.so.40 stack
    mounts host/lib/libfabric.so.1 /host/lib/libfabric.so.1
    container_prints stack host

    ln -sfn /opt/lib image/opt/lib
    plan_image 1 host/lib/libfabric.so.1
    finds error missing "needs libmpi.so.40"
    ln -s libmpi.so.40 "image$libdir/libmpi.so.40"
    plan_image 1 host
    finds error in-the-way "leads into a loop of links"
}

test_the_images_cache_is_read_and_the_hosts_is_not() {
    toy_image
    [ "$(id -u)" = 0 ] || skip "only root can run ldconfig for an image"
    image_program "MPI_who MPI_fabric"
    echo /opt/lib >image/etc/ld.so.conf
    ldconfig -r image
    plan_image 0 host
    mounts host/lib/libmpi.so.40 /opt/lib/libmpi.so.40
    container_prints host host

    image_program MPI_who -Wl,-rpath,/opt/lib -ljansson
    plan_image 1 host
    finds error missing "needs libjansson.so.4"

    rm image/etc/ld.so.cache
    mkfifo image/etc/ld.so.{cache,preload}
    plan_image 1 host
}

test_a_copy_that_only_a_variable_leads_to_is_named() {
    toy_image
    image_program "MPI_who MPI_fabric"
    plan_image 0 host
    finds warning other-copy "in /opt/lib, which stay"
    plan_image 0 --library-path /usr/local/lib:/opt/lib host
    finds_nothing
    need_bubblewrap
    bubblewrap_for "$(jq -r .container.apptainer_bind out)"
    container+=(--setenv LD_LIBRARY_PATH /opt/lib)
    prints in_container host host
}

test_an_image_without_an_mpi_gets_the_hosts() {
    toy_image
    rm -r image/opt/lib
    plan_image 0 host
    mounts host/lib/libmpi.so.40 "$libdir/libmpi.so.40"
    container_prints host host
}

test_plugins_what_they_need_and_configuration_keep_the_hosts_paths() {
    toy_image
    library host/lib/libdriver.so.1 "$(says driver driven)"
    module host/lib/real-plugin.so "$(passes plugin driver)" host/lib/libdriver.so.1
    mkdir -p host/lib/libfabric host/etc "image$PWD/host/lib/libfabric"
    ln -s ../real-plugin.so host/lib/libfabric/libtoy-fi.so
    touch host/etc/libfabric.conf
    ln -s libstale.so "image$PWD/host/lib/libfabric/libtoy-fi.so"
    library host/lib/libfabric.so.1 "$(opens fi_who host/lib/libfabric/libtoy-fi.so)" \
        "$(versions 'FABRIC_1.0 { *; };')"
    plan_image 0 host/lib/libfabric.so.1
    finds_nothing
    mounts host/etc/libfabric.conf "$PWD/host/etc/libfabric.conf"
    mounts host/lib/libfabric "$PWD/host/lib/libfabric"
    mounts host/lib/libfabric /opt/lib/libfabric
    container_prints stack driven
}

test_mounts_hide_no_more_of_the_image_than_they_must() {
    toy_image
    module host/lib/libfabric/libtoy-fi.so ""
    ln -s /usr host/lib/libfabric/elsewhere
    mkdir -p image/opt/lib/libfabric/bin
    plan_image 0 host/lib/libfabric.so.1
    holds out "[.container.mounts[].target] | sort ==
        ([\"/opt/lib/libfabric.so.1\", \"$PWD/host/lib/libfabric\"] | sort)"

    mkdir -p "image$PWD/host/lib/libfabric"
    mv image/usr/bin/app "image$PWD/host/lib/libfabric"
    ln -s "$PWD/host/lib/libfabric/app" image/usr/bin
    plan_image 1 host/lib/libfabric.so.1
    finds error in-the-way "app would be hidden"
}

test_providers_that_lie_among_the_libraries_are_mounted_one_by_one() {
    toy_image
    library host/lib/libdriver.so.1 "$(says driver driven)"
    module host/lib/libtoy-fi.so "$(passes plugin driver)" host/lib/libdriver.so.1
    library host/lib/libfabric.so.1 "$(opens fi_who host/lib/libtoy-fi.so)" \
        "$(versions 'FABRIC_1.0 { *; };')"
    plan_image 0 host/lib/libfabric.so.1
    lacks out "\"source\":\"$PWD/host/lib\""
    container_prints stack driven
}

test_a_library_of_the_image_that_the_hosts_cannot_find_is_supplied() {
    toy_image
    library image/opt/lib/libhelp.so.1 "$(says help image) $(says more image)"
    library host/lib/libhelp.so.1 "$(says help host)"
    library host/lib/libfabric.so.1 "$(passes fi_who help)" host/lib/libhelp.so.1 \
        "$(versions 'FABRIC_1.0 { *; };')"
    plan_image 0 host/lib/libfabric.so.1
    container_prints stack image

    # A library with a RUNPATH does not search the program's RPATH.
    patchelf --set-rpath /nowhere host/lib/libfabric.so.1
    plan_image 0 host/lib/libfabric.so.1
    finds warning lost-symbols "libhelp.so.1 lacks 1"
    container_prints stack host
    plan_image 0 --from-stack libhelp.so.1 host/lib/libfabric.so.1
    finds warning pinned "only through a mount from $PWD/image"
    container_prints stack image
}

test_a_library_without_its_plugins_gives_way_to_the_hosts() {
    toy_image
    library image/opt/lib/libibverbs.so.1 "$(says ibv_who image)"
    library host/lib/libibverbs.so.1 "$(says ibv_who host)"
    module host/lib/libibverbs/libtoy-rdmav34.so ""
    library host/lib/libfabric.so.1 "$(passes fi_who ibv_who)" host/lib/libibverbs.so.1 \
        "$(versions 'FABRIC_1.0 { *; };')"
    plan_image 0 host/lib/libfabric.so.1
    container_prints stack host
    module image/opt/lib/libibverbs/libtoy-rdmav34.so ""
    plan_image 0 host/lib/libfabric.so.1
    container_prints stack image
}

test_two_copies_of_a_family_in_the_image_are_not_mixed() {
    toy_image
    library image/opt/lib/libibverbs.so.1 "$(says ibv_who conda)"
    library "image$libdir/libibverbs.so.1" "$(says ibv_who system)"
    library host/lib/libibverbs.so.1 "$(says ibv_who host)"
    library host/lib/libfabric.so.1 "$(passes fi_who ibv_who)" host/lib/libibverbs.so.1 \
        "$(versions 'FABRIC_1.0 { *; };')" "$(runpath nowhere)"
    plan_image 0 host/lib/libfabric.so.1
    container_prints stack host
}

test_a_library_that_needs_a_newer_glibc_is_refused_with_both_versions() {
    local release
    toy_image
    release=$(getconf GNU_LIBC_VERSION)
    library future/libc.so.6 "$(says older x) $(says newer x)" \
        "$(versions 'GLIBC_2.99 { older; }; GLIBC_2.100 { newer; };')"
    library host/lib/libfabric.so.1 "$(passes fi_who newer) $(passes other older)" future/libc.so.6 \
        "$(versions 'FABRIC_1.0 { *; };')"
    plan_image 1 host
    finds error glibc "it needs glibc 2.100, and that is $release"
    holds out '.container == null'
    expect 1 weft inject plan --root image --app app --apptainer host
    [ ! -s out ] || fail "a plan that is refused gives a bind list: $(cat out)"

    # The program does not load this one, which matters once it covers a copy in the image.
    library host/lib/libfabric.so.1 "$(says fi_who host)" "$(versions 'FABRIC_1.0 { *; };')"
    library host/lib/libmpi_cxx.so.40 "$(passes cxx newer)" future/libc.so.6
    plan_image 0 host
    library image/opt/lib/libmpi_cxx.so.40 "$(says cxx image)"
    plan_image 1 host
    finds error glibc "cannot replace the image's copy"
}

# The nodes are stand-ins, which have the numbers of /dev/null.
test_both_forms_have_each_mount_and_device() {
    toy_image
    cat >with-devices <<'END'
mount -t tmpfs none /dev && mkdir /dev/infiniband /dev/infiniband/by-path &&
    mknod /dev/infiniband/uverbs0 c 1 3 && mknod /dev/cxi0 c 1 3 && mknod /dev/sda c 1 3 && exec "$@"
END
    unshare --mount sh with-devices true || skip "cannot make device nodes"
    local plan=(unshare --mount sh with-devices weft inject plan --root image --app app
        host/lib/libfabric.so.1) source=$PWD/host/lib/libfabric.so.1
    expect 0 "${plan[@]}" --apptainer
    [ "$(cat out)" = "$source:/opt/lib/libfabric.so.1:ro,/dev/infiniband/uverbs0,/dev/cxi0" ] ||
        fail "the bind list is $(cat out)"
    expect 0 "${plan[@]}" --cdi my-app
    holds out '. == {cdiVersion: "0.3.0", kind: "weft/host", devices: [{name: "my-app",
        containerEdits: {
            mounts: [{hostPath: "'"$source"'", containerPath: "/opt/lib/libfabric.so.1",
                options: ["bind", "ro", "nosuid", "nodev"]}],
            deviceNodes: [{path: "/dev/infiniband/uverbs0", permissions: "rw"},
                {path: "/dev/cxi0", permissions: "rw"}]}}]}'
    expect 0 "${plan[@]}"
    contains out "from $source"
    contains out "  /dev/cxi0"
}

test_what_is_no_image_or_cannot_be_mounted_is_refused() {
    toy_image
    touch image.sif
    refuses 1 "apptainer build --sandbox" inject plan --root image.sif --app app host
    refuses 1 "does not exist" inject plan --root absent --app app host
    refuses 1 "the host's own root" inject plan --root / --app app host
    refuses 1 "is in the image" inject plan --root image --app app image/opt
    cp -R host a,b
    refuses 1 "a list of mounts cannot hold" inject plan --root image --app app a,b
    mkdir -p host/etc "image$PWD/host/etc/libfabric.conf"
    touch host/etc/libfabric.conf
    refuses 1 "only one of them is a directory" inject plan --root image --app app host
    rm "image$libdir/ld-image.so"
    refuses 1 "dangling link" inject plan --root image --app app host

    refuses 2 "only plan takes --root" inject apply --root image --app app host
    refuses 2 "need --root" inject plan --apptainer --app app host
    refuses 2 "takes no --into" inject plan --root image --into x --app app host
    refuses 2 "starts with a letter" inject plan --root image --cdi 'a b' --app app host
}

test_a_loader_that_the_program_does_not_start_with_is_refused() {
    toy_mpi
    cp "$loader" other.so
    apply 1 --loader other.so host
    finds error no-loader "starts with $loader, not with $PWD/other.so"
    prints ./app stack stack
    ln -s "$loader" same.so
    apply 0 --loader same.so host
}

run_case "$@"
