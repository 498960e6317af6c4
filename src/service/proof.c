#include "service/proof.h"

#include <netinet/in.h>
#include <sodium.h>
#include <string.h>

#include "base/random.h"

bool proof_make_challenge(char challenge[PROOF_SIZE])
{
    uint8_t bytes[PROOF_SIZE / 2];

    return random_fill(bytes, sizeof bytes) &&
           sodium_bin2hex(challenge, PROOF_SIZE, bytes, sizeof bytes);
}

/* A server that listens on IPv6 sees IPv4 addresses in this form, so both ends use it. */
static struct sockaddr_in6 as_ipv6(const struct sockaddr_storage *address)
{
    const struct sockaddr_in *v4 = (const struct sockaddr_in *)address;
    struct sockaddr_in6 mapped = {.sin6_port = v4->sin_port,
                                  .sin6_addr.s6_addr = {[10] = 0xff, [11] = 0xff}};

    if (address->ss_family == AF_INET6)
        return *(const struct sockaddr_in6 *)address;
    memcpy(&mapped.sin6_addr.s6_addr[12], &v4->sin_addr, sizeof v4->sin_addr);
    return mapped;
}

char *proof_make(char proof[PROOF_SIZE], enum proof_role role, const struct proof_terms *terms)
{
    static const uint8_t label[] = "weft-proof-1";
    const struct sockaddr_in6 server = as_ipv6(&terms->server);
    crypto_auth_hmacsha256_state state;
    uint8_t mac[crypto_auth_hmacsha256_BYTES];

    crypto_auth_hmacsha256_init(&state, (const uint8_t *)terms->token, strlen(terms->token));
    crypto_auth_hmacsha256_update(&state, label, sizeof label - 1);
    crypto_auth_hmacsha256_update(&state, &(uint8_t){(uint8_t)role}, 1);
    crypto_auth_hmacsha256_update(&state, server.sin6_addr.s6_addr, sizeof server.sin6_addr);
    crypto_auth_hmacsha256_update(&state, (const uint8_t *)&server.sin6_port, sizeof(in_port_t));
    crypto_auth_hmacsha256_update(&state, (const uint8_t *)terms->challenge,
                                  strlen(terms->challenge));
    crypto_auth_hmacsha256_final(&state, mac);
    return sodium_bin2hex(proof, PROOF_SIZE, mac, sizeof mac);
}

bool proof_holds(const char *proof, enum proof_role role, const struct proof_terms *terms)
{
    char wanted[PROOF_SIZE];

    return strlen(proof) == PROOF_SIZE - 1 &&
           sodium_memcmp(proof, proof_make(wanted, role, terms), PROOF_SIZE) == 0;
}
