#!/usr/bin/env bash
# --encrypt and --dscp in the commands and the configuration. tests/link/encryption.c has the rest.
source "$(dirname "$0")/service.sh"
# shellcheck source=../standin/use.sh
source "$(dirname "$0")/../standin/use.sh"
need jq curl

exposed="does not keep out an active party"

play_both() {
    make_domain a && make_domain b
    launch video weft play a --id "$id" "${small[@]}"
    launch sound weft play a --id "$sound_id" --audio
}

all_links() { shows "$1" "[.flows[].links[] | select(.state == \"live\" and $2)] | length == 2"; }

test_a_server_that_asks_for_encryption_gets_it_and_warns_of_its_api() {
    play_both
    serve serve a --encrypt
    pull pull "${url[serve]}" b
    eventually all_links pull '.encrypted and .provider == "tcp"'
    eventually all_links serve .encrypted
    contains serve.log "$exposed"
    stop pull serve
}

test_a_puller_that_asks_for_encryption_gets_it_and_warns_of_its_api() {
    play_both
    serve serve a
    WEFT_DIRECT=0 pull pull "${url[serve]}" b --encrypt
    eventually all_links pull .encrypted
    contains pull.log "$exposed"
    stop pull serve
}

test_an_api_with_tls_needs_no_warning() {
    need openssl
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key -out cert \
        -subj /CN=test -addext subjectAltName=IP:127.0.0.1 2>/dev/null
    play_both
    serve serve a --encrypt --tls-cert cert --tls-key key
    pull pull "${url[serve]}" b --encrypt --ca-file cert
    eventually all_links pull .encrypted
    lacks serve.log "$exposed"
    lacks pull.log "$exposed"
}

test_a_puller_that_cannot_encrypt_gets_nothing_and_both_ends_say_why() {
    play_both
    serve serve a --encrypt
    pull pull "${url[serve]}" b -p shm
    eventually is pull "$id" refused "shm cannot be encrypted"
    holds status.json 'all(.flows[].links[]; .bytes == 0)'
    eventually says serve.log "shm cannot be encrypted"
}

configure() {
    jq -n --arg url "${url[serve]}" --argjson encrypt "$1" \
        '{listen: "127.0.0.1:7560", pull: [{$url, domain: "b", provider: "tcp", $encrypt}]}' >pull.json
}

test_a_reload_that_turns_encryption_on_replaces_the_links() {
    play_both
    serve serve a
    configure false
    start pull weft pull --config pull.json
    eventually all_links pull '(.encrypted | not)'
    configure true
    kill -HUP "${pid[pull]}"
    eventually all_links pull .encrypted
}

test_settings_that_cannot_work_are_refused() {
    refuses 2 "provider verbs cannot be encrypted" serve a --encrypt -p verbs
    refuses 2 "from 0 to 63" pull 127.0.0.1 b --dscp 64
    refuses 2 "all other settings go in the file" serve --config serve.json --encrypt
    refuses 1 "direct path is turned off" receive -d b --id "$id" "${small[@]}" --encrypt --no-direct
    echo '{"serve": [{"domain": "a", "dscp": -1}]}' >serve.json
    refuses 1 '"dscp" must be a whole number from 0 to 63' serve --config serve.json --check
    expect 0 weft serve a --dscp 0 --check
}

# count_marks FAMILY: media has the DSCP 34, and its packets are large. Replies have 46.
count_marks() {
    need nft
    nft -f - <<END || skip "nftables is not allowed here"
table inet marks {
    counter media {}
    counter unmarked {}
    counter replies {}
    chain out {
        type filter hook output priority 0
        tcp sport 7460 @ih,0,32 0x48545450 accept comment "HTTP"
        meta length > 2000 $1 dscp 34 counter name media
        meta length > 2000 $1 dscp 0 counter name unmarked
        $1 dscp 46 counter name replies
    }
}
END
}

counted() { nft -j list counter inet marks "$1" | jq '.nftables[1].counter.packets'; }
has_counted() { (($(counted "$1") >= 20)); }

sees_marks() {
    eventually has_counted media
    eventually has_counted replies
    (($(counted unmarked) == 0)) || fail "$(counted unmarked) packets of media had no mark"
}

test_serve_and_pull_each_mark_what_they_send() {
    count_marks ip
    play_both
    serve serve a --listen 127.0.0.1:7460 --dscp 34
    pull pull "${url[serve]}" b -p tcp --dscp 46
    sees_marks
}

test_media_is_marked_on_libfabric_tcp() {
    WEFT_DIRECT=0 test_serve_and_pull_each_mark_what_they_send
    eventually all_links pull '(.direct | not)'
}

test_a_provider_that_refuses_the_traffic_class_goes_unmarked_with_a_warning() {
    standin_use cxi
    play_both
    serve serve a --dscp 34
    pull pull "${url[serve]}" b -p cxi
    eventually all_links pull '.provider == "cxi"'
    contains serve.log "cxi takes no DSCP"
}

test_send_and_receive_mark_an_encrypted_link_on_ipv6() {
    ip address show lo | grep -q ::1 || skip "there is no IPv6 here"
    count_marks ip6
    play_both
    launch receive weft receive -d b --id "$id" "${small[@]}" -n ::1 -t info --dscp 46 --encrypt --json
    launch send weft send -d a -f "$id" -t @info --wait --dscp 34 --json
    sees_marks
    stop send receive
    holds send.out .encrypted
}

isolate "$@"
run_case "$@"
