/*
 * The supervisor of one end of a trial. It starts a worker for each batch of operations, waits for
 * it, and exchanges results with the other end's supervisor so that both report the same.
 */
#include "diagnose/trial/trial.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "diagnose/trial/message.h"
#include "diagnose/trial/sandbox.h"
#include "diagnose/trial/worker.h"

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

/* Returns the first operation of `ops`, and the others that can use the same endpoints. */
static uint32_t batch_of(uint32_t ops)
{
    const struct op_traits *first = &op_traits[first_of(ops)];
    uint32_t batch = 0;

    for (enum trial_op op = 0; op < TRIAL_OP_COUNT; op++)
        if (op_traits[op].caps == first->caps && op_traits[op].wait == first->wait)
            batch |= TRIAL_BIT(op);
    return batch & ops;
}

static _Noreturn void run_worker(struct trial_worker *worker, uint32_t batch)
{
    const struct op_traits *needs = &op_traits[first_of(batch)];
    struct worker_result *result = &worker->shared->result;

    setup_connect(worker, needs->caps, needs->wait);
    result->in_setup = false;
    for (; batch; batch &= batch - 1) {
        result->op = first_of(batch);
        transfer_try(worker, result->op, &worker->shared->passed[result->op]);
    }
    result->op = TRIAL_OP_COUNT;
    worker_exit(worker);
}

/* Sets the verdict of a worker that crashed or hung. A failure while closing is ignored. */
static void set_verdict_from_status(const struct trial_worker *worker, int status)
{
    struct worker_shared *shared = worker->shared;
    struct trial_outcome *outcome = &shared->result.outcome;
    const char *role = worker->initiator ? "initiator" : "target";

    if (status == 0 || outcome->verdict != VERDICT_OK || strcmp(shared->call, "fi_close") == 0)
        return;
    outcome->verdict = status == SANDBOX_TIMED_OUT ? VERDICT_HUNG : VERDICT_CRASHED;
    if (status == SANDBOX_TIMED_OUT)
        snprintf(outcome->detail, sizeof outcome->detail, "the %s is stuck in %s", role,
                 shared->call);
    else if (WIFSIGNALED(status))
        snprintf(outcome->detail, sizeof outcome->detail, "the %s dies in %s: %s", role,
                 shared->call, strsignal(WTERMSIG(status)));
    else
        snprintf(outcome->detail, sizeof outcome->detail, "the %s exits in %s with status %d", role,
                 shared->call, WEXITSTATUS(status));
}

/* On the wire, "after the last" keeps its number from 0.1.0, and later operations move up. */
static uint32_t op_to_wire(uint32_t op)
{
    return op == TRIAL_OP_COUNT ? TRIAL_FIRST_ADDED : op + (op >= TRIAL_FIRST_ADDED);
}

static uint32_t op_from_wire(uint32_t op)
{
    return op == TRIAL_FIRST_ADDED ? TRIAL_OP_COUNT : op - (op > TRIAL_FIRST_ADDED);
}

static bool exchange_results(const struct trial_worker *worker, uint32_t batch,
                             struct worker_result *theirs)
{
    const uint64_t wait_ns = 20 * worker->setup->timeout_ns + 10 * NS_PER_S;
    struct worker_result mine = worker->shared->result;

    mine.op = op_to_wire(mine.op);
    if (!trial_message_send(worker->oob, TRIAL_MESSAGE_RESULT, &mine, sizeof mine) ||
        !trial_message_receive(worker->oob, TRIAL_MESSAGE_RESULT, theirs, sizeof *theirs, wait_ns))
        return false;
    theirs->op = op_from_wire(theirs->op);
    if (theirs->op > TRIAL_OP_COUNT || theirs->outcome.verdict >= VERDICT_COUNT ||
        (theirs->op < TRIAL_OP_COUNT && !(batch & TRIAL_BIT(theirs->op))))
        return FAIL(false, "the peer reports on a trial that was not made");
    char *detail = theirs->outcome.detail;
    detail[sizeof theirs->outcome.detail - 1] = '\0';
    text_printable(detail, sizeof theirs->outcome.detail, detail);
    return true;
}

/* Picks the result that explains why the batch stopped. Both ends pick the same one. */
static struct worker_result deciding_result(const struct worker_result *initiator,
                                            const struct worker_result *target)
{
    const uint32_t first = initiator->outcome.verdict, second = target->outcome.verdict;

    if (first != VERDICT_OK && second != VERDICT_OK && initiator->op != target->op)
        return initiator->op < target->op ? *initiator : *target;
    if (first != VERDICT_OK || second != VERDICT_OK)
        return first >= second ? *initiator : *target;
    if (initiator->op == TRIAL_OP_COUNT && target->op == TRIAL_OP_COUNT)
        return *initiator;
    return (struct worker_result){
        .op = MIN(initiator->op, target->op),
        .outcome = {.verdict = VERDICT_CRASHED, .detail = "the provider ends the process"},
    };
}

/* Runs the batch until an operation fails, and takes those with an outcome out of `ops`. */
static bool run_batch(struct trial_worker *worker, uint32_t *ops, struct trial_outcome *outcomes)
{
    const uint32_t batch = batch_of(*ops);
    struct worker_shared *shared = worker->shared;
    struct worker_result theirs;

    *shared = (struct worker_shared){.result = {.op = first_of(batch), .in_setup = true}};
    worker_begin_call(worker, "fork");
    const pid_t pid = sandbox_fork();
    if (pid == 0)
        run_worker(worker, batch);
    if (pid < 0)
        return false;
    set_verdict_from_status(worker, sandbox_wait(pid, &shared->deadline));
    if (!exchange_results(worker, batch, &theirs))
        return false;

    const struct worker_result end = worker->initiator ? deciding_result(&shared->result, &theirs)
                                                       : deciding_result(&theirs, &shared->result);
    for (enum trial_op op = 0; op < TRIAL_OP_COUNT; op++) {
        if (!(batch & TRIAL_BIT(op)) || (op > end.op && !end.in_setup))
            continue;
        outcomes[op] = op < end.op ? shared->passed[op] : end.outcome;
        *ops &= ~TRIAL_BIT(op);
    }
    return true;
}

/* The trials of waiting use a send. If sending is broken, they would only repeat its failure. */
static uint32_t skip_waits_without_send(uint32_t ops, const struct trial_outcome *send,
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

bool trial_run(const struct trial_setup *setup, int oob, bool initiator,
               const struct trial_subject *subject, uint32_t ops, struct trial_outcome *outcomes)
{
    struct trial_worker worker = {
        .setup = setup,
        .subject = subject,
        .shared = sandbox_share(sizeof *worker.shared),
        .oob = oob,
        .initiator = initiator,
    };
    bool going = worker.shared != NULL;

    memset(outcomes, 0, TRIAL_OP_COUNT * sizeof *outcomes);
    while (going && ops) {
        going = run_batch(&worker, &ops, outcomes);
        ops = skip_waits_without_send(ops, &outcomes[TRIAL_SEND], outcomes);
    }
    if (worker.shared)
        munmap(worker.shared, sizeof *worker.shared);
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
