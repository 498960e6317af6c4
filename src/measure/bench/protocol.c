#include "measure/bench/protocol.h"

#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/frame.h"
#include "base/util.h"

#define HEADER_SIZE offsetof(struct bench_msg, text)
#define RECEIVE_TIMEOUT_NS (60 * NS_PER_S)

static size_t text_size(const void *header)
{
    const struct bench_msg *msg = header; /* frame_receive() reads straight into one */

    return le64toh(msg->magic) == BENCH_MSG_MAGIC ? le64toh(msg->length) : FRAME_BAD_HEADER;
}

bool bench_msg_send(int oob, enum bench_msg_kind kind, const uint64_t values[3], const char *text)
{
    const size_t length = text ? strlen(text) : 0;
    uint64_t header[] = {BENCH_MSG_MAGIC, kind, 0, 0, 0, length};

    if (values)
        memcpy(header + 2, values, 3 * sizeof *values);
    for (size_t i = 0; i < COUNT_OF(header); i++)
        header[i] = htole64(header[i]);
    errno = frame_send(oob, header, sizeof header, text, length);
    return errno == 0;
}

static const char *describe_error(int error)
{
    switch (error) {
    case EAGAIN:
        return "it fell silent";
    case ESHUTDOWN:
        return "it closed the connection";
    case EPROTO:
        return "it does not speak as this version of 'weft bench' does";
    default:
        return strerror(error);
    }
}

void bench_msg_receive(int oob, struct bench_msg *msg)
{
    static const struct frame_format format = {HEADER_SIZE, text_size};
    const int error =
        frame_receive(oob, &format, msg, sizeof *msg - 1, clock_deadline(RECEIVE_TIMEOUT_NS));

    if (error != 0) {
        msg->kind = BENCH_MSG_FAILED;
        snprintf(msg->text, sizeof msg->text, "%s", describe_error(error));
        return;
    }
    msg->kind = le64toh(msg->kind);
    for (size_t i = 0; i < COUNT_OF(msg->values); i++)
        msg->values[i] = le64toh(msg->values[i]);
    msg->length = le64toh(msg->length);
    msg->text[msg->length] = '\0';
}
