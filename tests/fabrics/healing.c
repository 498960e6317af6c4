/*
 * Links recover from faults, and one bad target hurts no other. These tests "stop" an end by not
 * calling it.
 */
#include "fabrics/fixture.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* On a direct path, a small grain leaves without a word from the target. */
#define NEEDS_GRANTS "\"direct\":false"

static const char *const providers[] = LOCAL_PROVIDERS;
static struct arrived unused;

static void stop_one_of_three(const char *provider)
{
    struct side *source = source_open((struct format){V210, 320, 180}, provider, ""), *targets[3];
    struct arrived arrived;
    uint64_t index = FIRST;

    for (size_t i = 0; i < 3; i++)
        join(source, targets[i] = target_open(source->format, provider, ""));
    const uint64_t stopped_at = clock_now_ns();
    for (; index < FIRST + 50; index++) {
        send_grain(source, index);
        for (size_t i = 0; i < 2; i++) {
            assert_int_equal(receive(source, targets[i]).index, index);
            assert_whole(targets[i], index);
        }
        UNTIL (progress(source) == MXL_STATUS_OK)
            assert_false(try_receive(targets[0], &unused) || try_receive(targets[1], &unused));
    }
    assert_true(sender_status(source, targets[2]).lost > 20);

    /* On a machine that took five seconds over that, the initiator has rightly hung up. */
    if (sender_status(source, targets[2]).state != WEFT_LINK_STALLED) {
        assert_true(clock_now_ns() - stopped_at >= 5 * NS_PER_S);
        reconnect(source, targets[2]);
        send_grain(source, index++);
    }

    /* It comes back at live. `look` fails on a torn frame. */
    uint64_t last = 0;
    for (unsigned arrivals = 0; last != index - 1; last = arrived.index) {
        arrived = receive(source, targets[2]);
        assert_true(arrived.index > last && ++arrivals <= 12);
        look(targets[2], arrived.index);
    }
    assert_whole(targets[2], last);
}

static void test_a_stopped_target_holds_up_no_other(void **state)
{
    for (size_t i = 0; i < COUNT_OF(providers); i++)
        stop_one_of_three(providers[i]);
}

static void test_progress_is_never_ok_while_no_target_is_healthy(void **state)
{
    struct side *target = target_open((struct format){V210}, "tcp", "");
    struct side *source = source_open(target->format, "tcp", "");

    assert_ok(progress(source));
    side_stop(target);
    assert_ok(mxlFabricsInitiatorAddTarget(source->initiator, target->info));
    UNTIL (*sender_status(source, target).reason)
        assert_status(progress(source), MXL_ERR_NOT_READY);
    assert_contains(sender_status(source, target).reason, "Connection refused");

    send_grain(source, FIRST);
    assert_status(mxlFabricsInitiatorMakeProgressBlocking(source->initiator, 30),
                  MXL_ERR_NOT_READY);
    assert_int_equal(sender_status(source, target).lost, 1);
    assert_int_equal(sender_status(source, target).units, 0);

    /* With a healthy one beside it, progress is that one's. */
    struct side *other = target_open(source->format, "tcp", "");
    join(source, other);
    assert_ok(progress(source));
}

static void test_a_refusal_fails_progress_only_if_all_refuse(void **state)
{
    struct side *source = source_open((struct format){V210}, "tcp", "");
    struct side *wrong = target_open((struct format){DATA}, "tcp", "");
    struct side *right = target_open(source->format, "tcp", "");

    log_capture(WEFT_LOG_OFF);
    assert_int_equal(await_refusal(source, wrong), MXL_ERR_CONFLICT);
    join(source, right);
    stream(source, right, FIRST);
    UNTIL (progress(source) == MXL_STATUS_OK)
        try_receive(right, &unused);
}

static void test_a_restarted_target_is_reached_with_the_old_info(void **state)
{
    for (size_t i = 0; i < COUNT_OF(providers); i++) {
        struct side *target = target_open((struct format){V210}, providers[i], "");
        struct side *source = source_open(target->format, providers[i], "");
        join(source, target);
        uint64_t next = stream(source, target, FIRST);

        log_capture(WEFT_LOG_INFO);
        side_stop(target);
        for (const uint64_t end = clock_now_ns() + 700 * NS_PER_MS; clock_now_ns() < end;) {
            send_grain(source, next++);
            mxlFabricsInitiatorMakeProgressBlocking(source->initiator, 20);
        }
        UNTIL (sender_status(source, target).state == WEFT_LINK_CONNECTING)
            progress(source);
        assert_int_equal(log_count("initiator of flow 5eed0000: lost the link"), 1);
        assert_int_equal(log_count("connecting") + log_count("refused"), 0); /* no retry */

        assert_ok(side_try_listen(target, providers[i], ""));
        reconnect(source, target);
        stream(source, target, next);
        assert_int_equal(sender_status(source, target).reconnects, 1);
    }
}

/* Runs an initiator of `source`'s flow in a child, which sends grain FIRST for ever. */
static pid_t fork_initiator(struct side *source, const struct side *target, const char *provider)
{
    const pid_t child = fork();

    if (child != 0)
        return child;
    alarm(100);
    if (side_try_dial(source, provider, "") != MXL_STATUS_OK ||
        mxlFabricsInitiatorAddTarget(source->initiator, target->info) != MXL_STATUS_OK)
        _exit(1);
    for (;;) {
        mxlFabricsInitiatorTransferGrain(source->initiator, FIRST, 0, ALL);
        mxlFabricsInitiatorMakeProgressBlocking(source->initiator, 100);
        usleep(1000);
    }
}

static void replace_initiator(const char *provider, int signal)
{
    struct side *target = target_open((struct format){V210, 320, 180}, provider, "");
    struct side *source = side_open(target->format);

    write_slices(source, FIRST, 0, ALL);
    const pid_t child = fork_initiator(source, target, provider);
    UNTIL (target_status(target).transfers > 3)
        try_receive(target, &unused);
    kill(child, signal);
    waitpid(child, NULL, WUNTRACED);

    assert_ok(side_try_dial(source, provider, ""));
    assert_ok(mxlFabricsInitiatorAddTarget(source->initiator, target->info));
    reconnect(source, target);
    stream(source, target, FIRST + 1);
    assert_int_equal(target_status(target).reconnects, 1);
    if (signal != SIGKILL) {
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
    }
}

static void test_a_killed_initiator_is_replaced_on_port_0(void **state)
{
    for (size_t i = 0; i < COUNT_OF(providers); i++)
        replace_initiator(providers[i], SIGKILL);
}

static void test_an_initiator_that_ignores_a_ping_is_replaced(void **state)
{
    for (size_t i = 0; i < COUNT_OF(providers); i++)
        replace_initiator(providers[i], SIGSTOP);
}

/* Runs the target in a child. Its identity is kept, so the info that was given out still holds. */
static pid_t fork_target(struct side *target, const char *provider)
{
    side_stop(target);
    const pid_t child = fork();
    if (child != 0)
        return child;

    alarm(100);
    if (side_try_listen(target, provider, "") != MXL_STATUS_OK)
        _exit(1);
    for (;;)
        try_receive(target, &unused);
}

/* libfabric's shm holds a spin lock in shared memory; 1.17 does so for as long as it copies. */
static void test_a_target_stopped_inside_the_shm_provider_traps_nobody(void **state)
{
    struct side *target = target_open((struct format){V210, 1920, 540}, "ofi:shm", "");
    const pid_t child = fork_target(target, "ofi:shm");
    struct side *source = source_open(target->format, "ofi:shm", "");
    uint64_t index = FIRST;

    assert_ok(mxlFabricsInitiatorAddTarget(source->initiator, target->info));
    for (unsigned round = 0; round < 20; round++) {
        UNTIL (mxlFabricsInitiatorMakeProgressBlocking(source->initiator, 20) == MXL_STATUS_OK)
            continue;
        send_grain(source, index++);
        usleep(20 * round);
        kill(child, SIGSTOP);
        waitpid(child, NULL, WUNTRACED);
        send_grain(source, index++);
        progress(source);
        kill(child, SIGCONT);
    }
    UNTIL (mxlFabricsInitiatorMakeProgressBlocking(source->initiator, 20) == MXL_STATUS_OK)
        continue;
    assert_int_equal(sender_status(source, target).state, WEFT_LINK_CONNECTED);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}

static void test_a_second_initiator_is_refused_until_the_first_leaves(void **state)
{
    for (size_t i = 0; i < COUNT_OF(providers); i++) {
        struct side *target = target_open((struct format){V210}, providers[i], "");
        struct side *first = source_open(target->format, providers[i], "");
        struct side *second = source_open(target->format, providers[i], "");

        log_capture(WEFT_LOG_WARNING);
        join(first, target);
        assert_ok(mxlFabricsInitiatorAddTarget(second->initiator, target->info));
        UNTIL (progress(second) == MXL_ERR_EXISTS) {
            try_receive(target, &unused);
            /* An idle initiator looks for pings only every 10 ms, and this one must not miss it. */
            usleep(10000);
            progress(first);
        }
        assert_contains(sender_status(second, target).reason, "already has an initiator");
        assert_int_equal(log_count("already has an initiator"), 2);
        const uint64_t next = stream(first, target, FIRST);
        assert_int_equal(target_status(target).transfers, next - FIRST);

        side_stop(first);
        reconnect(second, target);
        stream(second, target, next);
    }
}

static void test_an_idle_link_stays_up_while_nothing_is_sent(void **state)
{
    struct side *target = target_open((struct format){V210}, "tcp", "");
    struct side *source = source_open(target->format, "tcp", "");
    uint64_t index;

    join(source, target);
    const uint64_t next = stream(source, target, FIRST);
    assert_status(mxlFabricsTargetReadGrain(target->target, 1200, &index), MXL_ERR_NOT_READY);
    assert_true(target_status(target).idle_ns >= NS_PER_S);
    stream(source, target, next);
    assert_int_equal(target_status(target).reconnects, 0);
}

static void test_a_target_out_of_descriptors_recovers(void **state)
{
    struct side *target = target_open((struct format){V210}, "tcp", "");
    struct side *source = source_open(target->format, "tcp", "");
    struct rlimit limit;

    log_capture(WEFT_LOG_WARNING);
    assert_ok(mxlFabricsInitiatorAddTarget(source->initiator, target->info));
    getrlimit(RLIMIT_NOFILE, &limit);
    UNTIL (log_count("Too many open files") > 0) {
        progress(source);
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max});
        try_receive(target, &unused);
        setrlimit(RLIMIT_NOFILE, &limit);
    }
    reconnect(source, target);
    stream(source, target, FIRST);
    assert_int_equal(log_count("Too many open files"), 1);
}

static void test_of_two_targets_of_a_flow_one_at_a_time_fills_it(void **state)
{
    struct side *target = side_open((struct format){V210});

    log_capture(WEFT_LOG_OFF);
    target->node = "twin";
    target->service = "same";
    assert_ok(side_try_listen(target, "shm", ""));
    struct side twin = *target;
    twin.target = NULL;
    twin.info = NULL;
    assert_ok(side_try_listen(&twin, "shm", ""));

    struct side *main_path = source_open(target->format, "shm", ""),
                *backup = source_open(target->format, "shm", "");
    join(main_path, target);
    assert_int_equal(await_refusal(backup, &twin), MXL_ERR_EXISTS);
    assert_contains(weft_last_error(), "another target of the same flow");
    const uint64_t next = stream(main_path, target, FIRST);

    side_stop(target);
    reconnect(backup, &twin);
    stream(backup, &twin, next);
    mxlFabricsFreeTargetInfo(twin.info);
}

static void test_a_target_that_is_merely_slow_holds_up_no_other(void **state)
{
    /*
     * Its stall timeout is minutes, so only the source's advance can end the wait for the slow one.
     */
    struct side *source =
        source_open((struct format){V210, .rate = 1, .history_ms = 300000}, "tcp", NEEDS_GRANTS);
    struct side *fast = target_open(source->format, "tcp", ""),
                *slow = target_open(source->format, "tcp", "");

    join(source, fast);
    join(source, slow);
    send_grain(source, FIRST);
    receive(source, fast);
    for (uint64_t index = FIRST + 1; index <= FIRST + 100; index++)
        write_slices(source, index, 0, ALL);
    assert_status(progress(source), MXL_ERR_NOT_READY);
    write_slices(source, FIRST + 101, 0, ALL);
    assert_ok(progress(source));
}

static void test_pings_answered_in_a_burst_end_no_link(void **state)
{
    struct side *target = target_open((struct format){V210}, "tcp", "");
    struct side *source = source_open(target->format, "tcp", NEEDS_GRANTS);

    join(source, target);
    send_grain(source, FIRST);
    assert_status(mxlFabricsInitiatorMakeProgressBlocking(source->initiator, 900),
                  MXL_ERR_NOT_READY);
    receive(source, target);
    stream(source, target, FIRST + 1);
    assert_int_equal(sender_status(source, target).reconnects, 0);
}

static void test_a_forked_child_does_not_keep_a_target_from_restarting(void **state)
{
    struct side *target = target_open((struct format){V210}, "tcp", "\"sdkProtocol\":false");
    char *before = info_text(target->info);
    const pid_t child = fork();

    if (child == 0) {
        sleep(100);
        _exit(0);
    }
    const mxlStatus status = side_try_listen(target, "tcp", "\"sdkProtocol\":false");
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    assert_ok(status);
    char *after = info_text(target->info);
    assert_string_equal(before, after);
    free(before);
    free(after);
}

static void test_new_info_may_be_added_before_the_old_is_removed(void **state)
{
    struct side *target = target_open((struct format){V210}, "tcp", "");
    struct side *source = source_open(target->format, "tcp", "");
    mxlFabricsTargetInfo old = target->info;

    log_capture(WEFT_LOG_OFF);
    join(source, target);
    target->info = NULL;
    assert_ok(side_try_listen(target, "tcp", ""));
    assert_ok(mxlFabricsInitiatorAddTarget(source->initiator, target->info));
    assert_ok(mxlFabricsInitiatorRemoveTarget(source->initiator, old));
    reconnect(source, target);
    stream(source, target, FIRST);
    mxlFabricsFreeTargetInfo(old);
}

TEST_MAIN(cmocka_unit_test(test_a_stopped_target_holds_up_no_other),
          cmocka_unit_test(test_progress_is_never_ok_while_no_target_is_healthy),
          cmocka_unit_test(test_a_refusal_fails_progress_only_if_all_refuse),
          cmocka_unit_test(test_a_restarted_target_is_reached_with_the_old_info),
          cmocka_unit_test(test_a_killed_initiator_is_replaced_on_port_0),
          cmocka_unit_test(test_an_initiator_that_ignores_a_ping_is_replaced),
          cmocka_unit_test(test_a_target_stopped_inside_the_shm_provider_traps_nobody),
          cmocka_unit_test(test_a_second_initiator_is_refused_until_the_first_leaves),
          cmocka_unit_test(test_an_idle_link_stays_up_while_nothing_is_sent),
          cmocka_unit_test(test_a_target_out_of_descriptors_recovers),
          cmocka_unit_test(test_of_two_targets_of_a_flow_one_at_a_time_fills_it),
          cmocka_unit_test(test_a_target_that_is_merely_slow_holds_up_no_other),
          cmocka_unit_test(test_pings_answered_in_a_burst_end_no_link),
          cmocka_unit_test(test_a_forked_child_does_not_keep_a_target_from_restarting),
          cmocka_unit_test(test_new_info_may_be_added_before_the_old_is_removed))
