#include "link/call.h"

#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/util.h"
#include "link/handshake.h"

#define ANSWER_TIMEOUT (2 * NS_PER_S)

/* A first call may overtake the request that tells the server of its lane, and be hung up on. */
#define FIRST_PAUSE (5 * NS_PER_MS)

/*
 * After a cut only the caller can make a new link, and it notices a cut only when it sends. So it
 * pings a quiet link: often at first, and then seldom, as its flows are probably idle.
 */
#define PING_INTERVAL (200 * NS_PER_MS)
#define IDLE_AFTER (5 * NS_PER_S)
#define IDLE_PING_INTERVAL NS_PER_S

void call_encode(const struct call_frame *call, uint8_t bytes[CALL_FRAME_SIZE])
{
    struct wire_out out = {.data = bytes, .size = CALL_FRAME_SIZE};

    wire_put_u16(&out, FRAME_CALL);
    wire_put_u16(&out, CALL_FRAME_SIZE - FRAME_HEADER_SIZE);
    wire_put_u32(&out, HANDSHAKE_MAGIC);
    wire_put_u64(&out, call->id);
    wire_put_u32(&out, call->serial);
    wire_put_u8(&out, call->index);
}

bool call_decode(const uint8_t *bytes, size_t size, struct call_frame *call)
{
    struct wire_in in = {.data = bytes, .left = size};
    const uint16_t type = wire_get_u16(&in), body_size = wire_get_u16(&in);
    const uint32_t magic = wire_get_u32(&in);

    call->id = wire_get_u64(&in);
    call->serial = wire_get_u32(&in);
    call->index = wire_get_u8(&in);
    return !in.overrun && type == FRAME_CALL && body_size == CALL_FRAME_SIZE - FRAME_HEADER_SIZE &&
           magic == HANDSHAKE_MAGIC && call->index < CALL_CONNECTIONS;
}

/* ---- The dialling end ---- */

static bool read_call(int fd, int flags, struct call_frame *call)
{
    uint8_t bytes[CALL_FRAME_SIZE];
    const ssize_t size = recv(fd, bytes, sizeof bytes, flags | MSG_DONTWAIT);

    return size > 0 && call_decode(bytes, (size_t)size, call);
}

bool call_peek(int fd, struct call_frame *call)
{
    return read_call(fd, MSG_PEEK, call);
}

void call_close(struct held_call *held)
{
    for (size_t i = 0; i < CALL_CONNECTIONS; i++)
        if (held->fds[i] >= 0)
            close(held->fds[i]);
    *held = NO_CALL;
}

void call_hold(struct held_call *held, int fd)
{
    struct call_frame call;

    if (!read_call(fd, 0, &call)) {
        close(fd);
        return;
    }
    if (call.serial != held->serial || held->fds[call.index] >= 0)
        call_close(held);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    held->serial = call.serial;
    held->fds[call.index] = fd;
}

/* ---- The listening end ---- */

void caller_start(struct caller *caller, struct listener *listener, uint64_t id,
                  const struct net_address *to, struct poller *poller)
{
    *caller =
        (struct caller){.listener = listener, .frame = {.id = id, .serial = caller->frame.serial}};
    for (size_t i = 0; i < CALL_CONNECTIONS; i++)
        redial_init(&caller->dials[i], to, "", poller);
}

void caller_stop(struct caller *caller)
{
    for (size_t i = 0; caller->listener && i < CALL_CONNECTIONS; i++) {
        redial_cancel(&caller->dials[i]);
        caller->is_dialling[i] = false;
    }
    caller->expires_at = caller->pause = 0;
}

static uint64_t keep_alive(struct caller *caller, uint64_t now)
{
    const uint64_t interval =
        now - caller->heard_at < IDLE_AFTER ? PING_INTERVAL : IDLE_PING_INTERVAL;

    if (now >= MAX(caller->heard_at, caller->pinged_at) + interval) {
        listener_ping(caller->listener);
        caller->pinged_at = now;
    }
    return MAX(caller->heard_at, caller->pinged_at) + interval;
}

/* Returns the time by which to try again. */
static uint64_t dial(struct caller *caller, size_t index, uint64_t now)
{
    const int fd = redial_step(&caller->dials[index], now);
    uint8_t bytes[CALL_FRAME_SIZE];

    if (fd < 0)
        return caller->dials[index].next_at;
    caller->is_dialling[index] = false;
    caller->dials[index].next_at = now + caller->pause;
    caller->expires_at = now + ANSWER_TIMEOUT;
    caller->frame.index = (uint8_t)index;
    call_encode(&caller->frame, bytes);
    if (send(fd, bytes, sizeof bytes, MSG_NOSIGNAL) == sizeof bytes)
        listener_adopt(caller->listener, fd, now);
    else
        close(fd);
    return now;
}

uint64_t caller_step(struct caller *caller, bool has_heard, uint64_t now)
{
    if (!caller->listener)
        return CLOCK_NEVER;
    if (has_heard || !listener_has_link(caller->listener))
        caller->heard_at = now;
    if (listener_has_link(caller->listener)) {
        caller_stop(caller);
        return keep_alive(caller, now);
    }

    if (!caller->is_dialling[0] && !caller->is_dialling[1]) {
        if (listener_count_pending(caller->listener) >= CALL_CONNECTIONS &&
            now < caller->expires_at)
            return caller->expires_at;
        caller->frame.serial++;
        caller->pause = MIN(MAX(2 * caller->pause, FIRST_PAUSE), REDIAL_INTERVAL);
        caller->is_dialling[0] = caller->is_dialling[1] = true;
    }

    uint64_t deadline = CLOCK_NEVER;
    for (size_t i = 0; i < CALL_CONNECTIONS; i++) {
        const uint64_t own = caller->is_dialling[i] ? dial(caller, i, now) : CLOCK_NEVER;
        deadline = MIN(deadline, own);
    }
    return deadline;
}
