/* Encodes and decodes the messages on the benchmark's out-of-band socket. */
#include "measure/bench/protocol.h"

#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

enum {
    MAGIC,
    KIND,
    VALUES,
    LENGTH = VALUES + 3,
    WORDS,
};

bool bench_msg_send(int oob, enum bench_msg_kind kind, const uint64_t values[3], const char *text)
{
    const size_t length = text ? strlen(text) : 0;
    uint64_t words[WORDS] = {htole64(BENCH_MSG_MAGIC), htole64(kind), [LENGTH] = htole64(length)};

    for (size_t i = 0; values && i < LENGTH - VALUES; i++)
        words[VALUES + i] = htole64(values[i]);
    return send(oob, words, sizeof words, MSG_NOSIGNAL | (length ? MSG_MORE : 0)) == sizeof words &&
           (length == 0 || send(oob, text, length, MSG_NOSIGNAL) == (ssize_t)length);
}

/* Each returns NULL, or what went wrong. */
static const char *receive_bytes(int oob, void *bytes, size_t size)
{
    const ssize_t got = size ? recv(oob, bytes, size, MSG_WAITALL) : 0;

    if (got < 0)
        return errno == EAGAIN ? "it fell silent" : strerror(errno);
    return (size_t)got == size ? NULL : "it closed the connection";
}

static const char *receive_msg(int oob, struct bench_msg *msg)
{
    uint64_t words[WORDS] = {0};
    const char *problem = receive_bytes(oob, words, sizeof words);
    const uint64_t length = le64toh(words[LENGTH]);

    if (problem)
        return problem;
    if (le64toh(words[MAGIC]) != BENCH_MSG_MAGIC || length >= sizeof msg->text)
        return "it does not speak as this version of 'weft bench' does";
    msg->kind = le64toh(words[KIND]);
    for (size_t i = 0; i < LENGTH - VALUES; i++)
        msg->values[i] = le64toh(words[VALUES + i]);
    msg->text[length] = '\0';
    return receive_bytes(oob, msg->text, length);
}

void bench_msg_receive(int oob, struct bench_msg *msg)
{
    const char *problem = receive_msg(oob, msg);

    if (!problem)
        return;
    msg->kind = BENCH_MSG_FAILED;
    snprintf(msg->text, sizeof msg->text, "%s", problem);
}
