/* A set of slices, against an array with a flag for each. */
#include "flow/slices.h"

#include "support/test.h"

enum {
    TOTAL = 200
};

static uint16_t find_flag(const bool *flags, uint16_t start, uint16_t end, bool value)
{
    while (start < end && flags[start] != value)
        start++;
    return start < end ? start : end;
}

/* Every other one is at the edge of a word, or of the grain. */
static uint16_t some_slice(unsigned *seed)
{
    static const uint16_t edges[] = {0, 1, 63, 64, 65, 128, TOTAL - 1, TOTAL};

    return rand_r(seed) % 2 ? edges[rand_r(seed) % 8] : rand_r(seed) % (TOTAL + 1);
}

static void test_any_changes_leave_the_members_that_flags_would(void **state)
{
    uint64_t bits[TOTAL / 64 + 1];
    struct slices set = {.bits = memset(bits, 0xa5, sizeof bits)};
    bool flags[TOTAL] = {0};
    unsigned seed = 1;

    for (int i = 0; i < 50000; i++) {
        const uint16_t start = some_slice(&seed), end = some_slice(&seed);
        const int change = rand_r(&seed) % 9;

        if (change == 0) {
            slices_reset(&set, end);
            memset(flags, false, TOTAL);
            memset(flags, true, end);
        } else {
            (change % 2 ? slices_add : slices_remove)(&set, start, end);
            memset(flags + start, change % 2, end > start ? end - start : 0);
        }
        assert_int_equal(set.prefix, find_flag(flags, 0, TOTAL, false));
        for (int j = 0; j < 8; j++) {
            const uint16_t from = some_slice(&seed), to = some_slice(&seed);
            assert_int_equal(slices_find(&set, from, to, j % 2), find_flag(flags, from, to, j % 2));
            assert_int_equal(slices_any(&set, from, to), find_flag(flags, from, to, true) < to);
        }
    }
}

TEST_MAIN(cmocka_unit_test(test_any_changes_leave_the_members_that_flags_would))
