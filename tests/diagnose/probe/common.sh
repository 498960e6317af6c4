# shellcheck shell=bash
# What the tests of the probe and of the shim's loading share.
# shellcheck source=tests/support/test.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../support/test.sh"
# shellcheck source=tests/support/launchers.sh
source "$WEFT_SOURCE/tests/support/launchers.sh"
# shellcheck source=tests/standin/use.sh
source "$WEFT_SOURCE/tests/standin/use.sh"

export WEFT_SHIM_CACHE=cache
# A preloaded library of a sanitizer build also lands in programs that are not ours.
export ASAN_OPTIONS=verify_asan_link_order=0:${ASAN_OPTIONS:-}

# cause_is PATTERN [FILE]: the report of weft why names that first, and nothing else.
cause_is() {
    local report=${2:-out}
    # shellcheck disable=SC2053 # it is a pattern
    [[ $(head -n 1 "$report") == "Cause: "$1 && $(grep -c '^Cause' "$report") == 1 ]] ||
        fail "the cause is not '$1': $(cat "$report" err | tr -d '\0')"
}

# verdicts_are 'OP=VERDICT ...': of the first provider of the report in `out`.
verdicts_are() {
    local pair
    for pair in $1; do
        [ "$(jq -r ".providers[0].operations.${pair%=*}.verdict" out)" = "${pair#*=}" ] ||
            fail "not $pair: $(cat out)"
    done
}
