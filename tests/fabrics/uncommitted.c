/* Grains past the flow's head, whose slot headers claim more or fewer slices than they hold. */
#include "fabrics/fixture.h"

/* It changes the slot's index, and leaves the count of the lap before. */
static void open_as_the_sdk_does(struct side *side, uint64_t index)
{
    mxlGrainInfo grain;
    uint8_t *payload;

    /* Only for a writable pointer: the slot's present grain stays as it is. */
    assert_ok(mxlFlowWriterOpenGrain(side->writer, index - side->config.discrete.grainCount, &grain,
                                     &payload));
    assert_ok(mxlFlowWriterCancelGrain(side->writer));
    ((mxlGrainInfo *)(payload - 8192))->index = index;
}

/* Fills the ring, and returns the next index. */
static uint64_t fill(struct side *side)
{
    uint64_t index = FIRST;

    for (; index < FIRST + side->config.discrete.grainCount; index++)
        write_slices(side, index, 0, ALL);
    return index;
}

static void send_an_open_grain(const char *options, bool on_the_sdk_protocol)
{
    struct side *source = source_open((struct format){V210}, "tcp", options);
    struct side *target = target_open((struct format){V210}, "tcp", options);
    const uint64_t index = fill(source);

    if (on_the_sdk_protocol)
        edit_info(target, "weft", NULL);
    join(source, target);
    open_as_the_sdk_does(source, index);
    assert_ok(mxlFabricsInitiatorTransferGrain(source->initiator, index, 0, ALL));
    assert_int_equal(receive(source, target).index, index);
    assert_int_equal(look(target, index).flags, INVALID);
}

static void test_a_grain_that_is_only_open_arrives_flagged(void **state)
{
    send_an_open_grain("", false);
    send_an_open_grain("\"remoteWrite\":false", false);
    send_an_open_grain("", true);
}

/* As when a target takes over the flow of one on the SDK that was killed. */
static void test_a_mirror_has_nothing_of_a_grain_that_was_left_open(void **state)
{
    struct side *source = source_open((struct format){V210}, "tcp", "");
    struct side *target = target_open((struct format){V210}, "tcp", "");
    const uint64_t index = fill(target);

    fill(source);
    open_as_the_sdk_does(target, index);
    join(source, target);
    send_grain(source, index - 1);
    assert_int_equal(receive(source, target).index, index - 1);

    write_slices(source, index, 0, 5);
    assert_ok(mxlFabricsInitiatorTransferGrain(source->initiator, index, 0, 5));
    assert_int_equal(receive(source, target).index, index);
    assert_int_equal(look(target, index).validSlices, 5);
}

/* The second target must know of it, or it would let the initiator write over it. */
static void test_a_grain_that_an_earlier_target_landed_is_not_written_to(void **state)
{
    const struct format large = {V210, 1920, 108}; /* so that shm sends it by reference */
    struct side *source = source_open(large, "shm", ""), *target = target_open(large, "shm", "");
    mxlGrainInfo grain;
    uint8_t *payload;
    uint64_t index;

    join(source, target);
    send_grain(source, FIRST);
    UNTIL (mxlFabricsTargetReadGrainNonBlocking(target->target, &index) == MXL_STATUS_OK)
        progress(source);
    assert_ok(side_try_listen(target, "shm", ""));
    assert_ok(side_try_dial(source, "shm", ""));
    join(source, target);

    /* It is sent again, and its source is reused between the grant and the target's next read. */
    assert_ok(mxlFabricsInitiatorTransferGrain(source->initiator, FIRST, 0, ALL));
    for (int i = 0; i < 2; i++)
        mxlFabricsTargetReadGrainNonBlocking(target->target, &index);
    progress(source);
    write_slices(source, FIRST + source->config.discrete.grainCount, 0, ALL);
    mxlFabricsTargetReadGrainNonBlocking(target->target, &index);

    assert_ok(mxlFlowWriterOpenGrain(target->writer, FIRST, &grain, &payload));
    assert_ok(mxlFlowWriterCommitGrain(target->writer, &grain));
    assert_whole(target, FIRST);
}

TEST_MAIN(cmocka_unit_test(test_a_grain_that_is_only_open_arrives_flagged),
          cmocka_unit_test(test_a_mirror_has_nothing_of_a_grain_that_was_left_open),
          cmocka_unit_test(test_a_grain_that_an_earlier_target_landed_is_not_written_to))
