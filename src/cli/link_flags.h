/* The flags that `send` and `receive` share. The short ones are those of the MXL SDK's demo. */
#pragma once

#include "cli/cli.h"
#include "replicate/transport.h"

enum {
    FLAG_NO_REMOTE_WRITE = 0x200,
    FLAG_NO_DIRECT,
    FLAG_NO_SDK_PROTOCOL,
    FLAG_ONCE,
    FLAG_INTERVAL,
    FLAG_JSON,
};

#define LINK_LETTERS "d:p:n:s:"

/* clang-format off */
#define LINK_FLAGS                                                \
    {"domain", required_argument, NULL, 'd'},                     \
    {"provider", required_argument, NULL, 'p'},                   \
    {"node", required_argument, NULL, 'n'},                       \
    {"service", required_argument, NULL, 's'},                    \
    {"no-remote-write", no_argument, NULL, FLAG_NO_REMOTE_WRITE}, \
    {"no-direct", no_argument, NULL, FLAG_NO_DIRECT},             \
    {"no-sdk-protocol", no_argument, NULL, FLAG_NO_SDK_PROTOCOL}, \
    {"once", no_argument, NULL, FLAG_ONCE},                       \
    {"interval", required_argument, NULL, FLAG_INTERVAL},         \
    {"json", no_argument, NULL, FLAG_JSON}
/* clang-format on */

#define LINK_FLAGS_HELP                                                                            \
    "  -p, --provider NAME      any libfabric provider (default: the fastest that works)\n"        \
    "  -n, --node ADDRESS       the local address to use\n"                                        \
    "  -s, --service PORT       the local port to use\n"                                           \
    "      --no-remote-write    transfer grains as messages, not by RMA writes\n"                  \
    "      --no-direct          use libfabric for tcp and shm, not Weft's direct paths\n"          \
    "      --no-sdk-protocol    refuse the MXL SDK's protocol, which has no authentication\n"      \
    "      --interval SECONDS   how often to print rate, lag and loss; 0 for never\n"              \
    "      --json               print each report as a line of JSON, to stdout\n"

struct link_flags {
    const char *domain;
    struct transport transport;
    bool once, json, has_interval;
    uint64_t interval_ns;
};

/* Parses one of LINK_FLAGS. Returns false if its value is wrong, or it is not one of them. */
bool link_flags_take(struct link_flags *flags, int option, const char *value);
