/* The limits and intervals of following NMOS. docs/nmos.md states them for users. */
#pragma once

#include "service/limits.h"

enum {
    NMOS_LIMIT_ANSWER = JSON_SIZE_LIMIT, /* bytes */
    NMOS_LIMIT_LISTED = 100000,          /* resources in one of the registry's lists */
    NMOS_LIMIT_LOCAL = 1024,             /* local Nodes, and their Devices, and their Receivers */
    NMOS_LIMIT_HOSTS = 64,               /* of one Node, and of "nmos_nodes" */
    NMOS_LIMIT_RATE = 200,               /* requests a second, to all servers together */

    NMOS_PAGE_SIZE = 100,
    NMOS_REGISTRY_TIMEOUT_MS = 3000,
    NMOS_NODE_TIMEOUT_MS = 1000,

    NMOS_URL_SIZE = SERVER_NAME_SIZE,
    NMOS_VERSION_SIZE = 32, /* holds a timestamp, SECONDS:NANOSECONDS */
};

/* The registry is asked for changes this often. */
#define NMOS_POLL_NS (100 * NS_PER_MS)

/* Or this often, after a failure or if it cannot page, since that takes its whole lists. */
#define NMOS_SLOW_POLL_NS NS_PER_S

/* Changes do not include removals, so the whole lists are read this often. */
#define NMOS_RELIST_NS (300 * NS_PER_S)

/* And this soon after a Node falls silent, by when a registry has usually dropped it. */
#define NMOS_EXPIRY_NS (15 * NS_PER_S)

/* Each local Receiver is read from its Node this often, whatever the registry says. */
#define NMOS_RECHECK_NS NS_PER_S

/* A Receiver that the registry does not list is forgotten once its Node is silent for this long. */
#define NMOS_SILENCE_NS (5 * NS_PER_S)
