/* Makes one operation's transfers, and checks payload, data, flags and length. */
#include <inttypes.h>
#include <poll.h>
#include <rdma/fi_atomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "diagnose/trial/operation.h"

enum {
    SMALL = 64
};

/* Never 0, which is what the destination holds before; and different for each operation. */
static uint8_t pattern(const struct transfer *t, size_t i)
{
    return (uint8_t)((i + (size_t)t->op * 17) % 251 + 1);
}

static void fill(const struct transfer *t, uint8_t *buffer)
{
    for (size_t i = 0; i < t->size; i++)
        buffer[i] = pattern(t, i);
}

static size_t right_bytes(const struct transfer *t)
{
    const volatile uint8_t *memory = t->side->memory;
    size_t count = 0;

    while (count < t->size && memory[count] == pattern(t, count))
        count++;
    return count;
}

static void check_payload(const struct transfer *t)
{
    if (right_bytes(t) < t->size)
        side_fail(t->side, VERDICT_WRONG, "the payload is wrong from byte %zu of %zu",
                  right_bytes(t), t->size);
    if (t->side->memory[t->size] != 0)
        side_fail(t->side, VERDICT_WRONG, "memory past the payload's %zu bytes changed", t->size);
}

/* Makes progress, and returns whether there is time for more. */
static bool keep_trying(const struct transfer *t)
{
    const bool late = clock_now_ns() >= t->deadline;

    side_progress(t->side);
    return !late;
}

static void insist(const struct transfer *t, ssize_t (*call)(const struct transfer *))
{
    ssize_t status;

    while ((status = call(t)) == -FI_EAGAIN)
        if (!keep_trying(t))
            side_fail(t->side, VERDICT_HUNG, "%s answers -FI_EAGAIN for ever",
                      t->side->record->stage);
    side_check(t->side, status);
    side_stage(t->side, "fi_cq_read");
}

static void initiate(const struct transfer *t)
{
    struct side *side = t->side;

    if (t->traits->wait != FI_WAIT_NONE)
        usleep(10000); /* for the target to fall asleep */
    insist(t, operation_post);
    if (t->traits->injects) {
        memset(t->buffer, 0, t->size); /* the buffer is the caller's again */
        return;
    }
    /* The target knows more about a transfer that never ends, so it gets to say so first. */
    while (side->completions == 0 && clock_now_ns() < t->deadline + side->setup->patience_ns / 2)
        side_progress(side);
    if (side->completions == 0)
        side_fail(side, VERDICT_HUNG, "the initiator gets no completion for %zu bytes", t->size);
    if (side->completion.op_context != &side->context)
        side_fail(side, VERDICT_WRONG, "the initiator's completion has the wrong context");
    if (t->op == TRIAL_READ)
        check_payload(t);
}

/* Waking early is allowed. Sleeping through an arrival is not. */
static void sleep_for_completion(const struct transfer *t)
{
    struct side *side = t->side;
    struct fid *fid = &side->cq->fid;
    struct pollfd wait = {.fd = -1, .events = POLLIN};
    const int limit_ms = (int)(side->setup->patience_ns / NS_PER_MS);

    if (t->op == TRIAL_WAIT_FD && fi_control(fid, FI_GETWAIT, &wait.fd) != 0)
        side_fail(side, VERDICT_DECLINED, "FI_GETWAIT gives no descriptor");
    while (side->completions == 0 && clock_now_ns() < t->deadline) {
        side_notice_peer(side);
        if (t->op == TRIAL_SREAD) {
            side_account(
                side, SIDE_CALL(side, fi_cq_sread(side->cq, &side->completion, 1, NULL, limit_ms)));
            continue;
        }
        const int status = SIDE_CALL(side, fi_trywait(side->fabric, &fid, 1));
        if (status != -FI_EAGAIN)
            side_check(side, status);
        if (status == 0 && poll(&wait, 1, limit_ms) == 0)
            break;
        side_progress(side);
    }
    if (clock_now_ns() >= t->deadline)
        side_fail(side, VERDICT_HUNG, "a message does not wake the target");
}

static void check_length(const struct transfer *t, size_t length)
{
    /* Until 1.18, fi_cq(3) defines the length for receives only. */
    if (length == 0 && t->traits->caps == FI_RMA && t->side->setup->version < FI_VERSION(1, 18))
        text_copy(t->passed->detail, sizeof t->passed->detail,
                  "the target's completion has len 0, which this version allows");
    else if (length != t->size)
        side_fail(t->side, VERDICT_WRONG, "the target's completion has len %zu, not %zu", length,
                  t->size);
}

static void check_completion(const struct transfer *t)
{
    struct side *side = t->side;
    const struct fi_cq_tagged_entry *entry = &side->completion;
    const bool written = t->traits->caps == FI_RMA;

    if (!(entry->flags & (written ? FI_REMOTE_WRITE : FI_RECV)))
        side_fail(side, VERDICT_WRONG, "the target's completion lacks %s",
                  written ? "FI_REMOTE_WRITE" : "FI_RECV");
    if (t->traits->has_data && !(entry->flags & FI_REMOTE_CQ_DATA))
        side_fail(side, VERDICT_WRONG, "the target's completion lacks FI_REMOTE_CQ_DATA");
    if (t->traits->has_data && (entry->data & t->data_mask) != t->data)
        side_fail(side, VERDICT_WRONG, "the remote data is %#" PRIx64 ", not %#" PRIx64,
                  entry->data, t->data);
    if (!written && entry->op_context != &side->context)
        side_fail(side, VERDICT_WRONG, "the target's completion has the wrong context");
    if (t->traits->caps == FI_TAGGED && entry->tag != TRANSFER_TAG)
        side_fail(side, VERDICT_WRONG, "the tag is %#" PRIx64 ", not %#x", entry->tag,
                  TRANSFER_TAG);
    check_length(t, entry->len);
}

static bool target_gets_completion(const struct transfer *t)
{
    return t->traits->has_data || t->traits->caps & (FI_MSG | FI_TAGGED);
}

static void receive(const struct transfer *t)
{
    struct side *side = t->side;
    const bool completes = target_gets_completion(t);

    if (t->traits->wait != FI_WAIT_NONE)
        sleep_for_completion(t);
    side_stage(side, "fi_cq_read");
    while (completes ? side->completions == 0 : right_bytes(t) < t->size)
        if (!keep_trying(t))
            break;

    if (side->completions == 0 && right_bytes(t) == 0)
        side_fail(side, VERDICT_HUNG, "nothing arrives of %zu bytes", t->size);
    check_payload(t);
    if (!completes)
        return;
    if (side->completions == 0) {
        side->record->ending.outcome.data_dropped = t->traits->caps == FI_RMA;
        side_fail(side, VERDICT_WRONG, "the payload arrives, but %s",
                  t->traits->has_data ? "its remote data is dropped" : "no completion");
    }
    check_completion(t);
}

static void use_read_only_source(struct transfer *t)
{
    struct side *side = t->side;

    t->buffer = mmap(NULL, SIDE_MEMORY, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (t->buffer == MAP_FAILED)
        side_fail(side, VERDICT_UNTESTED, "there is no memory for the trial");
    fill(t, t->buffer);
    SIDE_TRY(side, mprotect(t->buffer, SIDE_MEMORY, PROT_READ));
    side->read_only_mr = side_register(side, t->buffer, FI_WRITE, 2);
    t->desc = side->read_only_mr ? fi_mr_desc(side->read_only_mr) : NULL;
}

static void prepare(struct transfer *t)
{
    struct side *side = t->side;

    memset(side->memory, 0, SIDE_MEMORY);
    if (side->initiator != (t->op == TRIAL_READ))
        fill(t, side->memory);
    if (side->initiator && t->op == TRIAL_READ_ONLY)
        use_read_only_source(t);
    /* The pattern is the sum of the two ends' numbers, so a plain write would not pass. */
    if (t->op == TRIAL_ATOMIC)
        *(uint64_t *)side->memory += side->initiator ? -UINT64_C(0x100) : UINT64_C(0x100);

    side->completions = 0;
    t->deadline = clock_deadline(side->setup->patience_ns);
    if (!side->initiator)
        insist(t, operation_post_receive);
}

static void run(struct transfer *t)
{
    struct side *side = t->side;
    struct trial_outcome theirs;

    prepare(t);
    theirs = *t->passed;
    side_meet(side, &theirs, sizeof theirs);
    t->deadline = clock_deadline(side->setup->patience_ns);
    if (side->initiator)
        initiate(t);
    else if (t->op != TRIAL_READ)
        receive(t);

    theirs = *t->passed;
    side_meet(side, &theirs, sizeof theirs);
    if (side->completions > (side->initiator ? !t->traits->injects : target_gets_completion(t)))
        side_fail(side, VERDICT_WRONG, "the %s gets a completion too many",
                  side->initiator ? "initiator" : "target");
    theirs.detail[sizeof theirs.detail - 1] = '\0';
    if (theirs.detail[0])
        text_printable(t->passed->detail, sizeof t->passed->detail, theirs.detail);
}

/* What both ends can do. */
struct limits {
    uint64_t message, inject, data;
};

static struct limits agree_on_limits(struct side *side)
{
    const struct limits mine = {side->info->ep_attr->max_msg_size, side->info->tx_attr->inject_size,
                                side->info->domain_attr->cq_data_size};
    struct limits theirs = mine;

    side_meet(side, &theirs, sizeof theirs);
    return (struct limits){MIN(mine.message, theirs.message), MIN(mine.inject, theirs.inject),
                           MIN(mine.data, theirs.data)};
}

void side_try(struct side *side, enum trial_op op, struct trial_outcome *passed)
{
    const struct op_traits *traits = &op_traits[op];
    const struct limits limits = agree_on_limits(side);
    const uint64_t mask = limits.data >= 8 ? UINT64_MAX : (UINT64_C(1) << 8 * limits.data) - 1;
    size_t count = 0, largest = MIN(SIDE_LARGE, traits->injects ? limits.inject : limits.message);

    if (traits->has_data && limits.data == 0)
        side_fail(side, VERDICT_DECLINED, "cq_data_size is 0");
    if (largest == 0)
        side_fail(side, VERDICT_DECLINED, "%s is 0",
                  traits->injects ? "inject_size" : "max_msg_size");
    if (op == TRIAL_ATOMIC && fi_atomicvalid(side->ep, FI_UINT64, FI_SUM, &count) != 0)
        side_fail(side, VERDICT_DECLINED, "fi_atomicvalid denies FI_SUM of FI_UINT64");
    if (op == TRIAL_ATOMIC)
        largest = sizeof(uint64_t);
    else if (traits->wait != FI_WAIT_NONE || side->subject->type == FI_EP_DGRAM)
        largest = MIN(largest, SMALL);
    if (side->setup_remark)
        text_copy(passed->detail, sizeof passed->detail, side->setup_remark);

    const size_t sizes[] = {SMALL, largest};
    for (size_t i = largest <= SMALL || op == TRIAL_READ_ONLY; i < COUNT_OF(sizes); i++)
        run(&(struct transfer){
            .side = side,
            .op = op,
            .traits = traits,
            .size = sizes[i],
            .data = UINT64_C(0xf1e2d3c4b5a69788) & mask,
            .data_mask = mask,
            .buffer = side->memory,
            .desc = side->mr ? fi_mr_desc(side->mr) : NULL,
            .passed = passed,
        });
    /* Neither end may count this as passed while the other can still find fault with it. */
    side_meet(side, &count, 0);
}
