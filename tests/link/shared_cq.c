/* Links that share libfabric's domains and queues. */
#include "fabrics/fixture.h"

#include <glob.h>
#include <poll.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/file.h"
#include "fabrics/queues.h"
#include "standin/use.h"

#define NO_SDK "\"sdkProtocol\":false"

static const struct format data = {DATA, .history_ms = 60};
static struct queues sending, receiving;
static struct side *source, *targets[70];
static size_t target_count;

static size_t descriptors(void)
{
    glob_t found;

    assert_int_equal(glob("/proc/self/fd/*", GLOB_NOSORT, NULL, &found), 0);
    const size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

/* All targets are of the first one's instance. */
static struct side *add_target(struct format format, const char *provider)
{
    struct side *target = targets[target_count++] = side_open(format);

    if (target_count == 1) {
        assert_ok(queues_start(&receiving, target->fabrics));
    } else {
        assert_ok(mxlFabricsDestroyInstance(target->fabrics));
        target->fabrics = receiving.fabrics;
    }
    assert_ok(side_try_listen(target, provider, NO_SDK));
    return target;
}

static void finish(void)
{
    queues_stop(&sending);
    queues_stop(&receiving);
    side_stop(source);
    for (; target_count > 0; target_count--) {
        side_stop(targets[target_count - 1]);
        if (target_count > 1)
            targets[target_count - 1]->fabrics = NULL;
    }
}

static void open_links(struct format format, const char *provider, size_t count)
{
    source = side_open(format);
    if (side_try_dial(source, provider, "") != MXL_STATUS_OK)
        test_skip("%s", weft_last_error());
    assert_ok(queues_start(&sending, source->fabrics));
    assert_ok(side_try_dial(source, provider, ""));
    while (target_count < count)
        join(source, add_target(format, provider));
}

static void send_to_all(uint64_t first, uint64_t end)
{
    for (uint64_t index = first; index < end; index++) {
        send_grain(source, index);
        for (size_t i = 0; i < target_count; i++) {
            if (!targets[i]->target)
                continue;
            assert_int_equal(receive(source, targets[i]).index, index);
            assert_whole(targets[i], index);
        }
    }
}

static void test_each_of_more_links_than_a_queue_takes_gets_its_own(void **state)
{
    struct rlimit limit;

    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    open_links(data, "ofi:tcp", COUNT_OF(targets));
    send_to_all(FIRST, FIRST + 5);
    finish();
}

static void test_one_more_link_opens_no_queue(void **state)
{
    open_links(data, "ofi:tcp", 1);
    struct side *target = add_target(data, "ofi:tcp");
    const size_t before = descriptors();

    join(source, target);
    /* Each end has a control socket, a data socket and a doorbell, once spare dials are closed. */
    UNTIL (descriptors() - before == 6)
        try_receive(target, &(struct arrived){0});
    finish();
}

/* Whether the instance has a shared queue, which its epoll descriptor would then watch. */
static bool shares_a_queue(const struct queues *queues)
{
    char path[64];
    int fd, timeout_ms;

    assert_ok(weft_queues_serve(queues->fabrics, &fd, &timeout_ms));
    snprintf(path, sizeof path, "/proc/self/fdinfo/%d", fd);
    char *watched = file_read(path, 1 << 20, NULL);
    assert_non_null(watched);
    const bool shares = strstr(watched, "tfd:") != NULL;
    free(watched);
    return shares;
}

static void test_providers_that_cannot_share_keep_their_own_queues(void **state)
{
    /* The first can share, and shows that the check sees it. */
    static const char *const providers[] = {"ofi:tcp", "tcp;ofi_rxm", "udp;ofi_rxd", "ofi:shm"};

    for (size_t i = 0; i < COUNT_OF(providers); i++) {
        open_links(data, providers[i], 2);
        assert_int_equal(shares_a_queue(&sending), i == 0);
        assert_int_equal(shares_a_queue(&receiving), i == 0);
        send_to_all(FIRST, FIRST + 70);
        finish();
    }
}

static void test_connectionless_endpoints_share(void **state)
{
    standin_use("plain", "abort,context,local");
    open_links(data, "plain", 3);
    assert_true(shares_a_queue(&sending));
    send_to_all(FIRST, FIRST + 70);
    finish();
}

static void test_a_sleeping_target_is_woken(void **state)
{
    uint64_t index;

    open_links(data, "ofi:tcp", 2);
    assert_status(mxlFabricsTargetReadGrain(targets[1]->target, 50, &index), MXL_ERR_NOT_READY);

    struct pollfd wait = {.events = POLLIN};
    int timeout_ms = 0;
    UNTIL (timeout_ms == -1) {
        assert_false(try_receive(targets[1], &(struct arrived){0}));
        assert_ok(weft_target_prepare_wait(targets[1]->target, &wait.fd, &timeout_ms));
    }
    send_grain(source, FIRST);
    assert_int_equal(poll(&wait, 1, 60000), 1);
    assert_int_equal(receive(source, targets[1]).index, FIRST);
    finish();
}

static void test_a_link_that_goes_and_comes_back_disturbs_no_other(void **state)
{
    open_links(data, "ofi:tcp", 3);
    for (uint64_t index = FIRST; index < FIRST + 12; index += 4) {
        send_grain(source, index); /* which it leaves unread */
        side_stop(targets[1]);
        assert_int_equal(receive(source, targets[0]).index, index);
        assert_int_equal(receive(source, targets[2]).index, index);
        send_to_all(index + 1, index + 2);
        UNTIL (sender_status(source, targets[1]).state == WEFT_LINK_CONNECTING)
            progress(source);

        assert_ok(side_try_listen(targets[1], "ofi:tcp", NO_SDK));
        reconnect(source, targets[1]);
        send_to_all(index + 2, index + 4);
    }
    assert_int_equal(sender_status(source, targets[0]).reconnects, 0);
    assert_int_equal(sender_status(source, targets[2]).lost, 0);
    finish();
}

static void test_a_link_outlives_a_stall_of_the_thread_that_serves_it(void **state)
{
    open_links(data, "ofi:tcp", 2);
    queues_stop(&receiving);
    send_to_all(FIRST, FIRST + 3);
    assert_int_equal(sender_status(source, targets[1]).reconnects, 0);
    finish();
}

static void test_video_is_still_written(void **state)
{
    open_links((struct format){V210}, "ofi:tcp", 1);
    stream(source, targets[0], FIRST);
    assert_int_equal(target_status(targets[0]).path, WEFT_PATH_WRITE);
    finish();
}

static void test_only_an_instance_that_shares_is_served(void **state)
{
    int fd, timeout_ms;

    assert_status(weft_queues_share(NULL), MXL_ERR_INVALID_ARG);
    assert_status(weft_queues_serve(side_open(data)->fabrics, &fd, &timeout_ms),
                  MXL_ERR_INVALID_STATE);
}

TEST_MAIN(cmocka_unit_test(test_each_of_more_links_than_a_queue_takes_gets_its_own),
          cmocka_unit_test(test_one_more_link_opens_no_queue),
          cmocka_unit_test(test_providers_that_cannot_share_keep_their_own_queues),
          cmocka_unit_test(test_connectionless_endpoints_share),
          cmocka_unit_test(test_a_sleeping_target_is_woken),
          cmocka_unit_test(test_a_link_that_goes_and_comes_back_disturbs_no_other),
          cmocka_unit_test(test_a_link_outlives_a_stall_of_the_thread_that_serves_it),
          cmocka_unit_test(test_video_is_still_written),
          cmocka_unit_test(test_only_an_instance_that_shares_is_served))
