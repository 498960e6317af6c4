# shellcheck shell=bash
# Stacks that are not one toolchain of compiled programs: interpreters and their modules, stacks
# that have no MPI, the standard ABI, and an MPI that opens libfabric by name, as Intel's does.
source "$(dirname "${BASH_SOURCE[0]}")/toys.sh"

# Adds a second toolchain, with ./other, to the one that ./app has.
second_toolchain() {
    library stack/other/libmpi.so.40 "$(says MPI_who other) $(passes MPI_fabric fi_who)" \
        stack/lib/libfabric.so.1 "$(rpath stack/lib)"
    program other "MPI_who MPI_fabric" stack/other/libmpi.so.40 \
        "$(rpath "${override[0]}" stack/other stack/libc)"
}

test_an_interpreter_ties_no_program_to_its_modules_toolchain() {
    local search
    toy_mpi && second_toolchain
    for search in stack/libc "${override[0]}"; do
        toy_python "$search" stack/libc
        expect 0 weft inject apply --json --app ./python --app stack/python/MPI.so \
            host/lib/libfabric.so.1
        finds_nothing
        prints ./python host
        prints ./other other host
        apply 0 --app ./other --app ./python --app stack/python/MPI.so host/lib/libfabric.so.1
        finds_nothing
    done
}

test_an_interpreter_ties_no_program_to_its_modules_copy_of_a_dependency() {
    toy_mpi && second_toolchain && toy_python "${override[0]}" stack/libc
    library stack/lib/libz.so.1 "$(says z stack)"
    library stack/other/libz.so.1 "$(says z other)"
    library host/lib/libz.so.1 "$(says z host)"
    library host/lib/libmpi.so.40 "$(says MPI_who host) $(passes MPI_fabric z)" host/lib/libz.so.1
    expect 0 weft inject apply --app ./python --app stack/python/MPI.so host/lib/libmpi.so.40
    prints ./python stack
    prints ./other host other
}

test_the_standard_abi_is_taken_from_a_prefix() {
    local side
    toy_mpi
    for side in stack host; do
        library $side/lib/libmpi_abi.so.1 "$(says MPI_who $side) $(passes MPI_fabric fi_who)" \
            $side/lib/libfabric.so.1 "$(rpath $side/lib)"
    done
    program standard "MPI_who MPI_fabric" stack/lib/libmpi_abi.so.1 "$(rpath "${override[@]}")"
    apply 0 --app ./standard host
    finds_nothing
    prints ./standard host host
    prints ./app host host

    plan 1 host/lib/libmpi_abi.so.1
    finds error wrong-mpi "built for Open MPI, whose ABI is not that of standard-ABI MPI"
}

test_a_prefixs_mpi_of_another_abi_is_not_passed_over_in_silence() {
    toy_mpi
    rm host/lib/libmpi.so*
    library host/lib/libmpi_abi.so.1 "$(says MPI_who host)"
    apply 0 host
    finds warning wrong-mpi "libmpi_abi.so.1 in $PWD/host is passed over"
    prints ./app stack host
}

test_a_stack_with_no_mpi_gets_the_hosts_under_each_name() {
    local source
    toy_stack
    library stack/lib/libmpi.so.12 "$(says MPI_who stack) $(says MPI_fabric stack)"
    library stack/lib/libmpifort.so.12 "$(says mpi_who_ stack)"
    program app MPI_who stack/lib/libmpi.so.12 "$(rpath "${override[@]}")"
    program fortran mpi_who_ stack/lib/libmpifort.so.12 "$(rpath "${override[@]}")"
    toy_python stack/libc
    rm stack/lib/libmpi*
    library host/lib/libmpich.so.12 "$(says MPI_who host) $(says MPI_fabric host)"
    library host/lib/libmpichfort.so.12 "$(passes mpi_who_ MPI_who)" host/lib/libmpich.so.12
    for source in host host/lib/libmpich.so.12; do
        apply 0 --app ./python --app stack/python/MPI.so $source
        prints ./app host
        prints ./fortran host
        prints ./python host
    done

    library host/lib/libmpich.so.12 "$(says MPI_who host)"
    plan 1 --app ./python --app stack/python/MPI.so host
    finds error symbol "MPI.so needs MPI_fabric, which"
}

test_a_library_that_relies_on_a_sibling_that_it_does_not_name_is_no_fault() {
    local side
    toy_mpi && toy_python "${override[@]}"
    for side in stack host; do
        library $side/lib/libucm.so.0 "$(passes ucm_who ucs_who)"
        library $side/lib/libucs.so.0 "$(says ucs_who $side)" $side/lib/libucm.so.0 \
            "$(rpath $side/lib)"
        mpi_library $side "" $side/lib/libucs.so.0
    done
    expect 0 weft inject apply --json --app ./python --app stack/python/MPI.so host/lib/libmpi.so.40
    finds_nothing
}

test_a_symbol_is_not_said_to_be_lacking_from_a_library_that_has_it() {
    toy_mpi
    library stack/lib/libucs.so.0 "$(says ucs_who stack)"
    library host/lib/libucs.so.0 "$(says ucs_who host)"
    mpi_library host "$(passes MPI_ucs ucs_who)"
    plan 1 --from-host libucs.so.0 host/lib/libmpi.so.40
    finds error symbol "needs ucs_who, which no loaded library defines"
}

test_lost_symbols_make_one_warning_which_comes_last() {
    local name
    toy_mpi
    library stack/lib/libopen-pal.so.80 ""
    library host/lib/libopen-rte.so.40 ""
    mpi_library stack "$(says MPI_Session_init stack)" stack/lib/libopen-pal.so.80
    mpi_library host "" host/lib/libopen-rte.so.40
    for name in libmpi_mpifh.so.40 liboshmem.so.40; do
        library stack/lib/$name "$(says mpi_session_init_ stack)"
        library host/lib/$name ""
    done
    plan 0 host
    holds out '[.findings[].code] == ["launcher", "lost-symbols"]'
    finds warning lost-symbols "also missing from libmpi_mpifh.so.40 and liboshmem.so.40"
}

test_an_mpi_that_opens_libfabric_by_name_gets_the_hosts() {
    toy_mpi && toy_intel_mpi stack
    program app MPI_fabric stack/lib/libmpi.so.12 "$(rpath "${override[@]}")"
    rm host/lib/libmpi.*
    prints ./app stack
    expect 0 weft inject try --app ./app host -- ./app
    contains out host
    apply 0 host
    finds_nothing
    comes_from libfabric.so.1 host
    prints ./app host
}

test_such_an_mpi_of_the_hosts_brings_its_libfabric() {
    toy_mpi && toy_intel_mpi stack && toy_intel_mpi host
    program app MPI_fabric stack/lib/libmpi.so.12 "$(rpath "${override[@]}")"
    apply 0 host/lib/libmpi.so.12
    prints ./app host
}

test_the_stacks_providers_that_any_libfabric_would_load_are_named() {
    toy_mpi
    module stack/lib/libefa-fi.so ""
    plan 0 host
    finds warning stack-plugin "libefa-fi.so, in $PWD/stack/lib"
    FI_PROVIDER_PATH=$PWD/host/lib/libfabric:$PWD/stack/lib plan 0 host
    finds warning variable FI_PROVIDER_PATH
}

test_a_plan_that_changes_nothing_says_why() {
    toy_mpi
    plan 1 stack
    finds error unused "the programs load $PWD/stack/lib/libfabric.so.1 and"
    program app "" "$(rpath "${override[@]}")"
    plan 1 host
    finds error unused "no program here needs a library of $PWD/host"
}

run_case "$@"
