/* What every step of a child does: say where it is, make progress, keep step, and give up. */
#include "diagnose/trial/side.h"

#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "diagnose/trial/channel.h"

enum {
    CALL_PATIENCE = 5
};

void side_stage(struct side *side, const char *call)
{
    struct record *record = side->record;

    snprintf(record->stage, sizeof record->stage, "%.*s", (int)strcspn(call, "("), call);
    side->stage_began_ns = clock_now_ns();
    record->deadline = side->stage_began_ns + CALL_PATIENCE * side->setup->patience_ns;
}

/* shm removes its files when the endpoint closes. The rest goes with the process. */
_Noreturn void side_end(struct side *side)
{
    struct fid *const fids[] = {(struct fid *)side->read_only_mr, (struct fid *)side->mr,
                                (struct fid *)side->ep};

    side_stage(side, "fi_close");
    for (size_t i = 0; i < COUNT_OF(fids); i++)
        if (fids[i])
            fi_close(fids[i]);
    _exit(0);
}

_Noreturn void side_fail(struct side *side, enum trial_verdict verdict, const char *format, ...)
{
    struct trial_outcome *outcome = &side->record->ending.outcome;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(outcome->detail, sizeof outcome->detail, format, arguments);
    va_end(arguments);
    outcome->verdict = verdict;
    side_end(side);
}

void side_check(struct side *side, ssize_t status)
{
    const bool missing =
        status == -FI_ENOSYS || status == -FI_EBADFLAGS || status == -FI_EOPNOTSUPP;

    if (status < 0)
        side_fail(side, missing ? VERDICT_UNIMPLEMENTED : VERDICT_ERROR, "%s: %s (%zd)",
                  side->record->stage, side->setup->strerror((int)-status), status);
}

void side_notice_peer(struct side *side)
{
    const enum frame_kind next = channel_peek(side->channel);

    if (next != FRAME_NONE && next != FRAME_STEP)
        side_end(side);
}

void side_account(struct side *side, ssize_t count)
{
    struct fi_cq_err_entry error = {0};

    if (count == -FI_EAVAIL && fi_cq_readerr(side->cq, &error, 0) == 1) {
        /* A peer that gives up breaks the connection. Its reason is the one to report. */
        usleep(20000);
        side_notice_peer(side);
        side_fail(side, VERDICT_ERROR, "the %s's completion is an error: %s (%d)",
                  side->initiator ? "initiator" : "target", side->setup->strerror(abs(error.err)),
                  -abs(error.err));
    }
    if (count == 1)
        side->completions++;
    else if (count != -FI_EAGAIN && count != -FI_EINTR && count != -FI_ETIMEDOUT)
        side_check(side, count);
}

void side_progress(struct side *side)
{
    side_notice_peer(side);
    if (side->ep)
        side_account(side, fi_cq_read(side->cq, &side->completion, 1));
    /* A transfer that takes this long is not coming, or needs the core more than we do. */
    if (clock_now_ns() - side->stage_began_ns > 50 * NS_PER_MS)
        usleep(200);
    else
        sched_yield();
}

void side_meet(struct side *side, void *body, size_t size)
{
    side_stage(side, "fi_cq_read");
    /* If the peer is stuck, its own supervisor should be the one to say so. */
    side->record->deadline += CALL_PATIENCE * side->setup->patience_ns;
    if (!channel_send(side->channel, FRAME_STEP, body, size))
        side_end(side);
    while (channel_peek(side->channel) != FRAME_STEP)
        side_progress(side);
    if (!channel_receive(side->channel, FRAME_STEP, body, size, 0))
        side_end(side);
}
