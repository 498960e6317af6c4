#include "replicate/maker.h"

#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

#include "base/scheduling.h"
#include "base/text.h"
#include "base/thread.h"
#include "flow/prompt.h"

#define EAGER_NS NS_PER_S
#define EAGER_WAIT_NS (10 * NS_PER_MS)

struct maker {
    mxlInstance domain;
    char *definition, *options;
    maker_job *job; /* or NULL, to make the flow */
    cpu_set_t cpus; /* empty for any */
    uint64_t started_at;
    pthread_t thread;
    atomic_bool is_cancelled;
    sem_t done;

    /* The outcome, which belongs to the thread until it is joined. */
    mxlStatus status;
    struct written_flow flow;
    char error[1024];
};

static void *make(void *argument)
{
    struct maker *maker = argument;
    struct scheduling scheduling = scheduling_get();

    CPU_AND(&scheduling.cpus, &scheduling.cpus, &maker->cpus);
    if (CPU_COUNT(&scheduling.cpus) > 0)
        scheduling_set(&scheduling);
    weft_prompt_cancel_on(&maker->is_cancelled);
    maker->status = maker->job ? maker->job(maker->domain, maker->flow.writer)
                               : flow_create_from_text(&maker->flow, maker->domain,
                                                       maker->definition, maker->options);
    text_copy(maker->error, sizeof maker->error, weft_last_error());
    sem_post(&maker->done);
    return NULL;
}

static void destroy(struct maker **maker)
{
    sem_destroy(&(*maker)->done);
    free((*maker)->definition);
    free((*maker)->options);
    free(*maker);
    *maker = NULL;
}

struct maker *maker_start(mxlInstance domain, const char *definition, const char *options,
                          cpu_set_t cpus)
{
    struct maker *maker = malloc(sizeof *maker);

    if (!maker)
        return FAIL(NULL, "no memory to make a flow");
    *maker = (struct maker){.domain = domain,
                            .definition = strdup(definition),
                            .options = strdup(options),
                            .cpus = cpus,
                            .started_at = clock_now_ns()};
    sem_init(&maker->done, 0, 0);
    const bool has_texts =
        (maker->definition && maker->options) || FAIL(false, "no memory to make a flow");
    if (!has_texts || !thread_start(&maker->thread, "weft-maker", make, maker))
        destroy(&maker);
    return maker;
}

struct maker *maker_start_on(const struct written_flow *flow, maker_job *job, cpu_set_t cpus)
{
    struct maker *maker = malloc(sizeof *maker);

    if (!maker)
        return FAIL(NULL, "no memory to work on a flow");
    *maker = (struct maker){.domain = flow->domain,
                            .job = job,
                            .flow = *flow,
                            .cpus = cpus,
                            .started_at = clock_now_ns()};
    sem_init(&maker->done, 0, 0);
    if (!thread_start(&maker->thread, "weft-maker", make, maker))
        destroy(&maker);
    return maker;
}

static bool is_done(struct maker *maker, struct control_loop *loop)
{
    const uint64_t now = clock_now_ns();
    const bool is_eager = now - maker->started_at < EAGER_NS;
    const struct timespec until = clock_timespec(now + (is_eager ? EAGER_WAIT_NS : 0));

    if (sem_clockwait(&maker->done, CLOCK_MONOTONIC, &until) == 0)
        return true;
    loop->run_again |= is_eager;
    return false;
}

mxlStatus maker_poll(struct maker **maker, struct control_loop *loop, struct written_flow *flow)
{
    if (!is_done(*maker, loop))
        return MXL_ERR_NOT_READY;
    pthread_join((*maker)->thread, NULL);

    const mxlStatus status = (*maker)->status;
    *flow = (*maker)->flow;
    if (status != MXL_STATUS_OK)
        weft_error_set("%s", (*maker)->error);
    destroy(maker);
    return status;
}

void maker_cancel(struct maker **maker)
{
    if (!*maker)
        return;
    (*maker)->is_cancelled = true;
    pthread_join((*maker)->thread, NULL);
    if (!(*maker)->job)
        flow_release(&(*maker)->flow);
    destroy(maker);
}
