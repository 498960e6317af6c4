/*
 * What is left of a key or a channel once it is closed. This runs on the stand-ins, or on the real
 * provider and device that WEFT_TEST_PROVIDER and WEFT_TEST_NODE name.
 */
#include "fabrics/fixture.h"

#include <sys/mman.h>

#include "base/memory.h"
#include "link/ofi/channel.h"
#include "standin/use.h"

enum {
    REGION_SIZE = 4096
};

struct ends {
    struct ofi_providers providers;
    struct poller poller;
    struct channel *sender, *receiver;
};

static void step(const struct ends *ends)
{
    ends->sender->ops->step(ends->sender, true);
    if (ends->receiver)
        ends->receiver->ops->step(ends->receiver, true);
}

static void connect_ends(struct ends *ends, const struct ofi_channel_config *config)
{
    struct ofi_passive passive;
    struct ofi_request request;

    assert_true(ofi_passive_open(&passive, config->provider, 0, &ends->poller));
    ends->sender = ofi_channel_dial(config, &passive.address, 0);
    assert_non_null(ends->sender);
    UNTIL (ofi_passive_next(&passive, &request))
        step(ends);
    ends->receiver = ofi_channel_accept(config, &request);
    assert_non_null(ends->receiver);
    UNTIL (ends->sender->up && ends->receiver->up)
        step(ends);
    ofi_passive_close(&passive);
}

static void open_ends(struct ends *ends, const char *standin)
{
    const char *real = getenv("WEFT_TEST_PROVIDER");
    struct channel_address address;

    if (!real)
        standin_use(standin, "");
    *ends = (struct ends){0};
    assert_true(poller_open(&ends->poller));
    struct ofi_provider *provider = ofi_providers_get(&ends->providers, real ? real : standin,
                                                      real ? getenv("WEFT_TEST_NODE") : "");
    assert_non_null(provider);

    const struct ofi_channel_config config = {provider, &ends->poller, {64, 8}};
    if (provider->connected) {
        connect_ends(ends, &config);
        return;
    }
    ends->receiver = ofi_channel_accept(&config, NULL);
    assert_non_null(ends->receiver);
    ends->receiver->ops->address(ends->receiver, &address);
    ends->sender = ofi_channel_dial(&config, &address, 0);
    assert_non_null(ends->sender);
}

static void close_ends(struct ends *ends)
{
    ends->receiver->ops->close(ends->receiver);
    ends->sender->ops->close(ends->sender);
    ofi_providers_close(&ends->providers);
    poller_close(&ends->poller);
}

static void write_byte(const struct ends *ends, const struct channel_key *key, uint8_t value)
{
    struct channel *sender = ends->sender;

    *sender->ops->buffer(sender) = value;
    assert_true(sender->ops->write(sender, &(struct channel_write){key, CHANNEL_BUFFER, 0, 0, 1}));
    UNTIL (!channel_busy(sender) || channel_failed(sender))
        step(ends);
}

/* The channel and its domain stay open, as a lane's do when one of its flows is removed. */
static void check_closed_key(const char *standin)
{
    uint8_t *memory = memory_reserve(REGION_SIZE);
    struct channel_key key = {0};
    struct ends ends;

    open_ends(&ends, standin);
    struct channel *receiver = ends.receiver;
    assert_true(
        receiver->ops->expose(receiver, &(struct link_region){memory, REGION_SIZE}, 1, &key));
    write_byte(&ends, &key, 1);
    assert_int_equal(*memory, 1);

    receiver->ops->revoke(receiver, &key, 1);
    write_byte(&ends, &key, 2);
    assert_int_equal(*memory, 1);
    close_ends(&ends);
    munmap(memory, REGION_SIZE);
}

static void test_a_closed_key_opens_nothing(void **state)
{
    check_closed_key("efa");
    check_closed_key("cxi");
}

static void test_a_channel_closes_with_a_message_unread(void **state)
{
    struct ends ends;

    open_ends(&ends, "efa");
    struct channel *sender = ends.sender;
    sender->ops->send(sender, 1);
    UNTIL (!channel_busy(sender))
        step(&ends);

    /* A real NIC takes this one in with no call at the receiver. */
    sender->ops->send(sender, 1);
    UNTIL (!getenv("WEFT_TEST_PROVIDER") || !channel_busy(sender))
        sender->ops->step(sender, true);
    assert_false(channel_failed(sender));
    ends.receiver->up = false; /* so it is not read, as if it had come just after the last read */
    close_ends(&ends);
}

TEST_MAIN(cmocka_unit_test(test_a_closed_key_opens_nothing),
          cmocka_unit_test(test_a_channel_closes_with_a_message_unread))
