#!/usr/bin/env bash
# Paths, backup sources, concealment and upgrades, through weft serve and weft pull. The rings are
# long, so that a busy machine loses nothing. Each case prints how long its viewers had to wait.
source "$(dirname "$0")/viewers.sh"
source "$(dirname "$0")/../compat/release.sh"
need curl jq

# [host=HOST] reports NAME EXIT_STATUS FILTER: of both flows, in one run of `weft status`.
reports() {
    local status=0
    ${host:+on $host} weft status "${url[$1]}" --json >status.json || status=$?
    [ "$status" = "$2" ] && is_true_of status.json ".flows | length == 2 and all($3)" && return
    sleep 0.1
    return 1
}

comes_to_report() { (eventually reports "$@") || fail "$(tail -v status.json ./*.log)"; }

# links STATE...: a filter for a flow's links, in the order of their peers' addresses.
links() { echo "(.links | sort_by(.peer) | map(.state) | join(\" \")) == \"$*\""; }

show_waits() {
    echo "$1: video waited $(count m.video longest_wait_ms) ms, and sound" \
        "$(count m.sound longest_wait_ms) ms; the viewer was held up for $(count m.video held_up_ms) ms"
}

# ---- Two paths ----

# on_two_paths MODE
on_two_paths() {
    make_domain a 2 && make_domain m 2
    add_host studio 2
    add_second_network studio second
    play a 1
    host=studio serve serve a --listen 0.0.0.0:7460 --no-token
    url[serve]=http://127.0.0.1:7460
    pull pull 192.0.2.2 198.51.100.2 m -p tcp --paths "$1"
    watch m
}

lose_first_path() {
    count_afresh m
    cut_off studio
    comes_to_report pull 1 '.state == "degraded" and .cause == "path_down" and
        (.reason | contains("192.0.2.2")) and (.source | contains("198.51.100.2"))'
    host=studio comes_to_report serve 1 '.state == "degraded" and .cause == "link_down"'
    show_waits "$1, with a path cut"
}

test_failover_takes_the_second_path_and_loses_nothing() {
    on_two_paths failover
    comes_to_report pull 0 ".state == \"live\" and $(links live standby)"
    host=studio comes_to_report serve 0 '.state == "live" and
        (.links | map(.state) | sort) == ["live", "standby"]'
    lose_first_path failover
    goes_on m 'missed == 0'
    stop pull serve
}

test_hitless_paths_lose_nothing_and_report_each_path() {
    on_two_paths hitless
    comes_to_report pull 0 "$(links live live)"
    lose_first_path hitless
    reconnect studio
    comes_to_report pull 0 ".state == \"live\" and $(links live live)"
    ip link set to-second nomaster
    comes_to_report pull 1 '.cause == "path_down" and (.reason | contains("198.51.100.2"))'
    goes_on m 'missed == 0'
    stop pull serve
}

test_a_spread_goes_on_with_the_path_that_is_left() {
    on_two_paths spread
    comes_to_report pull 0 "$(links live live)"
    goes_on m
    holds status.json '.flows[0].links | all(.bytes > 0)'
    lose_first_path spread
    goes_on m
    stop pull serve
}

# ---- Backup sources. The main is on the host `studio`, with take 1, and the backup has take 2. ----

# [main=PROGRAM] [backup=PROGRAM] start_servers
start_servers() {
    local domain
    for domain in a b m; do make_domain $domain 2; done
    add_host studio 2
    add_host spare 3
    host=studio start main "${main:-weft}" serve a --listen 192.0.2.2 --no-token
    host=spare start backup "${backup:-weft}" serve b --listen 192.0.2.3 --no-token
    pull pull 192.0.2.2 192.0.2.3 m -p tcp
}

# The backup's writer starts last, so that the mirror begins on the main.
start_with_backup() {
    start_servers
    play a 1
    watch m
    play b 2
    comes_to_report pull 0 ".state == \"live\" and $(links live standby)"
    count_afresh m
}

# takes_over WHAT_HAS_HAPPENED
takes_over() {
    comes_to_see m 'take == 2' 1
    goes_on m
    show_waits "$1"
    eventually shows pull 'all(.flows[]; .source | contains("192.0.2.3"))'
}

test_a_backup_takes_over_from_a_killed_writer_until_the_main_is_steady() {
    start_with_backup
    comes_to_report backup 0 ".state == \"live\" and $(links standby)"
    crash video-a && crash sound-a
    takes_over "a writer killed"
    comes_to_report backup 0 "$(links live)"

    play a 3
    count_afresh m
    comes_to_see m 'take == 3' 1
    comes_to_report pull 0 "$(links live standby)"
    goes_on m 'missed == 0'
    show_waits "the return to the main"
    stop pull main backup
}

test_a_backup_takes_over_from_a_writer_that_ends() {
    start_with_backup
    stop video-a sound-a
    takes_over "a writer that ends"
    comes_to_report pull 0 '.state == "live"'
}

test_a_backup_takes_over_from_a_server_that_is_killed() {
    start_with_backup
    crash main
    takes_over "a server killed"
    comes_to_report pull 1 '.cause == "path_down"'
}

test_a_backup_takes_over_from_a_host_that_is_cut_off() {
    start_with_backup
    cut_off studio
    takes_over "a host cut off"
    goes_on m 'missed == 0'
    comes_to_report pull 1 '.cause == "path_down" and (.reason | contains("192.0.2.2"))'
    host=studio comes_to_report main 1 '.cause == "link_down"'
}

# The server cannot say that its writes have stopped, so the puller drops the flow's link.
test_a_backup_takes_over_from_a_server_that_hangs() {
    start_with_backup
    kill -STOP "${pid[main]}"
    takes_over "a server stopped"
    kill -CONT "${pid[main]}"
    comes_to_report pull 0 "(.links | map(.state) | sort) == [\"live\", \"standby\"]"
    goes_on m 'missed == 0'
}

test_a_function_that_stops_before_it_starts_elsewhere_keeps_its_readers() {
    start_servers
    play a 1
    watch m
    stop video-a sound-a
    comes_to_report pull 0 '.state == "ended"'
    sleep 1 # longer than a mirror with one server outlasts its source
    play b 2
    takes_over "a move with a pause"
}

test_a_backup_of_another_format_is_refused_while_the_main_is_live() {
    start_servers
    play a 1
    watch m
    play b 2 16
    eventually shows pull '.flows[0] | .cause == "path_down" and
        any(.links[]; .state == "refused" and (.reason | contains("another format")))'
    expect 1 weft status "${url[pull]}"
    goes_on m 'missed == 0 && switches == 0'
}

test_release_0_1_0_can_be_the_main() {
    need_release
    main=$release/bin/weft start_with_backup
    crash video-a && crash sound-a
    takes_over "0.1.0's writer killed"
}

test_release_0_1_0_can_be_the_backup() {
    need_release
    backup=$release/bin/weft start_with_backup
    goes_on m
    crash video-a && crash sound-a
    takes_over "0.1.0 as the backup"
}

# ---- Concealment. The mirror m conceals, and is served on to the mirror n. ----

# conceals HOW COUNT OTHER_COUNT: those are members of the viewer's report.
conceals() {
    local domain
    for domain in a m n; do make_domain $domain 2; done
    add_host studio 2
    play a 1
    host=studio serve serve a --listen 192.0.2.2 --no-token
    pull pull 192.0.2.2 m -p tcp --conceal "$1"
    serve relay m -p tcp
    pull further "${url[relay]}" n -p tcp
    watch m && watch n
    count_afresh m

    cut_off studio
    comes_to_see m "$2 > 50" 'missed > 48000'
    show_waits "--conceal $1"
    sees m.video "missed == 0 && $3 == 0" || fail "$(<m.video)"
    comes_to_report pull 1 '.state == "degraded" and .cause == "concealing" and
        .concealed >= .nominal_rate / 2'
    reconnect studio
    goes_on m
    goes_on n 'missed > 0 && repeated + black == 0'
    sees m.video 'missed == 0' || fail "$(<m.video)"
    stop further relay pull serve
}

test_a_mirror_repeats_its_last_frame_through_an_outage() { conceals repeat repeated black; }
test_a_mirror_shows_black_through_an_outage() { conceals black black repeated; }

# ---- Upgrades ----

start_on_fixed_ports() {
    make_domain a 2 && make_domain m 2
    play a 1
    serve old-serve a -p tcp --listen 127.0.0.1:7460
    pull old-pull 127.0.0.1 m -p tcp --listen 127.0.0.1:7560
    watch m
    count_afresh m
}

test_a_server_is_replaced_without_loss() {
    start_on_fixed_ports
    launch new-serve weft serve a -p tcp --listen 127.0.0.1:7460
    eventually says new-serve.log "takes over when that ends"
    stop old-serve
    goes_on m 'missed == 0'
    show_waits "a new server"
    comes_to_report old-pull 0 '.state == "live" and .lost == 0'
    stop old-pull new-serve
}

test_a_puller_is_replaced_without_loss() {
    start_on_fixed_ports
    launch new-pull weft pull 127.0.0.1 m -p tcp --listen 127.0.0.1:7560
    eventually says new-pull.log "takes over when that ends"
    stop old-pull
    goes_on m 'missed == 0'
    show_waits "a new puller"
    url[new-pull]=${url[old-pull]}
    comes_to_report new-pull 0 '.state == "live" and .lost == 0'
    comes_to_report old-serve 0 ".state == \"live\" and $(links live)"
    stop new-pull old-serve
}

isolate "$@"
run_case "$@"
