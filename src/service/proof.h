/*
 * How a puller learns that a server which it has discovered knows the token, before sending it.
 *
 * The puller sends a random challenge and its own proof, and the server answers with another. Each
 * is an HMAC, keyed by the token, of the role, the challenge and the server's address and port. The
 * puller uses the address that it dialled, and the server the one that it was reached at. So a host
 * that passes the challenge on to a real server gets no answer, and has none that would do.
 */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

enum {
    PROOF_SIZE = 65 /* of a challenge or a proof: 32 bytes in hex, and a NUL */
};

enum proof_role {
    PROOF_OF_PULLER = 'p',
    PROOF_OF_SERVER = 's',
};

struct proof_terms {
    const char *token, *challenge;
    struct sockaddr_storage server;
};

bool proof_make_challenge(char challenge[PROOF_SIZE]);
char *proof_make(char proof[PROOF_SIZE], enum proof_role role, const struct proof_terms *terms);
bool proof_holds(const char *proof, enum proof_role role, const struct proof_terms *terms);
