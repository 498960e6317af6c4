/* Opens an MXL domain, and waits for one that does not exist yet. */
#pragma once

#include <mxl/fabrics.h>

#include "base/stop.h"
#include "client/flow.h"

struct domain {
    mxlInstance instance;
    mxlFabricsInstance fabrics; /* NULL until domain_open_fabrics() */
    const char *path;
    bool made; /* domain_open() created the folder */
};

/* Opens the domain at `path`, and borrows that string. With `make`, it creates a missing folder. */
bool domain_open(struct domain *domain, const char *path, bool make);

/* Creates the fabrics instance, which is needed to send or receive flows. */
bool domain_open_fabrics(struct domain *domain);

/* If the command `failed`, this also removes an empty folder that domain_open() created. */
void domain_close(struct domain *domain, bool failed);

/* Whether a file name in a domain's folder belongs to a flow. If so, it stores the flow's id. */
bool domain_entry_is_flow(const char *name, char id[FLOW_ID_SIZE]);

/* Whether the domain at `path`, which need not exist, has files of the flow. */
bool domain_has_flow(const char *path, const char *id);

/* For a writer to ask before it makes a flow. Unlike mxlIsFlowActive(), it requests no mirror. */
bool domain_has_writer(const struct domain *domain, const char *id);

/* Replaces the stored definition of a flow atomically. The flow's readers are not disturbed. */
bool domain_replace_definition(const struct domain *domain, const char *id, const char *text);

/* How often to look for a flow or file that is not there yet. */
enum {
    APPEARANCE_CHECK_MS = 40
};

/* Waits until `path` exists. Returns false if it is stopped first, or the deadline passes. */
bool path_await(const char *path, uint64_t deadline_ns, stop_check stopping);
