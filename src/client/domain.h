/* Opens domains, and waits for them and their flows to appear. */
#ifndef WEFT_CLIENT_DOMAIN_H
#define WEFT_CLIENT_DOMAIN_H

#include <mxl/fabrics.h>

#include "base/stop.h"
#include "client/flow.h"

struct domain {
    mxlInstance instance;
    mxlFabricsInstance fabrics; /* NULL until domain_open_fabrics() */
    const char *path;
    bool made; /* its folder was not there before */
};

/* Opens the domain at `path`, which must outlive it. With `make`, makes its folder if need be. */
bool domain_open(struct domain *domain, const char *path, bool make);

/* For a domain whose flows are to be sent or received. */
bool domain_open_fabrics(struct domain *domain);

/* Also removes a folder that was made for a run that `failed`, if it is empty. */
void domain_close(struct domain *domain, bool failed);

/* Whether a name in a domain's folder is that of a flow, and if so its id. */
bool domain_entry_is_flow(const char *name, char id[FLOW_ID_SIZE]);

/* Whether the domain at `path`, which need not exist, has files of the flow. */
bool domain_has_flow(const char *path, const char *id);

/* How often to look for a flow or file that is not there yet. */
enum {
    APPEARANCE_CHECK_MS = 40
};

/* Sleeps until there is something at `path`. False if stopped first, or past the deadline. */
bool path_await(const char *path, uint64_t deadline_ns, stop_check stopping);

/*
 * Opens the domain at `path` and a flow in it, as soon as both are there. `*waited` tells whether
 * they were not at first, so that the flow is new.
 */
bool domain_await_flow(struct domain *domain, const char *path, const char *id,
                       uint64_t deadline_ns, stop_check stopping, struct read_flow *flow,
                       bool *waited);

#endif
