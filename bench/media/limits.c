/*
 * Measures how fast the kernel and the memory bus can move 1080p v210 frames between two rings on
 * tmpfs, with no protocol and no checks. It has the direct paths' huge pages, socket options and
 * copy loop. It prints one line of JSON for each method.
 *
 *   limits [FRAMES [tls]]
 *
 * With `tls`, the only method is OpenSSL on TCP, with the cipher of an encrypted link.
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/pages.h"
#include "base/text.h"
#include "base/util.h"
#include "link/direct/copy.h"
#include "link/tcp.h"

enum {
    FRAME = 5529600,
    SLOTS = 10,
    RING_SIZE = FRAME * SLOTS,
    FILE_SIZE = roundup(RING_SIZE, 2 << 20),
    BOUNCE_SIZE = 256 << 10, /* it stays in the cache */
    SMALL = 4096,
    PINGS_PER_FRAME = 64,
};

struct ring {
    int fd;
    char *base;
};

static struct ring from, to;
static uint64_t frames = 300;

static size_t offset_of(uint64_t frame)
{
    return frame % SLOTS * FRAME;
}

/* Includes the CPU time of children that have exited. */
static double cpu_seconds(void)
{
    struct rusage children;

    getrusage(RUSAGE_CHILDREN, &children);
    return (double)clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) / 1e9 +
           (double)(children.ru_utime.tv_sec + children.ru_stime.tv_sec) +
           (double)(children.ru_utime.tv_usec + children.ru_stime.tv_usec) / 1e6;
}

static struct ring make_ring(void)
{
    struct ring ring = {.fd = memfd_create("ring", 0)};

    if (ring.fd < 0 || ftruncate(ring.fd, FILE_SIZE) != 0)
        err(EXIT_FAILURE, "cannot make a ring");
    pages_allocate_huge(ring.fd, FILE_SIZE);
    ring.base = pages_map(ring.fd, FILE_SIZE, PROT_READ | PROT_WRITE, MAP_POPULATE);
    if (ring.base == MAP_FAILED)
        err(EXIT_FAILURE, "cannot map a ring");
    return ring;
}

/* Runs `child_main` in a child, at the other end of the loopback connection that it returns. */
static int connect_to_child(void (*child_main)(int fd))
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    const int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);

    if (bind(listener, (struct sockaddr *)&address, length) != 0 || listen(listener, 1) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &length) != 0 ||
        connect(client, (struct sockaddr *)&address, length) != 0)
        err(EXIT_FAILURE, "cannot connect on loopback");

    const int server = accept(listener, NULL, NULL);
    setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(server, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    tcp_tune_for_media(client, 0);
    tcp_tune_for_media(server, 0);
    const pid_t child = server < 0 ? -1 : fork();
    if (child < 0)
        err(EXIT_FAILURE, "cannot start the child");
    if (child == 0) {
        close(client);
        child_main(server);
        _exit(EXIT_SUCCESS);
    }
    close(listener);
    close(server);
    return client;
}

static void finish_child(int fd)
{
    int status;

    if (wait(&status) < 0 || status != 0)
        errx(EXIT_FAILURE, "the child failed");
    close(fd);
}

/* ---- Methods of moving frames ---- */

static void by_memcpy(void)
{
    for (uint64_t i = 0; i < frames; i++)
        memcpy(to.base + offset_of(i), from.base + offset_of(i), FRAME);
}

static void stream_part(size_t start, size_t size)
{
    for (uint64_t i = 0; i < frames; i++)
        copy_streaming((uint8_t *)to.base + offset_of(i) + start,
                       (uint8_t *)from.base + offset_of(i) + start, size);
}

static void by_streaming_stores(void)
{
    stream_part(0, FRAME);
}

static void stream_second_half(int fd)
{
    (void)fd;
    stream_part(FRAME / 2, FRAME / 2);
}

static void by_both_ends(void)
{
    const int fd = connect_to_child(stream_second_half);

    stream_part(0, FRAME / 2);
    finish_child(fd);
}

static void by_cross_memory_attach(void)
{
    for (uint64_t i = 0; i < frames; i++) {
        const struct iovec source = {from.base + offset_of(i), FRAME};
        const struct iovec target = {to.base + offset_of(i), FRAME};

        if (process_vm_readv(getpid(), &target, 1, &source, 1, 0) != FRAME)
            err(EXIT_FAILURE, "process_vm_readv");
    }
}

static void receive_frames(int fd)
{
    madvise(to.base, RING_SIZE, MADV_POPULATE_WRITE);
    for (uint64_t i = 0; i < frames; i++)
        if (recv(fd, to.base + offset_of(i), FRAME, MSG_WAITALL) != FRAME)
            _exit(EXIT_FAILURE);
}

static void bounce_frames(int fd)
{
    static uint8_t bounce[BOUNCE_SIZE];

    madvise(to.base, RING_SIZE, MADV_POPULATE_WRITE);
    for (uint64_t i = 0; i < frames; i++)
        for (size_t done = 0; done < FRAME;) {
            const ssize_t got = recv(fd, bounce, MIN(sizeof bounce, FRAME - done), MSG_WAITALL);
            if (got <= 0)
                _exit(EXIT_FAILURE);
            copy_streaming((uint8_t *)to.base + offset_of(i) + done, bounce, (size_t)got);
            done += (size_t)got;
        }
}

static void over_tcp(bool from_page_cache, void (*receive)(int fd))
{
    const int fd = connect_to_child(receive);

    for (uint64_t i = 0; i < frames; i++)
        for (size_t at = offset_of(i), end = at + FRAME; at < end;) {
            const ssize_t sent = from_page_cache
                                     ? sendfile(fd, from.fd, &(off_t){(off_t)at}, end - at)
                                     : send(fd, from.base + at, end - at, 0);
            if (sent <= 0)
                err(EXIT_FAILURE, "cannot send");
            at += (size_t)sent;
        }
    finish_child(fd);
}

static void by_send(void)
{
    over_tcp(false, receive_frames);
}

static void by_sendfile(void)
{
    over_tcp(true, receive_frames);
}

static void by_sendfile_and_bounce(void)
{
    over_tcp(true, bounce_frames);
}

static unsigned give_key(SSL *ssl, const char *identity, unsigned char *key, unsigned room)
{
    (void)ssl, (void)identity, (void)room;
    memset(key, 1, 32);
    return 32;
}

static unsigned name_key(SSL *ssl, const char *hint, char *identity, unsigned identity_room,
                         unsigned char *key, unsigned room)
{
    (void)hint;
    text_copy(identity, identity_room, "limits");
    return give_key(ssl, identity, key, room);
}

/* It gets the same help as a local link: reading ahead, and the kernel's TLS. */
static SSL *start_tls(int fd, int (*shake_hands)(SSL *))
{
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    SSL *ssl = SSL_new(context);

    SSL_CTX_free(context);
    SSL_set_fd(ssl, fd);
    SSL_set_min_proto_version(ssl, TLS1_3_VERSION);
    SSL_set_ciphersuites(ssl, "TLS_AES_128_GCM_SHA256");
    SSL_set_psk_client_callback(ssl, name_key);
    SSL_set_psk_server_callback(ssl, give_key);
    SSL_set_num_tickets(ssl, 0);
    SSL_set_options(ssl, SSL_OP_ENABLE_KTLS);
    SSL_set_read_ahead(ssl, 1);
    SSL_set_default_read_buffer_len(ssl, 128 << 10);
    if (shake_hands(ssl) != 1)
        errx(EXIT_FAILURE, "the TLS handshake failed");
    return ssl;
}

static void decrypt_frames(int fd)
{
    SSL *ssl = start_tls(fd, SSL_accept);

    madvise(to.base, RING_SIZE, MADV_POPULATE_WRITE);
    for (uint64_t i = 0; i < frames; i++)
        for (size_t done = 0, got; done < FRAME; done += got)
            if (!SSL_read_ex(ssl, to.base + offset_of(i) + done, FRAME - done, &got))
                _exit(EXIT_FAILURE);
}

static void by_tls(void)
{
    const int fd = connect_to_child(decrypt_frames);
    SSL *ssl = start_tls(fd, SSL_connect);

    for (uint64_t i = 0; i < frames; i++)
        if (SSL_write(ssl, from.base + offset_of(i), FRAME) != FRAME)
            errx(EXIT_FAILURE, "cannot send through TLS");
    finish_child(fd);
    SSL_free(ssl);
}

static void measure(const char *method, void (*move)(void))
{
    const double bytes = (double)FRAME * (double)frames;

    memset(to.base, 0, RING_SIZE);
    const double cpu_before = cpu_seconds();
    const uint64_t began = clock_now_ns();
    move();
    const double ns = (double)(clock_now_ns() - began), cpu = cpu_seconds() - cpu_before;

    if (memcmp(from.base, to.base, RING_SIZE) != 0)
        errx(EXIT_FAILURE, "%s moved the wrong bytes", method);
    printf("{\"method\":\"%s\",\"gb_per_s\":%.2f,\"cpu_s_per_gb\":%.3f}\n", method, bytes / ns,
           cpu / bytes * 1e9);
    fflush(stdout);
}

/* ---- Small messages, back to back ---- */

static void ping(int fd)
{
    if (send(fd, from.base, SMALL, 0) != SMALL)
        err(EXIT_FAILURE, "cannot send");
}

static void poll_for_ping(int fd)
{
    for (size_t done = 0; done < SMALL;) {
        const ssize_t got = recv(fd, to.base + done, SMALL - done, MSG_DONTWAIT);

        if (got == 0 || (got < 0 && errno != EAGAIN))
            errx(EXIT_FAILURE, "the connection broke");
        done += (size_t)MAX(got, 0);
    }
}

static void answer_pings(int fd)
{
    for (uint64_t i = 0; i < frames * PINGS_PER_FRAME; i++) {
        poll_for_ping(fd);
        ping(fd);
    }
}

static void measure_latency(void)
{
    const int fd = connect_to_child(answer_pings);
    const uint64_t pings = frames * PINGS_PER_FRAME, began = clock_now_ns();

    for (uint64_t i = 0; i < pings; i++) {
        ping(fd);
        poll_for_ping(fd);
    }
    printf("{\"method\":\"tcp 4 KiB polled\",\"one_way_us\":%.1f}\n",
           (double)(clock_now_ns() - began) / (double)pings / 2e3);
    finish_child(fd);
}

int main(int argc, char **argv)
{
    const bool tls = argc == 3 && strcmp(argv[2], "tls") == 0;

    if (argc > 2 + tls || (argc >= 2 && !text_to_u64(argv[1], SLOTS, 100000, &frames)))
        errx(2, "usage: limits [FRAMES, from %d to 100000 [tls]]", SLOTS);
    from = make_ring();
    to = make_ring();
    for (size_t i = 0; i < RING_SIZE; i++)
        from.base[i] = (char)(i * 2654435761u >> 13);

    if (tls) {
        measure("tls", by_tls);
        return EXIT_SUCCESS;
    }
    measure("memcpy", by_memcpy);
    measure("streaming stores", by_streaming_stores);
    measure("streaming stores, half at each end", by_both_ends);
    measure("cross-memory attach", by_cross_memory_attach);
    measure("tcp send", by_send);
    measure("tcp sendfile", by_sendfile);
    measure("tcp sendfile, then streaming stores", by_sendfile_and_bounce);
    measure_latency();
    return EXIT_SUCCESS;
}
