/* The limits of the HTTP API and the configuration. docs/replicating.md states them for users. */
#pragma once

#include "base/json.h"
#include "replicate/limits.h"

enum {
    DEFAULT_PORT = 7460,
    DEFAULT_LINGER_S = 5,

    LIMIT_ENTRIES = 1024, /* of "serve", and of "pull" */
    LIMIT_ROUTES = 4096,
    LIMIT_NAME = 64,         /* characters of a route's name */
    LIMIT_DISCOVERED = 256,  /* servers under one name */
    LIMIT_PULLS = 1024,      /* servers that one process pulls from */
    LIMIT_STATUS = 64 << 20, /* bytes that a command reads from a service */
    LIMIT_AVAILABLE = 1000, /* flows in that state that a status lists, unless more are asked for */
    LIMIT_LINGER_S = 86400,
    LIMIT_THREADS = 64,
    LIMIT_CONNECTIONS = 512,
    LIMIT_CONNECTIONS_A_HOST = 128,
    LIMIT_IDLE_CONNECTION_S = 10,
    LIMIT_BODY = JSON_SIZE_LIMIT,
    LIMIT_TARGET = 4096, /* bytes of target info */

    TOKEN_MIN = 16, /* characters */
    TOKEN_MAX = 512,
};
