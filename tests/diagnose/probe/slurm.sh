#!/usr/bin/env bash
# weft probe and weft why under a real Slurm of one node, whose NICs are the two ends of a veth.
# shellcheck source=tests/diagnose/probe/common.sh
source "$(dirname "$0")/common.sh"

# Each case starts again in namespaces of its own, whose processes end with it.
if [ -z "${WEFT_IN_CLUSTER:-}" ]; then
    need slurmctld slurmd srun ip jq
    [ "$(id -u)" = 0 ] || skip "slurmd needs root"
    need_isolation
    WEFT_IN_CLUSTER=1 exec unshare --net --uts --pid --fork --kill-child --mount-proc bash "$0" "$@"
fi

# shellcheck disable=SC2053 # it takes a pattern
state_is() { [[ $(sinfo --noheader --format '%T %E') == $1 ]]; }

add_nics() {
    ip link add nic0 type veth peer name nic1
    for n in 0 1; do
        ip address add "10.9.$n.1/24" dev "nic$n"
        ip link set "nic$n" addrgenmode none up
    done
}

# start_slurm [SETTING]...
start_slurm() {
    hostname localhost
    ip link set lo up
    add_nics
    mkdir state spool
    export SLURM_CONF=$PWD/slurm.conf
    printf '%s\n' ClusterName=test 'SlurmctldHost=localhost(127.0.0.1)' SlurmUser=root \
        AuthType=auth/none CredType=cred/none ProctrackType=proctrack/linuxproc \
        "StateSaveLocation=$PWD/state" "SlurmdSpoolDir=$PWD/spool" \
        "SlurmctldPidFile=$PWD/ctld.pid" "SlurmdPidFile=$PWD/d.pid" \
        SlurmdParameters=config_overrides 'NodeName=localhost NodeAddr=127.0.0.1 CPUs=4' \
        'PartitionName=all Nodes=localhost Default=YES' "$@" >slurm.conf
    slurmctld -D >ctld.log 2>&1 &
    slurmd -D >d.log 2>&1 &
    eventually state_is 'idle none'
}

test_the_health_check_drains_a_node_that_lost_a_nic() {
    cat >check <<END
#!/bin/sh
PROVIDER=tcp NICS=2 PATH='$PATH' SLURM_CONF='$PWD/slurm.conf' sh '$WEFT_SOURCE/examples/slurm-health-check'
echo >>'$PWD/checks'
END
    chmod +x check
    start_slurm "HealthCheckProgram=$PWD/check" HealthCheckInterval=2
    checked_again
    state_is 'idle none' || fail "a sound node is drained: $(sinfo -R)"

    ip address flush dev nic1
    eventually state_is 'drained weft probe: 1 of 2 NICs of tcp passed on localhost (nic0)*'
    ip address add 10.9.1.1/24 dev nic1
    eventually state_is 'idle none'

    checked_again
    scontrol update NodeName=localhost State=DRAIN Reason=repairs
    checked_again
    state_is 'drained repairs' || fail "the check has changed another's reason: $(sinfo -R)"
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
    contains report 'The job was killed'
}

run_case "$@"
