# shellcheck shell=bash
# The ways in which injecting by hand goes wrong, numbered as in docs/injection.md. Each must end in
# an injection that works, or in a finding that names the cause.
source "$(dirname "${BASH_SOURCE[0]}")/toys.sh"

test_01_libfabric_in_the_override_directory_is_ignored() {
    toy_mpi
    mkdir -p "$into"
    ln -s "$PWD/host/lib/libfabric.so.1" "$into"
    prints ./app stack stack
    rm "$into/libfabric.so.1"

    apply 0 host/lib/libfabric.so.1
    makes libmpi.so.40 carrier
    prints ./app stack host
}

test_02_the_wrong_launcher_runs_jobs_of_one_rank() {
    toy_mpi
    library host/lib/libopen-rte.so.40 ""
    library stack/lib/libopen-pal.so.80 ""
    mpi_library stack "" stack/lib/libopen-pal.so.80
    toy_launcher ORTE host/lib/libopen-rte.so.40

    apply 1 --verify "./launch -n 2" host
    finds warning launcher "needs Open MPI 4's mpirun, but the stack has Open MPI 5's"
    finds error verify "started 2 processes in worlds of 1, not one world of 2"
    prints ./app stack stack

    apply 0 --verify "env ORTE=1 ./launch -n 3" host
    [ "$(jq '.jobs[0].ranks' out)" = 3 ] || fail "jobs: $(jq .jobs out)"
    expect 1 weft inject check --verify "./launch -n 2" "$into"
}

test_02_a_job_must_have_the_planned_libraries() {
    toy_mpi
    toy_launcher SIZE
    program app MPI_who stack/lib/libmpi.so.40 "$(runpath "${override[@]}")"
    mkdir other
    cp host/lib/* other
    apply 1 --verify "env LD_LIBRARY_PATH=$PWD/other ./launch -n 2" host
    finds error verify "in place of $PWD/host/lib/lib"
    apply 1 --verify true host
    finds error verify "reports from 0 ranks"
    apply 1 --timeout 1 --verify "sh -c 'sleep 600' --" host
    contains out "did not end within 1 s"
}

test_03_a_fortran_program_bypasses_libmpi() {
    local side
    toy_mpi
    for side in stack host; do
        library $side/lib/libmpi_mpifh.so.40 \
            "$(passes mpi_who_ MPI_who) $(passes mpi_ofi_ MPI_fabric)" \
            $side/lib/libmpi.so.40 "$(rpath $side/lib)"
    done
    program fortran "mpi_who_ mpi_ofi_" stack/lib/libmpi_mpifh.so.40 "$(rpath "${override[@]}")"
    apply 0 host/lib/libmpi.so.40
    prints ./fortran host host
    apply 0 host/lib/libfabric.so.1
    prints ./fortran stack host

    rm host/lib/libmpi_mpifh.*
    plan 0 host/lib/libmpi.so.40
    finds warning sibling "the host has no libmpi_mpifh.so.40"
    plan 1 --app ./fortran host/lib/libmpi.so.40
    finds error split "half the host's and half the stack's"
}

# Each side's MPI has a libopen-pal, which opens a plugin of its own.
toy_plugins() {
    local side
    toy_mpi
    for side in stack host; do
        module $side/lib/openmpi/mca_toy.so "$(says plugin $side)"
        library $side/lib/libopen-pal.so.40 "$(opens opal_plugin $side/lib/openmpi/mca_toy.so)"
        mpi_library $side "$(passes MPI_plugin opal_plugin)" $side/lib/libopen-pal.so.40
    done
    program app "MPI_who MPI_plugin" stack/lib/libmpi.so.40 "$(rpath "${override[@]}")"
}

test_04_one_soname_loads_twice() {
    toy_plugins
    library stack/lib/libz.so.1 "$(says z stack)"
    library host/lib/libz.so.1 "$(says z host) $(says newer host)"
    mpi_library host "$(passes MPI_plugin opal_plugin) $(passes MPI_z newer)" \
        host/lib/lib{open-pal.so.40,z.so.1}
    program app "MPI_who MPI_plugin z" stack/lib/lib{open-pal.so.40,z.so.1,mpi.so.40} \
        "$(rpath "${override[@]}")"
    apply 0 host/lib/libmpi.so.40
    prints ./app host host host
    ! loads_at_start stack/lib/ || fail "the stack's is loaded too"

    library stack/lib/libodd.so.1 "" stack/lib/libz.so.1
    patchelf --replace-needed libz.so.1 "$PWD/stack/lib/libz.so.1" stack/lib/libodd.so.1
    program app MPI_who stack/lib/lib{odd.so.1,mpi.so.40} "$(rpath "${override[@]}")"
    plan 1 host/lib/libmpi.so.40
    finds error doubled "libz.so.1 would load twice"
}

# rdma_core SIDE NUMBER [MORE SOURCE]
rdma_core() {
    library "$1/lib/libibverbs.so.1" "$(says ibv_who "$1") $(says verbs_private "$1")" \
        "$(versions "IBVERBS_1.1 { ibv_who; }; IBVERBS_PRIVATE_$2 { verbs_private; };")"
    library "$1/lib/libefa.so.1" "$(passes efa_who verbs_private) ${3:-}" "$1/lib/libibverbs.so.1"
}

test_05_the_hosts_libibverbs_disables_the_stacks_ucx_modules() {
    toy_mpi
    rdma_core stack 65
    rdma_core host 34
    module stack/lib/ucx/libuct_ib.so.0 "$(passes plugin verbs_private)" stack/lib/libibverbs.so.1
    library stack/lib/libuct.so.0 ""
    mpi_library stack "" stack/lib/lib{uct.so.0,ibverbs.so.1}
    library host/lib/libfabric.so.1 "$(passes fi_who ibv_who)" host/lib/libibverbs.so.1 \
        "$(versions 'FABRIC_1.0 { *; };')"

    plan 0 host/lib/libfabric.so.1
    comes_from libibverbs.so.1 stack
    finds_nothing
    apply 0 host/lib/libfabric.so.1 host/lib/libibverbs.so.1
    finds warning version "libuct_ib.so.0 will not load"
    finds warning version IBVERBS_PRIVATE_65
}

test_06_a_dangling_link_falls_back_to_the_stack() {
    toy_mpi
    mkdir -p "$into"
    ln -s /nowhere/libucp.so.0 "$into"
    apply 0 host
    finds warning dangling "$into/libucp.so.0 is a dangling link"

    rm "$into/.weft/current/override/libmpi.so.40"
    prints ./app stack stack
    expect 1 weft inject check --json "$into"
    finds error dangling "$into/libmpi.so.40 is a dangling link"

    ln -sf libfabric.so.1.2.3 host/lib/libfabric.so.1
    plan 1 host
    finds error bad-file "libfabric.so.1 is a dangling link to libfabric.so.1.2.3"
}

test_07_rdma_core_moves_as_one_set() {
    toy_mpi
    rdma_core stack 65
    rdma_core host 34 "$(says efa_new host)"
    library host/lib/libfabric.so.1 "$(passes fi_who efa_who) $(passes fi_new efa_new)" \
        host/lib/lib{ibverbs,efa}.so.1 "$(versions 'FABRIC_1.0 { *; };')"
    program app "ibv_who MPI_fabric" stack/lib/lib{ibverbs.so.1,mpi.so.40} \
        "$(rpath "${override[@]}")"
    apply 0 host/lib/libfabric.so.1
    contains out "rdma-core moves as a set"
    prints ./app host host

    plan 1 --from-stack libibverbs.so.1 host/lib/libfabric.so.1
    finds error version "libefa.so.1 needs version IBVERBS_PRIVATE_34"
}

test_08_the_host_needs_a_newer_glibc() {
    toy_mpi
    library future/libc.so.6 "$(says novelty libc)" "$(versions 'GLIBC_9.99 { *; };')"
    mpi_library host "$(passes MPI_novelty novelty)" future/libc.so.6
    apply 1 host
    finds error glibc "needs version GLIBC_9.99, which $PWD/stack/libc/libc.so.6 lacks"
}

test_09_an_unversioned_symbol_is_missing() {
    toy_mpi
    library stack/lib/libucs.so.0 "$(says ucs_mpool_params_reset stack)"
    library host/lib/libucs.so.0 ""
    mpi_library stack "$(passes MPI_pool ucs_mpool_params_reset)" stack/lib/libucs.so.0
    apply 1 host/lib/libucs.so.0
    finds error symbol "needs ucs_mpool_params_reset, which $PWD/host/lib/libucs.so.0 lacks"
}

test_10_the_hosts_libnl_has_no_versions() {
    toy_mpi
    library stack/lib/libnl-3.so.200 "$(says nl_who stack)" "$(versions 'libnl_3 { *; };')"
    library host/lib/libnl-3.so.200 "$(says nl_who host) $(passes nl_c gnu_get_libc_release)" -lc
    mpi_library stack "$(passes MPI_nl nl_who)" stack/lib/libnl-3.so.200
    library host/lib/libfabric.so.1 "$(passes fi_who nl_who)" host/lib/libnl-3.so.200 \
        "$(versions 'FABRIC_1.0 { *; };')"
    apply 0 host/lib/libfabric.so.1
    comes_from libnl-3.so.200 stack
    prints ./app stack stack

    plan 0 --from-host libnl-3.so.200 host/lib/libfabric.so.1
    finds warning no-versions "libnl-3.so.200 has no version information"
}

test_11_a_plugin_needs_what_libmpi_does_not() {
    toy_plugins
    library host/lib/libpmix.so.2 "$(says pmix host-pmix)"
    module host/lib/openmpi/mca_toy.so "$(passes plugin pmix)" host/lib/libpmix.so.2 \
        "$(runpath none)"
    apply 0 host
    prints ./app host host-pmix
    ! loads_at_start libpmix || fail "it is not loaded on demand"

    # With the trusted directory out of reach, it has to come at the start.
    expect 0 weft inject undo "$into"
    mkdir -p "$trusted"
    ln -s /nowhere "$trusted/libpmix.so.2"
    apply 0 host
    prints ./app host host-pmix
    loads_at_start libpmix

    patchelf --add-needed libgone.so.1 host/lib/openmpi/mca_toy.so
    plan 0 host
    finds note host-plugin "mca_toy.so will not load, even among the host's libraries: no libgone"
}

test_11_a_plugins_library_holds_against_the_launchers_library_path() {
    toy_plugins
    library stack/lib/libmca_common_sm.so.40 "$(says common stack)"
    library host/lib/libmca_common_sm.so.40 "$(says common host)"
    module host/lib/openmpi/mca_toy.so "$(passes plugin common)" host/lib/libmca_common_sm.so.40 \
        "$(runpath host/lib)"
    apply 0 host
    LD_LIBRARY_PATH=$PWD/stack/lib prints ./app host host
}

test_12_the_stacks_opal_prefix_misleads_the_hosts_mpi() {
    toy_mpi
    OPAL_PREFIX=$PWD/stack plan 0 host
    finds warning variable "OPAL_PREFIX is $PWD/stack"
    OPAL_PREFIX=$PWD/host plan 0 host
    finds_nothing
    OPAL_PREFIX=$PWD/stack plan 0 host/lib/libfabric.so.1
    finds_nothing
}

test_13_one_soname_but_fewer_symbols() {
    toy_mpi
    mpi_library stack "$(says MPI_Session_init stack)"
    plan 0 host
    finds warning lost-symbols "lacks 1 of the stack's symbols: MPI_Session_init"
    program app MPI_Session_init stack/lib/libmpi.so.40 "$(rpath "${override[@]}")"
    apply 1 host
    finds error symbol "needs MPI_Session_init, which $PWD/host/lib/libmpi.so.40 lacks"
}

run_case "$@"
