#include "replicate/queues.h"

#include "base/util.h"

static bool step(struct task *task, struct step_result *outcome)
{
    const struct queues *queues = CONTAINER_OF(task, struct queues, task);

    outcome->status = (weft_link_status){0};
    return weft_queues_serve(queues->fabrics, &outcome->fd, &outcome->timeout_ms) == MXL_STATUS_OK;
}

bool queues_start(struct queues *queues, mxlFabricsInstance fabrics, struct workers *workers)
{
    if (task_is_running(&queues->task))
        return true;
    queues->fabrics = fabrics;
    return weft_queues_share(fabrics) == MXL_STATUS_OK &&
           task_start(&queues->task, workers, step, NULL, 0);
}
