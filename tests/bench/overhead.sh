#!/usr/bin/env bash
# The counts of what a transfer costs on verbs. Only their fractions, which credit adds, depend on time.
source "$(dirname "$0")/../support/test.sh"

# A claim, its grant, the write and its announcement. A target that sent its grants on the control
# connection would have three, and a system call at each end for every grain.
test_grants_go_back_on_the_fabric() {
    need valgrind strace
    COUNT=200 expect 0 "$WEFT_SOURCE/bench/overhead/run" null
    grep -qE '^\| grain \| Weft \| [1-9][0-9]+ \| [0-9.]+ \| 0 \| 4\.[0-9]+ \|$' out || fail "$(<out)"
    grep -qE '^\| audio \| Weft \| [1-9][0-9]+ \| [0-9.]+ \| 0 \| 1\.[0-9]+ \|$' out || fail "$(<out)"
}

run_case "$@"
