#include "service/nmos/watcher.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/thread.h"
#include "service/nmos/registry.h"

struct nmos_watcher {
    pthread_t thread;
    struct nmos_client client;
    struct nmos_registry registry;
    json_t *listed;
    _Atomic(struct nmos_findings *) mailbox;
};

static void publish(struct nmos_watcher *watcher)
{
    const struct sorted_map *receivers = &watcher->registry.receivers;
    struct nmos_findings *findings =
        malloc(sizeof *findings + receivers->count * sizeof *findings->receivers);

    if (!findings)
        return;
    findings->status = watcher->registry.status;
    findings->count = receivers->count;
    for (size_t i = 0; i < receivers->count; i++)
        findings->receivers[i] = *(const struct nmos_receiver *)receivers->items[i];
    free(atomic_exchange(&watcher->mailbox, findings));
}

static void *run(void *context)
{
    struct nmos_watcher *watcher = context;

    for (uint64_t due = 0; nmos_client_pause(&watcher->client, due); publish(watcher))
        due = registry_update(&watcher->registry, &watcher->client, clock_now_ns());
    return NULL;
}

static void inherit(struct nmos_registry *registry, const struct nmos_findings *earlier)
{
    for (size_t i = 0; earlier && i < earlier->count; i++) {
        const struct nmos_receiver *old = &earlier->receivers[i];
        struct nmos_receiver *new = locality_has_host(&registry->locality, old->control.host)
                                        ? sorted_map_add(&registry->receivers, old->id, sizeof *new)
                                        : NULL;
        if (!new)
            continue;
        *new = *old;
        new->listing = 0;
    }
}

static void free_watcher(struct nmos_watcher *watcher)
{
    nmos_client_close(&watcher->client);
    registry_close(&watcher->registry);
    json_decref(watcher->listed);
    free(watcher_take(watcher));
    free(watcher);
}

struct nmos_watcher *watcher_start(const struct api_url *url, const json_t *listed,
                                   const char *ca_file, const struct nmos_findings *earlier)
{
    struct nmos_watcher *watcher = calloc(1, sizeof *watcher);

    if (!watcher)
        return FAIL(NULL, "no memory to follow NMOS");
    watcher->listed = json_deep_copy(listed);
    registry_open(&watcher->registry, url, watcher->listed);
    inherit(&watcher->registry, earlier);
    publish(watcher);
    if (nmos_client_open(&watcher->client, ca_file) &&
        thread_start(&watcher->thread, "weft-nmos", run, watcher))
        return watcher;
    free_watcher(watcher);
    return NULL;
}

void watcher_stop(struct nmos_watcher *watcher)
{
    if (!watcher)
        return;
    nmos_client_stop(&watcher->client);
    pthread_join(watcher->thread, NULL);
    free_watcher(watcher);
}

struct nmos_findings *watcher_take(struct nmos_watcher *watcher)
{
    return atomic_exchange(&watcher->mailbox, NULL);
}
