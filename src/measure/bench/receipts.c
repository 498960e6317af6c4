/* Keeps the initiator and the targets in step. The parent's deadline bounds each wait. */
#include "measure/bench/receipts.h"

#include <poll.h>
#include <unistd.h>

#include "measure/bench/note.h"
#include "measure/bench/payload.h"

enum {
    NAP_US = 50,
    NAPS_A_PROGRESS = 50,
};

static bool has_line(const struct run *run)
{
    return run->line >= 0;
}

static void tell(const struct run *run, enum note_kind kind, const uint64_t *values,
                 const char *text)
{
    if (has_line(run) && !note_send(run->line, kind, values, text))
        run_fail(run, "lost the other host: %m");
}

/* The note lasts until the next call. */
static const struct note *hear(const struct run *run, enum note_kind kind)
{
    static struct note note;

    note_receive(run->line, &note);
    if (note.kind != kind)
        run_fail(run, "the other host failed: %s",
                 note.kind == NOTE_FAILED ? note.text : "it spoke out of turn");
    return &note;
}

void receipts_offer(const struct run *run, size_t flow)
{
    run->board->posts[run->target].listening = flow + 1;
    tell(run, NOTE_INFO, NULL, run_info(run, run->target, flow));
}

void receipts_give(const struct run *run, uint64_t received)
{
    struct post *post = &run->board->posts[run->target];
    const uint64_t total = run->board->total;

    post->received = received;
    /* Each costs a system call at both ends, so in full flow two a window must do. */
    if (has_line(run) && (received <= payload_warm_up(run) || total != 0 ||
                          received % howmany(receipts_window(run), 2) == 0))
        tell(run, NOTE_RECEIPT, (uint64_t[]){received, total, post->cpu_ns}, NULL);
}

bool receipts_all_sent(const struct run *run)
{
    if (has_line(run) && poll(&(struct pollfd){run->line, POLLIN, 0}, 1, 0) > 0)
        run->board->sent = hear(run, NOTE_SENT) != NULL;
    return run->board->sent;
}

void receipts_pass(const struct run *run)
{
    run->board->posts[run->target].finished = true;
    tell(run, NOTE_PASSED, NULL, NULL);
}

const char *receipts_await_info(const struct run *run, size_t target, size_t flow)
{
    if (has_line(run))
        return hear(run, NOTE_INFO)->text;
    while (run->board->posts[target].listening <= flow)
        usleep(1000);
    return run_info(run, target, flow);
}

/* With no clock in common, all that is known of an arrival is that it came before its receipt. */
static void take_receipt(const struct run *run, struct post *post)
{
    const struct note *note = hear(run, NOTE_RECEIPT);
    const uint64_t total = note->values[1];

    post->arrived_at = clock_now_ns();
    if (total != 0 && (total <= payload_warm_up(run) ||
                       (run->test->metric == BENCH_LATENCY && total > MAX_TIMINGS)))
        run_fail(run, "the other host named an impossible number of messages");
    post->received = note->values[0];
    run->board->total = total;
    post->cpu_ns = note->values[2];
}

/*
 * Progress calls stop waiting for a target that lags behind others, so some of its work may still
 * be queued. A usual wait is over before the first such call here, and costs none.
 */
static void nap(const struct run *run, const struct side *side, unsigned naps)
{
    usleep(NAP_US);
    for (size_t i = 0; naps % NAPS_A_PROGRESS == 0 && i < run->settings->flows; i++)
        mxlFabricsInitiatorMakeProgressNonBlocking(side->flows[i].initiator);
}

uint64_t receipts_await(const struct run *run, const struct side *side, uint64_t count)
{
    uint64_t latest = 0;

    for (size_t i = 0; i < run->settings->targets; i++) {
        struct post *post = &run->board->posts[i];

        for (unsigned naps = 1; post->received < count; naps++)
            if (has_line(run))
                take_receipt(run, post);
            else
                nap(run, side, naps);
        latest = MAX(latest, post->arrived_at);
    }
    return latest;
}

void receipts_await_pass(const struct run *run)
{
    run->board->sent = true;
    tell(run, NOTE_SENT, NULL, NULL);
    if (has_line(run))
        run->board->posts[0].finished = hear(run, NOTE_PASSED) != NULL;
    for (size_t i = 0; i < run->settings->targets; i++)
        while (!run->board->posts[i].finished)
            usleep(1000);
}
