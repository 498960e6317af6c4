/* Serves shared queues, and sleeps without limit in between, so that a lost wake-up shows. */
#include "fabrics/queues.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

static void *serve(void *argument)
{
    struct queues *queues = argument;
    struct pollfd watched[] = {{queues->stop, POLLIN, 0}, {-1, POLLIN, 0}};
    int timeout_ms;

    while (!watched[0].revents &&
           weft_queues_serve(queues->fabrics, &watched[1].fd, &timeout_ms) == MXL_STATUS_OK)
        poll(watched, 2, timeout_ms);
    return NULL;
}

mxlStatus queues_start(struct queues *queues, mxlFabricsInstance fabrics)
{
    const mxlStatus status = weft_queues_share(fabrics);
    if (status != MXL_STATUS_OK)
        return status;

    *queues = (struct queues){.fabrics = fabrics, .stop = eventfd(0, EFD_CLOEXEC)};
    return pthread_create(&queues->thread, NULL, serve, queues) == 0 ? status : MXL_ERR_INTERNAL;
}

void queues_stop(struct queues *queues)
{
    if (!queues->fabrics)
        return;
    eventfd_write(queues->stop, 1);
    pthread_join(queues->thread, NULL);
    close(queues->stop);
    queues->fabrics = NULL;
}
