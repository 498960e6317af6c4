# shellcheck shell=bash
# conda-forge's environments as they are, activated by micromamba, on Debian's libfabric and MPI.
source "$(dirname "${BASH_SOURCE[0]}")/real.sh"

host=/usr/lib/x86_64-linux-gnu
ofi=(--mca pml cm --mca mtl ofi --mca mtl_ofi_provider_include tcp)
export PYTHONDONTWRITEBYTECODE=1 UCX_TLS=self,sm

listing() { find "$prefix" -name __pycache__ -prune -o -printf '%p %y %m %l\n' | sort; }

# environment NAME SPEC...: sets $prefix, which no other case changes until this one ends.
environment() {
    need_isolation
    conda "$@"
    exec 8>"$prefix.lock"
    flock 8
    weft inject undo "$prefix" 2>/dev/null || true # after a run that was killed
    at_exit weft inject undo "$prefix"
    listing >before
    cat >ranks.py <<'END'
from pathlib import Path
from socket import gethostname
from mpi4py import MPI
world = MPI.COMM_WORLD
print(f"rank {world.rank} of {world.size}, sum {world.allreduce(world.rank + 1)}\n", end="")
Path(f"node.{world.rank}").write_text(gethostname())
Path(f"maps.{world.rank}").write_text(Path("/proc/self/maps").read_text())
END
}

network=isolated

activated() {
    # shellcheck disable=SC2016 # for that shell
    $network bash -c 'eval "$(micromamba shell hook -s bash)" && micromamba activate "$0" &&
        exec "$@"' "$prefix" "$@"
}

apply() { expect "$1" activated weft inject apply --json --env "$prefix" "${@:2}"; }

opened() { holds out ".jobs[0].opened == [{library: \"$1\", names: $2, ranks: [0, 1]}]"; }

# runs_mpi4py LAUNCHER...
runs_mpi4py() {
    rm -f maps.?
    expect 0 activated "$@" python ranks.py
    contains out "rank 0 of 2, sum 3"
    contains out "rank 1 of 2, sum 3"
    [ $network != on_two_nodes ] || contains node.1 second
}

is_undone() {
    expect 0 weft inject check "$prefix"
    expect 0 weft inject undo "$prefix"
    listing | diff before -
}

# mpi4py_on_open_mpi LAUNCHER...
mpi4py_on_open_mpi() {
    environment mpi4py-openmpi-5 mpi4py openmpi=5.0.8
    apply 0 --require-use --verify "$*" $host/libfabric.so.1
    opened libfabric '["tcp;ofi_rxm"]'
    runs_mpi4py "$@"
    maps_have $host/libfabric.so.1 "$prefix/lib/libmpi.so.40"
    maps_lack "$prefix/lib/libfabric.so.1"

    apply 0 --require-use --verify "$*" $host/lib{mpi.so.40,fabric.so.1}
    opened libfabric '["tcp;ofi_rxm"]'
    runs_mpi4py "$@" -x UCX_TLS
    maps_have $host/lib{mpi.so.40,fabric.so.1}
    maps_lack "$prefix"/lib/lib{mpi.so.40,fabric.so.1}
    is_undone
}

test_mpi4py_on_open_mpi_5() { mpi4py_on_open_mpi mpirun -n 2 "${ofi[@]}"; }

# on_two_nodes COMMAND...: runs it on 10.0.0.1. ./rsh stands in for ssh to 10.0.0.2, which is another
# network namespace with another host name, and passes on no variable.
on_two_nodes() {
    cat >rsh <<'END'
#!/bin/sh
while [ "${1#-}" != "$1" ]; do shift; done
shift
exec ip netns exec second unshare --uts env -i PATH=/usr/bin:/bin HOME="$HOME" \
    sh -c "hostname second && $*"
END
    chmod +x rsh
    isolated unshare --mount sh -ec 'mount -t tmpfs none /run
        ip netns add second
        ip link add eth0 type veth peer name eth0 netns second
        ip address add 10.0.0.1/24 dev eth0 && ip link set eth0 up
        ip -n second address add 10.0.0.2/24 dev eth0
        ip -n second link set eth0 up && ip -n second link set lo up
        # libfabric passes over an interface until the kernel has noted its carrier, and takes lo.
        until ip link show eth0 | grep -q "state UP" &&
            ip -n second link show eth0 | grep -q "state UP"; do sleep 0.1; done
        exec "$@"' - "$@"
}

test_open_mpi_takes_it_to_another_node() {
    network=on_two_nodes
    export OMPI_MCA_plm_rsh_agent=$PWD/rsh PRTE_MCA_plm_ssh_agent=$PWD/rsh
    local launcher=(mpirun -n 2 --host "10.0.0.1,10.0.0.2" --map-by node "${ofi[@]}")
    mpi4py_on_open_mpi "${launcher[@]}"

    apply 0 $host/libfabric.so.1
    expect 1 activated weft inject check --json "$prefix" --verify \
        "env -u PMIX_MCA_pmdl_ompi_include_envars ${launcher[*]}"
    finds error verify "rank 1 did not inherit LD_AUDIT"
}

test_mpi4py_on_mpich_5_and_two_nodes() {
    network=on_two_nodes
    environment mpi4py-mpich-5 mpi4py mpich=5.0.2
    export UCX_TLS=self,tcp MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp
    local launcher=(mpiexec -n 2 -launcher rsh -launcher-exec "$PWD/rsh" -localhost 10.0.0.1
        -hosts "10.0.0.1,10.0.0.2")
    apply 0 --require-use --verify "${launcher[*]}" $host/libfabric.so.1
    opened libfabric '["tcp;ofi_rxm"]'
    runs_mpi4py "${launcher[@]}"
    maps_have $host/libfabric.so.1 "$prefix/lib/libmpi.so.12"
    maps_lack "$prefix/lib/libfabric.so.1"

    network=isolated
    export UCX_TLS=self,posix
    unset MPIR_CVAR_CH4_NETMOD
    apply 0 --require-use --verify "mpiexec -n 2" $host/libmpich.so.12
    opened UCX '["self", "posix"]'
    holds out '[.findings[].code] == ["lost-symbols", "replaces"]'
    runs_mpi4py mpiexec -n 2
    maps_have $host/lib{mpich.so.12,ucp.so.0}
    maps_lack "$prefix"/lib/lib{mpi.so.12,ucp.so.0}
    is_undone
}

test_mpi4py_under_srun() {
    start_slurm MpiDefault=pmi2
    network="env"
    environment mpi4py-mpich-5 mpi4py mpich=5.0.2
    export MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp
    local launcher=(srun -n 2)
    MPIR_CVAR_CH4_NETMOD=ucx apply 1 --require-use --verify "${launcher[*]}" $host/libfabric.so.1
    contains out "such as with MPIR_CVAR_CH4_NETMOD=ofi"
    apply 0 --require-use --verify "${launcher[*]}" $host/libfabric.so.1
    runs_mpi4py "${launcher[@]}"
    maps_have $host/libfabric.so.1
    maps_lack "$prefix/lib/libfabric.so.1"

    expect 1 weft inject check --json "$prefix" --verify "${launcher[*]} --export=NONE"
    finds error verify "did not inherit LD_AUDIT"
    is_undone
}

# conda's external builds of MPICH are empty packages. This is one that has had its MPICH removed.
test_mpi4py_with_no_mpi_of_its_own() {
    environment mpi4py-no-mpi mpi4py mpich=5.0.2
    if [ -e "$prefix/lib/libmpi.so.12" ]; then
        expect 0 micromamba remove -y -p "$prefix" --force mpich
        listing >before
    fi
    expect 1 activated python ranks.py
    apply 0 --verify "mpiexec.hydra -n 2" $host/libmpich.so.12
    runs_mpi4py mpiexec.hydra -n 2
    maps_have $host/libmpich.so.12
    is_undone
}

test_mpi4py_on_intel_mpi() {
    environment impi mpi4py impi_rt
    export FI_PROVIDER=tcp I_MPI_FABRICS=ofi
    apply 0 --require-use --verify "mpirun -n 2" $host/libfabric.so.1
    opened libfabric '["tcp;ofi_rxm"]'
    runs_mpi4py mpirun -n 2
    maps_have $host/libfabric.so.1 "$prefix/lib/libmpi.so.12"
    maps_lack "$prefix"/lib/lib{fabric.so.1,tcp-fi.so}

    expect 0 weft inject plan --json --app "$prefix/bin/IMB-P2P" $host/libfabric.so.1
    finds warning stack-plugin "libefa-fi.so"
    is_undone
}

test_the_standard_abi_of_intel_mpi_is_given_mpichs() {
    conda mpi4py-mpich-5 mpi4py mpich=5.0.2
    local mpich=$prefix
    environment impi mpi4py impi_rt
    echo 'int MPI_Init(int *, char ***); int main(void) { return MPI_Init(0, 0); }' >main.c
    gcc main.c -o main "$prefix/lib/libmpi_abi.so.1" -Wl,--allow-shlib-undefined,-rpath,"$prefix/lib"
    expect 0 isolated weft inject apply --json --env "$prefix" --app ./main \
        --verify "$mpich/bin/mpiexec -n 2" "$mpich"
    comes_from libmpi_abi.so.1 host
    holds out '.jobs[0].ranks == 2'
    is_undone
}

runs_lammps() {
    cat >melt.in <<'END'
lattice fcc 0.8442
region box block 0 6 0 6 0 6
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 3.0 87287
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0
fix 1 all nve
run 50
python save here """
def save():
    import os, shutil
    shutil.copyfile("/proc/self/maps", "maps." + os.environ["OMPI_COMM_WORLD_RANK"])
"""
python save invoke
END
    rm -f maps.?
    expect 0 activated mpirun -n 2 "${ofi[@]}" lmp -in melt.in
    contains out "on 2 procs for 50 steps with 864 atoms"
}

test_lammps() {
    environment lammps-openmpi 'lammps=*=cpu*openmpi*'
    local lammps=(--app lmp --require-use --verify)
    apply 1 "${lammps[@]}" "mpirun -n 2 --mca pml ob1 --mca btl self,tcp \
        --mca btl_tcp_if_include lo" $host/libfabric.so.1
    finds error verify "did not use libfabric.so.1"
    apply 0 "${lammps[@]}" "mpirun -n 2 ${ofi[*]}" $host/libfabric.so.1
    runs_lammps
    maps_have $host/libfabric.so.1 "$prefix/lib/libmpi.so.40"
    maps_lack "$prefix/lib/libfabric.so.1"

    apply 0 "${lammps[@]}" "mpirun -n 2 ${ofi[*]}" $host/lib{mpi.so.40,fabric.so.1}
    runs_lammps
    maps_have $host/lib{mpi.so.40,fabric.so.1}
    maps_lack "$prefix"/lib/lib{mpi.so.40,fabric.so.1}

    expect 0 weft inject plan --json --app "$prefix/bin/lmp" $host/libmpi.so.40
    holds out '[.findings[] | select(.level == "warning").code] == ["launcher", "lost-symbols"]'
    is_undone
}

run_case "$@"
