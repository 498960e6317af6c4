#!/usr/bin/env bash
# The checks of test.sh fail when they are given nothing to look at.
source "$(dirname "$0")/test.sh"

fails() { ! ("$@") 2>/dev/null || fail "$* passes"; }

test_no_filter_holds_of_an_empty_file() {
    need jq
    : >empty
    fails holds empty true
    echo '{"a": 1} {"a": 2}' >values
    holds values '.a == 2'
    fails holds values '.a == 1'
    fails holds values empty
}

test_a_missing_file_or_text_passes_no_check() {
    echo text >file
    fails contains file ''
    fails lacks absent text
    fails lacks file text
    lacks file other
}

run_case "$@"
