/*
 * An initiator of protocol version 1, written out from docs/protocol.md with none of the library's
 * code. Every later target must still serve it, so nothing here may change.
 */
#include "fabrics/fixture.h"

#include <netinet/in.h>
#include <sodium.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fabrics/info.h"

#define U16(n) (uint8_t)(n), (uint8_t)((n) >> 8)
#define U32(n) U16(n), U16((n) >> 16)
#define U64(n) U32((uint64_t)(n)), U32((uint64_t)(n) >> 32)
#define SAY(fd, ...) say(fd, (const uint8_t[]){__VA_ARGS__}, sizeof(const uint8_t[]){__VA_ARGS__})
#define EXPECT(fd, ...)                                                                            \
    expect(fd, (const uint8_t[]){__VA_ARGS__}, sizeof(const uint8_t[]){__VA_ARGS__})

static struct side *target;
static uint8_t mac_input[2 + 16 + 16] = {0, 0, 'n', 'o', 'n', 'c', 'e'};
static uint64_t token;

static int call(void)
{
    const struct sockaddr_in address = {
        AF_INET, htons(target->info->port), {htonl(INADDR_LOOPBACK)}};
    const int fd = socket(AF_INET, SOCK_STREAM, 0);

    assert_true(fd >= 0);
    assert_int_equal(connect(fd, (const struct sockaddr *)&address, sizeof address), 0);
    return fd;
}

static void say(int fd, const void *bytes, size_t size)
{
    assert_int_equal(send(fd, bytes, size, 0), size);
}

static void hear(int fd, void *bytes, size_t size)
{
    UNTIL (recv(fd, bytes, size, MSG_PEEK | MSG_DONTWAIT) == (ssize_t)size)
        try_receive(target, &(struct arrived){0});
    assert_int_equal(recv(fd, bytes, size, 0), size);
}

static void expect(int fd, const uint8_t *wanted, size_t size)
{
    uint8_t heard[64];

    hear(fd, heard, size);
    assert_memory_equal(heard, wanted, size);
}

static const uint8_t *mac(uint8_t type)
{
    static uint8_t made[32];

    mac_input[0] = type;
    crypto_auth_hmacsha256(made, mac_input, sizeof mac_input, target->info->secret);
    return made;
}

static void shake_hands(int control)
{
    uint64_t host;

    SAY(control, U16(1), U16(56), 'w', 'e', 'f', 't', U16(1), U16(1));
    say(control, mac_input + 2, 16);
    say(control, mac(1), 32);

    EXPECT(control, U16(2), U16(64), U16(1));
    hear(control, mac_input + 18, 16);
    expect(control, mac(2), 32);
    hear(control, &host, sizeof host);
    EXPECT(control, 1, U16(3), 't', 'c', 'p');

    SAY(control, U16(3), U16(115));
    say(control, mac(3), 32);
    SAY(control, U64(7), U32(3), U16(3), 't', 'c', 'p', U32(200), U32(64), U16(56), U32(1), U64(50),
        U64(1), U32(256), U16(2), U16(0), U32(128), U32(0), U32(0), U32(0), U32(48), U32(0),
        U32(0));

    EXPECT(control, U16(4), U16(26));
    hear(control, &token, sizeof token);
    EXPECT(control, U32(2), U32(200), U32(64), U32(0), U16(0));
}

static void prove(int control, int stream)
{
    uint8_t proof[184];

    SAY(stream, U16(19), U16(8), U64(token));
    SAY(control, U16(5), U16(6), U32(0), U16(0));
    EXPECT(control, U16(7), U16(6), U32(3), U16(0));
    for (int key = 0; key < 3; key++)
        EXPECT(control, U16(6), U16(26), U64(0), U64(key ? 256 : 8192), U64(key), U16(0));

    for (size_t i = 0; i < sizeof proof; i++)
        proof[i] = (token % 251 + i) % 251 + 1;
    SAY(stream, U32(1), U32(200), U32(0), U32(0), U64(token), U64(0));
    say(stream, proof, sizeof proof);
    EXPECT(control, U16(8), U16(1), 1, U16(13), U16(8), U64(1));
    SAY(stream, U32(2), U32(184), U32(0), U32(0));
    say(stream, proof, sizeof proof);
    SAY(stream, U32(1), U32(16), U32(0), U32(0), U64(token), U64(1));
    EXPECT(control, U16(8), U16(1), 1, U16(13), U16(8), U64(2));

    SAY(control, U16(9), U16(5), 1, U16(2), 'o', 'k');
    EXPECT(control, U16(14), U16(28), U16(1), U16(0), U32(0), U64(0), U64(0), U32(2));
}

static void test_a_version_1_initiator_delivers_a_grain(void **state)
{
    uint8_t payload[256];

    target = target_open((struct format){V210, 48, 2, .history_ms = 40}, "tcp", "\"direct\":true");
    const int control = call(), stream = call();
    shake_hands(control);
    prove(control, stream);
    assert_string_equal(target_status(target).choice, "ok");

    /* A frame from a later version is passed over. */
    SAY(control, U16(999), U16(1), 0, U16(11), U16(0));
    EXPECT(control, U16(12), U16(0));

    SAY(stream, U32(1), U32(64), U32(0), U32(0), U64(token), U64(2), U16(2), U16(0), U32(0),
        U64(FIRST + 1), U64(FIRST + 1), U64(0), U64(0), U64(0));
    EXPECT(control, U16(14), U16(28), U16(2), U16(0), U32(0), U64(FIRST + 1), U64(0), U32(0));

    content_fill(&target->config, 2, payload, FIRST + 1, 0, 2);
    SAY(stream, U32(3), U32(256), U32(2), U32(0));
    say(stream, payload, sizeof payload);
    EXPECT(stream, 0);
    SAY(stream, U32(1), U32(64), U32(0), U32(0), U64(token), U64(3), U16(3), U16(0), U32(0),
        U64(FIRST + 1), U64(FIRST + 1), U16(0), U16(2), U16(2), U16(0), U64(0), U64(0));
    UNTIL (try_receive(target, &(struct arrived){0}))
        continue;
    assert_whole(target, FIRST + 1);
    close(stream);
    close(control);
}

TEST_MAIN(cmocka_unit_test(test_a_version_1_initiator_delivers_a_grain))
