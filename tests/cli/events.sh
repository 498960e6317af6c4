#!/usr/bin/env bash
# Event flows with weft play, dump, ls, send and receive.
source "$(dirname "$0")/../service/service.sh"
need jq

events=(--events --id "$id")

# start_dump DOMAIN OPTION...: its output goes to dump.out.
start_dump() {
    : >dump.log
    launch dump weft dump "$1" "$id" --wait "${@:2}"
    eventually says dump.log waiting
}

# play_and_dump FILE OPTION...: through a pipe that stays open until the dump has the flow.
play_and_dump() {
    [ -d d ] || make_domain d
    start_dump d --json
    { eventually maps_events "${pid[dump]}" && cat "$1"; } | expect 0 weft play d - "${events[@]}" "${@:2}"
    ends 0 "${pid[dump]}" dump.log
}

maps_events() { grep -q 'mxl-flow/events' "/proc/$1/maps"; }
all_hold() { jq -es "$2" "$1" >/dev/null || fail "$2 is not true of $1: $(cut -c 1-300 "$1")"; }

write_lines() {
    cat >lines <<'END'
{"type": "x-acme:tally", "json": {"camera": 1, "level": 0.1}}

{"type": "100", "registry": "smpte", "data": "00FF10", "at": 0.02}
{"text": "Zo\u00eb\u001b[2J", "at": 0.05}
{}
END
    jq -nc '{type: "x-acme:long", text: ("0123456789" * 1000)}' >>lines
}

test_lines_become_events_and_long_ones_fragments() {
    write_lines
    play_and_dump lines --json
    holds out '.units == 7 and .unit == "event" and .first_index == 0'
    all_hold dump.out 'map(.index) == [range(7)] and
        .[0].text == "{\"camera\":1,\"level\":0.1}" and .[0].type == "x-acme:tally" and
        .[1].data == "00ff10" and .[1].registry == "smpte" and
        .[2].text == "Zo\u00eb\u001b[2J" and .[3].size == 0'
    all_hold dump.out '.[4:] | map([.offset, .size, .complete]) ==
        [[0, 4096, false], [4096, 4096, false], [8192, 1808, true]] and
        (map(.text) | add) == "0123456789" * 1000 and (map(.timestamp) | unique | length) == 1'
}

test_a_dump_plays_back_as_it_was() {
    write_lines
    play_and_dump lines
    { cat dump.out && echo '{"event": "gap", "index": 7, "count": 2}'; } | sed 's/$/\r/' >recorded
    cp dump.out first
    play_and_dump recorded
    same first dump.out
}

test_a_loop_keeps_the_timestamps_going() {
    printf '{"timestamp": "5:000000000"}\n{"timestamp": 5002000000}' >lines
    make_domain d
    launch play weft play d lines "${events[@]}" --loop --rate 100
    eventually has_media d
    expect 0 weft dump d "$id" --json --count 4
    all_hold out 'map(.timestamp | sub(":"; "") | tonumber) | . == unique and .[1] - .[0] < 1e9'
    stop play
}

test_ls_and_dump_show_them_as_text() {
    write_lines
    make_domain d
    mkfifo pipe
    exec 3<>pipe
    echo '{"format": "urn:x-nmos:format:event", "label": "Cues", "grain_rate": {"numerator": 500}}' >flow.json
    start play weft play d pipe --flow flow.json --id "$id"
    expect 0 weft ls d --json
    holds out '.flows[0] | .kind == "event" and .head == null and .state == "idle"'
    head -n 4 lines >&3
    expect 0 weft dump d Cues --count 3
    contains out 'x-acme:tally'
    contains out 'smpte 100'
    contains out 'Zoë?[2J'
    expect 0 weft ls d --json
    holds out '.flows[0] | .head == 2 and (.lag_ms | fabs) < 600000'
    expect 0 weft ls d
    contains out "events, up to 500/s"
    refuses 1 "no event for 0.1 s" dump d Cues --timeout 0.1
    refuses 1 "weft dump --json" record d Cues --output copy
    stop play
}

test_a_bad_line_is_refused_before_any_is_played() {
    local line message
    while IFS='|' read -r line message; do
        printf '{"at": 1}\n%s\n' "$line" >lines
        refuses 1 "lines, line 2" play d lines --events
        contains err "$message"
        [ ! -e d ] || fail "$line made a domain"
    done <<'END'
{"camera": 1}|"camera" is not a key
{"at": 0.5}|earlier
{"timestamp": 7}|either all events
{"timestamp": "7.5"}|SECONDS:NANOSECONDS
{"text": "a", "data": "00"}|only one of
{"data": "0g"}|hex digits
{"registry": "ebu"}|"mxl" or "smpte"
{"offset": 4294967295, "text": "a"}|no room
[1]|object
END
    : >lines
    refuses 1 "has no events" play d lines --events
    head -c 5000000 /dev/zero | tr '\0' ' ' >lines
    refuses 1 "limit of 4194304 bytes" play d lines --events
    refuses 2 "two of them" play d --events --data
    refuses 1 "limits of 2 to 65536" play d --events --rate 5
}

test_a_slow_dump_says_what_it_missed() {
    mkdir d
    start_dump d --json
    launch play weft play d "${events[@]}" --rate 100
    eventually has_bytes dump.out 1
    kill -STOP "${pid[dump]}"
    weft dump d "$id" --count 60 >/dev/null 2>&1 || true
    kill -CONT "${pid[dump]}"
    eventually says dump.out '"gap"'
    stop play
    ends 1 "${pid[dump]}" dump.log
    contains dump.log "missed $(jq -s 'map(.count // 0) | add' dump.out) of"
}

test_send_and_receive_carry_them() {
    write_lines
    make_domain d && make_domain m
    start receive weft receive -d m "${events[@]}" -p tcp -n 127.0.0.1 -t info --once --json
    launch copy weft dump m "$id" --json
    launch send weft send -d d -f "$id" -t @info --wait --once --json
    eventually maps_events "${pid[copy]}"
    start_dump d --json
    { eventually says send.out '"connected"' && eventually maps_events "${pid[dump]}" && cat lines; } |
        expect 0 weft play d - "${events[@]}"
    for name in send receive copy dump; do ends 0 "${pid[$name]}" "$name.log"; done
    same dump.out copy.out
    holds send.out '.units == 7 and .lost == 0'
    holds receive.out '.units == 7 and .lost == 0 and .unit == "event"'
}

run_case "$@"
