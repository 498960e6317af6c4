# shellcheck shell=bash
# Whether an injection still holds after the host or the stack has changed.
source "$(dirname "${BASH_SOURCE[0]}")/toys.sh"

check() { expect "$1" weft inject check --json "$into"; }

test_it_is_silent_for_cron_until_something_breaks() {
    toy_mpi
    apply 0 host
    expect 0 weft inject check --quiet "$into"
    [ -z "$(cat out err)" ] || fail "it printed: $(cat out err)"

    mv host elsewhere
    expect 1 weft inject check --quiet "$into"
    contains err "$PWD/host cannot be opened"
    contains out "weft inject apply --app $PWD/app --into $into $PWD/host"
}

test_stubs_follow_an_upgrade_of_the_host() {
    toy_mpi
    mv host/lib/libfabric.so.1{,.17} && ln -s libfabric.so.1.17 host/lib/libfabric.so.1
    apply 0 host/lib/libfabric.so.1.17
    rm host/lib/libfabric.so.1*
    module host/lib/libfabric.so.1.22 "$(says fi_who upgraded) $(says fi_more more)" \
        -Wl,-soname,libfabric.so.1 "$(versions 'FABRIC_1.0 { *; };')"
    ln -s libfabric.so.1.22 host/lib/libfabric.so.1
    prints ./app stack upgraded
    check 0
    finds note changed "$PWD/host/lib/libfabric.so.1"
}

test_an_upgrade_that_needs_more_breaks_it_and_the_given_command_repairs_it() {
    toy_mpi
    mv host "the host's"
    ln -s "the host's" host
    apply 0 "the host's/lib/libfabric.so.1"
    library host/lib/libnew.so.1 "$(says new newer)"
    library host/lib/libfabric.so.1 "$(passes fi_who new)" host/lib/libnew.so.1 \
        "$(versions 'FABRIC_1.0 { *; };')"
    check 1
    finds error trial "libnew.so.1 => not found"
    eval "$(jq -r .apply_command out)" >/dev/null
    check 0
    prints ./app stack newer
}

test_a_new_plugin_is_tried_too() {
    toy_mpi
    apply 0 host
    library host/lib/libcxi.so.1 ""
    module host/lib/libfabric/libcxi-fi.so "" host/lib/libcxi.so.1
    check 1
    finds error trial "libcxi-fi.so fails: libcxi.so.1: cannot open"
}

test_a_stack_that_no_longer_looks_there_is_noticed() {
    toy_mpi
    apply 0 host
    program app MPI_who stack/lib/libmpi.so.40 "$(rpath stack/lib "${override[@]}")"
    check 1
    finds error ignored "would still load $PWD/stack/lib/libmpi.so.40"
}

test_old_copies_must_not_run_with_new_plugins() {
    toy_mpi
    module host/lib/libfabric/libtoy-fi.so ""
    apply 0 --mode copy host
    check 0
    touch -d 2001-01-01 host/lib/libfabric/libtoy-fi.so
    check 1
    finds error stale "old copies would run with its new plugins"
}

test_damage_to_its_own_files_is_noticed() {
    toy_mpi
    apply 0 host
    echo >>"$into/libmpi.so.40"
    rm "$into/libfabric.so.1"
    check 1
    finds error damaged "lib/libmpi.so.40 has been changed"
    finds error damaged "$into/libfabric.so.1 has been removed"
}

test_a_manifest_is_read_as_far_as_it_is_understood() {
    toy_mpi
    apply 0 host
    local manifest=$into/.weft/current/manifest.json
    cp "$manifest" whole
    jq '.later = 1 | .request.later = []' whole >"$manifest"
    check 0
    jq '.format = 2' whole >"$manifest"
    check 1
    finds error bad-manifest "has format 2, and needs a newer Weft"
    jq '.made[0].name = "../../x"' whole >"$manifest"
    check 1
    finds error bad-manifest "is damaged"
    head -c 100 whole >"$manifest"
    check 1
    finds error bad-manifest "is not JSON"
    expect 0 weft inject undo "$into"
    [ ! -e host_injections ]
}

# Written out, and not by today's code: every later release must still read it.
test_format_1_is_still_read() {
    toy_mpi
    mkdir -p "$into"/.weft/1/{lib,override,trusted}
    ln -s 1 "$into/.weft/current"
    : >"$into/.weft/1/lib/libempty.so"
    ln -s ../lib/libempty.so "$into/.weft/1/override"
    ln -s .weft/current/override/libempty.so "$into"
    echo "{\"format\": 1, \"made\": [\"$into\"], \"linked\": []}" >"$into/.weft/journal.json"
    cat >"$into/.weft/1/manifest.json" <<END
{"format": 1, "weft": "0.1.0", "created": "2026-01-02T03:04:05Z", "previous": 0,
 "into": "$into", "trusted": null,
 "request": {"apps": ["$PWD/app"], "sources": ["$PWD/host"], "host_path": ["/"], "from_host": [],
             "from_stack": ["libfabric.so.1"], "trusted": null, "loader": null, "mode": "stub",
             "shim": false},
 "made": [{"name": "libempty.so", "checksum": "fnv1a64:cbf29ce484222325", "override": true,
           "trusted": false}],
 "used": [{"path": "$PWD/app", "state": "$(stat -c %s:%Y app)", "from": "stack", "plugin": false}]}
END
    check 1
    finds error trial "in place of $PWD/host/lib/libmpi.so.40"
    lacks out '"damaged"'
    contains out '"created":"2026-01-02T03:04:05Z","changed":[]'
    contains out "--host-path / --from-stack libfabric.so.1 $PWD/host"
    expect 0 weft inject undo "$into"
    [ ! -e "$into" ]
}

run_case "$@"
