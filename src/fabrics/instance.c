#include "fabrics/instance.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <weft/fabrics.h>

#include "base/error.h"
#include "link/ofi/shared_cq.h"

struct mxlFabricsInstance_t {
    pthread_mutex_t lock;
    LIST_HEAD(, instance_member) members;
    struct ofi_pool *pool;
};

mxlStatus mxlFabricsCreateInstance(mxlInstance instance, const char *options,
                                   mxlFabricsInstance *fabrics)
{
    (void)options;
    if (!instance || !fabrics)
        return FAIL(MXL_ERR_INVALID_ARG, "the instance or the place for the new one is NULL");

    *fabrics = calloc(1, sizeof **fabrics);
    if (!*fabrics)
        return FAIL(MXL_ERR_INTERNAL, "out of memory");
    pthread_mutex_init(&(*fabrics)->lock, NULL);
    return MXL_STATUS_OK;
}

void member_undo(struct instance_member *member)
{
    if (member->is_set_up)
        member->close(member);
    member->is_set_up = false;
    memset(member + 1, 0, member->size - sizeof *member);
}

mxlStatus mxlFabricsDestroyInstance(mxlFabricsInstance fabrics)
{
    if (!fabrics)
        return FAIL(MXL_ERR_INVALID_ARG, "the instance is NULL");

    for (struct instance_member *member = LIST_FIRST(&fabrics->members), *next; member;
         member = next) {
        next = LIST_NEXT(member, siblings);
        member_undo(member);
        free(member);
    }
    ofi_pool_close(fabrics->pool);
    pthread_mutex_destroy(&fabrics->lock);
    free(fabrics);
    return MXL_STATUS_OK;
}

mxlStatus member_create(mxlFabricsInstance instance, size_t size, void (*close)(void *whole),
                        struct instance_member **member)
{
    if (!instance)
        return FAIL(MXL_ERR_INVALID_ARG, "the instance is NULL");

    *member = calloc(1, size);
    if (!*member)
        return FAIL(MXL_ERR_INTERNAL, "out of memory");
    **member = (struct instance_member){.instance = instance, .size = size, .close = close};
    pthread_mutex_lock(&instance->lock);
    LIST_INSERT_HEAD(&instance->members, *member, siblings);
    pthread_mutex_unlock(&instance->lock);
    return MXL_STATUS_OK;
}

mxlStatus member_destroy(mxlFabricsInstance instance, struct instance_member *member)
{
    struct instance_member *found;

    if (!instance || !member)
        return FAIL(MXL_ERR_INVALID_ARG, "the instance or what is to be destroyed is NULL");

    pthread_mutex_lock(&instance->lock);
    LIST_FOREACH (found, &instance->members, siblings)
        if (found == member)
            break;
    if (found)
        LIST_REMOVE(found, siblings);
    pthread_mutex_unlock(&instance->lock);

    if (!found)
        return FAIL(MXL_ERR_INVALID_ARG, "that target or initiator is not of this instance");
    member_undo(found);
    free(found);
    return MXL_STATUS_OK;
}

struct ofi_pool *instance_pool(mxlFabricsInstance instance)
{
    pthread_mutex_lock(&instance->lock);
    struct ofi_pool *pool = instance->pool;
    pthread_mutex_unlock(&instance->lock);
    return pool;
}

mxlStatus weft_queues_share(mxlFabricsInstance fabrics)
{
    if (!fabrics)
        return FAIL(MXL_ERR_INVALID_ARG, "the instance is NULL");

    pthread_mutex_lock(&fabrics->lock);
    if (!fabrics->pool)
        fabrics->pool = ofi_pool_open();
    const mxlStatus status = fabrics->pool ? MXL_STATUS_OK : MXL_ERR_INTERNAL;
    pthread_mutex_unlock(&fabrics->lock);
    return status;
}

mxlStatus weft_queues_serve(mxlFabricsInstance fabrics, int *fd, int *timeout_ms)
{
    if (!fabrics || !fd || !timeout_ms)
        return FAIL(MXL_ERR_INVALID_ARG, "the instance or a place for a result is NULL");
    struct ofi_pool *pool = instance_pool(fabrics);
    if (!pool)
        return FAIL(MXL_ERR_INVALID_STATE, "the instance does not share its queues");

    *timeout_ms = ofi_pool_serve(pool, fd);
    return MXL_STATUS_OK;
}
