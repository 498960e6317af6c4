/* Plays the far end of a link. The linker sends the product's calls to the __wrap_ functions. */
#include "fuzz/harness/peer.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/random.h"
#include "link/direct/direct.h"
#include "link/ofi/channel.h"
#include "link/redial.h"

#define ELEVENS "\x11\x11\x11\x11\x11\x11\x11\x11\x11\x11\x11\x11\x11\x11\x11\x11"

WRAPS(random_fill);
WRAPS(net_accept);
WRAPS(redial_step);
WRAPS(ofi_providers_get);
WRAPS(ofi_provider_limits);
WRAPS(ofi_channel_accept);
WRAPS(ofi_channel_dial);
WRAPS(shared_accept);
WRAPS(shared_dial);
WRAPS(stream_dial);

const struct nonces peer_nonces = {ELEVENS, ELEVENS};

/* ---- Control connections ---- */

static int waiting = -1; /* the product's end of the newest */

bool __wrap_random_fill(void *out, size_t size)
{
    memset(out, ELEVENS[0], size);
    return true;
}

int __wrap_net_accept(int listener)
{
    const int fd = waiting;

    waiting = -1;
    errno = EAGAIN;
    return fd;
}

int __wrap_redial_step(struct redial *redial, uint64_t now)
{
    return waiting >= 0 ? __wrap_net_accept(-1) : REDIAL_PENDING;
}

static void forget_waiting(void)
{
    if (waiting >= 0)
        close(waiting);
    waiting = -1;
}

void peer_connect(struct peer_connection *connection)
{
    int ends[2];

    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    peer_close(connection);
    forget_waiting();
    *connection = (struct peer_connection){ends[0]};
    waiting = ends[1];
}

void peer_close(struct peer_connection *connection)
{
    if (connection->fd >= 0)
        close(connection->fd);
    connection->fd = -1;
}

static void send_blob(struct peer_connection *connection, struct fuzz_script *script, bool framed,
                      enum frame_type authenticated)
{
    const uint16_t type = framed ? fuzz_take(script, 1) : 0;
    size_t size = fuzz_take(script, 2);
    const char *body = fuzz_take_bytes(script, &size);
    static uint8_t macs[FRAME_STREAM][HANDSHAKE_MAC_SIZE];
    struct control_frame model = {authenticated, {macs[authenticated], HANDSHAKE_MAC_SIZE}};

    if (macs[authenticated][0] == 0)
        handshake_put_mac(&model, (const uint8_t *)PEER_SECRET, &peer_nonces);
    /* It may come in pieces, so any four of its bytes count. */
    for (size_t i = 0; i < HANDSHAKE_MAC_SIZE && !connection->sent_mac; i += 4)
        connection->sent_mac = memmem(body, size, macs[authenticated] + i, 4);
    if (framed)
        send(connection->fd, (uint16_t[]){type, size}, FRAME_HEADER_SIZE, MSG_NOSIGNAL);
    send(connection->fd, body, size, MSG_NOSIGNAL);
}

void peer_act(struct peer_connection *connection, enum connection_step step,
              struct fuzz_script *script, enum frame_type authenticated)
{
    if (step == CONNECTION_CONNECT)
        peer_connect(connection);
    else if (step == CONNECTION_CLOSE)
        peer_close(connection);
    else
        send_blob(connection, script, step == CONNECTION_FRAME, authenticated);
}

bool peer_drain(const struct peer_connection *connection)
{
    static char bytes[1 << 16];
    ssize_t got;

    while ((got = recv(connection->fd, bytes, sizeof bytes, 0)) > 0)
        REQUIRE(!memmem(bytes, got, PEER_SECRET, LINK_SECRET_SIZE));
    return got < 0 && errno == EAGAIN;
}

void peer_put_blob(struct fuzz_draft *draft, const void *bytes, size_t size)
{
    fuzz_put(draft, size, 2);
    fuzz_put_bytes(draft, bytes, size);
}

void peer_put_frame(struct fuzz_draft *draft, const struct control_frame *frame)
{
    fuzz_put(draft, frame->type, 1);
    peer_put_blob(draft, frame->body.data, frame->body.used);
}

/* ---- The stand-in channel ---- */

static struct stand_in {
    struct channel channel;
    bool stuck;
    uint8_t *buffer;
    struct channel_message messages[CHANNEL_WINDOW_MAX]; /* by buffer */
    bool received[CHANNEL_WINDOW_MAX];
} * open_channel;

static void step(struct channel *channel, bool thorough)
{
    channel->up |= !open_channel->stuck;
    if (!open_channel->stuck)
        channel->completed = channel->posted;
}

static bool may_sleep(struct channel *channel)
{
    return true;
}

static void release(struct channel *channel, uint32_t buffer)
{
    REQUIRE(open_channel->received[buffer]);
    free((void *)open_channel->messages[buffer].bytes);
    open_channel->messages[buffer].bytes = NULL;
    open_channel->received[buffer] = false;
}

static void close_channel(struct channel *channel)
{
    for (size_t i = 0; i < CHANNEL_WINDOW_MAX; i++)
        free((void *)open_channel->messages[i].bytes);
    free(open_channel->buffer);
    free(open_channel);
    open_channel = NULL;
}

static void get_address(struct channel *channel, struct channel_address *address)
{
    *address = (struct channel_address){.size = 4, .bytes = "here"};
}

static void set_peer(struct channel *channel, const struct channel_address *address)
{
    REQUIRE(address->size <= CHANNEL_ADDRESS_MAX);
}

static uint8_t *get_buffer(struct channel *channel)
{
    return open_channel->stuck ? NULL : open_channel->buffer;
}

static void send_buffer(struct channel *channel, size_t size)
{
    REQUIRE(size <= channel->limits.buffer_size);
    channel->posted++;
}

static bool start_write(struct channel *channel, const struct channel_write *write)
{
    REQUIRE(write->to->raw_size <= CHANNEL_RAW_KEY_MAX);
    REQUIRE(write->from != CHANNEL_BUFFER || write->size <= channel->limits.buffer_size);
    channel->posted++;
    return true;
}

static const char *use_sources(struct channel *channel, const struct link_memory *sources)
{
    return "";
}

static bool receive(struct channel *channel, struct channel_message *message)
{
    for (size_t i = 0; i < channel->limits.window; i++) {
        if (open_channel->messages[i].bytes && !open_channel->received[i]) {
            *message = open_channel->messages[i];
            return open_channel->received[i] = true;
        }
    }
    return false;
}

static bool expose(struct channel *channel, const struct link_region *regions, uint32_t count,
                   struct channel_key *keys)
{
    return true;
}

static struct channel *open_stand_in(struct channel_limits limits)
{
    static const struct channel_ops ops = {step,
                                           may_sleep,
                                           close_channel,
                                           get_address,
                                           set_peer,
                                           .buffer = get_buffer,
                                           .send = send_buffer,
                                           .write = start_write,
                                           .use_sources = use_sources,
                                           .receive = receive,
                                           .release = release,
                                           .expose = expose};

    REQUIRE(!open_channel && limits.window >= 1 && limits.window <= CHANNEL_WINDOW_MAX);
    REQUIRE(limits.buffer_size >= MESSAGE_SIZE_MIN && limits.buffer_size <= 1 << 20);
    open_channel = calloc(1, sizeof *open_channel);
    REQUIRE(open_channel);
    open_channel->channel = (struct channel){&ops, limits, .write_size = 1 << 20};
    open_channel->buffer = malloc(limits.buffer_size);
    return &open_channel->channel;
}

void peer_deliver(struct fuzz_script *script)
{
    size_t size = fuzz_take(script, 2);
    const char *bytes = fuzz_take_bytes(script, &size);

    for (uint32_t i = 0; open_channel && i < open_channel->channel.limits.window; i++) {
        if (!open_channel->messages[i].bytes) {
            size = MIN(size, open_channel->channel.limits.buffer_size);
            open_channel->messages[i] = (struct channel_message){
                memcpy(malloc(MAX(size, 1)), bytes, size), size, .buffer = i};
            return;
        }
    }
}

void peer_fail_channel(void)
{
    if (open_channel)
        text_copy(open_channel->channel.failure, LINK_TEXT_MAX, "the channel has failed");
}

void peer_toggle_channel(void)
{
    if (open_channel)
        open_channel->stuck = !open_channel->stuck;
}

void peer_finish(void)
{
    REQUIRE(!open_channel);
    forget_waiting();
}

/* ---- What the back ends call to create a channel ---- */

struct ofi_provider *__wrap_ofi_providers_get(struct ofi_providers *set, const char *name,
                                              const char *node)
{
    static struct ofi_provider provider = {.name = "efa"};

    return strcmp(name, "efa") == 0 || strcmp(name, "shm") == 0
               ? &provider
               : FAIL(NULL, "there is no provider %s", name);
}

struct channel_limits __wrap_ofi_provider_limits(const struct ofi_provider *provider, size_t wanted)
{
    return (struct channel_limits){wanted, 4};
}

struct channel *__wrap_ofi_channel_accept(const struct ofi_channel_config *config,
                                          struct ofi_request *request)
{
    return open_stand_in(config->limits);
}

struct channel *__wrap_ofi_channel_dial(const struct ofi_channel_config *config,
                                        const struct channel_address *to, uint64_t token)
{
    return to->size > 0 ? open_stand_in(config->limits) : FAIL(NULL, "there is no address");
}

struct channel *__wrap_shared_accept(uint64_t token, struct channel_limits limits,
                                     struct poller *poller)
{
    return open_stand_in(limits);
}

struct channel *__wrap_shared_dial(const struct channel_address *to, uint64_t token,
                                   struct channel_limits limits, struct poller *poller)
{
    return open_stand_in(limits);
}

struct channel *__wrap_stream_dial(int connected, const struct channel_setup *setup)
{
    return open_stand_in(setup->limits);
}
