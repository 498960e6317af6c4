/* weft_targets_forget removes the stored identities of stopped targets, and nothing else does. */
#include "fabrics/fixture.h"

#include <uuid/uuid.h>

#define OTHER_FLOW "00000000-0000-4000-8000-000000000000"
#define WEFT_ONLY "\"sdkProtocol\":false"

/* Forgets a flow while the target is down, or up. Returns whether its info outlasts a restart. */
static bool outlasts(struct side *target, const char *flow, bool while_live)
{
    char *before = info_text(target->info);

    if (!while_live)
        side_stop(target);
    assert_ok(weft_targets_forget(target->domain, flow));
    side_stop(target);
    assert_ok(side_try_listen(target, "shm", WEFT_ONLY));

    char *after = info_text(target->info);
    const bool same = strcmp(before, after) == 0;
    free(before);
    free(after);
    return same;
}

static void test_only_stopped_targets_of_the_flow_are_forgotten(void **state)
{
    struct side *target = target_open((struct format){V210}, "shm", WEFT_ONLY);
    char id[UUID_STR_LEN];

    uuid_unparse_upper(target->config.common.id, id);
    assert_true(outlasts(target, id, true));
    assert_true(outlasts(target, OTHER_FLOW, false));
    assert_false(outlasts(target, id, false));
}

static void test_nothing_to_forget_is_no_error(void **state)
{
    const char *domain = test_folder();

    assert_ok(weft_targets_forget(domain, OTHER_FLOW));
    assert_status(weft_targets_forget(domain, "camera"), MXL_ERR_INVALID_ARG);
    assert_status(weft_targets_forget(NULL, OTHER_FLOW), MXL_ERR_INVALID_ARG);
}

TEST_MAIN(cmocka_unit_test(test_only_stopped_targets_of_the_flow_are_forgotten),
          cmocka_unit_test(test_nothing_to_forget_is_no_error))
