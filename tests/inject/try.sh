# shellcheck shell=bash
# Running a command under a plan, with nothing installed.
source "$(dirname "${BASH_SOURCE[0]}")/toys.sh"

try() {
    mkdir -p tmp
    TMPDIR=$PWD/tmp expect "$1" weft inject try --app ./app "${@:2}"
    [ -z "$(ls -A tmp)" ] || fail "it left $(ls tmp)"
}

printed() { [ "$(xargs <out)" = "$*" ] || fail "it printed '$(xargs <out)', not '$*'"; }

test_it_needs_no_override_directory() {
    toy_mpi
    program app "MPI_who MPI_fabric" stack/lib/libmpi.so.40 "$(runpath stack/lib stack/libc)"
    try 0 host -- ./app
    printed host host
    try 0 host/lib/libfabric.so.1 -- ./app
    printed stack host
    try 0 --mode copy host -- ./app
    printed host host
    prints ./app stack stack
}

test_only_the_named_programs_take_part() {
    toy_mpi
    cp app launcher
    try 0 host -- sh -c './launcher && ./app'
    printed stack stack host host
    try 1 host -- ./launcher
    contains err "ran none of the programs under the injection"
}

test_an_installed_injection_is_set_aside() {
    toy_mpi
    apply 0 host
    try 0 host/lib/libfabric.so.1 -- ./app
    printed stack host
    prints ./app host host
}

test_a_plugin_gets_libraries_from_both_sides_on_demand() {
    toy_mpi
    library stack/lib/libz.so.1 "$(says z stack)"
    library host/lib/libz.so.1 "$(says z host)"
    module host/lib/libfabric/libtoy-fi.so "$(passes plugin z)" host/lib/libz.so.1 \
        "$(runpath host/lib)"
    library host/lib/libfabric.so.1 "$(opens fi_who host/lib/libfabric/libtoy-fi.so)" \
        "$(versions 'FABRIC_1.0 { *; };')"
    try 0 host -- ./app
    printed host stack
}

test_the_commands_status_and_words_are_its_own() {
    toy_mpi
    try 42 host -- sh -c './app; echo "$@"; exit 42' - --help --json -- x
    printed host host --help --json -- x
    try 1 host -- ./absent
    contains err "cannot run ./absent"
    rm host/lib/libfabric.so.1
    try 1 host/lib/libfabric.so.1 -- touch ran
    [ ! -e ran ]
}

test_being_told_to_end_ends_the_command_and_tidies_up() {
    toy_mpi
    # It waits until its parent, `weft`, catches SIGTERM.
    # shellcheck disable=SC2016 # for the command's shell
    try 143 host -- sh -c 'until grep -q "^SigCgt:.*[4-7c-f]...$" /proc/$PPID/status; do :; done
        kill $PPID && exec sleep 60'
}

test_compare_runs_it_both_ways() {
    toy_mpi
    try 0 --compare host -- ./app
    [ "$(head -n 4 out | xargs)" = "stack stack host host" ] || fail "$(cat out)"
    grep -qE '^ratio +[0-9]+\.[0-9]{3}' out

    try 0 --json --runs 3 host -- ./app
    [ "$(grep -c host err) $(grep -c stack err)" = "6 6" ] || fail "$(cat err)"
    holds out '.comparison | .runs == 3 and
        (.seconds_without / .seconds_with / .speedup - 1 | fabs) < 1e-6'
}

run_case "$@"
