/* Links keep to what efa and cxi really do, as far as their stand-ins imitate it. */
#include "fabrics/fixture.h"

#include <jansson.h>
#include <limits.h>
#include <sys/resource.h>
#include <unistd.h>

#include "link/ofi/window.h"
#include "standin/use.h"

#define NO_SDK "\"sdkProtocol\":false"

static const struct format video = {V210A, 320, 180, .history_ms = 80};
static const char *const nics[] = {"efa", "cxi"};

struct pair {
    struct side *source, *target;
};

static void use(const char *profile, const char *faults)
{
    standin_use(profile, faults);
    setenv("WEFT_STANDIN_USAGE", test_folder(), 0);
    log_capture(WEFT_LOG_OFF);
}

static struct pair open_pair(struct format format, const char *provider)
{
    return (struct pair){source_open(format, provider, ""), target_open(format, provider, NO_SDK)};
}

static struct pair join_pair(struct format format, const char *provider)
{
    const struct pair pair = open_pair(format, provider);

    join(pair.source, pair.target);
    return pair;
}

static void stop_pair(struct pair pair)
{
    side_stop(pair.source);
    side_stop(pair.target);
}

/* A field of the stand-in's report on this process. For a list, its element `index`. */
static json_int_t usage(const char *field, size_t index)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/%d.json", getenv("WEFT_STANDIN_USAGE"), getpid());
    json_t *report = json_load_file(path, 0, NULL);
    const json_t *value = json_object_get(report, field);
    assert_non_null(value);
    const json_int_t number =
        json_integer_value(json_is_array(value) ? json_array_get(value, index) : value);
    json_decref(report);
    return number;
}

static void await_no_domains(void)
{
    UNTIL (usage("domains", 0) == 0)
        usleep(1000);
}

static void test_an_error_without_a_completion_fails_only_its_link(void **state)
{
    use("efa", "abort");
    const struct pair sound = join_pair(video, "efa");
    use("efa", "abort,event_errors=100,after=6");
    const struct pair faulty = join_pair((struct format){DATA}, "efa");

    uint64_t next = FIRST;
    UNTIL (strstr(sender_status(faulty.source, faulty.target).reason, "Input/output error")) {
        if (progress(faulty.source) == MXL_STATUS_OK)
            send_grain(faulty.source, next++);
        try_receive(faulty.target, &(struct arrived){0});
    }
    stream(sound.source, sound.target, FIRST);
    assert_int_equal(sender_status(sound.source, sound.target).reconnects, 0);
}

static void test_no_locked_memory_for_efas_packets_is_a_refusal(void **state)
{
    setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){65536, 65536});
    use("efa", "memlock=3000000");
    const struct pair pair = open_pair(video, "efa");

    assert_int_equal(await_refusal(pair.source, pair.target), MXL_ERR_NO_FABRIC);
    assert_contains(weft_last_error(), "KiB more of locked memory, and the limit is 64 KiB");
}

static void test_an_end_of_a_link_on_efa_locks_under_6_mib(void **state)
{
    use("efa", "abort");
    const struct pair pair = join_pair(video, "efa");

    stream(pair.source, pair.target, FIRST);
    assert_int_equal(usage("endpoints", 0), 2);
    assert_in_range(usage("buffer_bytes", 0), 2 * (4 << 20), 2 * (6 << 20));
}

static void test_a_key_on_cxi_opens_nothing_but_its_region(void **state)
{
    uint8_t memory[128] = {0};
    struct channel_key key = {0};
    struct channel_address address;
    struct ofi_providers providers = {0};
    struct ofi_window window;
    struct poller poller;
    uint32_t data;

    use("cxi", "writedata=works");
    assert_true(poller_open(&poller));
    const struct ofi_channel_config config = {ofi_providers_get(&providers, "cxi", ""), &poller};
    assert_true(ofi_window_open(&window, &config, &(struct link_region){memory, 64}, 1, &key));
    window.channel->ops->address(window.channel, &address);
    struct channel *writer = ofi_channel_dial(&window.config, &address, 0);

    for (size_t offset = 0; offset <= 64; offset += 64) {
        *writer->ops->buffer(writer) = 1;
        writer->ops->write(writer, &(struct channel_write){&key, CHANNEL_BUFFER, 0, offset, 1});
        UNTIL (!channel_busy(writer) || channel_failed(writer)) {
            writer->ops->step(writer, true);
            ofi_window_next(&window, true, 0, &data);
        }
        assert_int_equal(memory[offset], offset < 64);
    }
    writer->ops->close(writer);
    ofi_window_close(&window);
    ofi_providers_close(&providers);
    poller_close(&poller);
}

static void test_a_link_within_a_host_tries_the_nic_and_says_what_it_needs(void **state)
{
    static const char *const needs[] = {"security group", "the same VNI"};

    for (size_t i = 0; i < COUNT_OF(nics); i++) {
        use(nics[i], "unreachable");
        const struct pair pair = open_pair(video, nics[i]);
        assert_int_equal(await_refusal(pair.source, pair.target), MXL_ERR_NO_FABRIC);
        assert_contains(weft_last_error(), needs[i]);
        stop_pair(pair);
    }
}

static void test_a_target_on_efa_has_a_descriptor_to_sleep_on(void **state)
{
    struct ofi_providers providers = {0};
    struct poller poller;

    use("efa", "abort");
    assert_true(poller_open(&poller));
    struct channel *channel = ofi_channel_accept(
        &(struct ofi_channel_config){ofi_providers_get(&providers, "efa", ""), &poller, {64, 8}},
        NULL);
    assert_true(channel->wakes);
    channel->ops->close(channel);
    ofi_providers_close(&providers);
    poller_close(&poller);
}

static void test_media_does_not_wait_for_another_links_close(void **state)
{
    char gate[PATH_MAX];

    snprintf(gate, sizeof gate, "%s/gate", test_folder());
    setenv("WEFT_STANDIN_CLOSE_GATE", gate, 1);
    for (size_t i = 0; i < COUNT_OF(nics); i++) {
        use(nics[i], "abort");
        const struct pair kept = join_pair(video, nics[i]);
        struct side *gone = target_open(video, nics[i], NO_SDK);
        join(kept.source, gone);
        const json_int_t exposed = usage("rma_bytes", 0);

        fclose(fopen(gate, "we"));
        assert_ok(mxlFabricsInitiatorRemoveTarget(kept.source->initiator, gone->info));
        side_stop(gone);
        assert_true(usage("rma_bytes", 0) < exposed); /* its keys did not wait */
        stream(kept.source, kept.target, FIRST);
        assert_int_equal(usage("endpoints", 0), 4);

        unlink(gate);
        stop_pair(kept);
        await_no_domains();
    }
}

static void test_links_take_turns_on_every_nic(void **state)
{
    struct pair pairs[3];

    for (size_t i = 0; i < COUNT_OF(nics); i++) {
        use(nics[i], "abort,domains=3");
        for (size_t p = 0; p < COUNT_OF(pairs); p++) {
            pairs[p] = join_pair(video, nics[i]);
            stream(pairs[p].source, pairs[p].target, FIRST);
        }
        for (size_t nic = 0; nic < 3; nic++)
            assert_int_equal(usage("endpoints_by_nic", nic), 2);
        for (size_t p = 0; p < COUNT_OF(pairs); p++)
            stop_pair(pairs[p]);
        await_no_domains();
    }
}

static void test_a_nic_that_is_named_is_the_only_one_used(void **state)
{
    use("cxi", "abort,domains=3");
    struct side *source = side_open(video), *target = side_open(video);

    source->node = target->node = "cxi1";
    assert_ok(side_try_listen(target, "cxi", NO_SDK ",\"advertise\":\"127.0.0.1\""));
    assert_ok(side_try_dial(source, "cxi", ""));
    join(source, target);
    assert_int_equal(usage("endpoints_by_nic", 1), 2);
}

static void test_a_full_nic_is_a_refusal_that_states_its_limit(void **state)
{
    static const char *const cases[][3] = {{"efa", "max_endpoints=2", "have 256"},
                                           {"cxi", "max_domains=2", "255 domains"}};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        use(cases[i][0], cases[i][1]);
        const struct pair first = join_pair(video, cases[i][0]);
        const struct pair second = open_pair(video, cases[i][0]);
        assert_int_equal(await_refusal(second.source, second.target), MXL_ERR_NO_FABRIC);
        assert_contains(weft_last_error(), cases[i][2]);
        stream(first.source, first.target, FIRST);
        stop_pair(first);
        stop_pair(second);
        await_no_domains();
    }
}

TEST_MAIN(cmocka_unit_test(test_an_error_without_a_completion_fails_only_its_link),
          cmocka_unit_test(test_no_locked_memory_for_efas_packets_is_a_refusal),
          cmocka_unit_test(test_an_end_of_a_link_on_efa_locks_under_6_mib),
          cmocka_unit_test(test_a_key_on_cxi_opens_nothing_but_its_region),
          cmocka_unit_test(test_a_link_within_a_host_tries_the_nic_and_says_what_it_needs),
          cmocka_unit_test(test_a_target_on_efa_has_a_descriptor_to_sleep_on),
          cmocka_unit_test(test_media_does_not_wait_for_another_links_close),
          cmocka_unit_test(test_links_take_turns_on_every_nic),
          cmocka_unit_test(test_a_nic_that_is_named_is_the_only_one_used),
          cmocka_unit_test(test_a_full_nic_is_a_refusal_that_states_its_limit))
