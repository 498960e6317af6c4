/* The additions of weft/flow.h: sets of flows, and flows that outlast their writer. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <weft/flow.h>

#include "base/clock.h"
#include "support/flows.h"

#define PATIENCE_NS (30 * NS_PER_S)
#define KEEP "{\"keepFiles\": true}"

enum {
    MANY = 140, /* more than one call of futex_waitv takes */
    SYSCALL_WAITV = 449,
};

static void *next_tag(weft_flow_set set)
{
    void *tags[2];
    size_t count;

    assert_ok(weft_flow_set_wait(set, PATIENCE_NS, tags, 2, &count));
    assert_int_equal(count, 1);
    return tags[0];
}

static bool is_readable(weft_flow_set set, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = weft_flow_set_fd(set), .events = POLLIN}, 1, timeout_ms) > 0;
}

static void hear_each_of_many(void)
{
    static struct test_flow flows[MANY];
    const char *domain = test_folder();
    weft_flow_set set;
    void *tag;

    assert_ok(weft_flow_set_create(&set));
    for (unsigned i = 0; i < MANY; i++) {
        flows[i] = test_flow_open(domain, test_def_numbered(test_audio_def(1), i));
        assert_ok(weft_flow_set_add(set, flows[i].reader, &flows[i]));
    }
    assert_status(weft_flow_set_wait(set, 20 * NS_PER_MS, &tag, 1, &(size_t){0}), MXL_ERR_TIMEOUT);
    for (unsigned i = 0; i < MANY; i++) {
        struct test_flow *flow = &flows[i * 37 % MANY];
        test_write_samples(flow->writer, 48000, 48);
        assert_ptr_equal(next_tag(set), flow);
        assert_false(is_readable(set, 0));
    }

    /* When all commit together, the set polls for a while. Each is still named, and only once. */
    bool is_named[MANY] = {0};
    for (unsigned i = 0; i < MANY; i++)
        test_write_samples(flows[i].writer, 48048, 48);
    for (unsigned i = 0; i < MANY; i++) {
        assert_ok(weft_flow_set_wait(set, PATIENCE_NS, &tag, 1, &(size_t){0}));
        assert_false(is_named[(struct test_flow *)tag - flows]);
        is_named[(struct test_flow *)tag - flows] = true;
    }
    assert_false(is_readable(set, 20));
    weft_flow_set_destroy(set);
    for (unsigned i = 0; i < MANY; i++)
        test_flow_close(&flows[i]);
}

static void test_a_set_names_the_flow_that_has_news(void **state)
{
    hear_each_of_many();
}

static void test_a_set_works_without_futex_waitv(void **state)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYSCALL_WAITV, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };

    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(rules), rules}))
        test_skip("seccomp is not allowed here");
    assert_true(syscall(SYSCALL_WAITV, NULL, 0, 0, NULL, 0) < 0 && errno == ENOSYS);
    hear_each_of_many();
}

static void test_a_removed_tag_takes_its_news_along(void **state)
{
    struct test_flow flow = test_flow_open(NULL, test_data_def());
    weft_flow_set set;
    int first, second;

    assert_ok(weft_flow_set_create(&set));
    assert_ok(weft_flow_set_add(set, flow.reader, &first));
    assert_status(weft_flow_set_add(set, flow.reader, &first), MXL_ERR_EXISTS);
    assert_status(weft_flow_set_add(set, NULL, &second), MXL_ERR_INVALID_FLOW_READER);
    test_write_grain(flow.writer, 1, MXL_GRAIN_VALID_SLICES_ALL);
    assert_true(is_readable(set, 30000));
    assert_ok(weft_flow_set_remove(set, &first));
    assert_false(is_readable(set, 0));
    assert_status(weft_flow_set_remove(set, &first), MXL_ERR_NOT_FOUND);

    /* The set outlasts the reader, and hears of the flow's removal. */
    assert_ok(weft_flow_set_add(set, flow.reader, &second));
    test_flow_close(&flow);
    assert_ptr_equal(next_tag(set), &second);
    weft_flow_set_destroy(set);
}

static void test_readers_of_a_kept_flow_carry_on(void **state)
{
    mxlInstance instance = mxlCreateInstance(test_folder(), NULL);
    mxlFlowWriter writer;
    mxlFlowReader reader;
    mxlGrainInfo grain;
    uint8_t *payload;

    assert_status(
        mxlCreateFlowWriter(instance, test_data_def(), "{\"keepFiles\": 1}", &writer, NULL, NULL),
        MXL_ERR_UNKNOWN);
    assert_contains(weft_last_error(), "keepFiles");
    assert_ok(mxlCreateFlowWriter(instance, test_data_def(), KEEP, &writer, NULL, NULL));
    assert_ok(mxlCreateFlowReader(instance, TEST_FLOW_ID, NULL, &reader));
    assert_status(weft_flow_remove(instance, TEST_FLOW_ID), MXL_ERR_CONFLICT);
    assert_ok(mxlReleaseFlowWriter(instance, writer));
    assert_status(mxlFlowReaderGetGrainNonBlocking(reader, 5, &grain, &payload),
                  MXL_ERR_OUT_OF_RANGE_TOO_EARLY);

    assert_ok(mxlCreateFlowWriter(instance, test_data_def(), KEEP, &writer, NULL, NULL));
    test_write_grain(writer, 5, MXL_GRAIN_VALID_SLICES_ALL);
    assert_ok(mxlFlowReaderGetGrainNonBlocking(reader, 5, &grain, &payload));
    assert_ok(mxlReleaseFlowWriter(instance, writer));

    assert_ok(weft_flow_remove(instance, TEST_FLOW_ID));
    assert_status(weft_flow_remove(instance, TEST_FLOW_ID), MXL_ERR_FLOW_NOT_FOUND);
    assert_status(mxlFlowReaderGetGrainNonBlocking(reader, 6, &grain, &payload),
                  MXL_ERR_FLOW_INVALID);
    mxlDestroyInstance(instance);
}

static void test_a_writer_learns_of_a_second(void **state)
{
    struct test_flow first = test_flow_open(NULL, test_data_def());

    assert_ok(weft_flow_writer_check(first.writer));
    struct test_flow second = test_flow_open(first.domain, test_data_def());
    assert_status(weft_flow_writer_check(first.writer), MXL_ERR_CONFLICT);
    test_flow_close(&second);
    assert_ok(weft_flow_writer_check(first.writer));
    test_flow_close(&first);
}

TEST_MAIN(cmocka_unit_test(test_a_set_names_the_flow_that_has_news),
          cmocka_unit_test(test_a_removed_tag_takes_its_news_along),
          cmocka_unit_test(test_readers_of_a_kept_flow_carry_on),
          cmocka_unit_test(test_a_writer_learns_of_a_second),
          cmocka_unit_test(test_a_set_works_without_futex_waitv))
