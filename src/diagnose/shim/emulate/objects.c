/* The operations on the shim's objects that all the other files of the emulation use. */
#include "diagnose/shim/emulate/objects.h"

#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/log.h"
#include "diagnose/shim/emulate/fifo.h"
#include "diagnose/shim/real.h"

int domain_refuse(const struct shim_domain *domain, const char *reason)
{
    weft_log(WEFT_LOG_ERROR,
             "%s lacks writes with remote data, and they cannot be emulated with %s. "
             "WEFT_SHIM_WRITEDATA=off leaves the provider as it is",
             domain->info->fabric_attr->prov_name, reason);
    return -FI_ENOSYS;
}

int fabric_try_wait(struct fid_fabric *fabric, struct fid *fid)
{
    return INSIDE(STATE_OF(struct shim_fabric, fabric)->ops.real->trywait(fabric, &fid, 1));
}

int compare_addresses(const void *a, const void *b)
{
    const fi_addr_t first = *(const fi_addr_t *)a, second = *(const fi_addr_t *)b;

    return (first > second) - (first < second);
}

void queue_wake(struct shim_cq *queue)
{
    if (queue->armed)
        eventfd_write(queue->wake_fd, 1);
    queue->armed = false;
}

void queue_push(struct shim_cq *queue, struct shim_completion completion)
{
    if (completion.failure)
        completion.failure->entry = completion.entry;
    if (queue->is_own) {
        free(completion.failure);
    } else if (!fifo_push(&queue->ready, completion)) {
        free(completion.failure);
        queue->broken = -FI_EOVERRUN;
    }
    queue->tick_ns = 0;
    queue_wake(queue);
}

void endpoint_free(struct shim_endpoint *endpoint)
{
    REAL(fi_freeinfo, NULL)(endpoint->info);
    free(endpoint->notice_receives);
    free(endpoint);
}
