/*
 * Target info tells an initiator how to reach a target. As text it is the MXL SDK's JSON, to which
 * a target that speaks Weft's protocol adds a `weft` member. docs/protocol.md has an example.
 */
#pragma once

#include <mxl/fabrics.h>

#include "link/channel.h"
#include "link/net.h"

struct mxlFabricsTargetInfo_t {
    uint64_t id;
    char provider[LINK_NAME_MAX];
    char name[NET_TEXT_MAX]; /* for people; set when it is read or copied */

    /* For the SDK's protocol, which the target serves if it lists any regions. */
    struct channel_address address;
    struct channel_key *regions;
    uint32_t region_count;
    uint64_t entry_size; /* of the audio bounce ring, whose entries the regions are; else 0 */

    /* For Weft's protocol. With port 0, `host` is the path of a Unix socket. */
    bool has_weft;
    char host[256];
    uint16_t port;
    uint8_t secret[LINK_SECRET_SIZE];
};

/* Returns NULL with a last error. */
mxlFabricsTargetInfo info_copy(const struct mxlFabricsTargetInfo_t *info);
void info_free(mxlFabricsTargetInfo info); /* takes NULL */

/* A restarted target keeps its id, but may have another address or other keys. */
bool info_is_same(const struct mxlFabricsTargetInfo_t *one,
                  const struct mxlFabricsTargetInfo_t *other);

/* The address of the target's control socket. It may query DNS. Sets the last error. */
bool info_control_address(const struct mxlFabricsTargetInfo_t *info, struct net_address *address);

/* Copies text out as the API's ToString functions do. With `out` NULL it only sets `*size`. */
mxlStatus export_text(const char *text, char *out, size_t *size);
