/* The user's choice of provider, addresses and options for a link. */
#pragma once

#include <mxl/fabrics.h>

enum {
    TRANSPORT_DSCP_MAX = 63
};

/* weft/fabrics.h explains each member. The library chooses any that is left 0. */
struct transport {
    const char *provider, *node, *service, *advertise;
    const char *paths;
    uint64_t control_port, cq_depth, dscp;
    bool no_remote_write, no_direct, no_sdk_protocol, encrypt;
};

/*
 * Turns off libfabric's registration cache, unless the user has set it: with the cache, verbs
 * cannot register a read-only source. Call it before the process has a second thread, or a fabric.
 */
void transport_prepare_to_send(void);

/* Whether the option "paths" takes this text, which may be NULL. */
bool transport_is_paths_mode(const char *text);

/* Make two arguments of a Setup call. The caller frees the options, which are NULL on failure. */
mxlFabricsInterfaceConfig transport_interface(const struct transport *transport);
char *transport_options(const struct transport *transport);
