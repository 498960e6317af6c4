/* Flow control between the initiator and the targets. The parent's deadline ends any long wait. */
#include "measure/bench/sync.h"

#include <poll.h>
#include <unistd.h>

#include "measure/bench/payload.h"
#include "measure/bench/protocol.h"

enum {
    SLEEP_US = 50,
    SLEEPS_PER_PROGRESS = 50,
};

static bool has_remote_host(const struct bench_run *run)
{
    return run->oob >= 0;
}

static void send_msg(const struct bench_run *run, enum bench_msg_kind kind, const uint64_t *values,
                     const char *text)
{
    if (has_remote_host(run) && !bench_msg_send(run->oob, kind, values, text))
        run_fail(run, "lost the other host: %m");
}

/* Fails the run on any other kind of message. The result is valid until the next call. */
static const struct bench_msg *expect_msg(const struct bench_run *run, enum bench_msg_kind kind)
{
    static struct bench_msg msg;

    bench_msg_receive(run->oob, &msg);
    if (msg.kind != kind)
        run_fail(run, "the other host failed: %s",
                 msg.kind == BENCH_MSG_FAILED ? msg.text : "it sent an unexpected message");
    return &msg;
}

void sync_publish_info(const struct bench_run *run, size_t flow)
{
    run->shared->targets[run->target].listening = flow + 1;
    send_msg(run, BENCH_MSG_INFO, NULL, run_info(run, run->target, flow));
}

void sync_ack(const struct bench_run *run, uint64_t received)
{
    struct target_progress *progress = &run->shared->targets[run->target];
    const uint64_t total = run->shared->total;

    progress->received = received;
    /* An acknowledgement costs a system call at each end, so mid-run there are two per window. */
    if (has_remote_host(run) && (received <= payload_warm_up(run) || total != 0 ||
                                 received % howmany(sync_window(run), 2) == 0))
        send_msg(run, BENCH_MSG_ACK, (uint64_t[]){received, total, progress->cpu_ns}, NULL);
}

bool sync_all_sent(const struct bench_run *run)
{
    if (has_remote_host(run) && poll(&(struct pollfd){run->oob, POLLIN, 0}, 1, 0) > 0)
        run->shared->sent = expect_msg(run, BENCH_MSG_SENT) != NULL;
    return run->shared->sent;
}

void sync_report_pass(const struct bench_run *run)
{
    run->shared->targets[run->target].finished = true;
    send_msg(run, BENCH_MSG_PASSED, NULL, NULL);
}

const char *sync_await_info(const struct bench_run *run, size_t target, size_t flow)
{
    if (has_remote_host(run))
        return expect_msg(run, BENCH_MSG_INFO)->text;
    while (run->shared->targets[target].listening <= flow)
        usleep(1000);
    return run_info(run, target, flow);
}

/* The hosts share no clock, so a message's arrival time is taken to be that of its ACK. */
static void receive_ack(const struct bench_run *run, struct target_progress *progress)
{
    const struct bench_msg *msg = expect_msg(run, BENCH_MSG_ACK);
    const uint64_t total = msg->values[1];

    progress->arrived_at = clock_now_ns();
    if (total != 0 && (total <= payload_warm_up(run) ||
                       (run->test->metric == BENCH_LATENCY && total > MAX_TIMINGS)))
        run_fail(run, "the other host named an impossible number of messages");
    progress->received = msg->values[0];
    run->shared->total = total;
    progress->cpu_ns = msg->values[2];
}

/*
 * The library's progress calls stop waiting for a target that lags behind the others, so transfers
 * to it may still be queued. A long wait therefore makes progress now and then. A normal wait ends
 * before the first such call.
 */
static void wait_briefly(const struct bench_run *run, const struct mxl_handles *handles,
                         unsigned sleeps)
{
    usleep(SLEEP_US);
    for (size_t i = 0; sleeps % SLEEPS_PER_PROGRESS == 0 && i < run->settings->flows; i++)
        mxlFabricsInitiatorMakeProgressNonBlocking(handles->flows[i].initiator);
}

uint64_t sync_await_acks(const struct bench_run *run, const struct mxl_handles *handles,
                         uint64_t count)
{
    uint64_t latest = 0;

    for (size_t i = 0; i < run->settings->targets; i++) {
        struct target_progress *progress = &run->shared->targets[i];

        for (unsigned sleeps = 1; progress->received < count; sleeps++)
            if (has_remote_host(run))
                receive_ack(run, progress);
            else
                wait_briefly(run, handles, sleeps);
        latest = MAX(latest, progress->arrived_at);
    }
    return latest;
}

void sync_await_pass(const struct bench_run *run)
{
    run->shared->sent = true;
    send_msg(run, BENCH_MSG_SENT, NULL, NULL);
    if (has_remote_host(run))
        run->shared->targets[0].finished = expect_msg(run, BENCH_MSG_PASSED) != NULL;
    for (size_t i = 0; i < run->settings->targets; i++)
        while (!run->shared->targets[i].finished)
            usleep(1000);
}
