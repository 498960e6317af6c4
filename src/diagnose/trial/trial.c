/* The supervisor of one end: starts children, and agrees with the other on what became of them. */
#include "diagnose/trial/trial.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "diagnose/trial/channel.h"
#include "diagnose/trial/operation.h"
#include "diagnose/trial/sandbox.h"

const char *trial_op_name(enum trial_op op)
{
    return op_traits[op].name;
}

const char *trial_verdict_name(enum trial_verdict verdict)
{
    static const char *const names[VERDICT_COUNT] = {
        "ok", "hung", "error", "wrong", "unimplemented", "declined", "untested", "crashed",
    };
    return names[verdict];
}

static enum trial_op first_of(uint32_t ops)
{
    return (enum trial_op)__builtin_ctz(ops);
}

/* Those of `ops` that one pair of endpoints can serve along with the first. */
static uint32_t batch_of(uint32_t ops)
{
    const struct op_traits *first = &op_traits[first_of(ops)];
    uint32_t batch = 0;

    for (enum trial_op op = 0; op < TRIAL_OP_COUNT; op++)
        if (op_traits[op].caps == first->caps && op_traits[op].wait == first->wait)
            batch |= TRIAL_BIT(op);
    return batch & ops;
}

static _Noreturn void run_child(struct side *side, uint32_t batch)
{
    const struct op_traits *needs = &op_traits[first_of(batch)];
    struct ending *ending = &side->record->ending;

    side_set_up(side, needs->caps, needs->wait);
    ending->in_setup = false;
    for (; batch; batch &= batch - 1) {
        ending->op = first_of(batch);
        side_try(side, ending->op, &side->record->passed[ending->op]);
    }
    ending->op = TRIAL_OP_COUNT;
    side_end(side);
}

/* Gives a verdict for a child that could not give its own. What happens on closing is let go. */
static void judge_exit(const struct side *side, int status)
{
    struct record *record = side->record;
    struct trial_outcome *outcome = &record->ending.outcome;
    const char *role = side->initiator ? "initiator" : "target";

    if (status == 0 || outcome->verdict != VERDICT_OK || strcmp(record->stage, "fi_close") == 0)
        return;
    outcome->verdict = status == SANDBOX_OVERDUE ? VERDICT_HUNG : VERDICT_CRASHED;
    if (status == SANDBOX_OVERDUE)
        snprintf(outcome->detail, sizeof outcome->detail, "the %s is stuck in %s", role,
                 record->stage);
    else if (WIFSIGNALED(status))
        snprintf(outcome->detail, sizeof outcome->detail, "the %s dies in %s: %s", role,
                 record->stage, strsignal(WTERMSIG(status)));
    else
        snprintf(outcome->detail, sizeof outcome->detail, "the %s exits in %s with status %d", role,
                 record->stage, WEXITSTATUS(status));
}

static bool swap_endings(const struct side *side, uint32_t batch, struct ending *theirs)
{
    const uint64_t wait_ns = 20 * side->setup->patience_ns + 10 * NS_PER_S;

    if (!channel_send(side->channel, FRAME_ENDED, &side->record->ending, sizeof *theirs) ||
        !channel_receive(side->channel, FRAME_ENDED, theirs, sizeof *theirs, wait_ns))
        return false;
    if (theirs->op > TRIAL_OP_COUNT || theirs->outcome.verdict >= VERDICT_COUNT ||
        (theirs->op < TRIAL_OP_COUNT && !(batch & TRIAL_BIT(theirs->op))))
        return FAIL(false, "the peer reports on a trial that was not made");
    char *detail = theirs->outcome.detail;
    detail[sizeof theirs->outcome.detail - 1] = '\0';
    text_printable(detail, sizeof theirs->outcome.detail, detail);
    return true;
}

/* The ending that explains why the batch stopped. Both ends choose the same. */
static struct ending cause(const struct ending *initiator, const struct ending *target)
{
    const uint32_t first = initiator->outcome.verdict, second = target->outcome.verdict;

    if (first != VERDICT_OK && second != VERDICT_OK && initiator->op != target->op)
        return initiator->op < target->op ? *initiator : *target;
    if (first != VERDICT_OK || second != VERDICT_OK)
        return first >= second ? *initiator : *target;
    if (initiator->op == TRIAL_OP_COUNT && target->op == TRIAL_OP_COUNT)
        return *initiator;
    return (struct ending){
        .op = MIN(initiator->op, target->op),
        .outcome = {.verdict = VERDICT_CRASHED, .detail = "the provider ends the process"},
    };
}

/* Runs the batch until an operation fails, and takes those with an outcome out of `ops`. */
static bool run_batch(struct side *side, uint32_t *ops, struct trial_outcome *outcomes)
{
    const uint32_t batch = batch_of(*ops);
    struct record *record = side->record;
    struct ending theirs;

    *record = (struct record){.ending = {.op = first_of(batch), .in_setup = true}};
    side_stage(side, "fork");
    const pid_t child = sandbox_fork();
    if (child == 0)
        run_child(side, batch);
    if (child < 0)
        return false;
    judge_exit(side, sandbox_wait(child, &record->deadline));
    if (!swap_endings(side, batch, &theirs))
        return false;

    const struct ending end =
        side->initiator ? cause(&record->ending, &theirs) : cause(&theirs, &record->ending);
    for (enum trial_op op = 0; op < TRIAL_OP_COUNT; op++) {
        if (!(batch & TRIAL_BIT(op)) || (op > end.op && !end.in_setup))
            continue;
        outcomes[op] = op < end.op ? record->passed[op] : end.outcome;
        *ops &= ~TRIAL_BIT(op);
    }
    return true;
}

/* The waits are tried with a send, and would only fail again for its reason. */
static uint32_t without_moot(uint32_t ops, const struct trial_outcome *send,
                             struct trial_outcome *outcomes)
{
    const uint32_t waits = ops & (TRIAL_BIT(TRIAL_SREAD) | TRIAL_BIT(TRIAL_WAIT_FD));

    if (send->verdict == VERDICT_OK || send->verdict == VERDICT_DECLINED)
        return ops;
    for (uint32_t rest = waits; rest; rest &= rest - 1)
        outcomes[first_of(rest)] = (struct trial_outcome){.verdict = VERDICT_UNTESTED,
                                                          .detail = "it needs a send that works"};
    return ops & ~waits;
}

bool trial_run(const struct trial_setup *setup, int channel, bool initiator,
               const struct trial_subject *subject, uint32_t ops, struct trial_outcome *outcomes)
{
    struct side side = {
        .setup = setup,
        .subject = subject,
        .record = sandbox_share(sizeof *side.record),
        .channel = channel,
        .initiator = initiator,
    };
    bool going = side.record != NULL;

    memset(outcomes, 0, TRIAL_OP_COUNT * sizeof *outcomes);
    while (going && ops) {
        going = run_batch(&side, &ops, outcomes);
        ops = without_moot(ops, &outcomes[TRIAL_SEND], outcomes);
    }
    if (side.record)
        munmap(side.record, sizeof *side.record);
    return going;
}

bool trial_run_here(const struct trial_setup *setup, const struct trial_subject *subject,
                    uint32_t ops, struct trial_outcome *outcomes)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return FAIL(false, "cannot make a socket pair: %m");
    const pid_t target = sandbox_fork();
    close(ends[target == 0 ? 0 : 1]);
    if (target == 0)
        _exit(!trial_run(setup, ends[1], false, subject, ops, outcomes));

    const bool finished = target > 0 && trial_run(setup, ends[0], true, subject, ops, outcomes);
    const _Atomic uint64_t deadline = clock_deadline(NS_PER_S);
    close(ends[0]);
    if (target > 0)
        sandbox_wait(target, &deadline);
    return finished;
}
