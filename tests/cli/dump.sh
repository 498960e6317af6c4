#!/usr/bin/env bash
# weft dump: the packets of a data flow, as text and as JSON.
source "$(dirname "$0")/media.sh"

# word BYTE: its ten bits, with parity.
word() {
    local parity=0 bits
    for ((bits = $1; bits > 0; bits >>= 1)); do parity=$((parity ^ (bits & 1))); done
    echo $(($1 | parity << 8 | (1 - parity) << 9))
}

# bits WIDTH VALUE: as binary digits.
bits() { for ((bit = $1 - 1; bit >= 0; bit--)); do printf %d $(($2 >> bit & 1)); done; }

# [damage=N] packet LINE DID SDID BYTE...: as binary digits. `damage` is added to the checksum.
packet() {
    local byte sum=${damage:-0} digits
    digits=$(bits 12 "$1" && bits 20 0)
    for byte in "$2" "$3" $(($# - 3)) "${@:4}"; do
        byte=$(word "$byte")
        digits+=$(bits 10 "$byte")
        sum=$(((sum + byte) & 511))
    done
    digits+=$(bits 10 $((sum | (~sum & 256) << 1)))
    printf %s "$digits" && bits $((-${#digits} & 31)) 0
}

# grain COUNT FIELD_BITS DIGITS: 4096 bytes.
grain() {
    local digits at
    digits=$(bits 16 $((${#3} / 8)) && bits 8 "$1" && bits 2 "$2" && bits 22 0)$3
    for ((at = 0; at < ${#digits}; at += 8)); do printf '%b' "\\x$(printf %x $((2#${digits:at:8})))"; done
    head -c $((4096 - ${#digits} / 8)) /dev/zero
}

# 23:59:48;29 from VITC1, with every user bit and flag set.
timecode() {
    packet 9 0x60 0x60 0x98 0xf0 0xe0 0xf0 0x80 0xf0 0xc0 0xf0 0x90 0xf0 0xd0 0xf0 0x30 0xf0 0xe0 0xf0
}

# dump_file STATUS OPTION...: shows the grains in the file `grains`, in the file `shown`.
dump_file() {
    [ -d d ] || make_domain d
    rm -f log
    weft dump d Captions --wait "${@:2}" >shown 2>log &
    local dumper=$!
    eventually says log waiting
    expect 0 play_whole grains --data --label Captions
    ends "$1" $dumper log
}

test_packets_are_shown_with_their_names_and_timecode() {
    need jq
    { grain 3 3 "$(timecode && packet 11 0x61 2 0x8c 0x94 0x2c && packet 2047 0x62 0x77)" && grain 0 0 ""; } >grains
    dump_file 0
    tr -s ' ' <shown >rows
    contains rows " 9 60/60 timecode (ST 12-2) ok 23:59:48;29 VITC1"
    contains rows " 11 61/02 CEA-608 captions (ST 334) ok 8c 94 2c"
    contains rows " any 62/77 unknown ok"
    dump_file 0 --json
    jq -s . shown >all
    holds all '.[1].index == .[0].index + 1 and .[1].packets == [] and .[0].field == 2 and
               (.[0].packets | map([.line, .did, .sdid, .checksum_ok, .timecode, .data[:6]])) ==
               [[9, 96, 96, true, "23:59:48;29", "98f0e0"], [11, 97, 2, true, null, "8c942c"],
                [2047, 98, 119, true, null, ""]]'
}

test_damage_is_shown_and_fails() {
    grain 1 0 "$(damage=1 packet 11 0x41 5 1)" >grains
    dump_file 1
    contains shown WRONG
    { grain 2 0 "$(packet 11 0x41 5 1)" && grain 0 1 "" && printf '\xff%.0s' {1..4096}; } >grains
    dump_file 1
    contains shown "AFD and bar data"
    contains shown "malformed: a packet runs past the grain's Length of 12 bytes"
    contains shown "field bits are 01"
    contains shown "Length is 65535 bytes, and only 4090 follow"
}

test_it_stops_at_the_count_and_takes_only_data() {
    need jq
    make_domain d
    weft play d --data --id "$id" >/dev/null 2>&1 &
    weft play d --audio >/dev/null 2>&1 &
    expect 0 weft dump d 7a1c0e --wait --count 2 --json
    [ "$(wc -l <out)" = 2 ] || fail "it showed $(cat out)"
    holds out '.packets[0] | .did == 80 and .checksum_ok and .parity_ok'
    refuses 1 "is audio, which has no packets" dump d Audio --wait
    refuses 2 "give a domain and a flow" dump d
}

run_case "$@"
