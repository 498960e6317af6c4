/* Emulated writes with remote data behave as fi_rma(3) and fi_cq(3) say, over the stand-in. */
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "standin/node.h"
#include "standin/use.h"

#define SLOW "abort,delay=3000,reorder"
#define REMOTE_FLAGS (FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA)

enum {
    WRITES = 1500,
    THREADS = 4
};

static struct node a, b;
static struct fi_context2 contexts[THREADS * WRITES];

static struct fi_info *hints_for(const char *profile, const char *faults)
{
    setenv("WEFT_SHIM_LACKING", profile, 0);
    standin_use(profile, faults);
    return node_hints(profile);
}

static void close_pair(void)
{
    node_close(&a);
    node_close(&b);
}

/* Write number `n` puts 16 bytes of its own in a place of its own, and has `n` as its data. */
static ssize_t try_write(struct node *from, size_t n)
{
    uint8_t *source = memset(from->memory + 16 * n, (int)(n % 255 + 1), 16);

    return fi_writedata(from->ep, source, 16, from->desc, n, from->peer, from->address + 16 * n,
                        from->key, &contexts[n]);
}

static void assert_arrival(const struct node *at, struct fi_cq_err_entry entry, size_t n)
{
    assert_int_equal(entry.err, 0);
    assert_int_equal(entry.flags, REMOTE_FLAGS);
    assert_int_equal(entry.data, n);
    assert_int_equal(entry.len, 16);
    assert_int_equal(at->memory[16 * n + 15], n % 255 + 1);
}

static void assert_round_trip(size_t n)
{
    NODE_POST(&a, try_write(&a, n));
    assert_arrival(&b, node_next(&b, b.rx), n);
    const struct fi_cq_err_entry done = node_next(&a, a.tx);
    assert_int_equal(done.err, 0);
    assert_ptr_equal(done.op_context, &contexts[n]);
}

static void assert_empty(struct fid_cq *cq)
{
    assert_int_equal(fi_cq_read(cq, &(struct fi_cq_tagged_entry){0}, 1), -FI_EAGAIN);
}

static void test_data_lands_before_its_completion_and_in_order(void **state)
{
    static const char *const cases[][2] = {{"cxi", SLOW ",eagain=20"},
                                           {"cxi", SLOW ",local,context,queue=16"},
                                           {"efa", SLOW ",writedata=enosys"}};

    setenv("WEFT_SHIM_LACKING", "cxi, efa", 1);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        node_pair(&a, &b, hints_for(cases[i][0], cases[i][1]));
        for (size_t n = 0; n < 200; n++)
            NODE_POST(&a, try_write(&a, n));
        for (size_t n = 0; n < 200; n++)
            assert_arrival(&b, node_next(&b, b.rx), n);
        for (size_t n = 0; n < 200; n++)
            assert_ptr_equal(node_next(&a, a.tx).op_context, &contexts[n]);
        assert_empty(b.tx);
        assert_empty(a.rx);
        close_pair();
    }
}

static void test_an_inject_is_copied_and_needs_only_the_receive_queue_read(void **state)
{
    struct fi_cq_err_entry entry = {0};
    uint8_t source[16];

    node_pair(&a, &b, hints_for("cxi", SLOW));
    memset(source, 1, sizeof source);
    NODE_POST(&a, fi_inject_writedata(a.ep, source, 16, 0, a.peer, a.address, a.key));
    memset(source, 0, sizeof source);
    for (const uint64_t deadline = clock_deadline(30 * NS_PER_S);
         fi_cq_read(b.rx, &entry, 1) != 1;) {
        assert_true(clock_now_ns() < deadline);
        assert_empty(a.rx);
    }
    assert_arrival(&b, entry, 0);
    assert_round_trip(1); /* so the inject left no completion */
    assert_int_equal(fi_inject_writedata(a.ep, a.memory, 193, 0, a.peer, 0, a.key), -FI_EMSGSIZE);
    close_pair();
}

static void test_each_format_has_its_fields_and_the_source(void **state)
{
    static const size_t sizes[] = {8, 24, 40, 48};

    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const struct fi_cq_tagged_entry wanted = {.flags = REMOTE_FLAGS, .len = 16, .data = 5};
        struct fi_info *hints = hints_for("cxi", SLOW);
        uint8_t entry[64];
        fi_addr_t source = 77;

        hints->caps |= FI_SOURCE;
        b.cq_attr.format = FI_CQ_FORMAT_CONTEXT + i;
        node_open(&a, hints);
        node_open(&b, hints);
        node_connect(&b, &b); /* so that the initiator is not number 0 */
        node_connect(&b, &a);
        node_connect(&a, &b);
        ofi_library()->freeinfo(hints);
        NODE_POST(&a, try_write(&a, 5));
        assert_int_equal(NODE_TRY(&b, fi_cq_readfrom(b.rx, memset(entry, 0xee, 64), 1, &source)),
                         1);
        assert_memory_equal(entry, &wanted, sizes[i]);
        assert_int_equal(entry[sizes[i]], 0xee);
        assert_int_equal(source, b.peer);
        close_pair();
    }
}

static void test_receives_tags_and_counters_see_no_notice(void **state)
{
    struct fi_info *hints = hints_for("cxi", SLOW);
    struct fid_cntr *counter;

    hints->caps |= FI_TAGGED;
    node_open(&a, hints);
    node_create(&b, hints);
    ofi_library()->freeinfo(hints);
    assert_int_equal(fi_cntr_open(b.domain, &(struct fi_cntr_attr){0}, &counter, NULL), 0);
    assert_int_equal(fi_ep_bind(b.ep, &counter->fid, FI_SEND | FI_RECV), 0);
    node_enable(&b);
    node_connect(&a, &b);
    node_connect(&b, &a);
    assert_int_equal(b.info->ep_attr->mem_tag_format >> 47, 0);

    NODE_POST(&b, fi_trecv(b.ep, b.memory + 9000, 600, NULL, FI_ADDR_UNSPEC, 0, UINT64_MAX, &b));
    for (size_t n = 0; n < 70; n++) /* until the wildcard is ahead of all the shim's receives */
        assert_round_trip(n);
    assert_int_equal(fi_cntr_read(counter), 0);
    NODE_POST(&a, fi_tinject(a.ep, "mine", 5, a.peer, 0x7fffffffffff));
    assert_int_equal(node_next(&b, b.rx).tag, 0x7fffffffffff);
    assert_int_equal(fi_cntr_read(counter), 1);

    fi_close(&b.mr->fid);
    fi_close(&b.ep->fid);
    b.mr = NULL, b.ep = NULL;
    fi_close(&counter->fid);
    close_pair();
}

static void *sleep_on_receive_queue(void *argument)
{
    struct fi_cq_tagged_entry entry;

    return fi_cq_sread(((struct node *)argument)->rx, &entry, 1, NULL, 30000) == 1 ? argument
                                                                                   : NULL;
}

static void test_sleepers_wake_and_make_progress(void **state)
{
    struct pollfd wait = {.events = POLLIN};
    struct fi_cq_err_entry entry = {0};
    pthread_t sleeper;
    void *woken;

    a.cq_attr.wait_obj = b.cq_attr.wait_obj = FI_WAIT_FD;
    node_pair(&a, &b, hints_for("cxi", SLOW));
    assert_round_trip(0);
    struct fid *fid = &b.rx->fid;
    assert_int_equal(fi_control(fid, FI_GETWAIT, &wait.fd), 0);

    /* The initiator's only progress is this thread, asleep on its other queue. */
    pthread_create(&sleeper, NULL, sleep_on_receive_queue, &a);
    assert_int_equal(try_write(&a, 1), 0);
    while (fi_cq_read(b.rx, NULL, 0) == -FI_EAGAIN)
        if (fi_trywait(b.fabric, &fid, 1) == 0)
            assert_int_equal(poll(&wait, 1, 30000), 1);
    assert_int_equal(fi_trywait(b.fabric, &fid, 1), -FI_EAGAIN);
    assert_int_equal(fi_cq_sread(b.rx, &entry, 1, NULL, 30000), 1);
    assert_arrival(&b, entry, 1);

    NODE_POST(&b, try_write(&b, 2));
    assert_int_equal(fi_cq_sread(b.tx, &entry, 1, NULL, 30000), 1);
    pthread_join(sleeper, &woken);
    assert_non_null(woken);
    close_pair();
}

static void test_a_failed_write_sends_no_notice(void **state)
{
    size_t failures = 0;

    node_pair(&a, &b, hints_for("cxi", SLOW ",write_errors=40"));
    for (size_t n = 0; n < 40; n++)
        NODE_POST(&a, try_write(&a, n));
    for (size_t n = 0; n < 40; n++) {
        const struct fi_cq_err_entry done = node_next(&a, a.tx);
        assert_ptr_equal(done.op_context, &contexts[n]);
        failures += done.err == FI_EIO;
        if (!done.err)
            assert_arrival(&b, node_next(&b, b.rx), n);
    }
    assert_in_range(failures, 1, 39);
    assert_empty(b.rx);
    close_pair();
}

static void test_past_1024_writes_in_flight_a_post_must_be_repeated(void **state)
{
    node_pair(&a, &b, hints_for("cxi", "abort,queue=2048"));
    assert_round_trip(0);
    /* None can end, as the target makes no progress. */
    for (size_t n = 1; n <= 1024; n++)
        assert_int_equal(try_write(&a, n), 0);
    assert_int_equal(try_write(&a, 1025), -FI_EAGAIN);
    NODE_POST(&a, try_write(&a, 1025));
    for (size_t n = 1; n <= 1025; n++)
        assert_arrival(&b, node_next(&b, b.rx), n);
    close_pair();
}

static void test_a_promised_send_after_write_order_holds(void **state)
{
    struct fi_info *hints = hints_for("cxi", SLOW ",saw");

    hints->tx_attr->msg_order = FI_ORDER_SAW;
    node_pair(&a, &b, hints);
    NODE_POST(&b, fi_recv(b.ep, b.memory + 9000, 8, NULL, FI_ADDR_UNSPEC, &b));
    for (size_t n = 0; n < 100; n++)
        NODE_POST(&a, try_write(&a, n));
    NODE_POST(&a, fi_inject(a.ep, "last", 5, a.peer));
    for (size_t n = 0; n < 100; n++)
        assert_arrival(&b, node_next(&b, b.rx), n);
    assert_ptr_equal(node_next(&b, b.rx).op_context, &b);
    close_pair();
}

static void test_a_target_need_not_know_its_initiator(void **state)
{
    struct fi_info *hints = hints_for("cxi", SLOW);

    node_open(&a, hints);
    node_open(&b, hints);
    ofi_library()->freeinfo(hints);
    node_connect(&a, &b);
    b.other = &a;
    assert_round_trip(0);
    node_connect(&b, &b);
    assert_int_equal(b.peer, 0); /* the shim took no place in the address vector */
    close_pair();
}

/* The shim answers a stranger from an endpoint of its own, and efa aborts if that has no queue. */
static void test_an_answer_that_fails_on_efa_does_not_abort_the_target(void **state)
{
    setenv("WEFT_SHIM_PEER_TIMEOUT", "1", 1);
    struct fi_info *hints = hints_for("efa", "writedata=enosys");

    node_open(&a, hints);
    standin_use("efa", "writedata=enosys,event_errors=100");
    node_open(&b, hints);
    ofi_library()->freeinfo(hints);
    node_connect(&a, &b);
    b.other = &a;

    NODE_POST(&a, try_write(&a, 0));
    assert_arrival(&b, node_next(&b, b.rx), 0);
    assert_int_equal(node_next(&a, a.tx).err, FI_EOPNOTSUPP);
    close_pair();
}

static void test_a_peer_without_the_shim_is_named_as_the_cause(void **state)
{
    setenv("WEFT_SHIM_PEER_TIMEOUT", "1", 1);
    struct fi_info *hints = hints_for("cxi", NULL);

    node_open(&a, hints);
    /* The target opens its fabric past the shim. */
    struct ofi_library *ofi = (struct ofi_library *)ofi_library();
    ofi->fabric = dlsym(dlopen(ofi->path, RTLD_NOW), "standin_fabric");
    node_open(&b, hints);
    ofi->freeinfo(hints);
    node_connect(&a, &b);

    NODE_POST(&a, try_write(&a, 0));
    const struct fi_cq_err_entry done = node_next(&a, a.tx);
    assert_int_equal(done.err, FI_EOPNOTSUPP);
    assert_contains(fi_cq_strerror(a.tx, done.prov_errno, NULL, NULL, 0), "libweft-shim");
    assert_int_equal(try_write(&a, 1), -FI_EOPNOTSUPP);
    close_pair();
}

static void test_device_memory_is_not_touched(void **state)
{
    static uint8_t contents[16] = {[15] = 1};
    struct iovec device = {mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 16};
    const struct fi_mr_attr attr = {.mr_iov = &device,
                                    .iov_count = 1,
                                    .access = FI_WRITE,
                                    .iface = FI_HMEM_ZE,
                                    .device.reserved = (uintptr_t)contents};
    struct fi_info *hints = hints_for("cxi", SLOW);
    struct fid_mr *mr;

    hints->caps |= FI_HMEM;
    node_pair(&a, &b, hints);
    assert_int_equal(fi_mr_regattr(a.domain, &attr, 0, &mr), 0);
    void *desc = fi_mr_desc(mr);
    const struct fi_msg_rma msg = {&device, &desc,    1, a.peer, &(struct fi_rma_iov){0, 16, a.key},
                                   1,       contexts, 0};
    NODE_POST(&a, fi_writemsg(a.ep, &msg, FI_REMOTE_CQ_DATA | FI_INJECT));
    NODE_POST(&a, fi_inject_writedata(a.ep, device.iov_base, 16, 0, a.peer, 0, a.key));
    assert_arrival(&b, node_next(&b, b.rx), 0);
    assert_arrival(&b, node_next(&b, b.rx), 0);
    node_next(&a, a.tx);
    fi_close(&mr->fid);
    close_pair();
}

static void *write_and_read(void *first)
{
    static _Atomic size_t arrived;
    const uint64_t deadline = clock_deadline(50 * NS_PER_S);
    struct fi_cq_tagged_entry entry;
    size_t sent = 0, sum = 0;

    while (arrived < (size_t)THREADS * WRITES && clock_now_ns() < deadline) {
        if (sent < WRITES && try_write(&a, (size_t)first + sent) == 0)
            sent++;
        fi_cq_read(a.tx, &entry, 1);
        if (fi_cq_read(b.rx, &entry, 1) != 1)
            continue;
        sum += b.memory[16 * entry.data] == entry.data % 255 + 1 ? entry.data : 0;
        arrived++;
    }
    return (void *)sum;
}

static void test_many_threads_lose_nothing(void **state)
{
    const size_t total = (size_t)THREADS * WRITES;
    pthread_t threads[THREADS];
    size_t sum = 0;
    void *part;

    node_pair(&a, &b, hints_for("cxi", "abort,delay=200,reorder,queue=64"));
    for (size_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, write_and_read, (void *)(i * WRITES));
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(threads[i], &part);
        sum += (size_t)part;
    }
    assert_int_equal(sum, total * (total - 1) / 2);
    close_pair();
}

static void test_what_cannot_be_emulated_is_refused_at_set_up(void **state)
{
    setenv("WEFT_SHIM_LACKING", "cxi,efa", 1);
    struct fi_info *hints = hints_for("cxi", NULL), *info;
    struct fid_cntr *counter;
    struct fid_cq *cq;

    a.bind_flags = FI_SELECTIVE_COMPLETION;
    node_create(&a, hints);
    assert_int_equal(
        fi_cq_open(a.domain, &(struct fi_cq_attr){.wait_obj = FI_WAIT_POLLFD}, &cq, NULL),
        -FI_ENOSYS);
    assert_int_equal(fi_cntr_open(a.domain, &(struct fi_cntr_attr){0}, &counter, NULL), 0);
    assert_int_equal(fi_ep_bind(a.ep, &counter->fid, FI_SEND), 0);
    assert_int_equal(fi_enable(a.ep), -FI_ENOSYS);
    fi_close(&counter->fid);
    node_close(&a);

    /* A program that also asks for tags keeps the provider as it is, for its sends. */
    hints->caps |= FI_TAGGED;
    hints->ep_attr->mem_tag_format = (UINT64_C(1) << 48) - 1;
    node_open(&a, hints);
    assert_int_equal(try_write(&a, 0), -FI_ENOSYS);
    node_close(&a);
    hints->caps &= ~FI_TAGGED;

    free(hints->fabric_attr->prov_name);
    hints->fabric_attr->prov_name = strdup("efa");
    standin_use("efa-direct", NULL); /* which has no tags */
    assert_int_equal(ofi_library()->getinfo(ofi_library()->api, NULL, NULL, 0, hints, &info),
                     -FI_ENODATA);
    ofi_library()->freeinfo(hints);
}

static void test_a_healthy_provider_is_left_untouched(void **state)
{
    Dl_info owner;

    setenv("WEFT_SHIM_LACKING", "none", 1);
    node_pair(&a, &b, hints_for("plain", NULL));
    void *const functions[] = {a.ep->rma->writedata, a.ep->msg->send, a.rx->ops->read,
                               a.fabric->ops->domain};
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        assert_true(dladdr(functions[i], &owner));
        assert_contains(owner.dli_fname, "standin");
    }
    close_pair();
}

TEST_MAIN(cmocka_unit_test(test_data_lands_before_its_completion_and_in_order),
          cmocka_unit_test(test_an_inject_is_copied_and_needs_only_the_receive_queue_read),
          cmocka_unit_test(test_each_format_has_its_fields_and_the_source),
          cmocka_unit_test(test_receives_tags_and_counters_see_no_notice),
          cmocka_unit_test(test_sleepers_wake_and_make_progress),
          cmocka_unit_test(test_a_failed_write_sends_no_notice),
          cmocka_unit_test(test_past_1024_writes_in_flight_a_post_must_be_repeated),
          cmocka_unit_test(test_a_promised_send_after_write_order_holds),
          cmocka_unit_test(test_a_target_need_not_know_its_initiator),
          cmocka_unit_test(test_an_answer_that_fails_on_efa_does_not_abort_the_target),
          cmocka_unit_test(test_a_peer_without_the_shim_is_named_as_the_cause),
          cmocka_unit_test(test_device_memory_is_not_touched),
          cmocka_unit_test(test_many_threads_lose_nothing),
          cmocka_unit_test(test_what_cannot_be_emulated_is_refused_at_set_up),
          cmocka_unit_test(test_a_healthy_provider_is_left_untouched))
