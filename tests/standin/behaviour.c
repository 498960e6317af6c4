/* The stand-in keeps its providers' rules, and its faults do happen. */
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "standin/node.h"
#include "standin/use.h"

static struct node a, b;
static struct fi_context2 contexts[64];

static void open_pair(const char *profile, const char *faults)
{
    standin_use(profile, faults);
    node_pair(&a, &b, node_hints(strncmp(profile, "efa", 3) == 0 ? "efa" : profile));
}

static void close_pair(void)
{
    node_close(&a);
    node_close(&b);
}

static ssize_t write_byte(size_t at, uint8_t value, uint64_t flags)
{
    const struct iovec iov = {a.memory + at, 1};
    const struct fi_rma_iov remote = {a.address + at, 1, a.key};
    const struct fi_msg_rma msg = {&iov, &a.desc, 1, a.peer, &remote, 1, &contexts[at], 7};

    a.memory[at] = value;
    return NODE_TRY(&a, fi_writemsg(a.ep, &msg, flags));
}

static void exchange_message(void)
{
    NODE_POST(&b, fi_recv(b.ep, b.memory + 100, 8, b.desc, FI_ADDR_UNSPEC, &contexts[63]));
    NODE_POST(&a, fi_inject(a.ep, "message", 8, a.peer));
    assert_int_equal(node_next(&b, b.rx).len, 8);
    assert_string_equal((char *)b.memory + 100, "message");
}

static void test_every_dress_carries_messages_and_writes(void **state)
{
    static const char *const profiles[] = {"cxi", "efa", "efa-direct", "plain"};

    for (size_t i = 0; i < COUNT_OF(profiles); i++) {
        open_pair(profiles[i], "abort,eagain=50");
        exchange_message();
        assert_int_equal(write_byte(3, 42, FI_DELIVERY_COMPLETE), 0);
        assert_ptr_equal(node_next(&a, a.tx).op_context, &contexts[3]);
        assert_int_equal(b.memory[3], 42);
        close_pair();
    }
}

static void test_cxi_needs_mr_endpoint_and_lacks_writedata(void **state)
{
    struct fi_info *info;
    struct fid_mr *mr;

    open_pair("cxi", NULL);
    struct fi_info *hints = node_hints("cxi");
    hints->domain_attr->mr_mode &= ~FI_MR_ENDPOINT;
    assert_int_equal(ofi_library()->getinfo(ofi_library()->api, NULL, NULL, 0, hints, &info),
                     -FI_ENODATA);
    ofi_library()->freeinfo(hints);
    assert_int_equal(a.info->domain_attr->mr_mode, 0x260);

    assert_int_equal(fi_mr_reg(a.domain, a.memory, 8, FI_REMOTE_WRITE, 0, 0, 0, &mr, NULL), 0);
    assert_int_equal(fi_mr_key(mr), FI_KEY_NOTAVAIL);
    assert_int_equal(fi_mr_enable(mr), -FI_EINVAL);
    fi_close(&mr->fid);
    assert_int_equal(fi_close(&a.ep->fid), -FI_EBUSY);

    assert_int_equal(fi_writedata(a.ep, a.memory, 1, NULL, 7, a.peer, 0, a.key, NULL), -FI_ENOSYS);
    assert_int_equal(write_byte(0, 1, FI_REMOTE_CQ_DATA), -FI_EBADFLAGS);
    assert_int_equal(fi_inject(a.ep, a.memory, 193, a.peer), -FI_EMSGSIZE);
    const struct iovec two[] = {{a.memory, 1}, {a.memory, 1}};
    assert_int_equal(fi_sendv(a.ep, two, NULL, 2, a.peer, NULL), -FI_EINVAL);
    close_pair();
}

static void test_efa_needs_descriptors_and_contexts(void **state)
{
    struct fi_cq_attr waiting = {.wait_obj = FI_WAIT_FD};
    struct fid_cq *cq;

    open_pair("efa", "context");
    assert_int_equal(fi_cq_open(a.domain, &waiting, &cq, NULL), -FI_ENOSYS);
    assert_int_equal(fi_recv(a.ep, a.memory, 8, NULL, a.peer, contexts), -FI_EINVAL);
    assert_int_equal(fi_recv(a.ep, b.memory, 8, a.desc, a.peer, contexts), -FI_EINVAL);
    assert_int_equal(fi_recv(a.ep, a.memory, 8, a.desc, a.peer, NULL), -FI_EINVAL);
    assert_int_equal(fi_recv(a.ep, a.memory, 8, a.desc, a.peer, contexts), 0);
    assert_int_equal(fi_recv(a.ep, a.memory, 8, a.desc, a.peer, contexts), -FI_EINVAL);

    assert_int_equal(write_byte(1, 1, FI_REMOTE_CQ_DATA), 0);
    assert_int_equal(node_next(&b, b.rx).data, 7);
    assert_int_equal(node_next(&a, a.tx).err, 0);
    a.address = 0;
    assert_int_equal(write_byte(2, 1, FI_DELIVERY_COMPLETE), 0);
    assert_int_not_equal(node_next(&a, a.tx).err, 0);
    close_pair();
}

static void test_a_delayed_write_completes_early_and_is_overtaken(void **state)
{
    open_pair("cxi", "delay=100000000");
    assert_int_equal(write_byte(0, 1, 0), 0);
    assert_int_equal(write_byte(1, 1, FI_DELIVERY_COMPLETE), 0);
    assert_ptr_equal(node_next(&a, a.tx).op_context, &contexts[0]);
    exchange_message();
    assert_int_equal(b.memory[0], 0);
    assert_int_equal(fi_cq_read(a.tx, &(struct fi_cq_tagged_entry){0}, 1), -FI_EAGAIN);
    close_pair(); /* with both in flight */
}

static bool a_burst_is_reordered(void)
{
    bool reordered = false;

    for (size_t i = 0; i < 32; i++)
        assert_int_equal(write_byte(i, 1, FI_DELIVERY_COMPLETE), 0);
    for (size_t i = 0; i < 32; i++)
        reordered |= node_next(&a, a.tx).op_context != &contexts[i];
    return reordered;
}

/* If the process is held up until all of a burst is due, that one keeps its order. */
static void test_writes_are_reordered(void **state)
{
    open_pair("cxi", "delay=200000,reorder");
    exchange_message();
    NODE_UNTIL(&a, a_burst_is_reordered());
    close_pair();
}

static void test_a_sleeper_wakes_for_a_delayed_write(void **state)
{
    struct pollfd wait = {.events = POLLIN};
    struct fi_cq_tagged_entry entry;

    b.cq_attr.wait_obj = FI_WAIT_FD;
    open_pair("plain", "delay=20000");
    exchange_message();
    struct fid *fid = &b.rx->fid;
    assert_int_equal(fi_control(fid, FI_GETWAIT, &wait.fd), 0);
    NODE_UNTIL(&b, fi_trywait(b.fabric, &fid, 1) == 0 && poll(&wait, 1, 0) == 0);
    assert_int_equal(write_byte(0, 1, FI_REMOTE_CQ_DATA), 0);
    assert_int_equal(poll(&wait, 1, 30000), 1);
    assert_int_equal(fi_cq_sread(b.rx, &entry, 1, NULL, 30000), 1);
    close_pair();
}

static void test_an_early_message_stays_with_its_endpoint(void **state)
{
    standin_use("cxi", "abort");
    struct fi_info *hints = node_hints("cxi");
    struct fid_ep *sibling;

    hints->caps |= FI_TAGGED;
    node_pair(&a, &b, hints);
    assert_int_equal(fi_endpoint(b.domain, b.info, &sibling, NULL), 0);
    assert_int_equal(fi_ep_bind(sibling, &b.av->fid, 0), 0);
    assert_int_equal(fi_ep_bind(sibling, &b.tx->fid, FI_TRANSMIT | FI_RECV), 0);
    assert_int_equal(fi_enable(sibling), 0);

    NODE_POST(&a, fi_tinject(a.ep, "early", 6, a.peer, 7));
    exchange_message();
    NODE_POST(&b, fi_trecv(sibling, b.memory + 8, 8, NULL, FI_ADDR_UNSPEC, 7, 0, contexts));
    NODE_POST(&b, fi_trecv(b.ep, b.memory, 8, NULL, FI_ADDR_UNSPEC, 7, 0, contexts + 1));
    assert_int_equal(node_next(&b, b.rx).tag, 7);
    assert_string_equal((char *)b.memory, "early");
    fi_close(&sibling->fid);
    close_pair();
}

static void test_writes_fail_vanish_or_change(void **state)
{
    static const struct {
        const char *faults;
        int error;
        uint8_t landed;
    } cases[] = {{"write_errors=100", FI_EIO, 0}, {"write=drop", 0, 0}, {"write=corrupt", 0, 5}};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        open_pair("plain", cases[i].faults);
        assert_int_equal(write_byte(0, 4, FI_DELIVERY_COMPLETE), 0);
        assert_int_equal(node_next(&a, a.tx).err, cases[i].error);
        exchange_message();
        assert_int_equal(b.memory[0], cases[i].landed);
        close_pair();
    }
    open_pair("plain", "write=enosys");
    assert_int_equal(write_byte(0, 4, 0), -FI_ENOSYS);
    close_pair();
}

static void test_registration_is_refused(void **state)
{
    void *read_only = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct fid_mr *mr;

    open_pair("efa", "packet=0,memlock=2200000");
    assert_int_equal(fi_mr_reg(a.domain, read_only, 8, FI_WRITE, 0, 0, 0, &mr, NULL), -FI_EFAULT);
    assert_int_equal(fi_mr_reg(a.domain, a.memory, NODE_MEMORY, FI_WRITE, 0, 0, 0, &mr, NULL),
                     -FI_ENOMEM);
    close_pair();
}

static void assert_usage(const char *expected)
{
    char path[PATH_MAX], text[256] = "";

    snprintf(path, sizeof path, "%s/%d.json", getenv("WEFT_STANDIN_USAGE"), getpid());
    FILE *file = fopen(path, "re");
    assert_non_null(file);
    assert_non_null(fgets(text, sizeof text, file));
    fclose(file);
    assert_contains(text, expected);
}

static void test_cxi_has_255_domains(void **state)
{
    struct fid_domain *more[254];

    open_pair("cxi", NULL);
    for (size_t i = 0; i < COUNT_OF(more); i++)
        assert_int_equal(fi_domain(a.fabric, a.info, &more[i], NULL), i < 253 ? 0 : -FI_ENOSPC);
    for (size_t i = 0; i < 253; i++)
        fi_close(&more[i]->fid);
    close_pair();
}

static void test_efa_locks_packets_and_runs_out_of_endpoints(void **state)
{
    struct node third = {0};

    setenv("WEFT_STANDIN_USAGE", test_folder(), 1);
    open_pair("efa", "max_endpoints=2");
    exchange_message();
    assert_usage("\"domains\": 2, \"endpoints\": 2, \"buffer_bytes\": 225443840,");
    node_create(&third, a.info);
    assert_int_equal(fi_enable(third.ep), -FI_ENOMEM);
    node_close(&third);
    close_pair();
    assert_usage("\"domains\": 0, \"endpoints\": 0, \"buffer_bytes\": 0,");
}

static void test_a_key_that_cxi_chooses_opens_more_than_its_region(void **state)
{
    struct fid_mr *mr;

    open_pair("cxi", NULL);
    assert_int_equal(fi_mr_reg(b.domain, b.memory, 8, FI_REMOTE_WRITE, 0, 0, 0, &mr, NULL), 0);
    assert_int_equal(fi_mr_bind(mr, &b.ep->fid, 0), 0);
    assert_int_equal(fi_mr_enable(mr), 0);
    a.key = fi_mr_key(mr);
    assert_int_equal(write_byte(9, 1, FI_DELIVERY_COMPLETE), 0);
    assert_int_equal(node_next(&a, a.tx).err, 0);
    assert_int_equal(b.memory[9], 1);
    fi_close(&mr->fid);
    close_pair();
}

static void test_efa_reaches_local_peers_without_its_nic(void **state)
{
    open_pair("efa", "unreachable");
    exchange_message();
    close_pair();
}

static bool a_burst_of_sends_is_reordered(void)
{
    bool reordered = false;

    for (uint8_t i = 0; i < 32; i++) {
        NODE_POST(&b, fi_recv(b.ep, b.memory + i, 1, b.desc, FI_ADDR_UNSPEC, &contexts[i]));
        NODE_POST(&a, fi_inject(a.ep, &i, 1, a.peer));
    }
    for (size_t i = 0; i < 32; i++)
        node_next(&b, b.rx);
    for (size_t i = 0; i < 32; i++)
        reordered |= b.memory[i] != i;
    return reordered;
}

static void test_sends_keep_their_order_only_if_that_is_asked_for(void **state)
{
    open_pair("cxi", "delay=100000,reorder");
    NODE_UNTIL(&a, a_burst_of_sends_is_reordered());
    close_pair();

    struct fi_info *hints = node_hints("cxi");
    hints->tx_attr->msg_order = FI_ORDER_SAS;
    node_pair(&a, &b, hints);
    assert_false(a_burst_of_sends_is_reordered());
    close_pair();
}

TEST_MAIN(cmocka_unit_test(test_a_key_that_cxi_chooses_opens_more_than_its_region),
          cmocka_unit_test(test_efa_reaches_local_peers_without_its_nic),
          cmocka_unit_test(test_sends_keep_their_order_only_if_that_is_asked_for),
          cmocka_unit_test(test_cxi_has_255_domains),
          cmocka_unit_test(test_efa_locks_packets_and_runs_out_of_endpoints),
          cmocka_unit_test(test_every_dress_carries_messages_and_writes),
          cmocka_unit_test(test_cxi_needs_mr_endpoint_and_lacks_writedata),
          cmocka_unit_test(test_efa_needs_descriptors_and_contexts),
          cmocka_unit_test(test_a_delayed_write_completes_early_and_is_overtaken),
          cmocka_unit_test(test_writes_are_reordered),
          cmocka_unit_test(test_a_sleeper_wakes_for_a_delayed_write),
          cmocka_unit_test(test_an_early_message_stays_with_its_endpoint),
          cmocka_unit_test(test_writes_fail_vanish_or_change),
          cmocka_unit_test(test_registration_is_refused))
