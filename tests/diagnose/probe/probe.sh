#!/usr/bin/env bash
# weft probe gives each fault its verdict, and raises no false alarm.
# shellcheck source=tests/diagnose/probe/common.sh
source "$(dirname "$0")/common.sh"

probe=(weft probe --timeout 30 --json)

test_tcp_is_healthy() {
    expect 0 "${probe[@]}" -p tcp -d lo -t msg
    verdicts_are 'send=ok inject=ok senddata=ok read=ok write=ok writedata=ok writemsg=ok sread=ok'
    holds out '.libfabric.path and (.host | has("locked_memory") and has("tai_offset"))'
}

test_cxi_lacks_writedata_and_gets_a_remedy() {
    standin_use cxi abort
    expect 1 "${probe[@]}" -p cxi
    verdicts_are 'tagged=ok write=ok read_only=ok wait_fd=ok atomic=declined writedata=unimplemented
                  inject_writedata=unimplemented writemsg=unimplemented'
    contains out FI_CXI_ENABLE_WRITEDATA=1
    expect 0 weft probe --timeout 30 -p cxi --require write
    expect 1 weft probe --timeout 30 -p cxi --require atomic
    contains err 'atomic is required'
}

test_each_fault_has_its_verdict() {
    local faults op verdict
    while read -r faults op verdict; do
        standin_use efa "$faults"
        expect 1 "${probe[@]}" -p efa --require "$op"
        verdicts_are "$op=$verdict"
    done <<END
writedata=corrupt writedata wrong
write=corrupt writedata wrong
write=crash write crashed
write_errors=100 write error
no_read_only read_only error
END
    standin_use efa write=hang
    expect 1 weft probe --json --timeout 1 -p efa --require write
    verdicts_are write=hung
}

test_one_bad_nic_of_several_is_found() {
    standin_use plain domains=3,only=1,write=enosys
    expect 1 "${probe[@]}" -p plain --require write
    holds out '[.providers[].operations.write.verdict] == ["ok", "unimplemented", "ok"]'
}

test_two_probes_connect() {
    standin_use cxi
    "${probe[@]}" -p cxi --listen 127.0.0.1:0 >listener 2>said &
    eventually grep -qs 'listening on port' said
    expect 1 "${probe[@]}" -p cxi --require write,writedata \
        --connect "127.0.0.1:$(awk '{print $NF; exit}' said)"
    verdicts_are 'write=ok writedata=unimplemented'
    ends 1 $! said
    [ "$(jq .providers listener)" = "$(jq .providers out)" ] || fail "the two reports differ"
}

test_two_probes_may_each_name_a_domain() {
    standin_use plain domains=2
    "${probe[@]}" -p plain -d plain1 --listen 127.0.0.1:0 >listener 2>said &
    eventually grep -qs 'listening on port' said
    expect 0 "${probe[@]}" -p plain -d plain0 --require write \
        --connect "127.0.0.1:$(awk '{print $NF; exit}' said)"
    ends 0 $! said
    holds listener '[.providers[] | .domain, .operations.write.verdict] == ["plain1", "ok"]'
}

test_rank_0_names_the_ranks_that_differ() {
    need mpirun.openmpi
    standin_use plain
    local rank=("$(command -v weft)" probe --timeout 30 --json -p plain --require write)
    # PMIx does not free all that it allocates.
    ASAN_OPTIONS+=:detect_leaks=0 expect 1 mpirun.openmpi --allow-run-as-root --oversubscribe \
        --mca oob_tcp_if_include lo -n 2 "${rank[@]}" : \
        -n 1 env WEFT_STANDIN_FAULTS=write=enosys "${rank[@]}" : -n 1 "${rank[@]}" --libfabric .
    verdicts_are write=ok
    holds out '[.differences[] | .verdict, .nodes[].rank] == ["unimplemented", 2]'
    holds out '.nodes[3].failure | contains("holds no libfabric")'
}

# Its address grows with what it links.
test_lnx_with_many_links_raises_no_false_alarm() {
    export FI_LNX_PROV_LINKS=shm+tcp:lo,lo,lo,lo,lo,lo
    "${probe[@]}" -p lnx --require tagged,write >out 2>err || true
    ! grep -q 'has no provider lnx' err || skip "this libfabric has no lnx"
    verdicts_are tagged=ok
    if [ "$(jq -r .libfabric.version out)" = 2.3 ]; then
        verdicts_are write=error
        contains out 'fi_endpoint: No data available'
    fi
}

test_wrong_calls_say_why() {
    expect 1 weft probe --libfabric .
    contains err 'holds no libfabric'
    expect 2 weft probe --require writ
    contains err "no operation 'writ'"
    expect 1 weft probe -p nonesuch
    contains err 'has no provider nonesuch'
}

run_case "$@"
