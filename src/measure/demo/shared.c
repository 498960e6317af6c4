/* Lets the demo's processes and threads wait for each other, and stop together after a failure. */
#include "measure/demo/shared.h"

#include <poll.h>

#include "base/error.h"
#include "base/text.h"
#include "base/thread.h"
#include "playout/player.h"

struct demo_shared *demo;

void demo_fail(void)
{
    if (!atomic_exchange(&demo->failed, true))
        text_copy(demo->error, sizeof demo->error, weft_last_error());
}

bool demo_stopping(void)
{
    return demo->failed;
}

bool demo_await(const atomic_bool *flag)
{
    while (!*flag && !demo_stopping())
        poll(NULL, 0, 5);
    return !demo_stopping();
}

void demo_thread_start(struct demo_thread *thread, void *(*work)(void *), void *argument)
{
    thread->running = thread_start(&thread->thread, "weft-demo", work, argument);
    if (!thread->running)
        demo_fail();
}

void demo_thread_join(struct demo_thread *thread)
{
    if (thread->running)
        pthread_join(thread->thread, NULL);
    thread->running = false;
}

_Atomic uint64_t *demo_commit_time(size_t flow, const struct flow_info *info, uint64_t end)
{
    const uint64_t batch = info->batch_units;
    const uint64_t units = end - play_first_index(info, demo->start_ns);

    if (units % batch != 0 || units / batch >= demo->flows[flow].commit_limit)
        return NULL;
    return &demo->flows[flow].commit_times[units / batch];
}
