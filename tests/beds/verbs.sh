#!/usr/bin/env bash
# The real verbs provider, inside scripts/in-rdma-guest. With no argument it runs every case, since
# a boot is slow.
source "$(dirname "$0")/beds.sh"
source "$(dirname "$0")/../service/crowd.sh"
source "$(dirname "$0")/../cli/senders.sh"

node=10.77.0.1 second_node=10.78.0.1
briefly=(--size 384x96 --rate 10 --seconds 1)
slowly=(--node "$node" "${briefly[@]}")
# Root may write any file, and lock any amount of memory.
as_nobody=(setpriv --reuid=65534 --regid=65534 --clear-groups)
export FI_UNIVERSE_SIZE=16

# bursts [PREFIX]...: slices on the SDK's protocol. How the source was registered is left in `out`.
bursts() {
    WEFT_TEST_PROVIDER=verbs WEFT_TEST_NODE=$node expect 0 "$@" \
        "$WEFT_BUILD/test/test-fabrics-sdk_protocol" bursts_of_slices_have_the_right_counts
}

# on_channels PROVIDER CASE: of tests/link/channels.c. Freed memory is spoilt, so that its use shows.
on_channels() {
    MALLOC_PERTURB_=165 WEFT_TEST_PROVIDER=$1 WEFT_TEST_NODE=$node expect 0 \
        "$WEFT_BUILD/test/test-link-channels" "$2"
}

test_every_byte_is_right() {
    checks_every_byte verbs "${briefly[@]}" # it finds a device's address itself
    holds out '.flows[0].sender.path == "remote write"'
}

test_every_byte_is_right_without_remote_write() {
    checks_every_byte verbs "${slowly[@]}" --no-remote-write
    holds out '.flows[0].sender.path == "send and receive"'
}

test_every_byte_is_right_under_rxm() {
    checks_every_byte 'verbs;ofi_rxm' "${briefly[@]}"
    holds out '.flows[0].sender.path == "remote write"'
}

test_with_no_provider_named_and_no_shm_it_is_verbs() {
    FI_PROVIDER=^shm direct 0 checks_every_byte '' "${slowly[@]}"
    holds out '.flows | all(.sender.choice | startswith("verbs is the fastest that works"))'
}

test_bursts_come_from_a_read_only_mapping() {
    bursts
    contains out "through a writable mapping"
}

test_bursts_come_from_a_user_who_cannot_write_the_source() {
    bursts "${as_nobody[@]}"
    contains out "through a staging copy"
}

# libfabric's cache asks for write access to all memory. Linux 6.1 does too.
test_without_the_cache_a_newer_kernel_needs_no_fall_back() {
    FI_MR_CACHE_MAX_COUNT=0 bursts "${as_nobody[@]}"
    case $(uname -r) in
    6.1.*) contains out "through a staging copy" ;;
    *) lacks out "the source" ;;
    esac
}

test_rings_past_the_limit_on_locked_memory_go_as_messages() {
    ulimit -l 8192
    expect 0 "${as_nobody[@]}" weft demo --json --provider verbs --node $node --size 1920x1080 \
        --rate 2 --seconds 1
    holds out '.passed and .flows[0].sender.path == "send and receive"'
    holds out '.flows[0].sender.choice | test("needs [0-9]+ KiB more .* the limit is 8192 KiB")'
}

test_with_no_locked_memory_the_limit_is_named() {
    local limit
    for limit in 512 0; do
        ulimit -l $limit
        expect 1 "${as_nobody[@]}" weft demo --provider verbs "${slowly[@]}"
        contains err "the limit is $limit KiB"
    done
}

test_a_closed_key_opens_nothing() {
    on_channels verbs a_closed_key_opens_nothing
    on_channels 'verbs;ofi_rxm' a_closed_key_opens_nothing
}

test_rxm_closes_with_a_message_unread() {
    on_channels 'verbs;ofi_rxm' a_channel_closes_with_a_message_unread
}

heals() {
    start_bed verbs "$WEFT_BUILD/test/bed" --provider "$@" --node $node --rate 5 --history 1000 \
        kill-target:0.5 kill-initiator:0.5 stop-target:2 stop-initiator:2
    finish_beds '.targets[0].video.path == "remote write"'
    jq -c .faults verbs.json
}

test_links_heal_after_each_end_is_killed_or_stopped() {
    heals verbs
}

test_links_that_share_queues_heal() {
    heals verbs --share
}

# A listener belongs to one device, and these targets are given none. With no node, the SDK's
# protocol is served on the device that is advertised.
test_a_target_is_reached_on_the_second_device() {
    local reached=("$WEFT_BUILD/test/bed" --provider verbs --node '' --advertise "$second_node" --rate 5
        --history 1000 --lines 8)
    start_bed weft "${reached[@]}" run:1
    finish_beds '.targets[0].video.path == "remote write"'
    start_bed fixed-port "${reached[@]}" --port 7000 run:1
    finish_beds '.targets[0].video.path == "remote write"'
    start_bed sdk "${reached[@]}" --sdk-protocol run:1
    finish_beds
}

test_links_heal_under_rxm() {
    heals 'verbs;ofi_rxm'
}

count_regions() { rdma resource show mr | wc -l; }
has_regions() { [ "$(count_regions)" = "$1" ]; }

# One flow must arrive bit for bit while others join and leave its lanes, on the second device.
test_served_flows_share_a_few_queue_pairs() {
    local regions
    make_domain a 1 && make_domain b 1
    serve serve a --listen $second_node:0 --no-token
    pull pull "${url[serve]}" b -p verbs
    steady video "$id" --size 96x8 --rate 10
    eventually all_are "source idle" 1
    touch go
    eventually all_are live 1
    regions=$(count_regions)

    start crowd "$WEFT_BUILD/bench/crowd" a 7 5
    eventually all_are live 8
    holds status.json 'all(.flows[].links[]; .provider == "verbs") and
        ([.flows[].links[] | select(.path == "remote write")] | length == 6)'
    rdma resource show qp >pairs
    [ "$(grep -c '^link rdma1/1 .* type RC ' pairs)" = 10 ] || fail "not five lanes: $(cat pairs)"

    # One of the five videos shares the first flow's lane. No ring stays registered once it has gone.
    (($(count_regions) > regions)) || fail "no rings were registered: $(rdma resource show mr)"
    crash crowd
    find a -name '*.mxl-flow' ! -name "$id*" -prune -exec rm -r {} +
    eventually shows pull '[.flows[] | select(.state != "ended")] | length == 1'
    eventually has_regions "$regions"
    holds status.json '.flows[] | select(.state != "ended") | .links[0] |
        .reconnects == 0 and .lost == 0 and .flagged == 0'

    stop pull serve
    has_bytes video.copy $((10 * frame)) || fail "little came: $(cat video-record.log)"
    cmp -n "$(size_of video.copy)" video.copy <(random_bytes 1 "$(size_of video.copy)")
}

test_lanes_heal_after_the_puller_or_the_server_is_killed() {
    local server=(serve serve a --listen "$node:7460" --no-token)
    make_domain a && make_domain b
    start crowd "$WEFT_BUILD/bench/crowd" a 3
    "${server[@]}"
    pull pull $node b -p verbs
    eventually all_are live 3
    crash pull
    pull pull $node b -p verbs
    eventually all_are live 3
    crash serve
    eventually all_are live 0
    "${server[@]}"
    eventually all_are live 3
    holds status.json 'all(.flows[].links[]; .provider == "verbs")'
    stop pull serve
}

# The devices are both on this host, so a path fails when its sender is stopped or killed.
test_hitless_paths_on_verbs_and_tcp_lose_nothing() {
    local path
    export WEFT_TEST_RATE=10
    make_domain a && make_domain m
    receive hitless -p verbs,tcp -n $node,$second_node --json --interval 0.3
    play a 1
    send a 1 && send a 2
    comes_by 1 && comes_by 2
    watch m
    for path in 1 2; do
        echo "path $path is stopped"
        kill -STOP "${pid[video-send-a-$path]}" "${pid[sound-send-a-$path]}"
        goes_on m 'missed == 0'
        kill -CONT "${pid[video-send-a-$path]}" "${pid[sound-send-a-$path]}"
        comes_by $path
        echo "path $path is killed"
        crash video-send-a-$path && crash sound-send-a-$path
        goes_on m 'missed == 0'
        send a $path
        comes_by $path
    done
    goes_on m 'missed == 0'
    grep -q '"target":1,.*"provider":"verbs"' video-receive.out || fail "$(<video-receive.out)"
    tail -v m.video m.sound
}

# The run passes only if every case does. With no failure, a skipped case makes it count as skipped.
run_all() {
    local case status failed=0 skipped=0
    for case in $(compgen -A function test_); do
        status=0 SECONDS=0
        timeout 400 bash "$0" "${case#test_}" || status=$?
        case $status in
        0) echo "ok: ${case#test_} ($SECONDS s)" ;;
        77) echo "skipped: ${case#test_}" && skipped=1 ;;
        *) echo "FAILED: ${case#test_}" && failed=1 ;;
        esac
    done
    exit $((failed ? 1 : skipped ? 77 : 0))
}

(($# > 0)) || run_all
run_case "$@"
