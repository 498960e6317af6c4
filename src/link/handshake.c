#include "link/handshake.h"

#include <sodium.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

static void compute_mac(uint8_t out[HANDSHAKE_MAC_SIZE], enum frame_type type,
                        const uint8_t *secret, const struct nonces *nonces)
{
    uint8_t input[2 + sizeof *nonces];
    struct wire_out fields = {.data = input, .size = sizeof input};

    wire_put_u16(&fields, type);
    wire_put(&fields, nonces, sizeof *nonces);
    crypto_auth_hmacsha256(out, input, sizeof input, secret);
}

void handshake_put_mac(struct control_frame *frame, const uint8_t *secret,
                       const struct nonces *nonces)
{
    uint8_t made[HANDSHAKE_MAC_SIZE];

    compute_mac(made, frame->type, secret, nonces);
    wire_put(&frame->body, made, sizeof made);
}

bool handshake_check_mac(struct wire_in *body, enum frame_type type, const uint8_t *secret,
                         const struct nonces *nonces)
{
    uint8_t wanted[HANDSHAKE_MAC_SIZE], given[HANDSHAKE_MAC_SIZE];

    compute_mac(wanted, type, secret, nonces);
    wire_get(body, given, sizeof given);
    return crypto_verify_32(wanted, given) == 0;
}

void handshake_derive_key(uint8_t derived[TLS_KEY_SIZE], const uint8_t key[TLS_KEY_SIZE],
                          const void *bytes, size_t size)
{
    uint8_t made[crypto_auth_hmacsha256_BYTES];

    crypto_auth_hmacsha256(made, bytes, size, key);
    memcpy(derived, made, TLS_KEY_SIZE);
}

uint64_t handshake_host(const struct nonces *nonces)
{
    struct stat memory = {0}, processes = {0};
    uint8_t facts[128], digest[crypto_hash_sha256_BYTES];
    struct wire_out out = {.data = facts, .size = sizeof facts};
    char *boot = file_read("/proc/sys/kernel/random/boot_id", 64, NULL);

    stat("/dev/shm", &memory);
    stat("/proc/self/ns/pid", &processes);
    wire_put(&out, nonces, sizeof *nonces);
    wire_put_u64(&out, memory.st_dev);
    wire_put_u64(&out, processes.st_ino);
    wire_put_u32(&out, geteuid());
    wire_put_text(&out, boot ? boot : "");
    free(boot);
    crypto_hash_sha256(digest, facts, out.used);
    return wire_get_u64(&((struct wire_in){.data = digest, .left = sizeof digest}));
}

/* No byte is 0, so that memory that was never written cannot pass the trial. */
static uint8_t trial_byte(size_t position, uint64_t token)
{
    return (uint8_t)((token % 251 + position) % 251 + 1);
}

void handshake_fill_trial(uint8_t *bytes, size_t size, uint64_t token)
{
    for (size_t i = 0; i < size; i++)
        bytes[i] = trial_byte(i, token);
}

bool handshake_trial_matches(const uint8_t *bytes, size_t size, uint64_t token)
{
    for (size_t i = 0; i < size; i++)
        if (bytes[i] != trial_byte(i, token))
            return false;
    return true;
}

size_t handshake_trial_size(const struct channel_limits *limits)
{
    return MIN(limits->buffer_size - MESSAGE_HEADER_SIZE, HANDSHAKE_TRIAL_SIZE);
}

void handshake_put_limits(struct wire_out *out, const struct channel_limits *limits)
{
    wire_put_u32(out, limits->buffer_size);
    wire_put_u32(out, limits->window);
}

bool handshake_get_limits(struct wire_in *in, struct channel_limits *limits)
{
    limits->buffer_size = wire_get_u32(in);
    limits->window = wire_get_u32(in);
    return limits->buffer_size >= MESSAGE_SIZE_MIN && limits->window >= 1;
}

void handshake_put_address(struct wire_out *out, const struct channel_address *address)
{
    wire_put_u32(out, address->format);
    wire_put_blob(out, address->bytes, address->size);
}

void handshake_get_address(struct wire_in *in, struct channel_address *address)
{
    *address = (struct channel_address){.format = wire_get_u32(in)};
    address->size = wire_get_blob(in, address->bytes, sizeof address->bytes);
}

void handshake_put_key(struct wire_out *out, const struct channel_key *key)
{
    wire_put_u64(out, key->address);
    wire_put_u64(out, key->size);
    wire_put_u64(out, key->key);
    wire_put_blob(out, key->raw, key->raw_size);
}

void handshake_get_key(struct wire_in *in, struct channel_key *key)
{
    key->address = wire_get_u64(in);
    key->size = wire_get_u64(in);
    key->key = wire_get_u64(in);
    key->raw_size = wire_get_blob(in, key->raw, sizeof key->raw);
}

void handshake_refuse(struct control *control, enum link_refusal kind, const char *reason)
{
    FRAME(refuse, FRAME_REFUSE);

    wire_put_u16(&refuse.body, kind);
    wire_put_blob(&refuse.body, reason, strnlen(reason, LINK_TEXT_MAX - 1));
    control_queue(control, &refuse);
    control_flush(control);
}

enum link_refusal handshake_get_refusal(struct wire_in *body, char reason[LINK_TEXT_MAX])
{
    const uint16_t kind = wire_get_u16(body);

    wire_get_text(body, reason, LINK_TEXT_MAX);
    /* A kind from a later version is still a refusal. */
    return kind >= LINK_REFUSED_VERSION && kind <= LINK_REFUSED_ENCRYPTION ? (enum link_refusal)kind
                                                                           : LINK_REFUSED_VERSION;
}
