#!/usr/bin/env bash
# weft probe and weft why under a real Slurm of one node.
# shellcheck source=tests/diagnose/probe/common.sh
source "$(dirname "$0")/common.sh"

test_the_health_check_drains_a_node_that_lost_a_nic() {
    # Slurm starts a check at each interval even if the last still runs, which swamps a busy machine.
    cat >check <<END
#!/bin/sh
exec 9>'$PWD/check.lock'
flock --nonblock 9 || exit 0
PROVIDER=tcp NICS=2 PATH='$PATH' SLURM_CONF='$PWD/slurm.conf' sh '$WEFT_SOURCE/examples/slurm-health-check'
echo >>'$PWD/checks'
END
    chmod +x check
    start_slurm "HealthCheckProgram=$PWD/check" HealthCheckInterval=2
    checked_again
    node_is 'idle none' || fail "a sound node is drained: $(sinfo -R)"

    ip address flush dev nic1
    eventually node_is 'drained weft probe: 1 of 2 NICs of tcp passed on localhost (nic0)*'
    ip address add 10.9.1.1/24 dev nic1
    eventually node_is 'idle none'

    checked_again
    scontrol update NodeName=localhost State=DRAIN Reason=repairs
    checked_again
    node_is 'drained repairs' || fail "the check has changed another's reason: $(sinfo -R)"
}

# Waits for a check that began after now.
checked_again() {
    for _ in 1 2; do
        rm -f checks
        eventually test -e checks
    done
}

test_ranks_pair_up_under_srun_with_pmi2() {
    start_slurm
    expect 0 srun --mpi=pmi2 -n 3 weft probe --timeout 30 --json -p tcp -t msg --require write \
        --expect-nics 2
    holds out '(.nodes | length == 3 and all(.peer != "")) and .differences == []'
}

test_the_report_of_why_survives_the_killing_of_a_step() {
    start_slurm
    # shellcheck disable=SC2016 # the rank expands them
    FI_PROVIDER=nonesuch srun -n 3 weft why --output report -- sh -c \
        '"$0" ask; scancel --signal=KILL "$SLURM_JOB_ID.$SLURM_STEP_ID"; sleep 60' \
        "$WEFT_BUILD/test/test-caller" >out 2>err && fail "the step succeeded"
    cause_is 'nonesuch is unavailable: it is not built into*' report
    # Slurm kills a step's processes one by one, so weft may live to see its program killed.
    grep -qE 'The job was killed|ended by a signal \(Killed\)' report || fail "$(cat report)"
}

run_case "$@"
