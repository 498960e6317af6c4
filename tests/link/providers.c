/* Links on real and stand-in providers, and the fall-back when an operation does not work. */
#include "fabrics/fixture.h"

#include <sys/resource.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#include "standin/use.h"

static const struct format video = {V210A, 320, 180, .history_ms = 80};
static struct side *source, *target;

static void open_pair(struct format format, const char *provider)
{
    target = side_open(format);
    if (side_try_listen(target, provider, "") != MXL_STATUS_OK) {
        assert_contains(weft_last_error(), "has no provider");
        test_skip("%s", weft_last_error());
    }
    source = source_open(format, provider, "");
}

/* Returns the initiator's account of its choice, after both ends have agreed and media has crossed.
 */
static const char *settle(const char *provider, weft_link_path path)
{
    static weft_link_status status;

    log_capture(WEFT_LOG_WARNING);
    open_pair(video, provider);
    join(source, target);
    stream(source, target, FIRST);
    status = sender_status(source, target);
    if (status.path != path)
        fail_msg("the path is %s: %s", weft_link_path_name(status.path), status.choice);
    assert_int_equal(status.lost, 0);
    assert_string_equal(target_status(target).choice, status.choice);
    side_stop(source);
    side_stop(target);
    return status.choice;
}

static void carry_all(const char *provider)
{
    settle(provider, WEFT_PATH_WRITE);
    for (enum kind kind = DATA; kind <= AUDIO; kind++) {
        open_pair((struct format){kind, .channels = 16}, provider);
        join(source, target);
        stream(source, target, FIRST);
        side_stop(source);
        side_stop(target);
    }
}

static void test_rxm_over_tcp(void **state)
{
    setenv("FI_UNIVERSE_SIZE", "16", 1);
    carry_all("tcp;ofi_rxm");
}

static void test_rxd_over_udp(void **state)
{
    carry_all("udp;ofi_rxd");
}

static void test_mrail(void **state)
{
    setenv("FI_UNIVERSE_SIZE", "16", 1);
    setenv("FI_OFI_MRAIL_ADDR", "127.0.0.1", 1);
    /* It does not free a memory region that is closed. */
#ifdef __SANITIZE_ADDRESS__
    __lsan_disable();
#endif
    carry_all("ofi_mrail");
#ifdef __SANITIZE_ADDRESS__
    __lsan_enable();
#endif
}

static void test_the_cxi_standin_with_writes_that_sends_overtake(void **state)
{
    standin_use("cxi", "abort,delay=2000,reorder,max_msg=30000");
    carry_all("cxi");
}

static void test_the_efa_standins(void **state)
{
    standin_use("efa", "abort,delay=1000,reorder");
    carry_all("efa");
}

static void test_a_busy_provider_with_small_limits(void **state)
{
    standin_use("plain",
                "abort,eagain=40,max_msg=1000,queue=3,iov=1,inject=0,context,local,no_wait");
    carry_all("plain");
}

static void test_a_write_that_does_not_work_costs_a_log_line(void **state)
{
    static const char *const cases[][2] = {
        {"write=enosys", "fi_writemsg: Function not implemented"},
        {"write=drop", "its data did not arrive"},
        {"write=corrupt", "its data did not arrive"},
        {"write_errors=100", "a transfer failed"},
        {"write=hang", "no write gets through"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        standin_use("plain", cases[i][0]);
        assert_contains(settle("plain", WEFT_PATH_MESSAGES), cases[i][1]);
        assert_int_equal(log_count(""), 1);
    }
}

static void test_error_completions_lose_media_and_never_spoil_it(void **state)
{
    struct arrived arrived;
    uint64_t next = FIRST, last = 0;

    standin_use("plain", "write_errors=10,seed=1");
    log_capture(WEFT_LOG_OFF);
    open_pair(video, "plain");
    assert_ok(mxlFabricsInitiatorAddTarget(source->initiator, target->info));
    UNTIL (sender_status(source, target).reconnects >= 3 && target_status(target).units >= 8) {
        if (progress(source) == MXL_STATUS_OK)
            send_grain(source, next++);
        if (!try_receive(target, &arrived))
            continue;
        assert_true(arrived.index > last);
        look(target, last = arrived.index);
    }
    assert_true(sender_status(source, target).lost > 0);
}

static void test_a_read_only_source_is_registered_through_a_writable_mapping(void **state)
{
    standin_use("efa", "abort");
    assert_contains(settle("efa", WEFT_PATH_WRITE), "through a writable mapping");
}

static void test_a_source_that_cannot_be_mapped_writable_is_staged(void **state)
{
    standin_use("efa", "abort");
    log_capture(WEFT_LOG_WARNING);
    open_pair(video, "efa");
    /* With its writer gone, so are the files. */
    write_slices(source, FIRST, 0, ALL);
    assert_ok(mxlReleaseFlowWriter(source->instance, source->writer));

    join(source, target);
    assert_ok(mxlFabricsInitiatorTransferGrain(source->initiator, FIRST, 0, ALL));
    receive(source, target);
    assert_whole(target, FIRST);
    assert_contains(sender_status(source, target).choice, "staging copy");
}

static void test_too_little_locked_memory_is_reported_with_both_figures(void **state)
{
    setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){65536, 65536});
    standin_use("efa", "packet=0,memlock=3000000");
    log_capture(WEFT_LOG_WARNING);
    open_pair((struct format){V210, 1280, 720}, "efa");
    join(source, target);
    stream(source, target, FIRST);
    assert_int_equal(target_status(target).path, WEFT_PATH_MESSAGES);
    assert_contains(target_status(target).choice,
                    "needs 24308 KiB more of locked memory, and the limit is 64 KiB");
}

static void test_a_provider_that_cannot_work_is_refused_while_connecting(void **state)
{
    standin_use("efa", "no_register");
    log_capture(WEFT_LOG_WARNING);
    open_pair(video, "efa");
    assert_int_equal(await_refusal(source, target), MXL_ERR_NO_FABRIC);
    assert_contains(weft_last_error(), "cannot register");
    UNTIL (target_status(target).state == WEFT_LINK_REFUSED) {
        progress(source);
        try_receive(target, &(struct arrived){0});
    }
    assert_int_equal(log_count("is refused"), 2);
}

static void test_the_only_provider_is_given_time_before_it_is_refused(void **state)
{
    standin_use("plain", "eagain=100");
    log_capture(WEFT_LOG_OFF);
    open_pair(video, "plain");
    assert_ok(mxlFabricsInitiatorAddTarget(source->initiator, target->info));

    const uint64_t began = clock_now_ns();
    UNTIL (mxlFabricsInitiatorMakeProgressBlocking(source->initiator, 20) != MXL_ERR_NOT_READY)
        try_receive(target, &(struct arrived){0});
    assert_contains(weft_last_error(), "nothing gets through");
    assert_true(clock_now_ns() - began >= 4 * NS_PER_S);
}

static void test_with_no_provider_named_one_host_uses_shm(void **state)
{
    assert_contains(settle("", WEFT_PATH_WRITE), "shm is the fastest that works");
}

static void test_with_no_provider_named_a_broken_one_is_passed_over(void **state)
{
    setenv("FI_PROVIDER", "^shm", 1);
    standin_use("cxi", "");
    assert_contains(settle("", WEFT_PATH_WRITE), "cxi is the fastest that works");

    standin_use("cxi", "send_errors=100");
    const char *choice = settle("", WEFT_PATH_WRITE);
    assert_contains(choice, "tcp is the fastest that works");
    assert_contains(choice, "cxi: a transfer failed");
}

static void test_ends_pinned_to_different_providers_are_refused(void **state)
{
    log_capture(WEFT_LOG_OFF);
    target = target_open(video, "tcp", "");
    source = source_open(video, "shm", "");
    assert_int_equal(await_refusal(source, target), MXL_ERR_NO_FABRIC);
    assert_contains(weft_last_error(), "provider shm, and the target for tcp");
}

static void test_the_sdk_protocol_runs_on_the_efa_standin(void **state)
{
    standin_use("efa", "abort,delay=500,reorder");
    for (enum kind kind = V210A; kind <= AUDIO; kind++) {
        open_pair((struct format){kind}, "efa");
        edit_info(target, "weft", NULL);
        join(source, target);
        stream(source, target, FIRST);
    }
}

static void test_the_sdk_protocol_is_refused_without_writedata(void **state)
{
    static const char *const cases[][3] = {{"cxi", "", "Flags not supported"},
                                           {"plain", "writedata=drop", "never came"},
                                           {"plain", "writedata=corrupt", "changed the data"}};

    log_capture(WEFT_LOG_OFF);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        standin_use(cases[i][0], cases[i][1]);
        open_pair(video, cases[i][0]);
        edit_info(target, "weft", NULL);
        assert_int_equal(await_refusal(source, target), MXL_ERR_NO_FABRIC);
        assert_contains(weft_last_error(), "needs fi_writedata");
        assert_contains(weft_last_error(), cases[i][2]);
    }
}

TEST_MAIN(cmocka_unit_test(test_rxm_over_tcp), cmocka_unit_test(test_rxd_over_udp),
          cmocka_unit_test(test_mrail),
          cmocka_unit_test(test_the_cxi_standin_with_writes_that_sends_overtake),
          cmocka_unit_test(test_the_efa_standins),
          cmocka_unit_test(test_a_busy_provider_with_small_limits),
          cmocka_unit_test(test_a_write_that_does_not_work_costs_a_log_line),
          cmocka_unit_test(test_error_completions_lose_media_and_never_spoil_it),
          cmocka_unit_test(test_a_read_only_source_is_registered_through_a_writable_mapping),
          cmocka_unit_test(test_a_source_that_cannot_be_mapped_writable_is_staged),
          cmocka_unit_test(test_too_little_locked_memory_is_reported_with_both_figures),
          cmocka_unit_test(test_a_provider_that_cannot_work_is_refused_while_connecting),
          cmocka_unit_test(test_the_only_provider_is_given_time_before_it_is_refused),
          cmocka_unit_test(test_with_no_provider_named_one_host_uses_shm),
          cmocka_unit_test(test_with_no_provider_named_a_broken_one_is_passed_over),
          cmocka_unit_test(test_ends_pinned_to_different_providers_are_refused),
          cmocka_unit_test(test_the_sdk_protocol_runs_on_the_efa_standin),
          cmocka_unit_test(test_the_sdk_protocol_is_refused_without_writedata))
