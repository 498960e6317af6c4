# shellcheck shell=bash
# Debian's MPI, libfabric and UCX under conda-forge's stacks, in jobs of two ranks.
source "$(dirname "${BASH_SOURCE[0]}")/real.sh"

host=/usr/lib/x86_64-linux-gnu
ofi=(--mca pml cm --mca mtl ofi --mca mtl_ofi_provider_include tcp)

openmpi_4() { need_isolation && real_stack "${1:-2.39}" openmpi-4 openmpi=4.1.6; }
openmpi_5() { need_isolation && real_stack 2.39 openmpi-5 openmpi=5.0.8; }
mpich() { need_isolation && real_stack 2.39 mpich-4 mpich=4.3.2; }

apply() { expect "$1" isolated weft inject apply --json "${@:2}"; }

open_mpi_with_its_libfabric() {
    openmpi_4 && build_ranks
    local launcher=("$prefix/bin/mpirun" -n 2)
    runs_job "${launcher[@]}"
    maps_have "$prefix/lib/libmpi.so.40"

    apply 0 --app ./ranks --verify "${launcher[*]} ${ofi[*]}" "$@" \
        $host/libmpi.so.40 $host/libfabric.so.1
    [ "$(jq '.jobs[0].ranks' out)" = 2 ] || fail "no job of two: $(jq .jobs out)"
    runs_job "${launcher[@]}" "${ofi[@]}"
    maps_have $host/openmpi/lib/openmpi3/mca_mtl_ofi.so "$sysroot/lib64/libc.so.6" \
        "$prefix/lib/libz.so.1"
    maps_lack "$prefix/lib/libmpi.so.40" "$prefix/lib/libopen-pal.so.40" $host/libc.so.6
    expect 0 weft inject check "$into"
}

test_open_mpi_with_its_libfabric_as_stubs() {
    open_mpi_with_its_libfabric
    maps_have $host/libmpi.so.40 $host/libfabric.so.1 $host/libpmix.so.2

    expect 0 weft inject undo "$into"
    runs_job "$prefix/bin/mpirun" -n 2
    maps_have "$prefix/lib/libmpi.so.40"
}

test_open_mpi_with_its_libfabric_as_copies() {
    open_mpi_with_its_libfabric --mode copy
    maps_have "$into/libmpi.so.40" "$into/libfabric.so.1"
    maps_lack $host/libmpi.so.40 $host/libfabric.so.1
}

test_what_plugins_need_loads_on_demand_from_the_trusted_directory() {
    open_mpi_with_its_libfabric --trusted "$PWD/stack/compat/lib/override"
    maps_have $host/libfabric.so.1
    expect 0 env LD_TRACE_LOADED_OBJECTS=1 ./ranks
    contains out $host/libmpi.so.40
    lacks out libfabric
    lacks out libpmix
}

test_only_libfabric_under_open_mpi_5() {
    openmpi_5 && build_ranks
    local launcher=("$prefix/bin/mpirun" -n 2 "${ofi[@]}")
    apply 0 --app ./ranks --verify "${launcher[*]}" $host/libfabric.so.1
    runs_job "${launcher[@]}"
    maps_have $host/libfabric.so.1 "$prefix/lib/libmpi.so.40" "$prefix/lib/libibverbs.so.1"
    maps_lack "$prefix/lib/libfabric.so.1" $host/libibverbs.so.1
}

test_the_shim_under_open_mpi_5_and_its_own_libfabric() {
    openmpi_5 && build_ranks
    export XDG_RUNTIME_DIR=$PWD OMPI_MCA_mtl_ofi_provider_include='tcp;ofi_rxm'
    local launcher=("$prefix/bin/mpirun" -n 2 --mca pml cm --mca mtl ofi)
    apply 0 --app ./ranks --verify "${launcher[*]}" --shim
    runs_job "${launcher[@]}" -x LD_DEBUG=bindings -x LD_DEBUG_OUTPUT="$PWD/bound"
    maps_have "$into/.weft/current/lib/libweft-shim.so" "$prefix/lib/libfabric.so.1"
    grep -qE "file $prefix/lib/+libmpi.* to .*/libweft-shim.so .*\`fi_getinfo'" bound.* ||
        fail "Open MPI's fi_getinfo is not the shim's"
}

test_only_ucx() {
    need_isolation && real_stack 2.39 openmpi-4-ucx openmpi=4.1.6 ucx && build_ranks
    local launcher=("$prefix/bin/mpirun" -n 2 --mca pml ucx --mca pml_ucx_tls any
        --mca pml_ucx_devices any -x "UCX_TLS=self,sm")
    runs_job "${launcher[@]}"
    maps_have "$prefix/lib/libucp.so.0"

    apply 0 --app ./ranks --verify "${launcher[*]}" $host/libucp.so.0
    runs_job "${launcher[@]}"
    maps_have $host/libuc{p,t,s,m}.so.0 $host/ucx/libuct_cma.so.0 "$prefix/lib/libmpi.so.40"
    maps_lack "$prefix"/lib/libuc{p,t,s,m}.so.0
}

test_mpich_under_debians_name_for_it() {
    mpich && build_ranks
    export UCX_TLS=self,sm
    apply 0 --app ./ranks --verify "mpiexec.hydra -n 2" $host/libmpich.so.12
    runs_job mpiexec.hydra -n 2
    maps_have $host/libmpich.so.12 $host/libucp.so.0
    maps_lack "$prefix/lib/libmpi.so.12" "$prefix/lib/libucp.so.0"
}

test_try_gives_mpich_to_a_program_on_the_hosts_loader() {
    mpich
    loader=$(patchelf --print-interpreter /bin/sh) rpath=$prefix/lib build_ranks
    export UCX_TLS=self,sm
    runs_job weft inject try --app ./ranks $host/libmpich.so.12 -- mpiexec.hydra -n 2
    maps_have $host/libmpich.so.12 $host/libucp.so.0
    maps_lack "$prefix/lib/libmpi.so.12" "$prefix/lib/libucp.so.0"
}

test_a_fortran_program_that_needs_only_the_bindings() {
    need gfortran
    openmpi_4 && build_ranks
    mv ranks ranks-c
    cat >ranks.f90 <<'END'
program ranks
  include 'mpif.h'
  integer :: error, size, rank, sum
  call mpi_init(error)
  call mpi_comm_size(mpi_comm_world, size, error)
  call mpi_comm_rank(mpi_comm_world, rank, error)
  call mpi_allreduce(rank + 1, sum, 1, mpi_integer, mpi_sum, mpi_comm_world, error)
  print '("rank ", i0, " of ", i0, ", sum ", i0)', rank, size, sum
  call execute_command_line('cat /proc/$PPID/maps > maps.' // achar(48 + rank))
  call mpi_finalize(error)
end program
END
    stack_link gfortran ranks.f90 -o ranks -Wl,--as-needed -lmpi_mpifh
    [ "$(patchelf --print-needed ranks | grep mpi)" = libmpi_mpifh.so.40 ] || fail "it needs more"

    apply 0 --app ./ranks-c $host/libmpi.so.40
    runs_job "$prefix/bin/mpirun" -n 2
    maps_have $host/libmpi_mpifh.so.40 $host/libmpi.so.40
    maps_lack "$prefix/lib/libmpi_mpifh.so.40" "$prefix/lib/libmpi.so.40"
}

# Debian's gmx_mpi, moved into the stack with what it needs beyond the stack's MPI and libc.
stack_gromacs() {
    local name path
    mkdir stack/gromacs
    while read -r name _ path _; do
        case $name in
        libgromacs* | libfftw* | lib*blas* | liblapack* | libmuparser* | libhwloc* | libudev*)
            cp "$path" "stack/gromacs/$name"
            patchelf --remove-rpath "stack/gromacs/$name"
            ;;
        esac
    done < <(ldd /usr/bin/gmx_mpi)
    cp /usr/bin/gmx_mpi .
    patchelf --set-interpreter "$loader" gmx_mpi
    patchelf --force-rpath --set-rpath "$rpath:$PWD/stack/gromacs" gmx_mpi
}

test_gromacs_mdrun() {
    need gmx gmx_mpi
    openmpi_4 && stack_gromacs
    export GMXLIB=/usr/share/gromacs/top
    printf '#include "oplsaa.ff/%s.itp"\n' forcefield spc >topol.top
    printf '[ system ]\nwater\n[ molecules ]\n' >>topol.top
    printf '%s\n' nsteps=200 dt=0.001 coulombtype=reaction-field >run.mdp
    expect 0 gmx solvate -cs spc216.gro -box 3 3 3 -o water.gro -p topol.top
    expect 0 gmx grompp -f run.mdp -c water.gro -p topol.top -o run.tpr

    local launcher=("$prefix/bin/mpirun" -n 2 "${ofi[@]}")
    apply 0 --app ./gmx_mpi --verify "${launcher[*]}" $host/libmpi.so.40 $host/libfabric.so.1
    comes_from libhwloc.so.15 stack

    local mdrun=(env -u LD_LIBRARY_PATH ./gmx_mpi mdrun -s run.tpr -ntomp 1 -pin off) rank
    expect 0 isolated "${launcher[@]}" "${mdrun[@]}"
    contains md.log "Using 2 MPI processes"
    contains md.log "Finished mdrun"

    # Once more, to be looked at while it runs. It stops when told to, or after a few minutes.
    # shellcheck disable=SC2016 # for each rank's shell
    isolated "${launcher[@]}" sh -c 'echo $$ >pid.$OMPI_COMM_WORLD_RANK && exec "$@"' - \
        "${mdrun[@]}" -nsteps -1 -maxh 0.05 -g long.log >long.out 2>&1 &
    eventually grep -qs "starting mdrun" long.out
    for rank in 0 1; do cat "/proc/$(cat pid.$rank)/maps" >maps.$rank; done
    kill -TERM "$(cat pid.0)" "$(cat pid.1)"
    wait $! || true
    maps_have $host/{libmpi.so.40,libfabric.so.1,openmpi/lib/openmpi3/mca_mtl_ofi.so}
    maps_lack "$prefix/lib/libmpi.so.40" $host/libc.so.6
}

test_try_runs_a_job_with_nothing_installed() {
    openmpi_4 && build_ranks
    expect 0 isolated weft inject try --app ./ranks $host/libmpi.so.40 $host/libfabric.so.1 -- \
        "$prefix/bin/mpirun" -n 2 "${ofi[@]}" ./ranks
    contains out "rank 1 of 2, sum 3"
    maps_have $host/libmpi.so.40 $host/libfabric.so.1
    maps_lack "$prefix/lib/libmpi.so.40"
    [ ! -e host_injections ] || fail "something was installed"
}

test_try_serves_a_conda_environment_as_it_is() {
    need_isolation
    conda mpi4py-openmpi-5 mpi4py openmpi=5.0.8
    local module=("$prefix"/lib/python3.*/site-packages/mpi4py/MPI.*.so)
    cat >ranks.py <<'END'
from pathlib import Path
from mpi4py import MPI
world = MPI.COMM_WORLD
print(f"rank {world.rank} of {world.size}, sum {world.allreduce(world.rank + 1)}")
Path(f"maps.{world.rank}").write_text(Path("/proc/self/maps").read_text())
END
    expect 0 isolated weft inject try --app "${module[0]}" $host/libfabric.so.1 \
        --loader "$(patchelf --print-interpreter "$prefix/bin/python")" -- \
        "$prefix/bin/mpirun" -n 2 "${ofi[@]}" "$prefix/bin/python" ranks.py
    contains out "rank 1 of 2, sum 3"
    maps_have $host/libfabric.so.1 "$prefix/lib/libmpi.so.40"
    maps_lack "$prefix/lib/libfabric.so.1"
}

test_a_launcher_of_another_release_is_caught() {
    openmpi_5 && build_ranks
    expect 0 weft inject plan --json --app ./ranks $host/libmpi.so.40
    finds warning launcher "the stack has Open MPI 5's mpirun"
    finds warning lost-symbols "libmpi.so.40 lacks"

    apply 1 --app ./ranks --verify "$prefix/bin/mpirun -n 2" $host/libmpi.so.40
    finds error verify "2 processes in worlds of 1"
    apply 1 --app ./ranks --verify "mpiexec.hydra -n 2" $host/libmpi.so.40
    finds error verify "2 processes in worlds of 1"
    [ ! -e host_injections ] || fail "something was left"
    apply 0 --app ./ranks --verify "mpirun.openmpi -n 2" $host/libmpi.so.40
}

test_libraries_that_are_too_old_or_too_new_are_refused() {
    openmpi_5 && build_ranks
    apply 1 --app ./ranks $host/libucp.so.0
    finds error symbol ucs_mpool_params_reset
    apply 1 --app ./ranks --from-host libefa.so.1 --from-stack libibverbs.so.1 $host/libfabric.so.1
    finds error version IBVERBS_PRIVATE_34
    expect 0 weft inject plan --json --app ./ranks $host/libfabric.so.1 $host/libibverbs.so.1
    finds warning version "will not load"

    openmpi_4 2.28 && build_ranks
    apply 1 --app ./ranks $host/libmpi.so.40
    finds error glibc GLIBC_2.34
}

run_case "$@"
