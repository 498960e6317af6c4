#!/usr/bin/env bash
# Long links at rates, or with rings, that need a quiet machine.
source "$(dirname "$0")/far.sh"
need jq

test_blocks_of_1_ms_cross_200_ms_directly() { crosses 1 --rate 1000 --lines 3 --history 2000 run:15; }
test_blocks_of_1_ms_cross_200_ms_on_libfabric() { crosses 0 --rate 1000 --lines 3 --history 2000 run:15; }

# A sender that waited for an answer to each frame would manage five a second.
test_large_frames_cross_200_ms_directly() { crosses 1 --rate 8 --lines 1100 --history 4000 run:15; }

isolate "$@"
run_case "$@"
