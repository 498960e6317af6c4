/* The list of back ends, and the order in which a dialer falls back along it. No I/O is done. */
#include "support/test.h"

#include "link/attempt.h"
#include "link/direct/direct.h"
#include "link/ofi/channel.h"

static void test_the_flags_choose_the_back_end(void **state)
{
    assert_ptr_equal(backend_choose("tcp", OFFER_DIRECT), &stream_backend);
    assert_ptr_equal(backend_choose("shm", OFFER_DIRECT | OFFER_WRITES), &shared_backend);
    assert_ptr_equal(backend_choose("tcp", OFFER_WRITES), &ofi_backend);
    assert_ptr_equal(backend_choose("verbs", UINT32_MAX), &ofi_backend);
    assert_int_equal(backend_flags("tcp;ofi_rxm"), 0);
}

static void test_failures_walk_back_ends_then_writes_then_providers(void **state)
{
    static const char *const providers[] = {"shm", "verbs", "tcp"};
    static const struct {
        const char *provider;
        const struct backend *backend;
        bool writes;
        enum attempt_state fails_in;
    } walk[] = {
        {"shm", &shared_backend, true, ATTEMPT_TRIAL_WRITING},
        {"shm", &ofi_backend, true, ATTEMPT_TRIAL_WRITING},
        {"shm", &ofi_backend, false, ATTEMPT_TRIAL_SENT},
        {"verbs", &ofi_backend, true, ATTEMPT_JOINING},
        {"tcp", &stream_backend, true, ATTEMPT_JOINING},
        {"tcp", &ofi_backend, true, ATTEMPT_TRIAL_SENT},
    };
    struct attempt_plan plan = {.candidate_count = COUNT_OF(providers)};

    for (size_t i = 0; i < COUNT_OF(walk); i++) {
        struct link_attempt attempt = {.plan = &plan, .state = walk[i].fails_in};

        attempt.setup.backend = backend_choose(providers[plan.candidate], ~plan.excluded);
        assert_string_equal(providers[plan.candidate], walk[i].provider);
        assert_ptr_equal(attempt.setup.backend, walk[i].backend);
        assert_int_equal(!(plan.excluded & OFFER_WRITES), walk[i].writes);
        assert_int_equal(attempt_fall_back(&attempt, ""), i + 1 < COUNT_OF(walk));
    }
}

TEST_MAIN(cmocka_unit_test(test_the_flags_choose_the_back_end),
          cmocka_unit_test(test_failures_walk_back_ends_then_writes_then_providers))
