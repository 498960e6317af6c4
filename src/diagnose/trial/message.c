/* Sends and receives a trial's messages, unbuffered, as worker and supervisor share the socket. */
#include "diagnose/trial/message.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/frame.h"

struct trial_frame {
    uint32_t kind;
    uint8_t body[TRIAL_MESSAGE_BODY];
};

static size_t body_size(const void *header)
{
    (void)header;
    return TRIAL_MESSAGE_BODY;
}

static const struct frame_format format = {offsetof(struct trial_frame, body), body_size};

bool trial_message_send(int oob, enum trial_message kind, const void *body, size_t size)
{
    struct trial_frame frame = {.kind = kind};

    memcpy(frame.body, body, size);
    const int error = frame_send(oob, &frame, sizeof frame, NULL, 0);
    return error == 0 || FAIL(false, "the peer is gone: %s", strerror(error));
}

enum trial_message trial_message_peek(int oob)
{
    struct trial_frame frame;
    const int error = frame_peek(oob, &format, &frame, sizeof frame);

    if (error == EAGAIN)
        return TRIAL_MESSAGE_NONE;
    return error == 0 && frame.kind > TRIAL_MESSAGE_NONE && frame.kind < TRIAL_MESSAGE_CLOSED
               ? frame.kind
               : TRIAL_MESSAGE_CLOSED;
}

bool trial_message_receive(int oob, enum trial_message kind, void *body, size_t size,
                           uint64_t wait_ns)
{
    const uint64_t deadline = clock_deadline(wait_ns);
    struct trial_frame frame;

    do {
        const int error = frame_receive(oob, &format, &frame, sizeof frame, deadline);
        if (error == EAGAIN || error == EINTR)
            continue;
        if (error != 0 || (frame.kind != kind && frame.kind != TRIAL_MESSAGE_STEP))
            return FAIL(false, "the peer hung up, or is not a weft probe");
        if (frame.kind == kind) {
            memcpy(body, frame.body, size);
            return true;
        }
    } while (clock_now_ns() < deadline);
    return FAIL(false, "the peer has stopped answering");
}
