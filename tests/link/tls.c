/* TLS on a pair of sockets. It includes the source, so that it can bring a key update forward. */
#include "support/test.h"

#include <unistd.h>

#include "link/tls.c" /* NOLINT(bugprone-suspicious-include) */

static const uint8_t key[TLS_KEY_SIZE] = {1}, other_key[TLS_KEY_SIZE] = {2};
static int fds[2];
static struct tls *client, *server;

static void open_client(void)
{
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds), 0);
    client = tls_open(fds[0], key, TLS_CLIENT | TLS_READS_MEDIA);
    assert_non_null(client);
}

static void shake_hands(const uint8_t *server_key)
{
    open_client();
    server = tls_open(fds[1], server_key, TLS_SENDS_MEDIA);
    for (int flight = 0; flight < 4; flight++)
        tls_handshake(flight % 2 ? client : server);
}

static int close_both(void **state)
{
    tls_close(client);
    tls_close(server);
    client = server = NULL;
    close(fds[0]);
    close(fds[1]);
    return 0;
}

static void test_parts_arrive_in_order_through_a_full_socket_and_key_updates(void **state)
{
    static uint8_t sent[1 << 20], received[sizeof sent];
    unsigned short seed[3] = {7, 8, 9};
    size_t out = 0, in = 0;
    unsigned refusals = 0, updates = 0;

    for (size_t i = 0; i < sizeof sent; i++)
        sent[i] = nrand48(seed);
    shake_hands(key);
    setsockopt(fds[1], SOL_SOCKET, SO_SNDBUF, &(int){20000}, sizeof(int));
    while (in < sizeof sent) {
        const size_t first = MIN((size_t)nrand48(seed) % 40, sizeof sent - out);
        const struct iovec parts[] = {{sent + out, first},
                                      {sent + out + first, sizeof sent - out - first}};
        server->records = RECORDS_PER_KEY - 1;
        const ssize_t taken = tls_send(server, fds[1], parts, COUNT_OF(parts));
        assert_true(taken >= 0 || errno == EAGAIN);
        refusals += taken < 0;
        updates += server->records < RECORDS_PER_KEY - 1;
        out += MAX(taken, 0);

        const ssize_t got = tls_receive(client, fds[0], received + in,
                                        MIN(1 + (size_t)nrand48(seed) % 9000, sizeof sent - in));
        assert_true(got > 0 || errno == EAGAIN);
        in += MAX(got, 0);
    }
    assert_memory_equal(sent, received, sizeof sent);
    assert_true(refusals > 0 && updates > 0);
}

static void test_input_that_was_read_ahead_is_shown(void **state)
{
    char bytes[4];

    shake_hands(key);
    assert_int_equal(tls_send(server, fds[1], &(struct iovec){(char[]){"abcdef"}, 6}, 1), 6);
    assert_int_equal(tls_receive(client, fds[0], bytes, sizeof bytes), 4);
    assert_true(tls_has_input(client));
    assert_int_equal(tls_receive(client, fds[0], bytes, sizeof bytes), 2);
    assert_false(tls_has_input(client));
}

static void test_the_keys_come_from_an_ephemeral_exchange(void **state)
{
    EVP_PKEY *share = NULL;

    shake_hands(key);
    assert_int_equal(SSL_version(client->ssl), TLS1_3_VERSION);
    assert_int_equal(SSL_get_peer_tmp_key(client->ssl, &share), 1);
    EVP_PKEY_free(share);
}

static void test_ends_with_different_keys_both_fail(void **state)
{
    shake_hands(other_key);
    assert_int_equal(tls_handshake(client), EBADMSG);
    assert_int_equal(tls_handshake(server), EBADMSG);
}

static void test_a_certificate_does_not_stand_in_for_the_key(void **state)
{
    EVP_PKEY *own = EVP_PKEY_Q_keygen(NULL, NULL, "ED25519");
    X509 *certificate = X509_new();
    SSL_CTX *settings = SSL_CTX_new(TLS_server_method());
    SSL *impostor = SSL_new(settings);

    X509_gmtime_adj(X509_getm_notBefore(certificate), 0);
    X509_gmtime_adj(X509_getm_notAfter(certificate), 60);
    assert_true(X509_set_pubkey(certificate, own) && X509_sign(certificate, own, NULL));
    assert_true(SSL_use_cert_and_key(impostor, certificate, own, NULL, 1));
    open_client();
    SSL_set_fd(impostor, fds[1]);
    SSL_accept(impostor);

    assert_int_equal(tls_send(client, fds[0], &(struct iovec){(char[]){"a"}, 1}, 1), -1);
    assert_contains(tls_failure(client), "did not use the link's secret");
    SSL_free(impostor);
    SSL_CTX_free(settings);
    X509_free(certificate);
    EVP_PKEY_free(own);
}

static void test_sending_to_a_closed_peer_raises_no_signal(void **state)
{
    shake_hands(key);
    signal(SIGPIPE, SIG_DFL);
    shutdown(fds[0], SHUT_RDWR);
    assert_int_equal(tls_send(server, fds[1], &(struct iovec){(char[]){"a"}, 1}, 1), -1);
    assert_int_equal(errno, EPIPE);
    assert_int_equal(tls_receive(server, fds[1], (char[1]){0}, 1), 0);
}

TEST_MAIN(cmocka_unit_test_teardown(
              test_parts_arrive_in_order_through_a_full_socket_and_key_updates, close_both),
          cmocka_unit_test_teardown(test_input_that_was_read_ahead_is_shown, close_both),
          cmocka_unit_test_teardown(test_the_keys_come_from_an_ephemeral_exchange, close_both),
          cmocka_unit_test_teardown(test_ends_with_different_keys_both_fail, close_both),
          cmocka_unit_test_teardown(test_a_certificate_does_not_stand_in_for_the_key, close_both),
          cmocka_unit_test_teardown(test_sending_to_a_closed_peer_raises_no_signal, close_both))
