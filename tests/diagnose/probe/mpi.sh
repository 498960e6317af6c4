#!/usr/bin/env bash
# Under conda-forge's Open MPI 5, MPICH and Intel MPI, weft why names the true cause of a failed job
# first, and none for a good one. Each job runs twice: under weft why, and with it in every rank.
# shellcheck source=tests/diagnose/probe/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=tests/inject/conda.sh
source "$WEFT_SOURCE/tests/inject/conda.sh"

one_port=(FI_TCP_PORT_LOW_RANGE=7000 FI_TCP_PORT_HIGH_RANGE=7000)
no_port='fi_en* fails on tcp*, domain lo: *FI_TCP_PORT_LOW_RANGE=7000*'

# use_mpi NAME SPEC: builds ./job, which exits with the status that it is given, once MPI is up.
use_mpi() {
    need gcc jq
    need_isolation
    [ "$(uname -m)" = x86_64 ] || skip "conda-forge's stacks are used on x86-64 only"
    [ -z "$(ls -A /sys/class/infiniband 2>/dev/null)" ] || skip "this host has an RDMA device"
    conda "$@"
    PATH=$WEFT_BUILD/bin:$prefix/bin:$PATH
    gcc -x c - -o job -I"${headers:-$prefix/include}" -L"$prefix/lib" -lmpi \
        -Wl,-rpath,"$prefix/lib",--allow-shlib-undefined <<'END'
#include <mpi.h>
#include <stdlib.h>
int main(int argc, char **argv)
{
    int size, sum;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Allreduce(&(int){1}, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return argc > 1 ? atoi(argv[1]) : size != 2 || sum != 2 || MPI_Finalize();
}
END
}

use_open_mpi() { use_mpi why-openmpi openmpi=5; }

use_mpich() { use_mpi why-mpich mpich=5; }

# Intel MPI has MPICH's ABI, so MPICH's header serves. The variables are those of its activation.
use_intel_mpi() {
    conda why-mpich mpich=5
    headers=$prefix/include use_mpi why-impi impi_rt
    export I_MPI_ROOT=$prefix FI_PROVIDER_PATH=$prefix/lib LD_LIBRARY_PATH=$prefix/lib
}

# Hydra sometimes dies of SIGPIPE as it ends a job.
has_failed() { grep -qE '^The program (failed|was ended by a signal)' out || fail "$(cat out)"; }

# is_good TEXT [VARIABLE=VALUE]...
is_good() {
    expect 0 isolated env "${@:2}" weft why -- mpiexec -n 2 ./job
    contains out 'The program succeeded.'
    contains out "$1"
    lacks out Cause
    cp out outside
    expect 0 isolated env "${@:2}" mpiexec -n 2 weft why --output report -- ./job
    cmp outside out && cmp outside report

    expect 0 isolated env "${@:2}" weft why -- mpiexec -n 2 ./job 3
    has_failed
    lacks out Cause
}

# fails_for PATTERN [VARIABLE=VALUE]...
fails_for() {
    expect 1 isolated env "${@:2}" weft why -- mpiexec -n 2 ./job
    has_failed
    cause_is "$1"
    rm -f report
    isolated env "${@:2}" mpiexec -n 2 weft why --output report -- ./job >out 2>err &&
        fail "the job succeeded"
    cause_is "$1" report
}

# As on a cluster in which one node lacks its device.
one_rank_fails() {
    local bad=(env FI_PROVIDER=verbs) cause='verbs is unavailable: it finds no device*'
    expect 1 isolated weft why -- mpiexec -n 1 ./job : -n 1 "${bad[@]}" ./job
    cause_is "$cause"
    contains out 'at fi_getinfo, rank 1 on'
    rm -f report
    isolated mpiexec -n 1 weft why -o report -- ./job : -n 1 "${bad[@]}" weft why -o report -- ./job \
        >out 2>err && fail "the job succeeded"
    cause_is "$cause" report
    contains report 'at fi_getinfo, rank 1 on'
}

# broken_plugin NAME: a folder `plugins`, in which that one needs a library that is not there.
broken_plugin() {
    mkdir plugins
    gcc -shared -x c /dev/null -o libdriver.so.1 -Wl,-soname,libdriver.so.1
    gcc -shared -x c /dev/null -x none -Wl,--no-as-needed libdriver.so.1 -o "plugins/lib$1-fi.so"
    rm libdriver.so.1
}

probe_pairs_ranks() {
    expect 0 isolated mpiexec -n 2 weft probe --timeout 30 --json -p tcp -t msg --require write
    holds out '.nodes | length == 2 and all(.peer == "localhost")'
}

test_open_mpi_runs() {
    use_open_mpi
    is_good 'it did not use libfabric'
    is_good 'It ended up with tcp;ofi_rxm, domain lo: ranks 0-1' OMPI_MCA_pml=cm \
        'OMPI_MCA_mtl_ofi_provider_include=tcp;ofi_rxm'
}

test_open_mpi_is_misconfigured() {
    use_open_mpi
    export OMPI_MCA_pml=cm
    local include=OMPI_MCA_mtl_ofi_provider_include
    fails_for 'Open MPI took none of *opal_common_ofi_provider_include*'
    fails_for 'Open MPI took none of *' OMPI_MCA_pml=^ob1,ucx
    fails_for 'cxi is unavailable: it is not built into * (FI_PROVIDER=cxi)' FI_PROVIDER=cxi
    fails_for "verbs is unavailable: it finds no device on this host ($include=verbs)" $include=verbs
    fails_for "shm does not offer FI_REMOTE_COMM in caps ($include=shm)" $include=shm
    fails_for 'tcp would be eligible, but FI_PROVIDER=udp hides it*' $include=tcp FI_PROVIDER=udp
    fails_for "$no_port" "$include=tcp;ofi_rxm" "${one_port[@]}"
    fails_for 'fi_enable fails on tcp;ofi_rxm* (FI_TCP_IFACE=eth9)' "$include=tcp;ofi_rxm" \
        FI_TCP_IFACE=eth9
    OMPI_MCA_mtl_ofi_provider_include='tcp;ofi_rxm' one_rank_fails
}

test_mpich_runs() {
    use_mpich
    is_good 'It loaded libfabric, but never called it.' MPIR_CVAR_CH4_NETMOD=ucx
    is_good 'It ended up with tcp, domain lo: ranks 0-1' MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp
    probe_pairs_ranks
}

test_mpich_is_misconfigured() {
    use_mpich
    export MPIR_CVAR_CH4_NETMOD=ofi
    broken_plugin cxi
    fails_for 'verbs is unavailable: it finds no device on this host (FI_PROVIDER=verbs)' \
        FI_PROVIDER=verbs
    fails_for 'cxi is unavailable: its plugin libcxi-fi.so did not load: libdriver.so.1: *' \
        FI_PROVIDER=cxi FI_PROVIDER_PATH="$PWD/plugins"
    fails_for 'FI_PROVIDER=^ofi_rxd,tcp,sockets,shm,sm2 leaves only udp, and udp does not offer *' \
        FI_PROVIDER=^ofi_rxd,tcp,sockets,shm,sm2
    fails_for '* offers api 2.*, not 9.0' MPIR_CVAR_CH4_OFI_MAJOR_VERSION=9 \
        MPIR_CVAR_CH4_OFI_MINOR_VERSION=0
    fails_for "$no_port" FI_PROVIDER=tcp "${one_port[@]}"
    fails_for 'fi_enable fails on tcp* (FI_TCP_IFACE=eth9)' FI_PROVIDER=tcp FI_TCP_IFACE=eth9
    FI_PROVIDER=tcp one_rank_fails
}

test_intel_mpi_runs() {
    use_intel_mpi
    is_good 'It ended up with tcp, domain lo: ranks 0-1'
    probe_pairs_ranks
}

test_intel_mpi_is_misconfigured() {
    use_intel_mpi
    broken_plugin tcp
    fails_for 'cxi is unavailable: it is not built into * (I_MPI_OFI_PROVIDER=cxi)' \
        I_MPI_OFI_PROVIDER=cxi
    fails_for 'psm3 is unavailable: it finds no device on this host (FI_PROVIDER=psm3)' \
        FI_PROVIDER=psm3
    fails_for '* would be eligible, but FI_PROVIDER_PATH=/nonesuch hides it' \
        FI_PROVIDER_PATH=/nonesuch
    fails_for 'tcp is unavailable: its plugin libtcp-fi.so did not load: libdriver.so.1: *' \
        FI_PROVIDER=tcp FI_PROVIDER_PATH="$PWD/plugins"
    fails_for '* would be eligible, but FI_PROVIDER=^tcp,shm hides it' FI_PROVIDER=^tcp,shm
    fails_for "$no_port" "${one_port[@]}"
    one_rank_fails
}

run_case "$@"
