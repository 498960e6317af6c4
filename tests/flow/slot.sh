#!/usr/bin/env bash
# Checks the model of a slot, slot.pml, with spin: it is safe as it stands, and not with any fault.
source "$(dirname "$0")/../support/test.sh"

# search MACRO...: searches every state of the model, and leaves the verdict in `out`.
search() {
    need spin cc
    cp "$WEFT_SOURCE/tests/flow/slot.pml" .
    expect 0 spin "${@/#/-D}" -a slot.pml
    expect 0 cc -w -DSAFETY -o pan pan.c
    ./pan -m10000 -w22 >out || true
}

is_safe() {
    search "$@"
    contains out "errors: 0"
    lacks out "Search not completed"
    lacks out "too small"
}

is_unsafe() {
    search "$@"
    contains out "pan:1: assertion violated"
}

test_a_read_that_validates_has_one_keys_slices() { is_safe VALIDATING_READER; }
test_the_sdk_sees_only_good_slices_of_the_head() { is_safe SDK_READER; }

test_a_reset_needs_a_new_generation() { is_unsafe NO_GENERATION_ON_RESET; }
test_a_reset_must_clear_the_count() { is_unsafe SDK_READER NO_CLEARING; }
test_a_reset_must_clear_before_the_new_generation() { is_unsafe GENERATION_BEFORE_CLEARING; }
test_taking_slices_back_needs_a_new_generation() { is_unsafe NO_GENERATION_ON_TAKING_BACK; }
test_changed_slices_must_be_hidden_first() { is_unsafe SDK_READER COPY_WITHOUT_HIDING; }
test_a_flag_must_rise_before_the_count() { is_unsafe FLAG_AFTER_COUNT; }
test_the_head_must_move_before_the_count() { is_unsafe SDK_READER COUNT_BEFORE_HEAD; }
test_a_reader_must_compare_generations() { is_unsafe VALIDATE_WITHOUT_GENERATION; }

run_case "$@"
