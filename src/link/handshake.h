/*
 * The parts of the handshake that both ends use: its version, the MAC that authenticates a frame,
 * the pattern of the trial transfers, and the fields that occur in several frames.
 */
#pragma once

#include "link/channel.h"
#include "link/control.h"

#define HANDSHAKE_MAGIC UINT32_C(0x74666577) /* "weft" */

enum {
    HANDSHAKE_OLDEST_VERSION = 1,
    HANDSHAKE_VERSION_WITH_TLS = 2,
    HANDSHAKE_VERSION = 2,
    HANDSHAKE_NONCE_SIZE = 16,
    HANDSHAKE_MAC_SIZE = 32,
    HANDSHAKE_PROVIDERS_MAX = 8,
    HANDSHAKE_TRIAL_SIZE = 8192, /* more than providers send inline */
    MESSAGE_HEADER_SIZE = 16,    /* the token and the sequence number */
    MESSAGE_SIZE_MIN = 128,
};

/* The flags of OFFER and ACCEPT. Back ends that replace different providers may share a bit. */
enum offer_flag {
    OFFER_WRITES = 1,
    OFFER_DIRECT = 2, /* the direct stream for tcp, and direct shared memory for shm */
};

/* The flags at the end of HELLO and CHALLENGE. Version 1 has none. */
enum greeting_flag {
    GREETING_ENCRYPT = 1,
};

struct nonces {
    uint8_t dialler[HANDSHAKE_NONCE_SIZE];
    uint8_t listener[HANDSHAKE_NONCE_SIZE]; /* zeros in the HELLO */
};

/* The MAC shows that a frame's sender has the secret, without revealing the secret. */
void handshake_put_mac(struct control_frame *frame, const uint8_t *secret,
                       const struct nonces *nonces);
bool handshake_check_mac(struct wire_in *body, enum frame_type type, const uint8_t *secret,
                         const struct nonces *nonces);

/*
 * Derives one key from another and some bytes; `derived` may be `key`. TLS gets its key from the
 * secret, HELLO and CHALLENGE, so it fails if anybody has changed those two frames.
 */
void handshake_derive_key(uint8_t derived[TLS_KEY_SIZE], const uint8_t key[TLS_KEY_SIZE],
                          const void *bytes, size_t size);

/*
 * A value that is equal in two processes if they can share memory. It is hashed with the nonces, so
 * it cannot be used to recognise a host.
 */
uint64_t handshake_host(const struct nonces *nonces);

/* The pattern that the trial message and the trial write carry. */
void handshake_fill_trial(uint8_t *bytes, size_t size, uint64_t token);
bool handshake_trial_matches(const uint8_t *bytes, size_t size, uint64_t token);
size_t handshake_trial_size(const struct channel_limits *limits);

void handshake_put_limits(struct wire_out *out, const struct channel_limits *limits);
bool handshake_get_limits(struct wire_in *in, struct channel_limits *limits);
void handshake_put_address(struct wire_out *out, const struct channel_address *address);
void handshake_get_address(struct wire_in *in, struct channel_address *address);
void handshake_put_key(struct wire_out *out, const struct channel_key *key);
void handshake_get_key(struct wire_in *in, struct channel_key *key);

/* Send a REFUSE frame at once, and read one. The kind that is read is never LINK_NOT_REFUSED. */
void handshake_refuse(struct control *control, enum link_refusal kind, const char *reason);
enum link_refusal handshake_get_refusal(struct wire_in *body, char reason[LINK_TEXT_MAX]);
