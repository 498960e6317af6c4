/* Event queues. With connectionless endpoints they hold only errors that no completion can carry.
 */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "standin/standin.h"

void events_raise(struct endpoint *endpoint, int error)
{
    if (endpoint->events) {
        endpoint->events->error = error;
        return;
    }
    fprintf(stderr, "stand-in: an endpoint has no event queue for the error '%s'\n",
            fi_strerror(error));
    abort();
}

static ssize_t events_read(struct fid_eq *fid, uint32_t *event, void *entry, size_t size,
                           uint64_t flags)
{
    return ((struct events *)fid)->error ? -FI_EAVAIL : -FI_EAGAIN;
}

/* As on efa, the entry names no endpoint. */
static ssize_t events_readerr(struct fid_eq *fid, struct fi_eq_err_entry *entry, uint64_t flags)
{
    *entry = (struct fi_eq_err_entry){.err = atomic_exchange(&((struct events *)fid)->error, 0)};
    return entry->err ? (ssize_t)sizeof *entry : -FI_EAGAIN;
}

static int events_close(struct fid *fid)
{
    if (((struct events *)fid)->users > 0)
        return -FI_EBUSY;
    free(fid);
    return 0;
}

static struct fi_ops events_fid_ops = {
    sizeof events_fid_ops, events_close,  NOT_SUPPORTED, NOT_SUPPORTED,
    NOT_SUPPORTED,         NOT_SUPPORTED, NOT_SUPPORTED,
};

static struct fi_ops_eq events_ops = {
    sizeof events_ops, events_read, events_readerr, NOT_SUPPORTED, NOT_SUPPORTED, NOT_SUPPORTED,
};

int events_open(struct fid_fabric *fid, struct fi_eq_attr *attr, struct fid_eq **out, void *context)
{
    struct events *events = malloc(sizeof *events);

    *events = (struct events){.fid = {{FI_CLASS_EQ, context, &events_fid_ops}, &events_ops}};
    *out = &events->fid;
    return 0;
}
