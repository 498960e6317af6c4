/* Creates and destroys instances and their members. */
#include "fabrics/instance.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/error.h"

struct mxlFabricsInstance_t {
    pthread_mutex_t lock;
    LIST_HEAD(, member) members;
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

static void destroy(struct member *member)
{
    member->close(member);
    free(member);
}

mxlStatus mxlFabricsDestroyInstance(mxlFabricsInstance fabrics)
{
    if (!fabrics)
        return FAIL(MXL_ERR_INVALID_ARG, "the instance is NULL");

    for (struct member *member = LIST_FIRST(&fabrics->members), *next; member; member = next) {
        next = LIST_NEXT(member, siblings);
        destroy(member);
    }
    pthread_mutex_destroy(&fabrics->lock);
    free(fabrics);
    return MXL_STATUS_OK;
}

mxlStatus instance_create(mxlFabricsInstance instance, size_t size, void (*close)(struct member *),
                          struct member **member)
{
    if (!instance)
        return FAIL(MXL_ERR_INVALID_ARG, "the instance is NULL");

    *member = calloc(1, size);
    if (!*member)
        return FAIL(MXL_ERR_INTERNAL, "out of memory");
    (*member)->close = close;
    pthread_mutex_lock(&instance->lock);
    LIST_INSERT_HEAD(&instance->members, *member, siblings);
    pthread_mutex_unlock(&instance->lock);
    return MXL_STATUS_OK;
}

mxlStatus instance_destroy(mxlFabricsInstance instance, struct member *member)
{
    struct member *found;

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
    destroy(found);
    return MXL_STATUS_OK;
}
