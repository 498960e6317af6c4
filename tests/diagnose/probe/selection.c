/* Which of the discovered providers `weft probe -d` and `-t` select. */
#include "support/test.h"

#include "diagnose/probe/probe.h"

static void test_an_endpoint_type_hides_no_provider_that_crashes(void **state)
{
    const struct probe probe = {.type = FI_EP_RDM};

    assert_true(
        probe_selects(&probe, &(struct discovery_entry){.unavailable.verdict = VERDICT_CRASHED}));
    assert_true(
        probe_selects(&probe, &(struct discovery_entry){.unavailable.verdict = VERDICT_HUNG}));
    assert_false(
        probe_selects(&probe, &(struct discovery_entry){.unavailable.verdict = VERDICT_UNTESTED}));
    assert_false(probe_selects(&probe, &(struct discovery_entry){.subject.type = FI_EP_MSG}));
}

TEST_MAIN(cmocka_unit_test(test_an_endpoint_type_hides_no_provider_that_crashes))
