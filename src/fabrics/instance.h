/* An instance remembers its targets and initiators, so that it can destroy those that are left. */
#ifndef WEFT_FABRICS_INSTANCE_H
#define WEFT_FABRICS_INSTANCE_H

#include <mxl/fabrics.h>
#include <sys/queue.h>

/* The first member of a target and of an initiator. */
struct member {
    LIST_ENTRY(member) siblings;
    void (*close)(struct member *member); /* undoes its set-up */
};

/* Allocates `size` zeroed bytes that start with a member. */
mxlStatus instance_create(mxlFabricsInstance instance, size_t size, void (*close)(struct member *),
                          struct member **member);
mxlStatus instance_destroy(mxlFabricsInstance instance, struct member *member);

#endif
