/*
 * TLS 1.3 on a non-blocking socket, from OpenSSL, which is loaded on first use. The two ends
 * authenticate each other with a pre-shared key (PSK), and get their traffic keys from an ephemeral
 * exchange. There are no certificates. Nothing here raises SIGPIPE.
 *
 * The calls that move data take NULL for a socket in the clear, so their callers have one path.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/uio.h>

enum {
    TLS_KEY_SIZE = 32
};

enum tls_flag {
    TLS_CLIENT = 1,      /* this end speaks first; the other must not have the flag */
    TLS_SENDS_MEDIA = 2, /* let the kernel encrypt, where it can */
    TLS_READS_MEDIA = 4, /* read many records in a system call */
};

struct tls;

/* Thread-safe. Sets the last error. */
bool tls_load(void);

/* Starts the handshake. The caller keeps `fd`. Returns NULL with a last error. */
struct tls *tls_open(int fd, const uint8_t key[TLS_KEY_SIZE], unsigned flags);
void tls_close(struct tls *tls); /* takes NULL */

/*
 * Goes on with the handshake, as the two calls below also do. Returns 0 once that is done, EAGAIN
 * while it waits for input, or else the errno with which the connection has failed.
 */
int tls_handshake(struct tls *tls);
bool tls_is_established(const struct tls *tls); /* true of NULL */

/*
 * As sendmsg and recv. EBADMSG means that TLS itself has failed. After EAGAIN, the next send must
 * start with the bytes that were not taken, and have at least as many.
 */
ssize_t tls_send(struct tls *tls, int fd, const struct iovec *parts, size_t count);
ssize_t tls_receive(struct tls *tls, int fd, void *bytes, size_t size);

/* Whether input may be waiting here, where polling the socket does not show it. */
bool tls_has_input(const struct tls *tls);

/* Why TLS has failed, in words; or NULL if it has not. */
const char *tls_failure(const struct tls *tls);
