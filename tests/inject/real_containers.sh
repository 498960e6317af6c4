# shellcheck shell=bash
# Jobs of two ranks in real images, on the host's MPI. The host's launcher starts a container for
# each rank.
source "$(dirname "${BASH_SOURCE[0]}")/real.sh"
source "$(dirname "${BASH_SOURCE[0]}")/image.sh"
source "$WEFT_SOURCE/tests/install/user.sh"
source "$WEFT_SOURCE/tests/install/debian.sh"

export WEFT_SCRATCH=/var/tmp
host=/usr/lib/x86_64-linux-gnu
over_ofi=(mpirun.openmpi -n 2 --mca pml cm --mca mtl ofi --mca mtl_ofi_provider_include 'tcp;ofi_rxm')

# conda_image GLIBC NAME SPEC...: that glibc, and conda-forge's MPI in /opt/conda.
conda_image() {
    need_isolation
    conda_glibc "$1"
    conda "${@:2}"
    image_with_glibc "$sysroot/lib64"
    mkdir -p image/opt/conda
    cp -a "$prefix/lib" image/opt/conda
    rpath=/opt/conda/lib
    add_ranks
}

add_ranks() {
    build_ranks
    mv ranks image/usr/bin
    grep ^root: /etc/passwd >image/etc/passwd
}

plan_ranks() { expect 0 weft inject plan --root image --app ranks "$@"; }

# job_in_image LAUNCHER...: the launcher's session folder must have one path inside and outside.
job_in_image() {
    rm -f maps.?
    TMPDIR=$PWD expect 0 isolated "$@" "${container[@]}" /usr/bin/ranks
    contains out "rank 0 of 2, sum 3"
    contains out "rank 1 of 2, sum 3"
}

# maps_have_hosts FILE...: a mounted file has the image's path in a map, but the host's inode.
maps_have_hosts() {
    local file maps
    for file; do for maps in maps.0 maps.1; do
        contains "$maps" " $(stat -Lc '%Hd %Ld %i' "$file" | xargs printf '%02x:%02x %d') "
    done; done
}

runs_on_hosts_open_mpi() {
    job_in_image "${over_ofi[@]}"
    maps_have_hosts $host/{libmpi.so.40,libfabric.so.1,openmpi/lib/openmpi3/mca_mtl_ofi.so}
}

under_bubblewrap() {
    need_bubblewrap
    plan_ranks --apptainer "$@"
    bubblewrap_for "$(cat out)"
    container+=(--bind "$PWD" "$PWD")
}

# plugins_bind SOURCE...: the image's real loader binds every plugin that the plan says will load.
plugins_bind() {
    local plugin plugins
    plan_ranks --json "$@"
    # A driver of libibverbs may be a link to a library that is loaded already, by another path.
    mapfile -t plugins < <(jq -r --arg drivers $host/libibverbs '.. | objects | select(.loads) |
        if .name | test("-rdmav") then "\($drivers)/\(.name)" else .path end' out)
    ((${#plugins[@]} > 0)) || fail "the plan has no plugin"
    for plugin in "${plugins[@]}"; do
        expect 0 "${container[@]}" --setenv LD_PRELOAD "$plugin" --setenv LD_WARN 1 \
            --setenv LD_BIND_NOW 1 --setenv LD_TRACE_LOADED_OBJECTS 1 /usr/bin/ranks
        ! grep -E 'not found|undefined|ERROR' out err || fail "$plugin does not load"
    done
}

test_open_mpi_under_bubblewrap() {
    conda_image 2.39 openmpi-4 openmpi=4.1.6
    under_bubblewrap $host/libmpi.so.40
    runs_on_hosts_open_mpi
    plugins_bind $host/libmpi.so.40
}

test_intel_mpi_under_bubblewrap() {
    conda_image 2.39 mpich-4 mpich=4.3.2
    conda impi mpi4py impi_rt
    under_bubblewrap "$prefix"
    I_MPI_ROOT=$prefix FI_PROVIDER=tcp FI_PROVIDER_PATH=$prefix/lib \
        job_in_image "$prefix/bin/mpiexec" -n 2
    maps_have_hosts "$prefix"/lib/{libmpi.so.12,libfabric.so.1,libtcp-fi.so}
}

test_mpich_of_another_name_under_bubblewrap() {
    conda_image 2.39 mpich-4 mpich=4.3.2
    under_bubblewrap $host/libmpich.so.12
    job_in_image mpiexec.mpich -n 2
    maps_have_hosts $host/{libmpich.so.12,libucp.so.0,ucx/libuct_cma.so.0}
}

test_an_image_with_the_hosts_own_layout_under_bubblewrap() {
    need_isolation
    conda_glibc 2.28
    conda openmpi-4 openmpi=4.1.6
    make_root image --variant=extract --include=base-files,libopenmpi3
    loader=$(patchelf --print-interpreter /bin/sh) rpath=/nowhere
    add_ranks
    under_bubblewrap $host/libmpi.so.40
    runs_on_hosts_open_mpi
}

test_an_image_with_an_older_glibc_is_refused() {
    conda_image 2.28 openmpi-4 openmpi=4.1.6
    expect 1 weft inject plan --json --root image --app ranks $host/libmpi.so.40
    finds error glibc "it needs glibc 2.34, and that is glibc 2.28"
}

# Both runtimes are first tried with no mounts, since many sandboxes refuse them.
test_open_mpi_under_apptainer() {
    conda_image 2.39 openmpi-4 openmpi=4.1.6
    conda apptainer apptainer
    mkdir image/bin && cp -L /bin/sh image/bin
    container=(env "PATH=$prefix/bin:$PATH" apptainer exec --bind "$PWD" --pwd "$PWD" image)
    "${container[@]}" /bin/sh -c : 2>err || skip "Apptainer does not run here: $(tail -n 2 err | xargs)"
    plan_ranks --apptainer $host/libmpi.so.40
    APPTAINER_BIND=$(cat out) runs_on_hosts_open_mpi
}

test_open_mpi_under_podman() {
    need podman
    conda_image 2.39 openmpi-4 openmpi=4.1.6
    mkdir image/bin && cp -L /bin/sh image/bin
    local run=(podman --root "$PWD/podman" --runroot "$PWD/podman-run" run --rm --network host
        --ipc host --pid host --env-host --volume "$PWD:$PWD" --workdir "$PWD")
    at_exit umount -q "$PWD/podman/overlay"
    isolated "${run[@]}" --rootfs "$PWD/image:O" /bin/sh -c : 2>err ||
        skip "Podman does not run here: $(tail -n 1 err)"
    plan_ranks --cdi "test$$" $host/libmpi.so.40
    install -D out "/var/run/cdi/weft-test$$.json"
    at_exit rm "/var/run/cdi/weft-test$$.json"
    container=("${run[@]}" --device "weft/host=test$$" --rootfs "$PWD/image:O")
    runs_on_hosts_open_mpi
}

run_case "$@"
