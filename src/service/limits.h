/* The limits of the HTTP API and the configuration. docs/replicating.md states them for users. */
#pragma once

#include "base/json.h"
#include "replicate/limits.h"

enum {
    DEFAULT_PORT = 7460,

    LIMIT_ENTRIES = 256, /* of "serve", and of "pull" */
    LIMIT_THREADS = 64,
    LIMIT_CONNECTIONS = 512,
    LIMIT_CONNECTIONS_A_HOST = 128,
    LIMIT_IDLE_CONNECTION_S = 10,
    LIMIT_BODY = JSON_SIZE_LIMIT,
    LIMIT_TARGET = 4096, /* bytes of target info */

    TOKEN_MIN = 16, /* characters */
    TOKEN_MAX = 512,
};
