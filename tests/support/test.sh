# shellcheck shell=bash
# What every shell test sources. It ends with `run_case "$@"`, which runs test_$1 in a scratch folder
# on tmpfs. WEFT_BUILD names the build folder.
set -euo pipefail

WEFT_SOURCE=${WEFT_SOURCE:-$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)}
WEFT_BUILD=${WEFT_BUILD:-$WEFT_SOURCE/build}
PATH=$WEFT_BUILD/bin:$PATH:/usr/sbin:/sbin
cleanups=()

fail() {
    echo "failed: $*" >&2
    exit 1
}

skip() {
    echo "skipped: $*" >&2
    exit 77
}

need() {
    local program
    for program; do
        command -v "$program" >/dev/null || skip "$program is not installed"
    done
}

is_sanitized() { grep -q '^WEFT_SANITIZE:STRING=.' "$WEFT_BUILD/CMakeCache.txt"; }

# Prints a pattern for the exports that the libraries' version scripts list as private.
private_exports() {
    sed -sn '/Private,/,/^local:/s/^ *\(weft_[a-z_]*\);$/\1/p' "$WEFT_SOURCE"/src/*/libmxl*.map |
        paste -sd '|'
}

# cap MIB SECONDS: from here on, each process may have that much private memory and CPU time.
# The sanitizers reserve terabytes, and are slow, so under them it does nothing.
cap() {
    is_sanitized || ulimit -d $(($1 << 10)) -t "$2"
}

# at_exit COMMAND...: runs it when the case ends, however it ends.
at_exit() {
    cleanups=("$(printf '%q ' "$@")" "${cleanups[@]}")
}

# expect STATUS COMMAND...: runs it, with its output in the files `out` and `err`.
expect() {
    local wanted=$1 status=0
    shift
    "$@" >out 2>err || status=$?
    [ "$status" = "$wanted" ] || fail "$* exited $status, not $wanted: $(cat out err)"
}

# refuses STATUS MESSAGE ARGUMENT...: weft exits so, and says that.
refuses() {
    expect "$1" weft "${@:3}"
    contains err "$2"
}

# ends STATUS PID LOG: waits for a background command.
ends() {
    local status=0
    wait "$2" || status=$?
    [ "$status" = "$1" ] || fail "exit status $status, not $1: $(cat "$3")"
}

# contains FILE TEXT. An empty text is what a failed $(...) leaves, and every file has that.
contains() { grep -qF -- "${2:?}" "$1" || fail "$1 lacks '$2': $(cat "$1")"; }

# lacks FILE TEXT
lacks() {
    [ -r "$1" ] || fail "there is no file $1"
    ! grep -qF -- "$2" "$1" || fail "$1 has '$2': $(cat "$1")"
}

# is_true_of FILE FILTER: jq's filter is true of the last JSON value in the file, and there is one.
# A bare `jq -e` will not do: in 1.6, every filter is true of an empty file.
is_true_of() { jq -es "length > 0 and (last | $2)" "$1" >/dev/null; }
holds() { is_true_of "$@" || fail "$2 is not true of $1: $(tail -c 8000 "$1")"; }

# eventually COMMAND...: waits until it succeeds.
eventually() {
    local deadline=$((SECONDS + 60))
    until "$@"; do
        ((SECONDS < deadline)) || fail "still not true after 60 s: $*"
        sleep 0.02
    done
}

finish_case() {
    local status=$? cleanup running
    mapfile -t running < <(jobs -p)
    ((${#running[@]} == 0)) || kill -KILL "${running[@]}" 2>/dev/null || true
    wait 2>/dev/null
    for cleanup in "${cleanups[@]}"; do eval "$cleanup" || true; done
    exit "$status"
}

run_case() {
    scratch=$(mktemp -d "${WEFT_SCRATCH:-/dev/shm}/weft-test.XXXXXX")
    at_exit rm -rf "$scratch"
    trap finish_case EXIT
    trap 'exit 130' INT TERM
    cd "$scratch"
    "test_${1:?which case?}"
}
