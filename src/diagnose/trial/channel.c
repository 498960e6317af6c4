/* Sends and receives frames, each in one system call, so that a killed child cuts none. */
#include "diagnose/trial/channel.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"

struct frame {
    uint32_t kind;
    uint8_t body[FRAME_BODY];
};

bool channel_send(int channel, enum frame_kind kind, const void *body, size_t size)
{
    struct frame frame = {.kind = kind};

    memcpy(frame.body, body, size);
    if (TEMP_FAILURE_RETRY(send(channel, &frame, sizeof frame, MSG_NOSIGNAL)) != sizeof frame)
        return FAIL(false, "the peer is gone: %m");
    return true;
}

enum frame_kind channel_peek(int channel)
{
    struct pollfd hangup = {.fd = channel, .events = POLLRDHUP};
    struct frame frame;

    /* The hang-up is looked for first, so that a frame sent just before it is still found. */
    const bool ended = poll(&hangup, 1, 0) > 0;
    if (recv(channel, &frame, sizeof frame, MSG_PEEK | MSG_DONTWAIT) != sizeof frame)
        return ended ? FRAME_CLOSED : FRAME_NONE;
    return frame.kind > FRAME_NONE && frame.kind < FRAME_CLOSED ? frame.kind : FRAME_CLOSED;
}

bool channel_receive(int channel, enum frame_kind kind, void *body, size_t size, uint64_t wait_ns)
{
    const uint64_t deadline = clock_deadline(wait_ns);
    struct frame frame;

    do {
        const enum frame_kind next = channel_peek(channel);
        if (next == FRAME_NONE) {
            /* Part of a frame keeps the stream readable. */
            if (poll(&(struct pollfd){.fd = channel, .events = POLLIN}, 1, 100) > 0)
                usleep(50);
            continue;
        }
        if ((next != kind && next != FRAME_STEP) ||
            recv(channel, &frame, sizeof frame, MSG_DONTWAIT) != sizeof frame)
            return FAIL(false, "the peer hung up, or is not a weft probe");
        if (next == kind) {
            memcpy(body, frame.body, size);
            return true;
        }
    } while (clock_now_ns() < deadline);
    return FAIL(false, "the peer has stopped answering");
}
