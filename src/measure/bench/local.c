/* The child of a local case: open, commit and read, over and over, in one thread. */
#include "measure/bench/payload.h"

/* Reading the clock would otherwise be much of a turn. */
enum {
    TURNS_A_LOOK = 1000
};

static void take_turn(const struct run *run, const struct side_flow *flow, uint64_t message)
{
    mxlGrainInfo grain;
    uint8_t *payload;

    payload_produce(run, flow->writer, message);
    if (run->test->media == BENCH_AUDIO) {
        payload_check_samples(run, flow->reader, message);
        return;
    }
    MUST(run, mxlFlowReaderGetGrainNonBlocking, flow->reader, payload_index(run, message), &grain,
         &payload);
    payload_check_grain(run, payload, message);
}

void run_local(const struct run *run)
{
    struct board *board = run->board;
    struct side side;
    uint64_t message = 0;

    side_open(&side, run);
    while (message < payload_warm_up(run))
        take_turn(run, side.flows, message++);

    const uint64_t cpu_before = cpu_ns();
    board->began = clock_now_ns();
    do {
        for (int i = 0; i < TURNS_A_LOOK; i++)
            take_turn(run, side.flows, message++);
        board->ended = clock_now_ns();
    } while (board->ended - board->began < run->settings->duration_ns);
    board->cpu_ns = cpu_ns() - cpu_before;
    board->total = message;
    side_close(&side, run);
}
