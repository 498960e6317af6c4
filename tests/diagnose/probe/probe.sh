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
unreachable write error
event_errors=100 write error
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

test_too_few_nics_fail_and_are_named() {
    standin_use plain domains=3,only=1,write=enosys
    expect 0 "${probe[@]}" -p plain --require send --expect-nics 3
    holds out '[.nics[] | .name, .passed] == ["plain0", true, "plain1", true, "plain2", true]'
    expect 1 "${probe[@]}" -p plain --require send --expect-nics 4
    contains err '3 of 4 NICs of plain passed'
    contains err '(plain0, plain1, plain2); no other was found'
    expect 1 "${probe[@]}" -p plain --require write --expect-nics 3
    contains err '; on plain1, write is broken'
    expect 1 "${probe[@]}" -p plain --require write
    contains err 'write is broken on plain, domain plain1'
    expect 1 "${probe[@]}" -p plain --require send,atomic --expect-nics 1
    contains err 'on plain0, atomic is required'
    refuses 2 '--expect-nics needs --provider' probe --expect-nics 1
}

test_loopback_and_shared_memory_are_no_nics() {
    expect 1 "${probe[@]}" -p tcp -d lo -t msg --require send --expect-nics 1
    contains err 'none was found'
    expect 1 "${probe[@]}" -p shm --require send --expect-nics 1
    contains err 'none was found'
}

test_a_run_that_tried_nothing_ends_by_saying_so() {
    FI_PROVIDER=shm expect 0 weft probe -p tcp
    [[ $(tail -n 1 out) == 'Nothing could be tried'* ]] || fail "it ends otherwise: $(cat out)"
    FI_PROVIDER=shm expect 0 "${probe[@]}" -p tcp
    holds out '.tried == false'
    expect 0 weft probe --timeout 30 -p tcp -d lo -t msg --require send
    lacks out 'Nothing could be tried'
}

test_a_report_has_what_a_ticket_needs() {
    local tcp=(-p tcp -d lo -t msg --require send) today
    today=$(date -u +%F)
    FI_NONESUCH=$'a\e[b' expect 0 "${probe[@]}" "${tcp[@]}"
    holds out ".date >= \"$today\" and .host.kernel == \"$(uname -r)\" and .tried"
    holds out "\"weft \" + .weft == \"$(weft --version | head -n 1)\""
    holds out '.libfabric | .version + "." == (.full_version | sub("[^.]*$"; ""))'
    holds out '.environment.FI_NONESUCH == "a?[b"'
    lacks out TAI
    local offset
    offset=$(jq .host.tai_offset out)
    expect 0 weft probe --timeout 30 "${tcp[@]}"
    lacks out TAI
    expect 0 weft probe --timeout 30 --media "${tcp[@]}"
    contains out "TAI offset     $offset s"
    [ "$offset" != 0 ] || contains out 'has no TAI offset'
}

test_atomics_that_fetch_or_compare_wrongly_are_found() {
    local atomics=(-p 'tcp;ofi_rxm' -d lo --require 'atomic,fetch_atomic,compare_atomic')
    expect 0 "${probe[@]}" "${atomics[@]}"
    verdicts_are 'atomic=ok fetch_atomic=ok compare_atomic=ok'
    LD_PRELOAD=$WEFT_BUILD/test/libtest-bad-atomics.so expect 1 "${probe[@]}" "${atomics[@]}"
    verdicts_are 'atomic=ok fetch_atomic=wrong compare_atomic=wrong'
    contains out 'the fetched value is 0, not 0x100'
    contains out 'it swaps although the comparison fails'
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

test_ranks_pair_up_under_mpichs_mpiexec() {
    need mpiexec.hydra
    need_isolation
    standin_use plain domains=2
    local rank=("$(command -v weft)" probe --timeout 30 --json -p plain --require write --expect-nics 2)
    expect 0 isolated mpiexec.hydra -n 3 "${rank[@]}"
    holds out '(.nodes | length == 3 and all(.peer != "")) and .differences == []'
    [ "$(wc -l <out)" = 1 ] || fail "there is more than one report"
    expect 1 isolated mpiexec.hydra -n 1 "${rank[@]}" : \
        -n 1 env WEFT_STANDIN_FAULTS=domains=2,only=1,write=enosys "${rank[@]}"
    holds out '[.differences[] | .domain, .nodes[].rank] == ["plain1", 1]'
    contains err 'on plain1, write is broken'
}

test_a_launcher_that_cannot_pair_ranks_is_not_passed_over() {
    local tcp=(-p tcp -d lo -t msg --require send)
    PALS_RANKID=0 expect 0 "${probe[@]}" "${tcp[@]}"
    contains err 'each rank tries only its own host'
    PMI_FD=999 PMI_RANK=0 PMI_SIZE=2 expect 1 "${probe[@]}" "${tcp[@]}"
    contains err 'cannot reach the launcher through PMI'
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
