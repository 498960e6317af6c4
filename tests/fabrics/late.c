/* A target whose program reads several arrivals before it commits any of them. */
#include "fabrics/fixture.h"

#define TOO_LATE MXL_ERR_OUT_OF_RANGE_TOO_LATE

enum {
    BLOCK = 480
};

static struct side *source, *target;

static void open_pair(enum kind kind)
{
    source = source_open((struct format){kind}, "tcp", "");
    target = target_open((struct format){kind}, "tcp", "");
    join(source, target);
}

static void await_arrival(uint64_t due)
{
    uint64_t index;
    size_t count;

    UNTIL ((target->format.kind == AUDIO
                ? mxlFabricsTargetReadSamplesNonBlocking(target->target, &index, &count)
                : mxlFabricsTargetReadGrainNonBlocking(target->target, &index)) == MXL_STATUS_OK)
        progress(source);
    assert_int_equal(index, due);
}

static void deliver(uint64_t index)
{
    if (source->format.kind == AUDIO)
        send_samples(source, index, BLOCK);
    else
        send_grain(source, index);
    await_arrival(index);
}

static mxlStatus commit(uint64_t index)
{
    mxlMutableWrappedMultiBufferSlice window;
    mxlGrainInfo grain;
    uint8_t *payload;
    mxlStatus status;

    if (target->format.kind == AUDIO) {
        status = mxlFlowWriterOpenSamples(target->writer, index, BLOCK, &window);
        return status == MXL_STATUS_OK ? mxlFlowWriterCommitSamples(target->writer) : status;
    }
    status = mxlFlowWriterOpenGrain(target->writer, index, &grain, &payload);
    return status == MXL_STATUS_OK ? mxlFlowWriterCommitGrain(target->writer, &grain) : status;
}

static void replace_source(void)
{
    side_stop(source);
    source = source_open(target->format, "tcp", "");
    join(source, target);
}

static void test_arrivals_from_before_a_step_back_do_not_stop_the_mirror(void **state)
{
    for (enum kind kind = V210; kind <= AUDIO; kind++) {
        const uint64_t step = kind == AUDIO ? BLOCK : 1;

        open_pair(kind);
        uint64_t next = stream(source, target, FIRST) + step;
        deliver(next);
        replace_source();
        deliver(FIRST / 2);
        assert_status(commit(next), TOO_LATE);
        assert_ok(commit(FIRST / 2));

        /* The program may still write what the network has not brought. */
        assert_ok(commit(FIRST / 2 + step));
        next = stream(source, target, FIRST / 2 + 2 * step) + step;

        /* Two steps within one batch. */
        deliver(next);
        replace_source();
        deliver(FIRST / 4);
        replace_source();
        deliver(FIRST / 8);
        assert_status(commit(next), TOO_LATE);
        assert_status(commit(FIRST / 4), TOO_LATE);
        assert_ok(commit(FIRST / 8));
        stream(source, target, FIRST / 8 + step);
    }
}

static void test_a_backlog_keeps_its_newest_grains_when_the_link_ends(void **state)
{
    open_pair(DATA);
    const uint32_t ring = target->config.discrete.grainCount;

    for (uint64_t index = FIRST; index <= FIRST + ring; index++)
        deliver(index);
    side_stop(source);
    UNTIL (target_status(target).state == WEFT_LINK_LISTENING)
        assert_false(try_receive(target, &(struct arrived){0}));

    assert_status(commit(FIRST), TOO_LATE);
    for (uint64_t index = FIRST + 1; index <= FIRST + ring; index++) {
        assert_ok(commit(index));
        assert_whole(target, index);
    }
}

static void test_an_old_info_does_not_vouch_for_slices_that_were_withdrawn(void **state)
{
    mxlGrainInfo grain, changed;
    uint8_t *payload;

    open_pair(V210);
    deliver(FIRST);
    assert_ok(mxlFlowWriterOpenGrain(target->writer, FIRST, &grain, &payload));

    /* The source starts the grain again, with another picture. */
    assert_ok(mxlFlowWriterOpenGrain(source->writer, FIRST, &changed, &payload));
    changed.validSlices = 5;
    content_fill(&source->config, changed.totalSlices, payload, FIRST + 1, 0, 5);
    assert_ok(mxlFlowWriterCommitGrain(source->writer, &changed));
    assert_ok(mxlFabricsInitiatorTransferGrain(source->initiator, FIRST, 0, 5));
    await_arrival(FIRST);

    assert_ok(mxlFlowWriterCommitGrain(target->writer, &grain));
    assert_ok(mxlFlowReaderGetGrainSliceNonBlocking(target->reader, FIRST, 0, &grain, &payload));
    assert_int_equal(grain.validSlices, 5);
}

TEST_MAIN(cmocka_unit_test(test_arrivals_from_before_a_step_back_do_not_stop_the_mirror),
          cmocka_unit_test(test_a_backlog_keeps_its_newest_grains_when_the_link_ends),
          cmocka_unit_test(test_an_old_info_does_not_vouch_for_slices_that_were_withdrawn))
