/* A link on ofi_rxm can be closed at any moment, and nothing of it is used afterwards. */
#include "fabrics/fixture.h"

#include <malloc.h>

#define RXM "tcp;ofi_rxm"
#define NO_SDK "\"sdkProtocol\":false"

static const struct format data = {DATA};

/* libfabric is not sanitized, so its use of freed memory shows only if that is spoilt. */
static struct side *open_source(void)
{
    mallopt(M_PERTURB, 0xa5);
    setenv("FI_UNIVERSE_SIZE", "16", 1);

    struct side *source = side_open(data);
    if (side_try_dial(source, RXM, "") != MXL_STATUS_OK)
        test_skip("%s", weft_last_error());
    return source;
}

static void test_shared_queues_are_served_after_a_link_has_gone(void **state)
{
    struct side *source = open_source();
    struct side *gone = target_open(data, RXM, NO_SDK);
    struct side *kept = target_open(data, RXM, NO_SDK);
    int fd, timeout_ms;

    assert_ok(weft_queues_share(source->fabrics));
    assert_ok(side_try_dial(source, RXM, ""));
    join(source, gone);
    join(source, kept);
    assert_ok(mxlFabricsInitiatorRemoveTarget(source->initiator, gone->info));

    for (uint64_t index = FIRST; index < FIRST + 3; index++) {
        assert_ok(weft_queues_serve(source->fabrics, &fd, &timeout_ms));
        send_grain(source, index);
        assert_int_equal(receive(source, kept).index, index);
        assert_whole(kept, index);
    }
}

/* Over verbs, rxm posts receives on each connection. The setting makes it do that over tcp. */
static void test_a_target_closes_with_a_message_unread(void **state)
{
    setenv("FI_OFI_RXM_USE_SRX", "0", 1);
    struct side *source = open_source();
    struct side *target = target_open(data, RXM, NO_SDK);
    int fd, timeout_ms;

    join(source, target);
    send_grain(source, FIRST);
    /* This makes tcp take the message in, as a device would by itself. */
    for (int i = 0; i < 3; i++)
        assert_ok(weft_target_prepare_wait(target->target, &fd, &timeout_ms));
    assert_ok(side_try_listen(target, RXM, NO_SDK));

    UNTIL (sender_status(source, target).reconnects == 1) {
        progress(source);
        try_receive(target, &(struct arrived){0});
    }
    send_grain(source, FIRST + 1);
    assert_int_equal(receive(source, target).index, FIRST + 1);
    assert_whole(target, FIRST + 1);
}

TEST_MAIN(cmocka_unit_test(test_shared_queues_are_served_after_a_link_has_gone),
          cmocka_unit_test(test_a_target_closes_with_a_message_unread))
