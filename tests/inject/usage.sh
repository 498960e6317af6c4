# shellcheck shell=bash
# Whether a job or a command made use of what was injected.
source "$(dirname "${BASH_SOURCE[0]}")/toy_transports.sh"

# verifies STATUS PML ARGUMENT...
verifies() { apply "$1" --verify "env PML=$2 ./launch -n 3" "${@:3}"; }

opened() { holds out ".jobs[0].opened == [$1]"; }

test_verify_says_what_each_rank_opened_and_kept() {
    toy_transports
    verifies 0 ofi --require-use host
    opened '{library: "libfabric", names: ["tcp;ofi_rxm"], ranks: [0, 1, 2]}'
    finds_nothing
    verifies 0 intel --require-use host
    opened '{library: "libfabric", names: ["efa"], ranks: [0, 1, 2]}'
    verifies 0 ucx --require-use host
    opened '{library: "UCX", names: ["rc_mlx5"], ranks: [0, 1, 2]}'

    expect 0 weft inject check --verify "env PML=mixed ./launch -n 3" "$into"
    contains out "ranks 0 and 2 opened neither libfabric nor UCX"
    contains out "rank 1 opened libfabric: tcp;ofi_rxm"
    contains err "did not use libfabric, in ranks 0 and 2"
    contains err "did not use UCX, in ranks 0 and 2"
    contains err "such as with \`--mca pml cm"
}

test_a_library_that_is_loaded_but_passed_by_is_a_warning_or_a_failure() {
    toy_transports
    verifies 1 ob1 --require-use host
    finds error verify "did not use libfabric,"
    opened '{library: null, names: [], ranks: [0, 1, 2]}'
    prints ./app stack stack

    verifies 0 ucx host/lib/lib{mpi.so.40,fabric.so.1}
    finds warning verify "did not use libfabric.so.1"
    expect 1 weft inject check --require-use --verify "env PML=ob1 ./launch -n 2" "$into"
    refuses 2 "--require-use needs --verify" inject check --require-use "$into"
}

# As in a Python wheel, which carries a libfabric under a name of its own.
test_another_libfabric_that_a_module_opens_is_reported_but_does_not_count() {
    toy_transports
    cp host/lib/libfabric.so.1 host/lib/libfabric-own.so.1
    patchelf --set-soname libfabric-own.so.1 host/lib/libfabric-own.so.1
    patchelf --replace-needed libfabric.so.1 libfabric-own.so.1 host/lib/libmpi.so.40
    toy_python stack/libc
    expect 0 weft inject apply --json --app ./python --app stack/python/MPI.so \
        --verify "env PML=ofi ./launch -n 1" --from-host libfabric.so.1 host/lib/lib{mpi.so.40,fabric.so.1}
    opened '{library: "libfabric", names: ["tcp;ofi_rxm"], ranks: [0]}'
    finds warning verify "did not use libfabric.so.1"
}

test_a_module_is_verified_in_the_program_that_opens_it() {
    toy_mpi && toy_launcher SIZE -lc && toy_python stack/libc
    program tool "" "$(rpath stack/libc)"
    local call=(weft inject apply --json --app ./tool --app stack/python/MPI.so
        --verify "./launch -n 2" host/lib/libmpi.so.40)
    expect 1 "${call[@]}"
    finds error verify "none of the programs loads an MPI"
    expect 0 "${call[@]}" --app ./python
    holds out '.jobs | length == 1 and .[0].ranks == 2 and (.[0].program | endswith("MPI.so"))'
}

test_try_warns_of_a_library_that_was_never_loaded_and_gives_no_ratio() {
    local mode
    toy_mpi
    module stack/lib/openmpi/mca_mtl_ofi.so "$(passes plugin fi_who)" stack/lib/libfabric.so.1 \
        "$(rpath stack/lib)"
    library stack/lib/libopen-pal.so.40 "$(opens opal_ofi stack/lib/openmpi/mca_mtl_ofi.so)"
    library stack/lib/libmpi.so.40 "$(says MPI_who stack) $(passes MPI_fabric opal_ofi)" \
        stack/lib/libopen-pal.so.40 "$(rpath stack/lib)"
    program idle MPI_who stack/lib/libmpi.so.40 "$(rpath "${override[@]}")"
    for mode in stub copy; do
        local try=(weft inject try --json --app ./app --app ./idle --mode "$mode"
            host/lib/libfabric.so.1)
        expect 0 "${try[@]}" --compare --require-use -- ./app
        holds out '.findings == [] and .comparison.speedup > 0'
        expect 0 "${try[@]}" --compare -- ./idle
        finds warning unused "never loaded $PWD/host/lib/libfabric.so.1, so there is no ratio"
        holds out '.comparison == null'
    done
    expect 7 "${try[@]}" -- sh -c './idle; exit 7'
    finds warning unused "never loaded"
    expect 1 "${try[@]}" --require-use -- ./idle
    finds error unused "never loaded"
}

run_case "$@"
