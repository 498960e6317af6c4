/* Counters of an endpoint's own operations. */
#include <sched.h>
#include <stdlib.h>

#include "base/clock.h"
#include "standin/standin.h"

static uint64_t counter_read(struct fid_cntr *fid)
{
    struct counter *counter = (struct counter *)fid;

    pthread_mutex_lock(&counter->domain->lock);
    wire_progress(counter->domain);
    pthread_mutex_unlock(&counter->domain->lock);
    return counter->done;
}

static uint64_t counter_readerr(struct fid_cntr *fid)
{
    return ((struct counter *)fid)->failed;
}

static int counter_add(struct fid_cntr *fid, uint64_t value)
{
    ((struct counter *)fid)->done += value;
    return 0;
}

static int counter_adderr(struct fid_cntr *fid, uint64_t value)
{
    ((struct counter *)fid)->failed += value;
    return 0;
}

static int counter_set(struct fid_cntr *fid, uint64_t value)
{
    ((struct counter *)fid)->done = value;
    return 0;
}

static int counter_wait(struct fid_cntr *fid, uint64_t threshold, int timeout_ms)
{
    const uint64_t deadline = timeout_ms < 0 ? CLOCK_NEVER : clock_deadline(timeout_ms * NS_PER_MS);
    const uint64_t failed = counter_readerr(fid);

    while (counter_read(fid) < threshold) {
        if (counter_readerr(fid) != failed)
            return -FI_EAVAIL;
        if (clock_now_ns() >= deadline)
            return -FI_ETIMEDOUT;
        sched_yield();
    }
    return 0;
}

static int counter_close(struct fid *fid)
{
    free(fid);
    return 0;
}

static struct fi_ops counter_fid_ops = {
    sizeof counter_fid_ops, counter_close, NOT_SUPPORTED, NOT_SUPPORTED,
    NOT_SUPPORTED,          NOT_SUPPORTED, NOT_SUPPORTED,
};

static struct fi_ops_cntr counter_ops = {
    sizeof counter_ops, counter_read, counter_readerr, counter_add,
    counter_set,        counter_wait, counter_adderr,  NOT_SUPPORTED,
};

int counter_open(struct fid_domain *fid, struct fi_cntr_attr *attr, struct fid_cntr **out,
                 void *context)
{
    struct counter *counter = malloc(sizeof *counter);

    *counter = (struct counter){
        .fid = {{FI_CLASS_CNTR, context, &counter_fid_ops}, &counter_ops},
        .domain = (struct domain *)fid,
    };
    *out = &counter->fid;
    return 0;
}
