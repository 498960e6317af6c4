#include "diagnose/trial/worker.h"

#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "diagnose/trial/message.h"

enum {
    TIMEOUTS_PER_CALL = 5
};

void worker_begin_call(struct trial_worker *worker, const char *call)
{
    struct worker_shared *shared = worker->shared;

    snprintf(shared->call, sizeof shared->call, "%.*s", (int)strcspn(call, "("), call);
    worker->call_began_ns = clock_now_ns();
    shared->deadline = worker->call_began_ns + TIMEOUTS_PER_CALL * worker->setup->timeout_ns;
}

/* Closes the endpoint, so that the shm provider removes its files. Exiting frees the rest. */
_Noreturn void worker_exit(struct trial_worker *worker)
{
    struct fid *const fids[] = {(struct fid *)worker->read_only_mr, (struct fid *)worker->mr,
                                (struct fid *)worker->ep};

    worker_begin_call(worker, "fi_close");
    for (size_t i = 0; i < COUNT_OF(fids); i++)
        if (fids[i])
            fi_close(fids[i]);
    _exit(0);
}

_Noreturn void worker_fail(struct trial_worker *worker, enum trial_verdict verdict,
                           const char *format, ...)
{
    struct trial_outcome *outcome = &worker->shared->result.outcome;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(outcome->detail, sizeof outcome->detail, format, arguments);
    va_end(arguments);
    outcome->verdict = verdict;
    worker_exit(worker);
}

void worker_check(struct trial_worker *worker, ssize_t status)
{
    const bool missing =
        status == -FI_ENOSYS || status == -FI_EBADFLAGS || status == -FI_EOPNOTSUPP;

    if (status < 0)
        worker_fail(worker, missing ? VERDICT_UNIMPLEMENTED : VERDICT_ERROR, "%s: %s (%zd)",
                    worker->shared->call, worker->setup->strerror((int)-status), status);
}

void worker_check_peer(struct trial_worker *worker)
{
    const enum trial_message next = trial_message_peek(worker->oob);

    if (next != TRIAL_MESSAGE_NONE && next != TRIAL_MESSAGE_STEP)
        worker_exit(worker);
}

void worker_check_cq(struct trial_worker *worker, ssize_t count)
{
    struct fi_cq_err_entry error = {0};
    struct fi_eq_err_entry event = {0};

    if (worker->errors && fi_eq_readerr(worker->errors, &event, 0) > 0)
        worker_fail(worker, VERDICT_ERROR, "the endpoint reports an error: %s (%d)",
                    worker->setup->strerror(abs(event.err)), -abs(event.err));
    if (count == -FI_EAVAIL && fi_cq_readerr(worker->cq, &error, 0) == 1) {
        /* A peer that gives up breaks the connection. Its reason is the one to report. */
        usleep(20000);
        worker_check_peer(worker);
        worker_fail(worker, VERDICT_ERROR, "the %s's completion is an error: %s (%d)",
                    worker->initiator ? "initiator" : "target",
                    worker->setup->strerror(abs(error.err)), -abs(error.err));
    }
    if (count == 1)
        worker->completions++;
    else if (count != -FI_EAGAIN && count != -FI_EINTR && count != -FI_ETIMEDOUT)
        worker_check(worker, count);
}

void worker_progress(struct trial_worker *worker)
{
    worker_check_peer(worker);
    if (worker->ep)
        worker_check_cq(worker, fi_cq_read(worker->cq, &worker->completion, 1));
    /* After this long, the transfer has either failed or needs the core more than we do. */
    if (clock_now_ns() - worker->call_began_ns > 50 * NS_PER_MS)
        usleep(200);
    else
        sched_yield();
}

void worker_exchange(struct trial_worker *worker, void *body, size_t size)
{
    worker_begin_call(worker, "fi_cq_read");
    /* If the peer is stuck, its own supervisor should be the one to say so. */
    worker->shared->deadline += TIMEOUTS_PER_CALL * worker->setup->timeout_ns;
    if (!trial_message_send(worker->oob, TRIAL_MESSAGE_STEP, body, size))
        worker_exit(worker);
    while (trial_message_peek(worker->oob) != TRIAL_MESSAGE_STEP)
        worker_progress(worker);
    if (!trial_message_receive(worker->oob, TRIAL_MESSAGE_STEP, body, size, 0))
        worker_exit(worker);
}
