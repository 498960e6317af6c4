/* A probe pairs with one of release 0.1.0, whose side of the exchange is scripted here. */
#include "support/test.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json_fields.h"
#include "diagnose/probe/probe.h"
#include "diagnose/trial/message.h"

enum {
    OLD_OP_COUNT = 14
};

struct old_plan {
    char provider[128], domain[128];
    uint32_t type, refused_mr_mode, ops, ordinal;
    uint64_t timeout_ns;
};

/* Leads a peer that has sent its greeting and, if `answers`, a plan and "all went well". */
static json_t *lead(uint32_t ops, bool answers, struct old_plan *first)
{
    static struct discovery discovery = {
        .count = 1,
        .entries[0].subject = {.provider = "nonesuch", .domain = "nic0", .type = FI_EP_RDM}};
    const struct probe probe = {ofi_library(), &discovery, .ops = ops, .timeout_ns = 30 * NS_PER_S};
    const uint64_t hello = 0x57500001;
    const uint32_t result = OLD_OP_COUNT;
    int ends[2];

    assert_non_null(probe.ofi);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    assert_true(trial_message_send(ends[0], TRIAL_MESSAGE_HELLO, &hello, sizeof hello));
    if (answers) {
        assert_true(trial_message_send(ends[0], TRIAL_MESSAGE_PLAN, &(struct old_plan){.ops = 1},
                                       sizeof *first));
        assert_true(trial_message_send(ends[0], TRIAL_MESSAGE_RESULT, &result, sizeof result));
    }
    json_t *report = probe_with_peer(&probe, ends[1], true, 0);
    assert_non_null(report);
    assert_true(trial_message_receive(ends[0], TRIAL_MESSAGE_HELLO, first, sizeof *first, 0));
    assert_true(trial_message_receive(ends[0], TRIAL_MESSAGE_PLAN, first, sizeof *first, 0));
    close(ends[0]);
    close(ends[1]);
    return report;
}

static void assert_too_old(json_t *report, const char *operation)
{
    const json_t *entry = json_array_get(json_object_get(report, "providers"), 0);
    const json_t *result = json_object_get(json_object_get(entry, "operations"), operation);

    assert_string_equal(text_of(result, "verdict"), "untested");
    assert_string_equal(text_of(result, "detail"), "the peer's weft is too old for it");
    json_decref(report);
}

static void test_an_old_peer_is_asked_only_for_what_it_knows(void **state)
{
    struct old_plan plan;

    assert_too_old(lead(TRIAL_BIT(TRIAL_ATOMIC) | TRIAL_BIT(TRIAL_COMPARE_ATOMIC), true, &plan),
                   "compare_atomic");
    assert_int_equal(plan.ops, 1 << 11);
}

static void test_an_old_peer_that_knows_none_of_it_is_let_go(void **state)
{
    struct old_plan plan;

    assert_too_old(lead(TRIAL_BIT(TRIAL_FETCH_ATOMIC), false, &plan), "fetch_atomic");
    assert_int_equal(plan.ops, 0);
}

TEST_MAIN(cmocka_unit_test(test_an_old_peer_is_asked_only_for_what_it_knows),
          cmocka_unit_test(test_an_old_peer_that_knows_none_of_it_is_let_go))
