/* The flags that `send` and `receive` share. The short ones are those of the MXL SDK's demo. */
#pragma once

#include "cli/flags.h"
#include "replicate/transport.h"

/* `weft demo` and `weft bench` have these too. */
/* clang-format off */
#define TRANSPORT_FLAGS(transport)                              \
    {"provider", 'p', .text_or_null = &(transport).provider},   \
    {"node", 'n', .text_or_null = &(transport).node},           \
    {"no-remote-write", .given = &(transport).no_remote_write}, \
    {"no-direct", .given = &(transport).no_direct}

#define DSCP_FLAG(dscp) {"dscp", .number = &(dscp), .from_zero = true, .max = TRANSPORT_DSCP_MAX}

#define LINK_FLAGS(link)                                                    \
    TRANSPORT_FLAGS((link).transport),                                      \
    {"domain", 'd', .text_or_null = &(link).domain},                        \
    {"service", 's', .text_or_null = &(link).transport.service},            \
    {"no-sdk-protocol", .given = &(link).transport.no_sdk_protocol},        \
    {"encrypt", .given = &(link).transport.encrypt},                        \
    DSCP_FLAG((link).transport.dscp),                                       \
    {"once", .given = &(link).once},                                        \
    {"interval", .given = &(link).has_interval, .ns = &(link).interval_ns}, \
    {"json", .given = &(link).json}
/* clang-format on */

/* `weft serve` and `weft pull` have these too. */
#define NETWORK_FLAGS_HELP                                                                         \
    "      --encrypt            encrypt media with TLS, on tcp, and refuse a peer that cannot\n"   \
    "      --dscp N             mark the packets of media links with this DSCP, from 0 to 63\n"

#define LINK_FLAGS_HELP                                                                            \
    "  -p, --provider NAME      any libfabric provider (default: the fastest that works)\n"        \
    "  -n, --node ADDRESS       the local address to use\n"                                        \
    "  -s, --service PORT       the local port to use\n"                                           \
    "      --no-remote-write    transfer grains as messages, not by RMA writes\n"                  \
    "      --no-direct          use libfabric for tcp and shm, not Weft's direct paths\n"          \
    "      --no-sdk-protocol    refuse the MXL SDK's protocol, which has no "                      \
    "authentication\n" NETWORK_FLAGS_HELP                                                          \
    "      --interval SECONDS   how often to print rate, lag and loss; 0 for never\n"              \
    "      --json               print each report as a line of JSON, to stdout\n"

struct link_flags {
    const char *domain;
    struct transport transport;
    bool once, json, has_interval;
    uint64_t interval_ns;
};
