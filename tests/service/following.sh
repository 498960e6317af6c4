#!/usr/bin/env bash
# A puller follows a domain through changes and crashes, and reports its true status.
source "$(dirname "$0")/service.sh"
need curl jq

play() { launch "$1" weft play "${domain:-a}" --id "$id" --never-jump "${@:2}"; }
keeps_nothing() { [ -z "$(find b -name "${id:0:8}*")" ]; }
has_grown() { has_bytes copy $(($1 + 20 * frame)); }

test_flows_come_change_and_go() {
    serve serve a
    pull pull "${url[serve]}" b --id "${id^^}"
    eventually is pull "$id" connecting "has no such flow"
    play first "${small[@]}" --label One
    eventually is pull "$id" live
    holds status.json '.flows[0] | .format == "96x8p100 v210" and .links[0].provider == "shm"'
    eventually weft status "${url[pull]}" >out
    contains out "from ${url[serve]} on shm"

    stop first
    play second --channels 2 --label Two
    eventually shows pull '.flows[0] | .state == "live" and .kind == "audio" and .label == "Two"'
    stop second
    eventually keeps_nothing
    eventually is pull "$id" ended
    stop pull serve
}

test_a_reader_carries_on_through_each_crash() {
    local inode
    make_domain a 1 && make_domain b 1
    play play "${small[@]}"
    serve serve a -p shm
    pull pull "${url[serve]}" b -p shm
    launch record weft record b "$id" --wait --gaps skip --output copy
    eventually has_grown 0
    inode=$(inode_of b)

    crash play
    eventually is pull "$id" "source idle" "its writer has gone"
    play play "${small[@]}"
    eventually has_grown "$(size_of copy)"

    crash serve
    eventually is pull "$id" connecting "cannot reach ${url[serve]}"
    serve serve a --listen "${url[serve]#*//}" -p shm
    eventually has_grown "$(size_of copy)"

    crash pull
    eventually shows serve '.flows[0].links[0].state == "connecting"'
    pull pull "${url[serve]}" b -p shm
    eventually has_grown "$(size_of copy)"
    eventually shows serve '[.flows[0].links[].state] == ["live"]'
    [ "$(inode_of b)" = "$inode" ] || fail "the mirror was made again"

    # A clean stop keeps it too, and the next run removes what has gone meanwhile.
    stop pull play
    has_flow b || fail "the mirror was not kept"
    launch pull weft pull "${url[serve]}" b -p shm
    eventually keeps_nothing
}

test_loops_and_clashes_are_refused_by_name() {
    make_domain a 1 && make_domain b 1
    play play "${small[@]}"
    launch sound weft play a --id "$sound_id" --never-jump --audio
    start local weft play b --id "$sound_id" --audio
    serve serve a b -p shm
    pull there "${url[serve]}$PWD/a" b -p shm
    eventually is there "$sound_id" refused "clash: a local writer has flow $sound_id in $PWD/b"
    eventually is there "$id" live

    pull back "${url[serve]}$PWD/b" "${url[serve]}$PWD/a" "${url[serve]}" a --id "$id" -p shm
    eventually shows back '[.flows[].links[].reason | select(startswith("loop:"))] | length == 2'
    holds status.json ".flows[0].reason | contains(\":$PWD/a\")"
    holds status.json '.sources[2] | .state == "refused" and (.reason | contains("several"))'

    stop local
    eventually is there "$sound_id" live
    pull twice "${url[serve]}$PWD/a" b --id "$id" -p shm
    pull elsewhere "${url[serve]/127.0.0.1/localhost}$PWD/a" b --id "$id" -p shm
    eventually is twice "$id" standby "another pull"
    eventually is elsewhere "$id" refused "clash: another pull mirrors flow $id into $PWD/b, from ${url[serve]}"
    stop twice elsewhere

    # After a failover the flow begins at b, and may go back to a.
    stop there play
    domain=b play again "${small[@]}"
    eventually is back "$id" live
}

test_a_mirror_is_repaired_or_given_up() {
    play play "${small[@]}"
    serve serve a -p tcp
    pull pull "${url[serve]}" b -p tcp
    eventually is pull "$id" live
    rm -r "b/$id.mxl-flow"
    eventually has_flow b
    mv b old && rm -r old
    eventually has_flow b
    eventually is pull "$id" live

    # `weft play` would refuse to be a second writer; a program on MXL need not.
    # shellcheck disable=SC2016 # for the inner shell
    launch writer bash -c 'exec 3<"$1" && flock -s 3 && exec sleep 100' - "b/$id.mxl-flow/data"
    eventually is pull "$id" refused "clash: a local writer"
    has_flow b || fail "the local writer's flow was removed"
}

test_a_mirror_that_cannot_be_made_leaves_nothing() {
    mkdir b && echo '{"urn:x-mxl:option:history_duration/v1.0": -1}' >b/options.json
    play play "${small[@]}"
    serve serve a -p tcp
    pull pull "${url[serve]}" b -p tcp
    eventually is pull "$id" failed options.json
    stop play
    eventually keeps_nothing
}

test_an_incomplete_listing_is_reported_and_removes_no_kept_mirror() {
    play play "${small[@]}"
    serve serve a -p tcp
    pull pull "${url[serve]}" b -p tcp
    eventually is pull "$id" live
    stop pull
    mv a away
    eventually shows serve '.domains[0].trouble == "its folder has gone"'
    expect 1 weft status "${url[serve]}"

    pull pull "${url[serve]}" b -p tcp
    eventually shows pull '.sources[0] | .state == "connected" and .trouble != ""'
    expect 1 weft status "${url[pull]}"
    contains out "its folder has gone"
    has_flow b || fail "the mirror was removed"
    mv away a
    eventually is pull "$id" live
    eventually weft status "${url[pull]}"
}

test_links_leave_descriptors_for_the_status() {
    local few=(prlimit --nofile=74 weft) flow
    need prlimit
    for flow in "$id" "$data_id"; do launch "$flow" weft play a --id "$flow" --data; done
    start serve "${few[@]}" serve a -p tcp --listen 127.0.0.1:0 --threads 1
    start pull "${few[@]}" pull "${url[serve]}" b -p tcp --listen 127.0.0.1:0 --threads 1
    eventually shows pull '[.flows[].state] | sort == ["failed", "live"]'
    contains status.json "74 open files has room for no more flows"
    pull more "${url[serve]}" c -p tcp
    eventually is more "$id" failed "the server cannot send it: a limit of 74"
}

test_links_on_libfabric_share_queues_and_come_and_go_alone() {
    export WEFT_DIRECT=0
    make_domain a && make_domain b
    play data --data
    launch sound weft play a --id "$sound_id" --never-jump --audio
    serve serve a -p tcp
    pull pull "${url[serve]}" b -p tcp
    eventually shows pull '[.flows[].links[] | select(.state == "live" and (.direct | not))] | length == 2'
    stop data
    eventually lacks_flow b
    expect 0 weft record b "$sound_id" --count 9600 --timeout 60 --output copy
    stop pull serve
}

test_a_pinned_provider_is_never_replaced() {
    make_domain a 1
    play play "${small[@]}"
    serve serve a -p tcp
    pull shm "${url[serve]}" b -p shm
    pull absent "${url[serve]}" c -p no-such-provider
    pull any "${url[serve]}" d
    eventually is shm "$id" refused tcp
    eventually is absent "$id" failed no-such-provider
    eventually is any "$id" live
    holds status.json '.flows[0].links[0].provider == "tcp"'
}

# configure JQ_OBJECT: writes the settings of a puller of `serve`.
configure() {
    jq -n "{listen: \"127.0.0.1:0\",
            pull: [{url: \"${url[serve]}\", domain: \"b\", provider: \"tcp\"} + $1]}" >c.json
}

reload() {
    : >"$1.log"
    kill -HUP "${pid[$1]}"
    eventually says "$1.log" "$2"
}

test_a_reload_changes_only_what_differs() {
    make_domain a 4 && make_domain b 4
    play play "${small[@]}" --label "Caméra 1"
    jq -n '{format: "urn:x-nmos:format:audio", label: "Mic", media_type: "audio/float32",
            sample_rate: {numerator: 48000}, bit_depth: 32,
            tags: {"urn:x-nmos:tag:grouphint/v1.0": ["Booth:Audio"]}}' >mic.json
    launch sound weft play a --id "$sound_id" --never-jump --flow mic.json
    serve serve a -p tcp
    configure '{labels: ["Cam?ra *"]}'
    start pull weft pull --config c.json
    eventually is pull "$id" live
    lacks_flow b "$sound_id" || fail "a flow was mirrored that was not chosen"

    configure '{labels: ["Cam?ra *"], groups: ["Booth"]}'
    reload pull ": reloaded"
    reload serve ": reloaded"
    eventually is pull "$sound_id" live

    echo '{"pull": [' >c.json
    reload pull "not reloaded"
    configure '{token_file: "absent"}'
    reload pull "running on as before: cannot open absent"
    eventually is pull "$id" live
    holds status.json '.flows | length == 2 and all(.[].links[0]; .reconnects == 0 and .lost == 0)'

    configure '{groups: ["Booth:Audio"]}'
    reload pull ": reloaded"
    eventually lacks_flow b
    stop pull serve
}

has_left_b() {
    get pull "/v1/meters/$sound_id" -o meters.json
    get pull /v1/status | jq -e 'all(.flows[]; .domain | endswith("/b") | not)' >/dev/null
}

# The server is frozen, so that the old domain stays open while the subscription is being ended.
test_no_meter_outlives_a_domain_that_a_reload_drops() {
    launch sound weft play a --id "$sound_id" --never-jump --audio
    serve serve a -p tcp
    configure '{}'
    start pull weft pull --config c.json
    eventually all_carry 1

    kill -STOP "${pid[serve]}"
    configure '{domain: "c"}'
    kill -HUP "${pid[pull]}"
    eventually has_left_b
    kill -CONT "${pid[serve]}"
    eventually all_carry 1
    stop pull serve
}

try_to_isolate "$@"
run_case "$@"
