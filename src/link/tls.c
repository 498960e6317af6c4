#include "link/tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/imports.h"
#include "base/text.h"
#include "link/sigpipe.h"

#define PSK_IDENTITY "weft"

enum {
    RECORD_SIZE = SSL3_RT_MAX_PLAIN_LENGTH,
    READ_BUFFER_SIZE = 128 << 10,
    RECORDS_PER_KEY = 1 << 22, /* RFC 8446 allows AES-GCM 2^24.5 */
    FAILURE_SIZE = 160,
};

struct tls {
    SSL *ssl;
    uint8_t key[TLS_KEY_SIZE];
    bool established;
    bool in_kernel; /* the kernel encrypts what is written to the socket */
    bool has_input;
    uint32_t records; /* sent with the current traffic key */
    int error;        /* an errno once it has failed, which is final; ESHUTDOWN at the end */
    char failure[FAILURE_SIZE];
};

/* ---- Loading OpenSSL ---- */

/* clang-format off */
#define OPENSSL_CALLS(X)                                                                          \
    X(TLS_method) X(SSL_CTX_new) X(SSL_CTX_ctrl) X(SSL_CTX_set_options) X(SSL_CTX_clear_options)  \
    X(SSL_CTX_set_ciphersuites) X(SSL_CTX_set_num_tickets)                                        \
    X(SSL_CTX_set_psk_client_callback) X(SSL_CTX_set_psk_server_callback)                         \
    X(SSL_new) X(SSL_free) X(SSL_set_fd) X(SSL_set_ex_data) X(SSL_get_ex_data) X(SSL_set_options) \
    X(SSL_set_read_ahead) X(SSL_set_default_read_buffer_len) X(SSL_set_connect_state)             \
    X(SSL_set_accept_state) X(SSL_do_handshake) X(SSL_session_reused) X(SSL_get_wbio) X(BIO_ctrl) \
    X(SSL_read_ex) X(SSL_write_ex) X(SSL_key_update) X(SSL_get_error)                             \
    X(ERR_clear_error) X(ERR_get_error) X(ERR_reason_error_string)
/* clang-format on */

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member */
#define MEMBER(name) __typeof__(name) *name;
#define IMPORT(name) {#name, &openssl.name},

static struct {
    OPENSSL_CALLS(MEMBER)
} openssl;

static SSL_CTX *context;
static char load_failure[256];

static const char *openssl_reason(void)
{
    const char *reason = openssl.ERR_reason_error_string(openssl.ERR_get_error());

    return reason ? reason : "OpenSSL gives no reason";
}

static unsigned give_key(SSL *ssl, unsigned char *key, unsigned room)
{
    const struct tls *tls = openssl.SSL_get_ex_data(ssl, 0);

    if (room < TLS_KEY_SIZE)
        return 0;
    memcpy(key, tls->key, TLS_KEY_SIZE);
    return TLS_KEY_SIZE;
}

static unsigned give_client_key(SSL *ssl, const char *hint, char *identity, unsigned identity_room,
                                unsigned char *key, unsigned room)
{
    (void)hint;
    return text_copy(identity, identity_room, PSK_IDENTITY) ? give_key(ssl, key, room) : 0;
}

static unsigned give_server_key(SSL *ssl, const char *identity, unsigned char *key, unsigned room)
{
    return strcmp(identity, PSK_IDENTITY) == 0 ? give_key(ssl, key, room) : 0;
}

static bool create_context(void)
{
    SSL_CTX *made = openssl.SSL_CTX_new(openssl.TLS_method());

    if (!made ||
        !openssl.SSL_CTX_ctrl(made, SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_3_VERSION, NULL) ||
        !openssl.SSL_CTX_set_ciphersuites(made, "TLS_AES_128_GCM_SHA256"))
        return FAIL(false, "OpenSSL cannot set up TLS 1.3: %s", openssl_reason());

    openssl.SSL_CTX_ctrl(made, SSL_CTRL_MODE,
                         SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER, NULL);
    /* The link's own frames show whether a connection was cut short. */
    openssl.SSL_CTX_set_options(made, SSL_OP_IGNORE_UNEXPECTED_EOF);
    /* The host's openssl.cnf may have set any of these. */
    openssl.SSL_CTX_clear_options(made, SSL_OP_ALLOW_NO_DHE_KEX | SSL_OP_ENABLE_MIDDLEBOX_COMPAT |
                                            SSL_OP_ENABLE_KTLS);
    openssl.SSL_CTX_set_num_tickets(made, 0);
    openssl.SSL_CTX_set_psk_client_callback(made, give_client_key);
    openssl.SSL_CTX_set_psk_server_callback(made, give_server_key);
    context = made;
    return true;
}

static void load_once(void)
{
    static const struct imported_symbol imports[] = {OPENSSL_CALLS(IMPORT)};

    if (!imports_load("libssl.so.3", "libssl3", imports, COUNT_OF(imports)) || !create_context())
        text_copy(load_failure, sizeof load_failure, weft_last_error());
}

bool tls_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load_once);
    return context || FAIL(false, "%s", load_failure);
}

/* ---- One connection ---- */

struct tls *tls_open(int fd, const uint8_t key[TLS_KEY_SIZE], unsigned flags)
{
    if (!tls_load())
        return NULL;
    struct tls *tls = calloc(1, sizeof *tls);
    if (!tls)
        return FAIL(NULL, "out of memory");

    memcpy(tls->key, key, TLS_KEY_SIZE);
    tls->ssl = openssl.SSL_new(context);
    if (!tls->ssl || !openssl.SSL_set_fd(tls->ssl, fd) ||
        !openssl.SSL_set_ex_data(tls->ssl, 0, tls)) {
        tls_close(tls);
        return FAIL(NULL, "cannot start TLS: %s", openssl_reason());
    }
    /* Only a sender uses the kernel's TLS, because most kernels cannot follow a key update. */
    if (flags & TLS_SENDS_MEDIA)
        openssl.SSL_set_options(tls->ssl, SSL_OP_ENABLE_KTLS);
    if (flags & TLS_READS_MEDIA) {
        openssl.SSL_set_read_ahead(tls->ssl, 1);
        openssl.SSL_set_default_read_buffer_len(tls->ssl, READ_BUFFER_SIZE);
    }
    (flags & TLS_CLIENT ? openssl.SSL_set_connect_state : openssl.SSL_set_accept_state)(tls->ssl);
    if (flags & TLS_CLIENT)
        tls_handshake(tls);
    return tls;
}

void tls_close(struct tls *tls)
{
    if (!tls)
        return;
    openssl.SSL_free(tls->ssl);
    explicit_bzero(tls->key, sizeof tls->key);
    free(tls);
}

static int give_up(struct tls *tls, const char *reason)
{
    snprintf(tls->failure, sizeof tls->failure,
             "TLS failed, so bytes may have been changed on the way: %s", reason);
    return tls->error = EBADMSG;
}

/* The errno for a call of OpenSSL that has just returned `result`, and not succeeded. */
static int error_of(struct tls *tls, int result)
{
    const int error = errno;

    switch (openssl.SSL_get_error(tls->ssl, result)) {
    case SSL_ERROR_WANT_READ:
    case SSL_ERROR_WANT_WRITE:
        return EAGAIN;
    case SSL_ERROR_ZERO_RETURN:
        return ESHUTDOWN;
    case SSL_ERROR_SYSCALL:
        return error ? error : ESHUTDOWN;
    default:
        return give_up(tls, openssl_reason());
    }
}

int tls_handshake(struct tls *tls)
{
    if (!tls || tls->established || tls->error)
        return tls ? tls->error : 0;

    const sigset_t before = sigpipe_block();
    openssl.ERR_clear_error();
    const int result = openssl.SSL_do_handshake(tls->ssl);
    const int error = result == 1 ? 0 : error_of(tls, result);
    sigpipe_restore(&before, error != EAGAIN);
    if (error)
        return error == EAGAIN ? EAGAIN : (tls->error = error);

    /* A server that lacks the key could have offered a certificate instead. */
    if (!openssl.SSL_session_reused(tls->ssl))
        return give_up(tls, "the peer did not use the link's secret");
    tls->established = tls->has_input = true;
    tls->in_kernel =
        openssl.BIO_ctrl(openssl.SSL_get_wbio(tls->ssl), BIO_CTRL_GET_KTLS_SEND, 0, NULL) > 0;
    return 0;
}

bool tls_is_established(const struct tls *tls)
{
    return !tls || tls->established;
}

/* Sends whole records until `*done` reaches `size`. Returns an errno, or 0. */
static int send_records(struct tls *tls, const uint8_t *bytes, size_t size, size_t *done)
{
    for (size_t sent; *done < size; *done += sent) {
        if (!openssl.SSL_write_ex(tls->ssl, bytes + *done, MIN(size - *done, RECORD_SIZE), &sent))
            return error_of(tls, 0);
        if (++tls->records >= RECORDS_PER_KEY &&
            openssl.SSL_key_update(tls->ssl, SSL_KEY_UPDATE_NOT_REQUESTED))
            tls->records = 0;
    }
    return 0;
}

/* A short part, such as a header, shares a record with what follows it. */
static int send_parts(struct tls *tls, const struct iovec *parts, size_t count, size_t *total)
{
    uint8_t joined[RECORD_SIZE];
    size_t size = 0, part = 0, offset = 0;

    for (; part < count; part++) {
        offset = MIN(parts[part].iov_len, sizeof joined - size);
        memcpy(joined + size, parts[part].iov_base, offset);
        size += offset;
        if (offset < parts[part].iov_len)
            break;
    }

    int error = size > 0 ? send_records(tls, joined, size, total) : 0;
    for (; !error && part < count; part++, offset = 0) {
        size_t done = offset;
        error = send_records(tls, parts[part].iov_base, parts[part].iov_len, &done);
        *total += done - offset;
    }
    return error;
}

/* Bytes that have moved count before an error, which the next call meets again; but not TLS's. */
static ssize_t outcome(size_t done, int error)
{
    errno = error;
    return error == 0 || (done > 0 && error != EBADMSG) ? (ssize_t)done : -1;
}

ssize_t tls_send(struct tls *tls, int fd, const struct iovec *parts, size_t count)
{
    size_t done = 0;
    int error = tls_handshake(tls);

    if (!error && (!tls || tls->in_kernel))
        return sendmsg(fd, &(struct msghdr){.msg_iov = (struct iovec *)parts, .msg_iovlen = count},
                       MSG_NOSIGNAL);
    if (!error) {
        const sigset_t before = sigpipe_block();
        openssl.ERR_clear_error();
        error = send_parts(tls, parts, count, &done);
        sigpipe_restore(&before, error && error != EAGAIN);
    }
    return outcome(done, error);
}

ssize_t tls_receive(struct tls *tls, int fd, void *bytes, size_t size)
{
    if (!tls)
        return recv(fd, bytes, size, 0);

    size_t done = 0;
    int error = tls_handshake(tls);
    if (!error) {
        const sigset_t before = sigpipe_block(); /* a read that fails sends an alert */
        openssl.ERR_clear_error();
        for (size_t got; !error && done < size;) {
            if (openssl.SSL_read_ex(tls->ssl, (uint8_t *)bytes + done, size - done, &got))
                done += got;
            else
                error = error_of(tls, 0);
        }
        sigpipe_restore(&before, error && error != EAGAIN);
    }
    tls->has_input = error == 0;
    return outcome(done, error == ESHUTDOWN ? 0 : error);
}

bool tls_has_input(const struct tls *tls)
{
    return tls && tls->has_input;
}

const char *tls_failure(const struct tls *tls)
{
    return tls && tls->error == EBADMSG ? tls->failure : NULL;
}
