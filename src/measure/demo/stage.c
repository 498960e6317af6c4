/* How the demo's processes and threads wait for each other, and stop together. */
#include "measure/demo/stage.h"

#include <poll.h>

#include "base/error.h"
#include "base/text.h"
#include "base/thread.h"
#include "playout/player.h"

struct stage *stage;

void stage_fail(void)
{
    if (!atomic_exchange(&stage->failed, true))
        text_copy(stage->error, sizeof stage->error, weft_last_error());
}

bool stage_stopping(void)
{
    return stage->failed;
}

bool stage_await(const atomic_bool *flag)
{
    while (!*flag && !stage_stopping())
        poll(NULL, 0, 5);
    return !stage_stopping();
}

void worker_start(struct worker *worker, void *(*work)(void *), void *argument)
{
    worker->running = thread_start(&worker->thread, "weft-demo", work, argument);
    if (!worker->running)
        stage_fail();
}

void worker_join(struct worker *worker)
{
    if (worker->running)
        pthread_join(worker->thread, NULL);
    worker->running = false;
}

_Atomic uint64_t *stage_commit_time(size_t flow, const struct format *format, uint64_t end)
{
    const uint64_t batch = format_is_audio(format) ? format->batch : 1;
    const uint64_t units = end - play_first_index(format, stage->start_ns);

    if (units % batch != 0 || units / batch >= stage->flows[flow].commit_limit)
        return NULL;
    return &stage->flows[flow].commit_times[units / batch];
}
