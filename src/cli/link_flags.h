/* The flags that `send` and `receive` share. The short ones are those of the MXL SDK's demo. */
#ifndef WEFT_CLI_LINK_FLAGS_H
#define WEFT_CLI_LINK_FLAGS_H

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
    "      --no-remote-write    move grains by send and receive only\n"                            \
    "      --no-direct          use libfabric for tcp and shm too, not Weft's own paths\n"         \
    "      --no-sdk-protocol    work with Weft only: the MXL SDK's protocol has no secret\n"       \
    "      --interval SECONDS   between lines of rate, lag and loss; 0 for none\n"                 \
    "      --json               print each report as a line of JSON, to stdout\n"

struct link_flags {
    const char *domain;
    struct transport transport;
    bool once, json, has_interval;
    uint64_t interval_ns;
};

/* Takes one of LINK_FLAGS. False, for CLI_USAGE, if it is wrong or is some other option. */
bool link_flags_take(struct link_flags *flags, int option, const char *value);

#endif
