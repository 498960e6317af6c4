/* Event flows through the Fabrics API. */
#include "fabrics/fixture.h"
#include "support/flows.h"

#define SLOTS UINT64_C(200)

static const struct format events = {EVENTS, .rate = 5 * SLOTS};

static void run_both(struct side *source, struct side *target)
{
    progress(source);
    weft_target_read_events(target->target, 0, &(uint64_t){0}, &(size_t){0});
}

static void send_events(struct side *source, uint64_t first, uint64_t end)
{
    test_write_events(source->writer, first, end);
    assert_ok(weft_initiator_transfer_events(source->initiator));
}

static void await_events(struct side *source, struct side *target, uint64_t units)
{
    UNTIL (target_status(target).units >= units)
        run_both(source, target);
}

static void add_target(struct side *source, struct side *target)
{
    assert_ok(mxlFabricsInitiatorAddTarget(source->initiator, target->info));
}

static mxlStatus try_event(const struct side *side, mxlEventInfo *event)
{
    return mxlFlowReaderGetEventNonBlocking(side->reader, event, &(uint8_t *){0});
}

static void test_events_and_fragments_arrive_on_each_provider(void **state)
{
    static const char *const providers[] = LOCAL_PROVIDERS;

    for (size_t i = 0; i < COUNT_OF(providers); i++) {
        struct side *source = source_open(events, providers[i], "");
        struct side *target = target_open(events, providers[i], "");

        add_target(source, target);
        for (uint64_t first = 0; first < 3 * SLOTS; first += SLOTS) {
            send_events(source, first, first + SLOTS);
            await_events(source, target, first + SLOTS);
            test_expect_events(target->reader, first, first + SLOTS);
        }
        const weft_link_status sent = sender_status(source, target), got = target_status(target);
        assert_true(sent.units == 3 * SLOTS && sent.lost == 0 && sent.lag == 0);
        assert_true(got.units == 3 * SLOTS && got.lost == 0 && got.lag == 0);
        assert_true(got.bytes == sent.bytes && got.last_index == 3 * SLOTS - 1);
    }
}

static void test_a_million_events_cross_in_order(void **state)
{
    const struct format busy = {EVENTS, .rate = 5000};
    struct side *source = source_open(busy, "tcp", ""), *target = target_open(busy, "tcp", "");

    add_target(source, target);
    for (uint64_t first = 0; first < 1000000; first += 1000) {
        send_events(source, first, first + 1000);
        await_events(source, target, first + 1000);
        test_expect_events(target->reader, first, first + 1000);
    }
    assert_status(try_event(target, &(mxlEventInfo){0}), MXL_ERR_OUT_OF_RANGE_TOO_EARLY);
    assert_int_equal(target_status(target).units, 1000000);
    assert_int_equal(target_status(target).lost, 0);
}

static void test_a_late_target_gets_the_newer_half_of_the_ring_and_counts_from_0(void **state)
{
    struct side *source = source_open(events, "tcp", ""), *target = target_open(events, "tcp", "");
    uint64_t head;
    size_t count;

    test_write_events(source->writer, 0, 1000);
    add_target(source, target);
    await_events(source, target, SLOTS / 2);
    test_expect_events(target->reader, 1000 - SLOTS / 2, 1000);
    assert_int_equal(target_status(target).lost, 0);

    send_events(source, 1000, 1001);
    UNTIL (weft_target_read_events(target->target, 1, &head, &count) == MXL_STATUS_OK)
        progress(source);
    assert_true(head == SLOTS / 2 && count == 1);
}

/* The target is set up again, and its counters start from 0. What was in flight is gone. */
static void cut(struct side *source, struct side *target, uint64_t first, uint64_t end)
{
    send_events(source, first, first + 10);
    side_stop(target);
    UNTIL (sender_status(source, target).state == WEFT_LINK_CONNECTING)
        progress(source);
    send_events(source, first + 10, end);
    assert_ok(side_try_listen(target, "tcp", ""));
}

static void test_a_cut_loses_only_what_has_left_the_ring_and_counts_that(void **state)
{
    struct side *source = source_open(events, "tcp", ""), *target = target_open(events, "tcp", "");
    mxlEventInfo event;

    add_target(source, target);
    send_events(source, 0, 50);
    await_events(source, target, 50);
    test_expect_events(target->reader, 0, 50);

    cut(source, target, 50, 50 + SLOTS);
    await_events(source, target, SLOTS);
    test_expect_events(target->reader, 50, 50 + SLOTS);
    assert_int_equal(target_status(target).lost + sender_status(source, target).lost, 0);

    cut(source, target, 250, 257 + SLOTS);
    await_events(source, target, SLOTS);
    assert_status(try_event(target, &event), MXL_ERR_OUT_OF_RANGE_TOO_LATE);
    assert_ok(try_event(target, &event));
    assert_true(event.index == 257 && event.timestamp == 257);
    test_expect_events(target->reader, 258, 257 + SLOTS);
    assert_int_equal(target_status(target).lost, 7);
    assert_int_equal(sender_status(source, target).lost, 7);
}

static void test_a_loss_is_told_through_a_relay(void **state)
{
    struct side *source = source_open(events, "tcp", "");
    struct side *relay =
        target_open((struct format){EVENTS, .rate = 5 * SLOTS, .history_ms = 1000}, "tcp", "");
    struct side *last = target_open(relay->format, "tcp", "");
    mxlEventInfo event;

    add_target(source, relay);
    send_events(source, 0, 50);
    await_events(source, relay, 50);
    cut(source, relay, 50, 53 + SLOTS);
    await_events(source, relay, SLOTS);

    assert_ok(side_try_dial(relay, "tcp", ""));
    add_target(relay, last);
    await_events(relay, last, 50 + SLOTS);
    test_expect_events(last->reader, 0, 50);
    assert_status(try_event(last, &event), MXL_ERR_OUT_OF_RANGE_TOO_LATE);
    test_expect_events(last->reader, 53, 53 + SLOTS);
    assert_int_equal(target_status(last).lost, 3);
}

static void test_another_source_sends_only_what_is_later(void **state)
{
    struct side *first = source_open(events, "tcp", ""), *second = source_open(events, "tcp", "");
    struct side *target = target_open(events, "tcp", "");

    test_write_events(second->writer, 0, 90);
    add_target(first, target);
    send_events(first, 20, 70);
    await_events(first, target, 50);
    side_stop(first);

    add_target(second, target);
    await_events(second, target, 70);
    test_expect_events(target->reader, 20, 90);
    assert_int_equal(target_status(target).lost, 0);
    assert_int_equal(target_status(target).last_index, 69);
}

/* ---- Paths ---- */

/* Another target of the same writer. */
static struct side *open_path(const struct side *first, const char *options)
{
    struct side *path = side_open(events);

    path->writer = first->writer;
    assert_ok(side_try_listen(path, "tcp", options));
    return path;
}

static weft_link_status flow_status(const struct side *target)
{
    weft_link_status status;

    assert_ok(weft_target_flow_status(target->target, &status, sizeof status));
    return status;
}

static void test_two_paths_bring_each_event_once_and_either_may_stop(void **state)
{
    const char *options = "\"paths\":\"hitless\"";
    struct side *source = source_open(events, "tcp", "");
    struct side *red = target_open(events, "tcp", options), *blue = open_path(red, options);

    add_target(source, red);
    add_target(source, blue);
    UNTIL (target_status(red).heartbeats > 2 && target_status(blue).heartbeats > 2 &&
           !sender_status(source, red).standby && !sender_status(source, blue).standby) {
        run_both(source, red);
        run_both(source, blue);
    }
    send_events(source, 0, 100);
    await_events(source, red, 100);
    send_events(source, 100, 150);
    await_events(source, blue, 150);
    test_expect_events(red->reader, 0, 150);
    await_events(source, red, 150);
    assert_status(try_event(red, &(mxlEventInfo){0}), MXL_ERR_OUT_OF_RANGE_TOO_EARLY);
    assert_true(flow_status(red).units == 150 && flow_status(red).lost == 0);
}

/* Runs two links until the condition holds. One whose source is NULL is cut, and nobody is told. */
#define RUN_UNTIL(condition, first_source, second_source)                                          \
    UNTIL (condition)                                                                              \
    run_links((struct side *[]){first_source, second_source}, paths)

static void run_links(struct side *sources[2], struct side *paths[2])
{
    for (size_t i = 0; i < 2; i++)
        if (sources[i])
            run_both(sources[i], paths[i]);
}

static void test_a_quiet_flow_fails_over_and_back_with_no_event_missed_or_repeated(void **state)
{
    const char *options = "\"paths\":\"failover\"";
    struct side *primary = source_open(events, "tcp", ""), *backup = source_open(events, "tcp", "");
    struct side *paths[2] = {target_open(events, "tcp", options)};

    paths[1] = open_path(paths[0], options);
    add_target(primary, paths[0]);
    send_events(primary, 8, 22);
    RUN_UNTIL(flow_status(paths[0]).units == 14, primary, NULL);
    add_target(backup, paths[1]);
    RUN_UNTIL(target_status(paths[1]).heartbeats > 3, primary, backup);

    /* The primary goes in the middle of an event. The backup writes the same ones, late. */
    send_events(backup, 8, 30);
    RUN_UNTIL(flow_status(paths[0]).units == 22, NULL, backup);
    assert_false(target_status(paths[1]).standby);

    send_events(primary, 22, 40);
    RUN_UNTIL(flow_status(paths[0]).units == 32, primary, backup);
    test_expect_events(paths[0]->reader, 8, 40);
    assert_status(try_event(paths[0], &(mxlEventInfo){0}), MXL_ERR_OUT_OF_RANGE_TOO_EARLY);
    assert_int_equal(flow_status(paths[0]).lost, 0);
}

static void test_a_backup_takes_over_from_a_source_whose_writer_has_gone(void **state)
{
    const char *options = "\"paths\":\"hitless\"";
    struct side *primary = source_open(events, "tcp", ""), *backup = source_open(events, "tcp", "");
    struct side *paths[2] = {target_open(events, "tcp", options)};

    paths[1] = open_path(paths[0], options);
    add_target(primary, paths[0]);
    send_events(primary, 0, 16);
    RUN_UNTIL(flow_status(paths[0]).units == 16, primary, NULL);
    add_target(backup, paths[1]);
    assert_ok(mxlReleaseFlowWriter(primary->instance, primary->writer));
    send_events(backup, 16, 20);
    RUN_UNTIL(flow_status(paths[0]).units == 20, primary, backup);
    test_expect_events(paths[0]->reader, 0, 20);
    assert_int_equal(flow_status(paths[0]).new_runs, 1);
}

static void test_calls_for_other_media_are_refused(void **state)
{
    struct side *source = source_open(events, "tcp", ""), *target = target_open(events, "tcp", "");
    struct side *data = source_open((struct format){DATA}, "tcp", "");
    uint64_t index;

    assert_status(mxlFabricsInitiatorTransferGrain(source->initiator, 0, 0, 0),
                  MXL_ERR_INVALID_STATE);
    assert_status(mxlFabricsTargetReadGrainNonBlocking(target->target, &index),
                  MXL_ERR_INVALID_STATE);
    assert_contains(weft_last_error(), "events, not grains");
    assert_status(weft_initiator_transfer_events(data->initiator), MXL_ERR_INVALID_STATE);
    assert_status(weft_target_read_events(target->target, 0, &index, NULL), MXL_ERR_INVALID_ARG);

    assert_ok(side_try_listen(data, "tcp", ""));
    assert_status(weft_target_read_events(data->target, 0, &index, &(size_t){0}),
                  MXL_ERR_INVALID_STATE);
    edit_info(data, "weft", NULL);
    assert_status(mxlFabricsInitiatorAddTarget(source->initiator, data->info),
                  MXL_ERR_UNSUPPORTED_OPERATION);
}

TEST_MAIN(cmocka_unit_test(test_events_and_fragments_arrive_on_each_provider),
          cmocka_unit_test(test_a_million_events_cross_in_order),
          cmocka_unit_test(test_a_late_target_gets_the_newer_half_of_the_ring_and_counts_from_0),
          cmocka_unit_test(test_a_cut_loses_only_what_has_left_the_ring_and_counts_that),
          cmocka_unit_test(test_a_loss_is_told_through_a_relay),
          cmocka_unit_test(test_another_source_sends_only_what_is_later),
          cmocka_unit_test(test_two_paths_bring_each_event_once_and_either_may_stop),
          cmocka_unit_test(test_a_quiet_flow_fails_over_and_back_with_no_event_missed_or_repeated),
          cmocka_unit_test(test_a_backup_takes_over_from_a_source_whose_writer_has_gone),
          cmocka_unit_test(test_calls_for_other_media_are_refused))
