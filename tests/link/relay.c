#include "link/relay.h"

#include <arpa/inet.h>
#include <jansson.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "link/control.h"

static struct {
    int listener;
    struct sockaddr_in target;
    atomic_uint control_connections;

    pthread_mutex_t lock; /* of the rest */
    uint8_t capture[8 << 20];
    size_t captured;
    enum relay_leg leg;
    enum relay_fault fault; /* 0 if none is due */
    size_t at;
} relay;

/* `bytes` has room for twice `size`. Returns the new size. */
static size_t inspect(enum relay_leg leg, uint8_t *bytes, size_t size)
{
    pthread_mutex_lock(&relay.lock);
    const size_t kept = MIN(size, sizeof relay.capture - relay.captured);
    const size_t at = MIN(relay.at, size - 1);
    const enum relay_fault fault = leg == relay.leg ? relay.fault : 0;

    memcpy(relay.capture + relay.captured, bytes, kept);
    relay.captured += kept;
    if (fault)
        relay.fault = 0;
    pthread_mutex_unlock(&relay.lock);

    switch (fault) {
    case RELAY_CHANGE:
        bytes[at] ^= 1;
        break;
    case RELAY_INSERT:
        memmove(bytes + at + 1, bytes + at, size - at);
        return size + 1;
    case RELAY_REMOVE:
        memmove(bytes + at, bytes + at + 1, size - at - 1);
        return size - 1;
    case RELAY_REPLAY:
        memcpy(bytes + size, bytes, size);
        return 2 * size;
    }
    return size;
}

static bool pass_on(enum relay_leg leg, int from, int to)
{
    uint8_t bytes[2 << 16];
    const ssize_t got = recv(from, bytes, sizeof bytes / 2, 0);

    return got > 0 && send(to, bytes, inspect(leg, bytes, got), MSG_NOSIGNAL) >= 0;
}

static void *carry(void *accepted)
{
    const int near = (int)(intptr_t)accepted, far = socket(AF_INET, SOCK_STREAM, 0);
    struct pollfd ends[] = {{near, POLLIN}, {far, POLLIN}};
    uint8_t type = 0;

    setsockopt(near, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(far, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    recv(near, &type, 1, MSG_PEEK);
    const enum relay_leg onward = type == FRAME_STREAM ? STREAM_TO_TARGET : CONTROL_TO_TARGET;
    relay.control_connections += onward == CONTROL_TO_TARGET;

    bool open = connect(far, (struct sockaddr *)&relay.target, sizeof relay.target) == 0;
    while (open && poll(ends, 2, -1) > 0)
        open = ends[0].revents ? pass_on(onward, near, far) : pass_on(onward + 1, far, near);
    close(near);
    close(far);
    return NULL;
}

static void start_thread(void *(*run)(void *), intptr_t argument)
{
    pthread_t thread;

    /* NOLINTNEXTLINE(performance-no-int-to-ptr): a thread's argument */
    if (pthread_create(&thread, NULL, run, (void *)argument) != 0)
        abort();
    pthread_detach(thread);
}

static void *accept_all(void *unused)
{
    for (int fd; (fd = accept(relay.listener, NULL, NULL)) >= 0;)
        start_thread(carry, fd);
    return NULL;
}

void relay_start(struct side *target)
{
    struct sockaddr_in own = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    char *text = info_text(target->info), port[8];
    json_t *info = json_loads(text, 0, NULL);
    int target_port;

    assert_int_equal(json_unpack(info, "{s{si}}", "weft", "port", &target_port), 0);
    json_decref(info);
    free(text);
    relay.target = own;
    relay.target.sin_port = htons(target_port);
    pthread_mutex_init(&relay.lock, NULL);

    relay.listener = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(relay.listener, (struct sockaddr *)&own, sizeof own), 0);
    assert_int_equal(listen(relay.listener, 16), 0);
    getsockname(relay.listener, (struct sockaddr *)&own, &(socklen_t){sizeof own});
    snprintf(port, sizeof port, "%u", ntohs(own.sin_port));
    edit_info(target, "weft.port", port);
    start_thread(accept_all, 0);
}

void relay_tamper(enum relay_leg leg, enum relay_fault fault, size_t at)
{
    pthread_mutex_lock(&relay.lock);
    relay.leg = leg;
    relay.fault = fault;
    relay.at = at;
    pthread_mutex_unlock(&relay.lock);
}

bool relay_has_tampered(void)
{
    pthread_mutex_lock(&relay.lock);
    const bool has = relay.fault == 0;
    pthread_mutex_unlock(&relay.lock);
    return has;
}

size_t relay_captured(void)
{
    pthread_mutex_lock(&relay.lock);
    const size_t size = relay.captured;
    pthread_mutex_unlock(&relay.lock);
    return size;
}

bool relay_saw(const void *bytes, size_t size)
{
    assert_true(relay_captured() < sizeof relay.capture);
    return memmem(relay.capture, relay_captured(), bytes, size) != NULL;
}

unsigned relay_control_connections(void)
{
    return relay.control_connections;
}
