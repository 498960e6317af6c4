/*
 * Destroys endpoints on threads of their own. efa and cxi wait for a dead peer as they close one,
 * and the thread that carries other links' media must not wait with them.
 */
#include <stdlib.h>

#include "base/thread.h"
#include "link/ofi/endpoint.h"

enum {
    CLOSING_MAX = 256
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t one_closed = PTHREAD_COND_INITIALIZER;
static unsigned closing;

/* libfabric frees its providers as the process exits, so no close may still be under way then. */
static void await_all(void)
{
    pthread_mutex_lock(&lock);
    while (closing > 0)
        pthread_cond_wait(&one_closed, &lock);
    pthread_mutex_unlock(&lock);
}

/* A child of fork has none of the threads. */
static void forget_all(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    one_closed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    closing = 0;
}

static void install_handlers(void)
{
    atexit(await_all);
    pthread_atfork(NULL, NULL, forget_all);
}

static void *destroy(void *endpoint)
{
    ofi_endpoint_destroy(endpoint);
    pthread_mutex_lock(&lock);
    closing--;
    pthread_cond_broadcast(&one_closed);
    pthread_mutex_unlock(&lock);
    return NULL;
}

void ofi_endpoint_destroy_apart(struct ofi_endpoint *endpoint)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_t thread;

    pthread_once(&once, install_handlers);
    pthread_mutex_lock(&lock);
    const bool has_room = ++closing <= CLOSING_MAX;
    pthread_mutex_unlock(&lock);

    if (has_room && thread_start(&thread, "weft-close", destroy, endpoint))
        pthread_detach(thread);
    else
        destroy(endpoint);
}
