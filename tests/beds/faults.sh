#!/usr/bin/env bash
# Stops, kills, cuts, loss and NAT between real processes. These assert safety and recovery; soak.sh
# has the long forms, and the times. The beds of a case run side by side.
source "$(dirname "$0")/beds.sh"
# shellcheck source=../standin/use.sh
source "$(dirname "$0")/../standin/use.sh"

need jq

# The flows are slow and the rings long, so that a busy machine loses nothing; the stop is longer.
test_a_stopped_target_costs_the_others_nothing() {
    start_on_each --targets 3 --rate 5 --history 2400 stop-target:4.6
    finish_beds '(.targets[0].video.missed > 0) and ([.targets[1:][][]] | all(.missed == 0))'
}

test_links_heal_after_a_cut() {
    need_router
    start_on_each_protocol cut:3
    finish_beds '[.targets[][]] | all(.missed > 0 and .reconnects > 0)'
}

# On a busy machine no frame gets through its retransmissions within the usual 200 ms of a ring.
test_lost_packets_spoil_nothing() {
    need_router
    need nft
    start_on_each_protocol --loss 2 --history 2000 run:1.5
    finish_beds
}

test_a_target_behind_nat_is_reached_at_its_advertised_address() {
    need_router
    need nft
    start_on_each_protocol --nat --port 7000 --advertise 192.0.2.1 run:0.2
    start_bed restarted-direct direct 1 routed --nat --port 7000 --advertise 192.0.2.1 kill-target
    finish_beds
}

test_a_short_soak_delivers_nothing_wrong() {
    start_soaks --seed 7 random:3
    finish_beds
}

test_a_bed_notices_one_wrong_bit() {
    standin_use plain write=corrupt,after=8
    start_bed corrupt run_bed --provider plain run:60
    eventually grep -q 'grain .* is wrong' corrupt.log
}

run_case "$@"
