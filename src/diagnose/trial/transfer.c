/* Runs one operation at a small and a large size, and checks payload, data, flags and length. */
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "diagnose/trial/worker.h"

enum {
    SMALL = 64,
    ATOMIC_START = 0x100, /* the target's number before an atomic */
};

/* A payload byte. It differs for each operation, and is never 0, which the target starts with. */
static uint8_t pattern(const struct trial_transfer *t, size_t i)
{
    return (uint8_t)((i + (size_t)t->op * 17) % 251 + 1);
}

static void fill(const struct trial_transfer *t, uint8_t *buffer)
{
    for (size_t i = 0; i < t->size; i++)
        buffer[i] = pattern(t, i);
}

static size_t right_bytes(const struct trial_transfer *t)
{
    const volatile uint8_t *memory = t->worker->memory;
    size_t count = 0;

    while (count < t->size && memory[count] == pattern(t, count))
        count++;
    return count;
}

static void check_payload(const struct trial_transfer *t)
{
    if (right_bytes(t) < t->size)
        worker_fail(t->worker, VERDICT_WRONG, "the payload is wrong from byte %zu of %zu",
                    right_bytes(t), t->size);
    if (t->worker->memory[t->size] != 0)
        worker_fail(t->worker, VERDICT_WRONG, "memory past the payload's %zu bytes changed",
                    t->size);
}

/* Makes progress, and returns whether there is time for more. */
static bool keep_trying(const struct trial_transfer *t)
{
    const bool late = clock_now_ns() >= t->deadline;

    worker_progress(t->worker);
    return !late;
}

static void post_with_retries(const struct trial_transfer *t,
                              ssize_t (*call)(const struct trial_transfer *))
{
    ssize_t status;

    while ((status = call(t)) == -FI_EAGAIN)
        if (!keep_trying(t))
            worker_fail(t->worker, VERDICT_HUNG, "%s answers -FI_EAGAIN for ever",
                        t->worker->shared->call);
    worker_check(t->worker, status);
    worker_begin_call(t->worker, "fi_cq_read");
}

/* The target's number before an atomic. Where a comparison is to miss, it is the final one. */
static uint64_t atomic_before(const struct trial_transfer *t)
{
    uint64_t number = ATOMIC_START;

    if (t->misses)
        fill(t, (uint8_t *)&number);
    return number;
}

static void check_fetched(const struct trial_transfer *t)
{
    const uint64_t fetched = ((const volatile uint64_t *)t->buffer)[ATOMIC_FETCHED];

    if (fetched != atomic_before(t))
        worker_fail(t->worker, VERDICT_WRONG, "the fetched value is %#" PRIx64 ", not %#" PRIx64,
                    fetched, atomic_before(t));
}

static void initiate(const struct trial_transfer *t)
{
    struct trial_worker *worker = t->worker;

    if (t->traits->wait != FI_WAIT_NONE)
        usleep(10000); /* for the target to fall asleep */
    post_with_retries(t, operation_post);
    if (t->traits->injects) {
        memset(t->buffer, 0, t->size); /* the buffer is the caller's again */
        return;
    }
    /* The target knows more about a transfer that never ends, so it gets to say so first. */
    while (worker->completions == 0 && clock_now_ns() < t->deadline + worker->setup->timeout_ns / 2)
        worker_progress(worker);
    if (worker->completions == 0)
        worker_fail(worker, VERDICT_HUNG, "the initiator gets no completion for %zu bytes",
                    t->size);
    if (worker->completion.op_context != &worker->context)
        worker_fail(worker, VERDICT_WRONG, "the initiator's completion has the wrong context");
    if (t->op == TRIAL_READ)
        check_payload(t);
    if (t->op == TRIAL_FETCH_ATOMIC || t->op == TRIAL_COMPARE_ATOMIC)
        check_fetched(t);
}

/* Waking early is allowed. Sleeping through an arrival is not. */
static void sleep_for_completion(const struct trial_transfer *t)
{
    struct trial_worker *worker = t->worker;
    struct fid *fid = &worker->cq->fid;
    struct pollfd wait = {.fd = -1, .events = POLLIN};
    const int limit_ms = (int)(worker->setup->timeout_ns / NS_PER_MS);

    if (t->op == TRIAL_WAIT_FD && fi_control(fid, FI_GETWAIT, &wait.fd) != 0)
        worker_fail(worker, VERDICT_DECLINED, "FI_GETWAIT gives no descriptor");
    while (worker->completions == 0 && clock_now_ns() < t->deadline) {
        worker_check_peer(worker);
        if (t->op == TRIAL_SREAD) {
            worker_check_cq(worker, WORKER_CALL(worker, fi_cq_sread(worker->cq, &worker->completion,
                                                                    1, NULL, limit_ms)));
            continue;
        }
        const int status = WORKER_CALL(worker, fi_trywait(worker->fabric, &fid, 1));
        if (status != -FI_EAGAIN)
            worker_check(worker, status);
        if (status == 0 && poll(&wait, 1, limit_ms) == 0)
            break;
        worker_progress(worker);
    }
    if (clock_now_ns() >= t->deadline)
        worker_fail(worker, VERDICT_HUNG, "a message does not wake the target");
}

static void check_length(const struct trial_transfer *t, size_t length)
{
    /* Until 1.18, fi_cq(3) defines the length for receives only. */
    if (length == 0 && t->traits->caps == FI_RMA && t->worker->setup->version < FI_VERSION(1, 18))
        text_copy(t->passed->detail, sizeof t->passed->detail,
                  "the target's completion has len 0, which this version allows");
    else if (length != t->size)
        worker_fail(t->worker, VERDICT_WRONG, "the target's completion has len %zu, not %zu",
                    length, t->size);
}

static void check_completion(const struct trial_transfer *t)
{
    struct trial_worker *worker = t->worker;
    const struct fi_cq_tagged_entry *entry = &worker->completion;
    const bool written = t->traits->caps == FI_RMA;

    if (!(entry->flags & (written ? FI_REMOTE_WRITE : FI_RECV)))
        worker_fail(worker, VERDICT_WRONG, "the target's completion lacks %s",
                    written ? "FI_REMOTE_WRITE" : "FI_RECV");
    if (t->traits->has_data && !(entry->flags & FI_REMOTE_CQ_DATA))
        worker_fail(worker, VERDICT_WRONG, "the target's completion lacks FI_REMOTE_CQ_DATA");
    if (t->traits->has_data && (entry->data & t->data_mask) != t->data)
        worker_fail(worker, VERDICT_WRONG, "the remote data is %#" PRIx64 ", not %#" PRIx64,
                    entry->data, t->data);
    if (!written && entry->op_context != &worker->context)
        worker_fail(worker, VERDICT_WRONG, "the target's completion has the wrong context");
    if (t->traits->caps == FI_TAGGED && entry->tag != TRANSFER_TAG)
        worker_fail(worker, VERDICT_WRONG, "the tag is %#" PRIx64 ", not %#x", entry->tag,
                    TRANSFER_TAG);
    check_length(t, entry->len);
}

static bool target_gets_completion(const struct trial_transfer *t)
{
    return t->traits->has_data || t->traits->caps & (FI_MSG | FI_TAGGED);
}

static void receive(const struct trial_transfer *t)
{
    struct trial_worker *worker = t->worker;
    const bool completes = target_gets_completion(t);

    if (t->traits->wait != FI_WAIT_NONE)
        sleep_for_completion(t);
    worker_begin_call(worker, "fi_cq_read");
    while (completes ? worker->completions == 0 : right_bytes(t) < t->size)
        if (!keep_trying(t))
            break;

    if (worker->completions == 0 && right_bytes(t) == 0)
        worker_fail(worker, VERDICT_HUNG, "nothing arrives of %zu bytes", t->size);
    check_payload(t);
    if (!completes)
        return;
    if (worker->completions == 0) {
        worker->shared->result.outcome.data_dropped = t->traits->caps == FI_RMA;
        worker_fail(worker, VERDICT_WRONG, "the payload arrives, but %s",
                    t->traits->has_data ? "its remote data is dropped" : "no completion");
    }
    check_completion(t);
}

static void use_read_only_source(struct trial_transfer *t)
{
    struct trial_worker *worker = t->worker;

    t->buffer =
        mmap(NULL, WORKER_MEMORY, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (t->buffer == MAP_FAILED)
        worker_fail(worker, VERDICT_UNTESTED, "there is no memory for the trial");
    fill(t, t->buffer);
    WORKER_TRY(worker, mprotect(t->buffer, WORKER_MEMORY, PROT_READ));
    worker->read_only_mr = setup_register(worker, t->buffer, FI_WRITE, 2);
    t->desc = worker->read_only_mr ? fi_mr_desc(worker->read_only_mr) : NULL;
}

/* The target is to end with the pattern, in a way that a plain write would not achieve. */
static void prepare_atomic(const struct trial_transfer *t)
{
    uint64_t *words = (uint64_t *)t->worker->memory;

    if (!t->worker->initiator) {
        words[0] = atomic_before(t);
    } else if (t->op == TRIAL_COMPARE_ATOMIC) {
        words[0] = t->misses ? ~words[0] : words[0];
        words[ATOMIC_COMPARED] = ATOMIC_START;
    } else {
        words[0] -= ATOMIC_START;
    }
}

static void prepare(struct trial_transfer *t)
{
    struct trial_worker *worker = t->worker;

    memset(worker->memory, 0, WORKER_MEMORY);
    if (worker->initiator != (t->op == TRIAL_READ))
        fill(t, worker->memory);
    if (worker->initiator && t->op == TRIAL_READ_ONLY)
        use_read_only_source(t);
    if (t->traits->caps == FI_ATOMIC)
        prepare_atomic(t);

    worker->completions = 0;
    t->deadline = clock_deadline(worker->setup->timeout_ns);
    if (!worker->initiator)
        post_with_retries(t, operation_post_receive);
}

static void run(struct trial_transfer *t)
{
    struct trial_worker *worker = t->worker;
    struct trial_outcome theirs;

    prepare(t);
    theirs = *t->passed;
    worker_exchange(worker, &theirs, sizeof theirs);
    t->deadline = clock_deadline(worker->setup->timeout_ns);
    if (worker->initiator)
        initiate(t);
    else if (t->op != TRIAL_READ)
        receive(t);

    theirs = *t->passed;
    worker_exchange(worker, &theirs, sizeof theirs);
    if (t->misses && !worker->initiator && right_bytes(t) < t->size)
        worker_fail(worker, VERDICT_WRONG, "it swaps although the comparison fails");
    if (worker->completions > (worker->initiator ? !t->traits->injects : target_gets_completion(t)))
        worker_fail(worker, VERDICT_WRONG, "the %s gets a completion too many",
                    worker->initiator ? "initiator" : "target");
    theirs.detail[sizeof theirs.detail - 1] = '\0';
    if (theirs.detail[0])
        text_printable(t->passed->detail, sizeof t->passed->detail, theirs.detail);
}

/* The limits of an endpoint. A trial keeps to the smaller of the two ends' limits. */
struct transfer_limits {
    uint64_t message, inject, data;
};

static struct transfer_limits agree_on_limits(struct trial_worker *worker)
{
    const struct transfer_limits mine = {worker->info->ep_attr->max_msg_size,
                                         worker->info->tx_attr->inject_size,
                                         worker->info->domain_attr->cq_data_size};
    struct transfer_limits theirs = mine;

    worker_exchange(worker, &theirs, sizeof theirs);
    return (struct transfer_limits){MIN(mine.message, theirs.message),
                                    MIN(mine.inject, theirs.inject), MIN(mine.data, theirs.data)};
}

void transfer_try(struct trial_worker *worker, enum trial_op op, struct trial_outcome *passed)
{
    const struct op_traits *traits = &op_traits[op];
    const struct transfer_limits limits = agree_on_limits(worker);
    const uint64_t mask = limits.data >= 8 ? UINT64_MAX : (UINT64_C(1) << 8 * limits.data) - 1;
    size_t largest = MIN(WORKER_LARGE, traits->injects ? limits.inject : limits.message);

    if (traits->has_data && limits.data == 0)
        worker_fail(worker, VERDICT_DECLINED, "cq_data_size is 0");
    if (largest == 0)
        worker_fail(worker, VERDICT_DECLINED, "%s is 0",
                    traits->injects ? "inject_size" : "max_msg_size");
    if (traits->caps == FI_ATOMIC && !operation_atomic_is_valid(worker->ep, op))
        worker_fail(worker, VERDICT_DECLINED, "fi_%svalid denies it for FI_UINT64", traits->name);
    if (traits->caps == FI_ATOMIC)
        largest = sizeof(uint64_t);
    else if (traits->wait != FI_WAIT_NONE || worker->subject->type == FI_EP_DGRAM)
        largest = MIN(largest, SMALL);
    if (worker->setup_remark)
        text_copy(passed->detail, sizeof passed->detail, worker->setup_remark);

    /* A comparison also has two tries: one that misses, and one that matches. */
    const bool compares = op == TRIAL_COMPARE_ATOMIC;
    const size_t sizes[] = {MIN(SMALL, largest), largest};
    for (size_t i = (largest <= SMALL && !compares) || op == TRIAL_READ_ONLY; i < COUNT_OF(sizes);
         i++)
        run(&(struct trial_transfer){
            .worker = worker,
            .op = op,
            .traits = traits,
            .size = sizes[i],
            .misses = compares && i == 0,
            .data = UINT64_C(0xf1e2d3c4b5a69788) & mask,
            .data_mask = mask,
            .buffer = worker->memory,
            .desc = worker->mr ? fi_mr_desc(worker->mr) : NULL,
            .passed = passed,
        });
    /* Neither end may count this as passed while the other can still find fault with it. */
    worker_exchange(worker, &largest, 0);
}
