#!/usr/bin/env bash
# weft why says what a program ended up with, and explains only what stopped it.
# shellcheck source=tests/diagnose/probe/common.sh
source "$(dirname "$0")/common.sh"

caller=$WEFT_BUILD/test/test-caller
rxm='ask=tcp;ofi_rxm'
export FI_PROVIDER=tcp FI_TCP_IFACE=lo

# as_rank RANK SIZE COMMAND...: with the variables that srun would give it.
as_rank() {
    SLURM_JOB_ID=${job:-1} SLURM_STEP_ID=0 SLURM_PROCID=$1 SLURM_STEP_NUM_TASKS=$2 "${@:3}"
}

leaves_only() { [ "$(LC_ALL=C ls -A)" = "$(printf '%s\n' "$@")" ] || fail "there are: $(ls -A)"; }

test_harmless_failures_are_no_cause() {
    local steps=(ask-too-much ask "$rxm" open ask=nonesuch)
    expect 0 weft why -- "$caller" "${steps[@]}"
    contains out 'It ended up with tcp;ofi_rxm, domain lo'
    lacks out inject_size
    expect 0 weft why -- "$caller" "${steps[@]}" fail
    contains out 'The program failed with status 3. Nothing in its set-up of libfabric stopped it.'
    expect 0 weft why --all -- "$caller" "${steps[@]}"
    contains out 'offers inject_size up to'
    contains out 'nonesuch is unavailable'
}

test_the_last_call_that_mattered_is_explained() {
    expect 1 weft why -- "$caller" ask ask-too-much ask=nonesuch fail
    cause_is 'tcp* offers inject_size up to *, not 1073741824 (FI_PROVIDER=tcp)'
    # As when NCCL starts in a program whose MPI is up.
    expect 1 weft why --json -- "$caller" "$rxm" open ask-too-much fail
    holds out '.outcome == "failed" and .exit_status == 3 and .endpoints[0].provider == "tcp;ofi_rxm"'
    holds out '[.causes[].call] == ["fi_getinfo"] and [.calls[].hints.inject_size] == ["1073741824"]'
}

test_the_programs_own_environment_counts() {
    expect 1 weft why -- env FI_PROVIDER=udp "$caller" ask=tcp fail
    cause_is 'tcp would be eligible, but FI_PROVIDER=udp hides it'
    expect 1 weft why -- env FI_PROVIDER=nonesuch "$caller" ask fail
    cause_is 'nonesuch is unavailable: it is not built into * (FI_PROVIDER=nonesuch)'
    expect 1 weft why -- env -u FI_PROVIDER "$caller" ask=nonesuch fail
    cause_is 'nonesuch is unavailable: *has no plugin'
}

test_a_program_that_does_without_is_told_why() {
    FI_PROVIDER=nonesuch expect 1 weft why -- "$caller" ask
    contains out 'It did without libfabric: nonesuch is unavailable'
    expect 0 weft why -- "$caller" ask=nonesuch
}

test_an_answer_that_is_not_used_is_a_cause() {
    expect 1 weft why -- "$caller" ask fail
    cause_is 'the program took none of *tcp*'

    need gcc
    gcc -shared -x c /dev/null -o libmpi.so.40 -Wl,-soname,libmpi.so.40
    export LD_PRELOAD=$PWD/libmpi.so.40 OMPI_MCA_mtl_ofi_provider_include=nonesuch
    for pml in cm cm,monitoring ^ob1,ucx; do
        OMPI_MCA_pml=$pml expect 1 weft why -- "$caller" ask fail
        cause_is 'nonesuch is unavailable: * (OMPI_MCA_mtl_ofi_provider_include=nonesuch)'
    done
    # Open MPI may have fallen back, and failed for a reason of the program's own.
    for pml in '' ^ob1 ucx,cm; do
        OMPI_MCA_pml=$pml expect 0 weft why -- "$caller" ask fail
        contains out 'If Open MPI needed libfabric: nonesuch is unavailable'
    done
}

test_a_failure_after_fi_getinfo_is_followed() {
    need_isolation
    export FI_TCP_PORT_LOW_RANGE=7000 FI_TCP_PORT_HIGH_RANGE=7000
    expect 1 isolated weft why -- "$caller" "$rxm" open open fail
    cause_is 'fi_en* fails on tcp;ofi_rxm, domain lo: *FI_TCP_PORT_LOW_RANGE=7000*'
    contains out 'libfabric warns: '
    expect 0 isolated weft why --all -- "$caller" "$rxm" open open
    contains out 'Failed call: fi_en'

    standin_use plain memlock=0
    FI_PROVIDER=plain expect 1 weft why -- "$caller" ask open register fail
    cause_is 'fi_mr_reg fails on plain, domain plain0: Operation not permitted'
    contains out 'ulimit -l'
}

test_an_endpoint_that_was_only_tried_is_left_out() {
    FI_PROVIDER=tcp,udp FI_UDP_IFACE=lo expect 0 weft why --json -- "$caller" \
        'ask=udp;ofi_rxd' open close "$rxm" open close
    holds out '[.endpoints[].provider] == ["tcp;ofi_rxm"]'
}

test_a_call_that_never_returns_is_named() {
    need gcc
    gcc -shared -fPIC -x c - -o libtoy-fi.so <<<'void fi_prov_ini(void) { __builtin_trap(); }'
    ulimit -c 0
    export IPATH_NO_BACKTRACE=1 # or the PSM library of Debian turns the crash into a deadlock
    expect 1 weft why -- env FI_PROVIDER_PATH="$PWD" "$caller" ask
    cause_is 'fi_getinfo never returned'
    # Beside any other cause, it is taken for the launcher's doing.
    expect 1 weft why -- sh -c "FI_PROVIDER_PATH=$PWD $caller ask; $caller ask fail"
    cause_is 'the program took none of *'
    # It does not hide a suspicion, which may be why the launcher ended the job.
    gcc -shared -x c /dev/null -o libmpi.so.40 -Wl,-soname,libmpi.so.40
    expect 1 weft why -- sh -c "FI_PROVIDER_PATH=$PWD $caller ask
        LD_PRELOAD=\$LD_PRELOAD:$PWD/libmpi.so.40 $caller ask fail"
    contains out 'If Open MPI needed libfabric: Open MPI took none of'
}

test_the_output_survives_sigkill() {
    FI_PROVIDER=nonesuch as_rank 0 2 expect 137 weft why --output report -- "$caller" ask kill
    cause_is 'nonesuch is unavailable*' report
    contains report 'The job was killed'

    # The next job takes nothing over from it, and clears up after it.
    job=2 as_rank 0 1 expect 0 weft why --output report -- "$caller" "$rxm" open
    cmp out report
    lacks report nonesuch
    leaves_only err out report
}

test_a_rank_without_an_output_names_a_file_for_it() {
    FI_PROVIDER=nonesuch as_rank 0 2 expect 137 weft why -- "$caller" ask kill
    cause_is 'nonesuch is unavailable*' "$(sed -n 's/.*the report will be in //p' err)"
}

test_many_ranks_give_one_summary() {
    local rank ranks=()
    for rank in 0 1 2 3; do
        as_rank $rank 4 weft why -- "$caller" "$rxm" open >>out 2>>err &
        ranks+=($!)
    done
    for rank in "${ranks[@]}"; do ends 0 "$rank" err; done
    [ "$(cat out)" = "The program succeeded.
It ended up with tcp;ofi_rxm, domain lo: ranks 0-3 on $(hostname)." ] || fail "it says: $(cat out)"
    leaves_only err out
}

test_a_rank_that_was_cut_short_is_not_blamed() {
    expect 1 weft why -- sh -c "PMI_RANK=0 $caller ask-too-much
        PMI_RANK=1 $caller ask-too-much ask ask=tcp-less fail"
    cause_is 'the program took none of *'
    contains out 'at fi_getinfo, rank 1 on'

    # Rank 0 has its answer, and waits for rank 1 before it opens anything.
    expect 1 weft why -- sh -c "PMI_RANK=0 $caller ask-too-much ask
        PMI_RANK=1 FI_PROVIDER=nonesuch $caller ask fail"
    cause_is 'nonesuch is unavailable*'
}

test_a_rank_that_was_offered_less_is_blamed() {
    # With equal settings, and equal calls as far as it got.
    standin_use plain
    expect 1 env -u FI_PROVIDER weft why -- sh -c "PMI_RANK=0 $caller ask open
        PMI_RANK=1 WEFT_STANDIN=efa $caller ask fail"
    cause_is 'the program took none of *'
    contains out 'at fi_getinfo, rank 1 on'
}

test_ranks_on_different_providers_are_a_cause() {
    FI_PROVIDER=tcp,udp FI_UDP_IFACE=lo expect 1 weft why -- sh -c "PMI_RANK=0 $caller '$rxm' open
        PMI_RANK=1 $caller 'ask=udp;ofi_rxd' open fail"
    cause_is 'the ranks chose different providers, tcp;ofi_rxm and udp;ofi_rxd'
}

test_sigterm_ends_the_program_and_still_reports() {
    FI_PROVIDER=nonesuch weft why -- "$caller" ask wait >out 2>err &
    eventually test -e waiting
    kill -TERM $!
    ends 1 $! err
    cause_is 'nonesuch is unavailable*'
}

test_a_wrong_output_is_refused_before_the_program_runs() {
    mkfifo pipe
    refuses 1 'pipe is not a regular file' why --output pipe -- touch ran
    refuses 1 'cannot write beside' why --output absent/report -- touch ran
    refuses 2 '--output needs the name of a file' why --output '' -- touch ran
    refuses 1 'cannot run ./absent' why -- ./absent
    leaves_only err out pipe
    expect 0 weft why --output report -p tcp
    cmp out report
}

run_case "$@"
