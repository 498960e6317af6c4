/*
 * Works around two faults in how libfabric's shm provider handles its segments, the files in
 * /dev/shm that hold its endpoints' queues.
 *
 * A killed process leaves its segment behind, and a new endpoint of the same name can hang on it.
 * So each segment gets a unique name, which is unlinked once both ends have mapped it.
 *
 * Two endpoints of one process use the same mapping of a segment, and closing one unmaps it for the
 * other too. So an endpoint is destroyed only when it has no open peer in this process.
 */
#include <inttypes.h>
#include <pthread.h>
#include <rdma/fi_cm.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/random.h"
#include "link/ofi/endpoint.h"

#define SCHEME "fi_ns://"
#define PREFIX SCHEME "weft-"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, ofi_endpoint) endpoints;

static const char *text_of(const struct channel_address *address)
{
    return (const char *)address->bytes;
}

/* The file's name, or NULL. A peer names its segment, and must not get any other file touched. */
static const char *segment_at(const char *address)
{
    return strncmp(address, PREFIX, strlen(PREFIX)) == 0 ? address + strlen(SCHEME) : NULL;
}

static void unlink_segment(const char *address)
{
    const char *segment = segment_at(address);

    if (!segment)
        return;
    shm_unlink(segment);
    ofi_trylock_unlink(segment);
}

bool ofi_segment_name(struct ofi_endpoint *endpoint, const char *name)
{
    char address[128];
    uint64_t unique;

    if (name)
        snprintf(address, sizeof address, PREFIX "%s", name);
    else if (random_fill(&unique, sizeof unique))
        snprintf(address, sizeof address, PREFIX "%016" PRIx64, unique);
    else
        return false;
    unlink_segment(address);

    return OFI_TRY(endpoint->provider, fi_setname, &endpoint->ep->fid, address,
                   strlen(address) + 1);
}

bool ofi_segment_share_trylock(struct ofi_endpoint *endpoint)
{
    const char *segment =
        segment_at(text_of(endpoint->sends ? &endpoint->peer_address : &endpoint->own_address));

    return !segment ||
           (endpoint->sends ? ofi_trylock_open : ofi_trylock_create)(&endpoint->trylock, segment);
}

void ofi_segment_unlink_both(struct ofi_endpoint *endpoint)
{
    unlink_segment(text_of(&endpoint->own_address));
    unlink_segment(text_of(&endpoint->peer_address));
}

void ofi_segment_list(struct ofi_endpoint *endpoint)
{
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&endpoints, endpoint, in_process);
    endpoint->listed = true;
    pthread_mutex_unlock(&lock);
}

static bool dialled(const struct ofi_endpoint *sender, const struct ofi_endpoint *receiver)
{
    return sender->sends &&
           strcmp(text_of(&sender->peer_address), text_of(&receiver->own_address)) == 0;
}

static bool has_open_peer(const struct ofi_endpoint *endpoint)
{
    const struct ofi_endpoint *other;

    LIST_FOREACH (other, &endpoints, in_process)
        if (!other->closed && (dialled(endpoint, other) || dialled(other, endpoint)))
            return true;
    return false;
}

void ofi_segment_close(struct ofi_endpoint *endpoint)
{
    ofi_revoke(&endpoint->exposure);
    if (endpoint->trylock.taken && !endpoint->sends)
        ofi_segment_unlink_both(endpoint);

    pthread_mutex_lock(&lock);
    endpoint->closed = true;
    for (struct ofi_endpoint *each = LIST_FIRST(&endpoints), *next; each; each = next) {
        next = LIST_NEXT(each, in_process);
        if (each->closed && !has_open_peer(each)) {
            LIST_REMOVE(each, in_process);
            ofi_endpoint_destroy(each);
        }
    }
    pthread_mutex_unlock(&lock);
}
