# shellcheck shell=bash
# Injecting into a stack that has no override directory, through its activation.
source "$(dirname "${BASH_SOURCE[0]}")/toy_env.sh"

check() { expect "$1" weft inject check --json "${@:2}" stack; }

test_it_lasts_from_activation_to_deactivation() {
    toy_env
    apply_env 0 host
    holds out ".activation.script == \"$PWD/stack/$activate\""
    prints stack/bin/app stack stack
    env | sort >before
    activate && activate
    prints stack/bin/app host host
    [ "$LD_AUDIT" = "$PWD/stack/.weft/current/lib/inject-audit.so" ] || fail "LD_AUDIT=$LD_AUDIT"

    expect 0 weft inject apply --env stack host/lib/libfabric.so.1
    contains out "module use $PWD/stack/etc/modulefiles && module load weft-inject"
    prints stack/bin/app stack host
    expect 0 weft inject undo --last stack
    prints stack/bin/app host host
    deactivate
    env | sort | diff before -
}

test_undo_leaves_it_byte_for_byte_as_it_was() {
    toy_env
    snapshot stack >before
    apply_env 0 host
    apply_env 0 --mode copy host
    expect 0 weft inject undo --env stack
    snapshot stack | diff before -

    mkdir -p stack/etc/conda/activate.d
    echo "export OWN=1" >stack/etc/conda/activate.d/own.sh
    snapshot stack >before
    apply_env 0 host
    activate
    expect 0 weft inject undo --json stack
    unset LD_AUDIT
    finds warning variable "this shell was activated"
    snapshot stack | diff before -
}

test_a_script_that_weft_did_not_make_is_never_touched() {
    toy_env
    mkdir -p stack/etc/modulefiles
    echo mine >stack/etc/modulefiles/weft-inject.lua
    snapshot stack >before
    apply_env 1 host
    finds error in-the-way weft-inject.lua
    snapshot stack | diff before -
}

test_it_needs_no_weft_once_it_is_applied() {
    toy_env
    own_tools tools
    cp -R "$WEFT_BUILD/lib/weft" tools/lib
    expect 0 tools/bin/weft inject apply --env stack host
    rm -r tools
    activate
    prints stack/bin/app host host
}

test_every_program_that_uses_its_library_gets_the_hosts_and_no_other_does() {
    toy_env
    apply_env 0 host
    cp stack/bin/app stack/bin/installed_later
    program built_with_it "MPI_who MPI_fabric" stack/lib/libmpi.so.40 \
        "$(runpath stack/lib stack/libc)"
    library other/libfabric.so.1 "$(says fi_who other)"
    program unrelated fi_who other/libfabric.so.1 "$(rpath other stack/libc)"
    opens by_path stack/lib/libmpi.so | sed 's/"plugin"/"MPI_who"/' >opener.c
    program by_path by_path opener.c "$(rpath stack/libc)"
    activate
    prints stack/bin/installed_later host host
    prints ./built_with_it host host
    prints ./by_path host
    prints ./unrelated other
}

test_its_own_tools_keep_what_only_the_hosts_mpi_needs_from_the_host() {
    toy_env
    library stack/lib/libpmix.so.2 "$(says pmix stack)"
    library host/lib/libpmix.so.2 "$(says pmix host) $(says newer host)"
    mpi_library host "$(passes MPI_pmix newer)" host/lib/libpmix.so.2
    program stack/bin/prterun pmix stack/lib/libpmix.so.2 "$(rpath stack/lib stack/libc)"
    apply_env 0 host
    comes_from libpmix.so.2 host
    activate
    prints stack/bin/prterun stack
    prints stack/bin/app host host
}

test_with_no_app_its_programs_and_python_modules_are_found() {
    local modules=stack/lib/python3.12/site-packages
    toy_env && toy_launcher SIZE -lc && toy_python stack/lib stack/libc
    mkdir -p $modules/mpi4py
    cp stack/python/MPI.so $modules/mpi4py
    cp python stack/bin
    cp stack/bin/app stack/bin/ompi_info
    expect 0 weft inject plan --json --env stack host
    holds out '[.programs[].path | split("/")[-1]] == ["app", "MPI.so", "python"]'

    rm stack/bin/app
    apply_env 0 --verify "./launch -n 2" host
    holds out '.jobs | length == 1 and (.[0].program | endswith("MPI.so"))'

    library host/lib/libmpi.so.40 ""
    apply_env 1 host
    finds note found "found in $PWD/stack"
    rm -r $modules
    apply_env 1 host
    finds error unused "no program in $PWD/stack/bin"
}

test_an_app_is_looked_for_in_it_though_it_is_not_activated() {
    toy_env
    mv app elsewhere
    apply_env 0 --app app host
    holds out "[.programs[].path] == [\"$PWD/stack/bin/app\"]"
}

test_its_launcher_and_commands_are_used_though_it_is_not_activated() {
    toy_env && toy_launcher SIZE
    mkdir other
    mv launch stack/bin
    ln -s /bin/false other/launch
    PATH=$PWD/other:$PATH apply_env 0 --verify "launch -n 2" host
    expect 0 weft inject try --compare --env stack host -- app
    contains out ratio
    # In a PATH that has its programs, the user's order holds.
    PATH=$PWD/other:$PWD/stack/bin:$PATH apply_env 1 --verify "launch -n 2" host
}

test_the_shim_goes_in_front_of_its_own_libfabric() {
    toy_env
    own_tools tools
    ln -s "$WEFT_BUILD/lib/weft" tools/lib
    module tools/lib/libweft-shim.so "$(says fi_who shim)" -Wl,-soname,libweft-shim.so
    expect 0 tools/bin/weft inject apply --env stack --shim
    cp stack/bin/app stack/bin/installed_later
    activate
    prints stack/bin/app stack shim
    prints stack/bin/installed_later stack shim
}

test_one_with_no_mpi_of_its_own_gets_the_hosts() {
    toy_env
    rm stack/lib/libmpi.so*
    apply_env 0 host/lib/libmpi.so.40
    cp stack/bin/app stack/bin/installed_later
    activate
    prints stack/bin/app host host
    prints stack/bin/installed_later host host
    check 0
}

test_one_that_cannot_be_written_has_its_injection_elsewhere() {
    toy_env
    snapshot stack >before
    apply_env 0 --into "site files" host
    snapshot stack | diff before -
    activate "site files"
    prints stack/bin/app host host
    expect 0 weft inject check --json "site files"
    contains out "--env $PWD/stack --into '$PWD/site files' $PWD/host"
    unset LD_AUDIT
    expect 0 weft inject undo "site files"
    [ ! -e "site files" ]

    apply_env 1 --into "it's" host
    finds error bad-path "activation cannot name"
    expect 1 weft inject apply --json --env absent host
    finds error bad-directory "absent is not a directory"
}

test_check_notices_an_update() {
    toy_env
    apply_env 0 host
    check 0
    finds_nothing
    echo "+conda-forge::numpy" >>stack/conda-meta/history
    check 0
    finds warning updated "$PWD/stack has been updated"

    mpi_library stack "$(says MPI_newer stack)"
    program stack/bin/newer MPI_newer stack/lib/libmpi.so.40 "$(rpath stack/lib stack/libc)"
    check 1
    finds error symbol "stack/bin/newer needs MPI_newer"
    holds out ".apply_command == \"weft inject apply --env $PWD/stack $PWD/host\""
}

test_check_notices_that_activation_is_damaged_or_out_of_date() {
    toy_env
    apply_env 0 host/lib/libfabric.so.1
    library stack/lib/libopen-rte.so.40 ""
    mpi_library stack "" stack/lib/libopen-rte.so.40
    check 1
    finds error stale "does not provide for OMPI_MCA_"

    apply_env 0 host/lib/libfabric.so.1
    check 0
    rm "stack/$activate"
    check 1
    finds error damaged "$activate has been removed"
}

test_its_mpirun_gives_way_to_the_one_that_the_hosts_mpi_needs() {
    toy_env
    library host/lib/libopen-rte.so.40 ""
    mpi_library host "" host/lib/libopen-rte.so.40
    says who prte >who.c
    program stack/bin/mpirun who who.c "$(rpath stack/libc)"
    touch stack/bin/prterun
    expect 0 weft inject plan --json --env stack host
    holds out '.activation.launcher == null'

    mkdir host/bin
    printf '#!/bin/sh\necho orte "$@"\n' >host/bin/orterun
    chmod +x host/bin/orterun
    ln -s orterun host/bin/mpirun
    apply_env 0 host
    finds note launcher "will run the host's $PWD/host/bin/mpirun"
    prints stack/bin/mpirun prte
    activate
    expect 0 stack/bin/mpirun -n 2 "a b"
    contains out "orte -n 2 a b"
    rm host/bin/orterun
    expect 127 stack/bin/mpirun
    contains err "cannot run the host's MPI launcher"
}

test_verify_fails_if_the_ranks_would_not_inherit_it() {
    toy_env && toy_launcher SIZE
    apply_env 1 --verify "env -u LD_AUDIT ./launch -n 2" host
    finds error verify "rank 0 did not inherit LD_AUDIT"
    apply_env 0 --verify "./launch -n 2" host
    check 0 --verify "./launch -n 2"
    check 1 --verify "env -u LD_AUDIT ./launch -n 2"
}

test_the_hosts_libfabric_is_kept_from_the_stacks_providers() {
    toy_env
    module stack/lib/libefa-fi.so ""
    export FI_PROVIDER_PATH=$PWD/stack/lib
    apply_env 0 host
    holds out '[.findings[] | .level + " " + .code] == ["note stack-plugin"]'
    activate
    [ "$FI_PROVIDER_PATH" = "$PWD/host/lib/libfabric" ] || fail "it is $FI_PROVIDER_PATH"
    apply_env 0 --from-stack libfabric.so.1 host/lib/libmpi.so.40
    deactivate
    [ "$FI_PROVIDER_PATH" = "$PWD/stack/lib" ] || fail "it is $FI_PROVIDER_PATH"
}

test_try_sets_an_installed_injection_aside() {
    toy_env
    apply_env 0 host
    activate
    expect 0 weft inject try --env stack host/lib/libfabric.so.1 -- stack/bin/app
    [ "$(xargs <out)" = "stack host" ] || fail "it printed $(cat out)"
}

run_case "$@"
