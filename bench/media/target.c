/* The child that receives, commits and checks. */
#include <inttypes.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "payload.h"

struct arrival {
    uint64_t index;
    size_t samples;
};

static void write_target_info(const struct run *run, mxlFabricsTargetInfo info)
{
    size_t size = 0;

    MUST(run, mxlFabricsTargetInfoToString, info, NULL, &size);
    char *text = calloc(size + 1, 1);
    if (!text)
        fail(run, "out of memory");
    MUST(run, mxlFabricsTargetInfoToString, info, text, &size);
    if (dprintf(run->info_pipe[1], "%s", text) < 0)
        fail(run, "cannot pass the target info on");
    free(text);
    close(run->info_pipe[1]);
}

static mxlStatus read_once(const struct run *run, mxlFabricsTarget target, bool poll,
                           struct arrival *got)
{
    if (run->test->media == AUDIO)
        return poll ? mxlFabricsTargetReadSamplesNonBlocking(target, &got->index, &got->samples)
                    : mxlFabricsTargetReadSamples(target, WAIT_MS, &got->index, &got->samples);
    return poll ? mxlFabricsTargetReadGrainNonBlocking(target, &got->index)
                : mxlFabricsTargetReadGrain(target, WAIT_MS, &got->index);
}

static struct arrival receive(const struct run *run, mxlFabricsTarget target, uint64_t message)
{
    const uint64_t warm_up = payload_warm_up(run);
    struct arrival got = {0};
    mxlStatus status;

    do
        status = read_once(run, target, run->settings->poll, &got);
    while (try_again(status));
    if (run->test->metric == LATENCY && message >= warm_up)
        run->board->latency_ns[message - warm_up] = clock_now_ns() - run->board->sent_at;

    require(run, status, "the target's read");
    if (got.index != payload_index(run, message))
        fail(run, "got index %" PRIu64 ", not %" PRIu64, got.index, payload_index(run, message));
    return got;
}

static void consume_samples(const struct run *run, const struct side *side, uint64_t message,
                            struct arrival got)
{
    mxlMutableWrappedMultiBufferSlice window;

    if (got.samples != AUDIO_BLOCK)
        fail(run, "got %zu samples, not %d", got.samples, AUDIO_BLOCK);
    MUST(run, mxlFlowWriterOpenSamples, side->writer, got.index, got.samples, &window);
    MUST(run, mxlFlowWriterCommitSamples, side->writer);
    payload_check_samples(run, side->reader, message);
}

/* Returns the grain's payload. */
static uint8_t *consume_slices(const struct run *run, const struct side *side, uint64_t message,
                               struct arrival got)
{
    mxlGrainInfo landed, opened;
    uint8_t *payload;

    MUST(run, mxlFlowWriterGetGrainInfo, side->writer, got.index, &landed);
    if (landed.flags != 0 ||
        landed.validSlices != payload_end_slice(run, message, landed.totalSlices))
        fail(run, "message %" PRIu64 " left %u valid slices and flags %" PRIu32, message,
             landed.validSlices, landed.flags);
    MUST(run, mxlFlowWriterOpenGrain, side->writer, got.index, &opened, &payload);
    payload_check_grain(run, payload, message);
    if (payload_uses_stamps(run) && message < payload_warm_up(run))
        memset(payload, 0, run->test->bytes);
    MUST(run, mxlFlowWriterCommitGrain, side->writer, &landed);
    return payload;
}

static void receive_all(const struct run *run, const struct side *side, mxlFabricsTarget target)
{
    const uint64_t warm_up = payload_warm_up(run);
    struct board *board = run->board;
    const uint8_t *slots[RING] = {0};
    uint64_t cpu_before = 0;

    for (uint64_t message = 0; board->total == 0 || message < board->total; message++) {
        const struct arrival got = receive(run, target, message);

        if (run->test->media == AUDIO)
            consume_samples(run, side, message, got);
        else
            slots[message % RING] = consume_slices(run, side, message, got);
        if (message + 1 == warm_up)
            cpu_before = cpu_ns();
        board->received = message + 1;
    }
    board->ended = clock_now_ns();
    board->cpu_ns[TARGET] = cpu_ns() - cpu_before;

    if (payload_uses_stamps(run))
        for (uint64_t slot = 0; slot < MIN(RING, board->total - warm_up); slot++)
            payload_check_body(run, slots[slot], slot);
}

static int note_libfabric(struct dl_phdr_info *library, size_t size, void *board)
{
    (void)size;
    return strstr(library->dlpi_name, "/libfabric.so") &&
           realpath(library->dlpi_name, ((struct board *)board)->libfabric);
}

void run_target(const struct run *run)
{
    mxlFabricsTarget target;
    mxlFabricsTargetInfo info;
    struct side side;

    close(run->info_pipe[0]);
    side_open(&side, run, TARGET);
    const mxlFabricsTargetConfig config = {MXL_FABRICS_API_VERSION, side.interface, side.writer};
    MUST(run, mxlFabricsCreateTarget, side.fabrics, &target);
    MUST(run, mxlFabricsTargetSetup, target, &config, NULL, &info);
    write_target_info(run, info);

    receive_all(run, &side, target);
    dl_iterate_phdr(note_libfabric, run->board);

    /* The initiator's last completion may still depend on progress here. */
    for (struct arrival got; !run->board->finished[INITIATOR]; usleep(100))
        if (read_once(run, target, true, &got) == MXL_STATUS_OK)
            fail(run, "a message came that was never sent");
    run->board->finished[TARGET] = true;
    MUST(run, mxlFabricsDestroyTarget, side.fabrics, target);
    MUST(run, mxlFabricsFreeTargetInfo, info);
    side_close(&side, run);
}
