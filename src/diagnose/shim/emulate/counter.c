/* Makes progress for a program that watches counters instead of queues. */
#include <stdlib.h>

#include "base/clock.h"
#include "diagnose/shim/emulate/objects.h"

struct shim_counter {
    TABLE(struct fi_ops) fid_ops;
    TABLE(struct fi_ops_cntr) ops;
    struct shim_domain *domain;
};

static void progress(const struct shim_counter *counter)
{
    pthread_mutex_lock(&counter->domain->lock);
    progress_domain(counter->domain);
    pthread_mutex_unlock(&counter->domain->lock);
}

/* Progress comes last, so that a write which has been counted has also been announced. */
static uint64_t counter_read(struct fid_cntr *cntr)
{
    const struct shim_counter *counter = STATE_OF(struct shim_counter, cntr);
    const uint64_t value = counter->ops.real->read(cntr);

    progress(counter);
    return value;
}

static int counter_wait(struct fid_cntr *cntr, uint64_t threshold, int timeout_ms)
{
    const struct shim_counter *counter = STATE_OF(struct shim_counter, cntr);
    const uint64_t deadline =
        timeout_ms < 0 ? CLOCK_NEVER : clock_deadline((uint64_t)timeout_ms * NS_PER_MS);
    const uint64_t errors = counter->ops.real->readerr(cntr);
    int status;

    do {
        status = counter->ops.real->wait(cntr, threshold, timeout_ms == 0 ? 0 : 1);
        progress(counter);
        if (status == -FI_ETIMEDOUT && counter->ops.real->readerr(cntr) != errors)
            status = -FI_EAVAIL;
    } while (status == -FI_ETIMEDOUT && clock_now_ns() < deadline);
    return status;
}

static int counter_close(struct fid *fid)
{
    struct shim_counter *counter = STATE_OF(struct shim_counter, fid);
    const int status = counter->fid_ops.real->close(fid);

    if (status == 0)
        free(counter);
    return status;
}

static int counter_control(struct fid *fid, int command, void *argument)
{
    const struct shim_counter *counter = STATE_OF(struct shim_counter, fid);

    if (command == FI_GETWAIT)
        return domain_refuse(counter->domain, "a counter's wait object; fi_cntr_wait works");
    return counter->fid_ops.real->control(fid, command, argument);
}

int counter_open(struct fid_domain *fid, struct fi_cntr_attr *attr, struct fid_cntr **cntr,
                 void *context)
{
    struct shim_domain *domain = STATE_OF(struct shim_domain, fid);

    if (attr && attr->wait_obj == FI_WAIT_SET)
        return domain_refuse(domain, "a wait set");
    struct shim_counter *counter = calloc(1, sizeof *counter);
    const int status = counter ? domain->ops.real->cntr_open(fid, attr, cntr, context) : -FI_ENOMEM;
    if (status != 0) {
        free(counter);
        return status;
    }
    counter->domain = domain;
    TABLE_TAKE(counter->fid_ops, (*cntr)->fid.ops);
    TABLE_TAKE(counter->ops, (*cntr)->ops);
    counter->fid_ops.ours.close = counter_close;
    counter->fid_ops.ours.control = counter_control;
    counter->ops.ours.read = counter_read;
    counter->ops.ours.wait = counter_wait;
    return 0;
}
