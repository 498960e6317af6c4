/*
 * Emulation over libfabric's own providers. Unlike the stand-in, these call back through the tables
 * of their objects, and so into the shim.
 */
#include "standin/node.h"

static struct node a, b;
static struct fi_context2 context;

static struct fi_info *hints_for(const char *provider)
{
    setenv("WEFT_SHIM_LACKING", provider, 1);
    return node_hints(provider);
}

static ssize_t try_write(uint64_t data)
{
    return fi_writedata(a.ep, a.memory, 16, a.desc, data, a.peer, a.address, a.key, &context);
}

static void sleep_and_wake(const char *provider)
{
    struct fi_cq_tagged_entry entry;

    a.cq_attr.wait_obj = b.cq_attr.wait_obj = FI_WAIT_FD;
    node_pair(&a, &b, hints_for(provider));
    struct fid *fid = &b.rx->fid;
    NODE_POST(&b, fi_trywait(b.fabric, &fid, 1));
    assert_int_equal(fi_cq_sread(b.rx, &entry, 1, NULL, 5), -FI_EAGAIN);

    NODE_POST(&a, try_write(7));
    assert_int_equal(NODE_TRY(&b, fi_cq_sread(b.rx, &entry, 1, NULL, 5)), 1);
    assert_int_equal(entry.data, 7);
    assert_int_equal(NODE_TRY(&a, fi_cq_sread(a.tx, &entry, 1, NULL, 5)), 1);
    assert_ptr_equal(entry.op_context, &context);
    node_close(&a);
    node_close(&b);
}

static void test_a_program_can_sleep_on_a_queue_of_ofi_rxm(void **state)
{
    sleep_and_wake("tcp;ofi_rxm");
}

static void test_a_program_can_sleep_on_a_queue_of_ofi_rxd(void **state)
{
    sleep_and_wake("udp;ofi_rxd");
}

static void test_a_program_can_sleep_on_a_counter(void **state)
{
    struct fi_info *hints = hints_for("udp;ofi_rxd");
    struct fi_cntr_attr attr = {.wait_obj = FI_WAIT_UNSPEC};
    struct fid_cntr *counter;

    node_create(&a, hints);
    node_open(&b, hints);
    ofi_library()->freeinfo(hints);
    assert_int_equal(fi_cntr_open(a.domain, &attr, &counter, NULL), 0);
    assert_int_equal(fi_ep_bind(a.ep, &counter->fid, FI_WRITE), 0);
    node_enable(&a);
    node_connect(&a, &b);
    node_connect(&b, &a);

    assert_int_equal(fi_cntr_wait(counter, 1, 5), -FI_ETIMEDOUT);
    NODE_POST(&a, try_write(7));
    NODE_UNTIL(&a, fi_cntr_wait(counter, 1, 5) == 0);
    assert_int_equal(node_next(&b, b.rx).data, 7);
    assert_ptr_equal(node_next(&a, a.tx).op_context, &context);

    fi_close(&a.ep->fid);
    a.ep = NULL;
    assert_int_equal(fi_close(&counter->fid), 0);
    node_close(&a);
    node_close(&b);
}

/* sockets drives only the direction whose queue is read. */
static void test_a_target_that_reads_only_its_receive_queue_still_answers(void **state)
{
    const uint64_t deadline = clock_deadline(30 * NS_PER_S);
    struct fi_cq_tagged_entry entry;
    size_t arrivals = 0;
    ssize_t count;

    setenv("WEFT_SHIM_PEER_TIMEOUT", "60", 1);
    node_pair(&a, &b, hints_for("sockets"));
    NODE_POST(&a, try_write(7));
    while ((count = fi_cq_read(a.tx, &entry, 1)) == -FI_EAGAIN) {
        assert_true(clock_now_ns() < deadline);
        arrivals += fi_cq_read(b.rx, &entry, 1) == 1;
    }
    assert_int_equal(count, 1);
    assert_int_equal(arrivals, 1);
    node_close(&a);
    node_close(&b);
}

TEST_MAIN(cmocka_unit_test(test_a_program_can_sleep_on_a_queue_of_ofi_rxm),
          cmocka_unit_test(test_a_program_can_sleep_on_a_queue_of_ofi_rxd),
          cmocka_unit_test(test_a_program_can_sleep_on_a_counter),
          cmocka_unit_test(test_a_target_that_reads_only_its_receive_queue_still_answers))
