/*
 * Runs registry.h on a thread, so that no server can delay the control loop. Only the main thread
 * may call these.
 */
#pragma once

#include "service/nmos/receivers.h"

/* One block from malloc. */
struct nmos_findings {
    struct oper_status status; /* of the registry */
    size_t count;
    struct nmos_receiver receivers[]; /* in the order of their ids */
};

struct nmos_watcher;

/*
 * It copies `listed`, which is "nmos_nodes". It goes on following those Receivers of `earlier`
 * that are still local. All but `url` may be NULL. Failure gives NULL and the last error.
 */
struct nmos_watcher *watcher_start(const struct api_url *url, const json_t *listed,
                                   const char *ca_file, const struct nmos_findings *earlier);
void watcher_stop(struct nmos_watcher *watcher); /* takes NULL */

/* Gives the caller the latest findings, or NULL if there are none since the last call. */
struct nmos_findings *watcher_take(struct nmos_watcher *watcher);
