/*
 * Fuzzes the receiving half of direct shared memory with packets, files and queue entries. It must
 * accept only a queue that cannot shrink, read only what was shared, and write only what it
 * exposed.
 */
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fuzz/harness/fuzz.h"
#include "link/direct/shared.h"

enum {
    TOKEN = 7,
    REGION_SIZE = 300,
    SOURCE_SIZE = 200,
    SHARED_BYTE = 0x5a,
};

enum step {
    STEP_PACKET,
    STEP_ENTRY,
    STEP_COUNT_TO,
    STEP_HANG_UP,
    STEP_COUNT
};

/* What a packet may carry. */
enum file {
    FILE_NONE,
    FILE_QUEUE,
    FILE_UNSEALED,
    FILE_UNSEALABLE,
    FILE_SOURCE,
    FILE_UNMAPPABLE,
    FILE_COUNT
};

static const struct channel_limits limits = {.buffer_size = 100, .window = 4};
static int files[FILE_COUNT] = {-1}, caller = -1;
static struct shared_queue *queue;

WRAPS(net_listen);
WRAPS(net_accept);

int __wrap_net_listen(const struct net_address *address)
{
    return eventfd(0, 0);
}

int __wrap_net_accept(int listener)
{
    return caller;
}

static int filled(int file, size_t size)
{
    static uint8_t bytes[2 * SHARED_BUFFERS_OFFSET];

    REQUIRE(file < 0 || write(file, memset(bytes, SHARED_BYTE, size), size) == (ssize_t)size);
    return file;
}

static void make_files(void)
{
    const size_t size = shared_size(&limits);

    files[FILE_QUEUE] = filled(memfd_create("queue", MFD_ALLOW_SEALING), size);
    files[FILE_UNSEALED] = filled(memfd_create("unsealed", 0), size);
    files[FILE_UNSEALABLE] = filled(open("/var/tmp", O_TMPFILE | O_RDWR, 0600), size);
    files[FILE_SOURCE] = filled(memfd_create("source", 0), SOURCE_SIZE);
    files[FILE_UNMAPPABLE] = eventfd(0, 0);
    queue = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, files[FILE_QUEUE], 0);
    REQUIRE(queue != MAP_FAILED && fcntl(files[FILE_QUEUE], F_ADD_SEALS, F_SEAL_SHRINK) == 0);
}

/* Returns whether it sent the one packet that may bring the channel up. */
static bool act(struct fuzz_script *script, int connection)
{
    const enum step step = fuzz_take(script, 1) % STEP_COUNT;

    if (step == STEP_PACKET) {
        const uint64_t type = fuzz_take(script, 1), value = fuzz_take(script, 4);
        const enum file file = fuzz_take(script, 1) % FILE_COUNT;

        /* As a source, a queue would let the entries be read. */
        if (type != PACKET_SOURCE || file != FILE_QUEUE)
            packet_send(connection, (struct packet){type, value}, files[file]);
        return type == PACKET_QUEUE && value == TOKEN && file == FILE_QUEUE;
    }
    if (step == STEP_ENTRY) {
        size_t size = offsetof(struct shared_entry, reserved);
        const char *bytes = fuzz_take_bytes(script, &size);

        memcpy(&queue->entries[queue->sender.count++ % SHARED_ENTRIES], bytes, size);
    } else if (step == STEP_COUNT_TO) {
        queue->sender.count = fuzz_take(script, 8);
    } else {
        shutdown(connection, SHUT_WR);
    }
    return false;
}

static size_t take_messages(struct channel *channel)
{
    struct channel_message message;
    size_t count = 0;

    channel->ops->step(channel, true);
    for (; count < 4 && channel->ops->receive(channel, &message); count++) {
        REQUIRE(message.size <= limits.buffer_size);
        for (size_t i = 0; i < message.size; i++)
            REQUIRE(message.bytes[i] == SHARED_BYTE);
        channel->ops->release(channel, message.buffer);
    }
    channel->ops->may_sleep(channel);
    return count;
}

bool fuzz_one(const char *data, size_t size)
{
    const struct link_region region = {memset(malloc(REGION_SIZE), SHARED_BYTE, REGION_SIZE),
                                       REGION_SIZE};
    struct fuzz_script script = {data, size};
    struct poller poller;
    bool was_offered = false;
    size_t messages = 0;
    int ends[2];

    if (!queue)
        make_files();
    memset(queue, 0, sizeof *queue);
    REQUIRE(poller_open(&poller) && socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    caller = ends[1];
    struct channel *channel = shared_accept(TOKEN, limits, &poller);
    REQUIRE(channel && channel->ops->expose(channel, &region, 1, &(struct channel_key){0}));

    take_messages(channel);
    for (int i = 0; script.left > 0 && i < 200 && !channel_failed(channel); i++) {
        was_offered |= act(&script, ends[0]);
        messages += take_messages(channel);
        REQUIRE(was_offered || !channel->up);
    }
    /* Past the end of a source lie zeros, and before a buffer lies the queue. */
    for (size_t i = 0; i < REGION_SIZE; i++)
        REQUIRE(region.base[i] == SHARED_BYTE);

    channel->ops->close(channel);
    close(ends[0]);
    poller_close(&poller);
    free(region.base);
    return messages > 0;
}

/* ---- Seeds ---- */

static void put_packet(struct fuzz_draft *draft, enum packet_type type, uint32_t value,
                       enum file file)
{
    fuzz_put(draft, STEP_PACKET, 1);
    fuzz_put(draft, type, 1);
    fuzz_put(draft, value, 4);
    fuzz_put(draft, file, 1);
}

static void put_entry(struct fuzz_draft *draft, struct shared_entry entry)
{
    fuzz_put(draft, STEP_ENTRY, 1);
    fuzz_put_bytes(draft, &entry, offsetof(struct shared_entry, reserved));
}

void fuzz_seeds(void)
{
    struct fuzz_draft draft = {0};

    put_packet(&draft, PACKET_QUEUE, TOKEN, FILE_QUEUE);
    put_packet(&draft, PACKET_SOURCE, 2, FILE_SOURCE);
    put_entry(&draft, (struct shared_entry){ENTRY_PULL, SOURCE_SIZE, .from = 2});
    put_entry(&draft, (struct shared_entry){ENTRY_WRITE, 100, .from = 3, .offset = SOURCE_SIZE});
    put_entry(&draft, (struct shared_entry){ENTRY_MESSAGE, 100});
    put_packet(&draft, PACKET_WAKE, 0, FILE_NONE);
    fuzz_put(&draft, STEP_HANG_UP, 1);
    fuzz_seed(draft.data, draft.size);
}
