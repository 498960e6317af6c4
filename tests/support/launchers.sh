# shellcheck shell=bash
# What the tests share that run a real launcher: mpirun, mpiexec or srun.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMP_NUM_THREADS=1
export OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_hwloc_base_binding_policy=none
export OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_plm_rsh_agent=false
export PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
test_script=$(realpath "$0")

# isolated COMMAND...: launchers listen on every interface, so they get a host of their own, which
# has only loopback.
isolated() {
    local as_root=()
    [ "$(id -u)" = 0 ] || as_root=(--map-root-user)
    unshare --net --uts "${as_root[@]}" sh -c 'hostname localhost && ip link set lo up && exec "$@"' \
        - "$@"
}

need_isolation() { isolated true || skip "cannot make a network namespace"; }

# shellcheck disable=SC2053 # it takes a pattern
node_is() { [[ $(sinfo --noheader --format '%T %E') == $1 ]]; }

add_nics() {
    ip link add nic0 type veth peer name nic1
    for n in 0 1; do
        ip address add "10.9.$n.1/24" dev "nic$n"
        ip link set "nic$n" addrgenmode none up
    done
}

# start_slurm [SETTING]...: a Slurm of one node, whose NICs are the two ends of a veth. The case that
# calls this starts again in namespaces of its own, whose processes end with it.
start_slurm() {
    if [ -z "${WEFT_IN_CLUSTER:-}" ]; then
        need slurmctld slurmd srun ip
        [ "$(id -u)" = 0 ] || skip "slurmd needs root"
        need_isolation
        WEFT_IN_CLUSTER=1 unshare --net --uts --pid --fork --kill-child --mount-proc \
            bash "$test_script" "${FUNCNAME[1]#test_}"
        exit
    fi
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
    eventually node_is 'idle none'
}
