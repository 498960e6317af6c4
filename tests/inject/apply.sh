# shellcheck shell=bash
# Installing is all or nothing, and can be undone.
source "$(dirname "${BASH_SOURCE[0]}")/toys.sh"

test_undo_leaves_all_as_it_was_found() {
    toy_site
    snapshot stack host >before
    apply 0 host
    prints ./app host host
    [ -e "$trusted/libpmix.so.2" ]
    apply 0 host/lib/libfabric.so.1
    prints ./app stack host
    [ ! -L "$trusted/libpmix.so.2" ]
    expect 0 weft inject undo "$into"
    prints ./app stack stack
    snapshot stack host | diff before -
    [ ! -e host_injections ]

    mkdir -p "$into"
    echo mine >"$into/notes"
    snapshot host_injections >before
    apply 0 host
    expect 0 weft inject undo "$into"
    snapshot host_injections | diff before -
    expect 1 weft inject undo "$into"
    contains err "holds no injection"
}

test_undo_can_go_back_one_step() {
    toy_site
    apply 0 host/lib/libfabric.so.1
    apply 0 host
    apply 0 host/lib/libfabric.so.1
    expect 0 weft inject undo --last "$into"
    prints ./app host host
    expect 0 weft inject check "$into"
    expect 1 weft inject undo --last "$into"
    contains err "only one earlier injection is kept"
    prints ./app host host
}

test_injections_that_share_a_trusted_directory_stand_alone() {
    toy_site
    program other MPI_who stack/lib/libmpi.so.40 "$(rpath other.override stack/lib stack/libc)"
    apply 0 host
    expect 0 weft inject apply --app ./other host
    expect 0 weft inject check "$into"
    expect 0 weft inject undo "$into"
    expect 0 weft inject check other.override
    prints ./other host
}

test_a_file_that_weft_did_not_make_is_never_touched() {
    toy_mpi
    mkdir -p "$into"
    cp stack/lib/libfabric.so.1 "$into"
    snapshot host_injections >before
    apply 1 host
    finds error in-the-way "$into/libfabric.so.1 is there already"
    snapshot host_injections | diff before -

    rm "$into/libfabric.so.1"
    apply 0 host
    ln -sf "$PWD/host/lib/libfabric.so.1" "$into"
    expect 0 weft inject undo "$into"
    [ "$(ls -A "$into")" = libfabric.so.1 ] || fail "left: $(ls -A "$into")"
}

test_what_the_real_loader_rejects_does_not_go_live() {
    toy_site
    apply 0 host/lib/libfabric.so.1
    snapshot host_injections stack >before
    library host/lib/libopen-pal.so.40 \
        'void _exit(int); __attribute__((constructor)) static void start(void) { _exit(7); }'
    plan 0 host
    apply 1 host
    finds error trial "ends with status 7"
    snapshot host_injections stack | diff before -
    prints ./app stack host
}

test_the_programs_own_code_is_never_run() {
    toy_mpi
    echo 'int creat(const char *, int);
        __attribute__((constructor)) static void start(void) { creat(MARK, 0600); }' >mark.c
    program app MPI_who mark.c -DMARK="\"$PWD/ran\"" stack/lib/libmpi.so.40 \
        "$(rpath "${override[@]}")"
    apply 0 host
    expect 0 weft inject check "$into"
    [ ! -e ran ]
    prints ./app host
    [ -e ran ]
}

test_stubs_are_small_and_well_formed_and_programs_still_link() {
    toy_mpi
    (umask 077 && apply 0 host)
    ! find host_injections ! -type l ! -name lock ! -perm -o=r | grep . ||
        fail "not for all to read"
    (($(stat -L -c %s "$into/libmpi.so.40") < 5000))
    [ ! -e "$into/libmpi.so" ]
    readelf -aW "$into/libfabric.so.1" >out 2>err
    [ ! -s err ] || fail "$(cat err)"
    contains out FABRIC_1.0
    grep -qE 'LOAD .* 0x10000$' out
    grep -qE 'GNU_STACK .* RW ' out

    library stack/lib/libsolver.so.1 "$(passes solve MPI_who)" stack/lib/libmpi.so.40 \
        "$(rpath "${override[@]}")"
    program linked solve stack/lib/libsolver.so.1 -L"$into" -Lstack/lib -lmpi \
        -Wl,--no-allow-shlib-undefined "$(rpath "${override[@]}")"
    prints ./linked host
}

test_copies_outlive_the_host() {
    toy_mpi
    snapshot host >before
    apply 0 --mode copy host
    makes libmpi.so.40 copy
    snapshot host | diff before -
    rm -r host
    prints ./app host host
    expect 0 weft inject check --json "$into"
    finds warning stale "the copies are still as they were"
}

test_a_patchelf_that_is_missing_or_spoils_a_copy_is_caught() {
    toy_mpi
    mkdir bin
    expect 1 env PATH="$PWD/bin" "$WEFT_BUILD/bin/weft" inject apply --json --app ./app \
        --mode copy host
    finds error patchelf "cannot run patchelf"
    ln -s /bin/true bin/patchelf
    PATH=$PWD/bin:$PATH apply 1 --mode copy host
    finds error patchelf "has not changed the copy"
    [ ! -e host_injections ]
}

test_two_cannot_change_one_directory_at_once() {
    toy_mpi
    apply 0 host
    expect 1 flock "$into/.weft/lock" weft inject undo "$into"
    contains err "another \`weft inject\` is changing"
    prints ./app host host
}

# The calls that change what a directory holds, by their names on either architecture.
changes='?mkdir,?mkdirat,?symlink,?symlinkat,?rename,?renameat,?renameat2,?unlink,?unlinkat,?rmdir'

# sabotaged ACTION CALL NUMBER ARGUMENT...: runs weft inject with that done to that system call.
sabotaged() {
    strace -o /dev/null -e trace="$2" -e inject="$2:$1:when=$3" \
        weft inject "${@:4}" >out 2>err
}

# steps_of ARGUMENT...: runs weft inject, and lists its changes as "CALL NUMBER".
steps_of() {
    strace -o calls -e trace="$changes" weft inject "$@" >out 2>err ||
        fail "$(cat err)"
    awk -F '(' '/^[a-z]/ { print $1, ++count[$1] }' calls
}

save_state() { cp -a host_injections stack/compat/lib saved/; }

restore_state() {
    rm -rf host_injections stack/compat/lib
    cp -a saved/host_injections . && cp -a saved/lib stack/compat/
}

# sabotage_each_step ACTION ARGUMENT...: the directory holds $old or $new after each, and can be
# undone.
sabotage_each_step() {
    local call number state seen=''
    steps_of "${@:2}" >steps
    while read -r call number; do
        restore_state
        sabotaged "$1" "$call" "$number" "${@:2}" && state=worked || state=failed
        case $state:$(./app 2>&1 | xargs) in
        failed:"$old") seen+=o ;;
        worked:"$new") seen+=n ;;
        failed:"$new") [ "$1" = signal=KILL ] || fail "it failed at $call $number, yet went live"
            seen+=n ;;
        *) fail "$state at $call $number, and the program prints $(./app 2>&1)" ;;
        esac
        [ "$(./app | xargs)" != "host host" ] || [ -e "$trusted/libpmix.so.2" ] ||
            fail "half an injection after $call $number"
        if ((${#seen} % 4 == 0)); then
            apply 0 host
            prints ./app host host
        fi
        [ ! -e "$into/.weft" ] || expect 0 weft inject undo "$into"
        [ -z "$(find host_injections stack/compat/lib ! -type d 2>/dev/null)" ] ||
            fail "files are left after $call $number"
    done <steps
    [[ $seen =~ ^o+n+$ ]] || fail "not the old first and then the new: $seen"
}

# between_injections [SOURCE]: the state to start each step from.
between_injections() {
    need_strace
    export ASAN_OPTIONS=detect_leaks=0 # the leak checker cannot run under strace
    toy_site
    mkdir saved host_injections
    (($# == 0)) || apply 0 "$1"
    save_state
}

test_killed_at_any_step_apply_leaves_the_old_or_the_new() {
    local old="stack host" new="host host"
    between_injections host/lib/libfabric.so.1
    sabotage_each_step signal=KILL apply --app ./app host
}

test_killed_at_any_step_the_first_apply_leaves_all_or_nothing() {
    local old="stack stack" new="host host"
    between_injections
    sabotage_each_step signal=KILL apply --app ./app host
}

test_with_a_full_disk_at_any_step_apply_says_which_it_left() {
    local old="stack host" new="host host"
    between_injections host/lib/libfabric.so.1
    sabotage_each_step error=ENOSPC apply --app ./app host
}

test_killed_at_any_step_undo_leaves_all_or_nothing() {
    local old="host host" new="stack stack"
    between_injections host
    sabotage_each_step signal=KILL undo "$into"
}

run_case "$@"
