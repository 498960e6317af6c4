/* The MXL SDK's protocol, byte for byte, against peers that are no more than raw remote writes. */
#include "fabrics/fixture.h"

#include <stdio.h>
#include <sys/stat.h>

#include "fabrics/info.h"
#include "link/ofi/window.h"

static struct ofi_providers providers;
static struct poller poller;
static struct channel *channel;
static struct side *target;

static struct ofi_channel_config raw_config(void)
{
    assert_true(poller_open(&poller));
    struct ofi_provider *provider = ofi_providers_get(&providers, "tcp", "127.0.0.1");
    assert_non_null(provider);
    return (struct ofi_channel_config){provider, &poller, {1 << 16, 4}};
}

/* ---- A raw initiator and our target ---- */

static void connect_raw(struct format format)
{
    const struct ofi_channel_config config = raw_config();

    log_capture(WEFT_LOG_WARNING);
    target = target_open(format, "tcp", "");
    channel = ofi_channel_dial(&config, &target->info->address, 0);
    assert_non_null(channel);
    UNTIL (channel->up) {
        channel->ops->step(channel, true);
        try_receive(target, &(struct arrived){0});
    }
}

static void close_raw(void)
{
    if (channel)
        channel->ops->close(channel);
    channel = NULL;
    ofi_providers_close(&providers);
    poller_close(&poller);
}

/* Returns whether it made an arrival. */
static bool write_raw(uint32_t region, size_t offset, const void *bytes, size_t size, uint32_t data,
                      struct arrived *arrived)
{
    const struct channel_write write = {
        &target->info->regions[region], CHANNEL_BUFFER, 0, offset, size, true, data};
    bool came = false;

    memcpy(channel->ops->buffer(channel), bytes, size);
    assert_true(channel->ops->write(channel, &write));
    UNTIL (!channel_busy(channel)) {
        channel->ops->step(channel, true);
        came |= try_receive(target, arrived);
    }
    return came || try_receive(target, arrived);
}

/* A 96x20 grain as the SDK writes it: its file, whole. */
struct grain_file {
    mxlGrainInfo info;
    uint8_t padding[4096];
    uint8_t payload[20 * 256];
};

static struct grain_file grain_file(uint64_t index)
{
    struct grain_file file = {{1, 4096, index, 0, sizeof file.payload, 20, 20}};

    content_fill(&target->config, 20, file.payload, index, 0, 20);
    return file;
}

static void test_a_target_takes_grains_and_slices_as_the_sdk_writes_them(void **state)
{
    struct arrived arrived = {0};

    connect_raw((struct format){V210});
    assert_int_equal(target->info->region_count, 10);
    assert_int_equal(target->info->regions[0].size, sizeof(struct grain_file));

    struct grain_file file = grain_file(FIRST + 3);
    assert_true(write_raw(3, 0, &file, sizeof file, 0x00140003, &arrived));
    assert_int_equal(arrived.index, FIRST + 3);
    assert_whole(target, FIRST + 3);

    file = grain_file(FIRST + 4);
    assert_true(write_raw(4, 0, &file, 8192 + 5 * 256, 0x00050004, &arrived));
    assert_int_equal(look(target, FIRST + 4).validSlices, 5);
    assert_true(write_raw(4, 8192 + 5 * 256, file.payload + 1280, 3840, 0x00140004, &arrived));
    assert_whole(target, FIRST + 4);
    close_raw();
}

static void test_a_target_checks_each_grain_that_lands(void **state)
{
    struct arrived arrived;

    connect_raw((struct format){V210});
    struct grain_file file = grain_file(FIRST);
    assert_false(write_raw(0, 8192, file.payload, 256, 0x00140000, &arrived)); /* no header */
    assert_false(write_raw(0, 0, &file, sizeof file, 0x0014000a, &arrived));   /* no such slot */
    assert_false(write_raw(1, 0, &file, sizeof file, 0x00140001, &arrived));   /* another's slot */
    assert_false(write_raw(0, 0, &file, sizeof file, 0x00150000, &arrived));   /* too many slices */
    assert_true(write_raw(0, 0, &file, sizeof file, 0x00140000, &arrived));
    assert_refusals_are_logged_sparingly();

    /* A size that a peer makes up reaches no reader, and what it overwrote is flagged. */
    file.info.grainSize = 5529600;
    assert_false(write_raw(0, 0, &file, sizeof file, 0x00140000, &arrived));
    assert_int_equal(look(target, FIRST).grainSize, sizeof file.payload);
    assert_int_equal(look(target, FIRST).flags, INVALID);
    close_raw();
}

static void test_a_lapped_target_does_not_take_a_later_header_for_an_earlier_grain(void **state)
{
    struct arrived arrived = {0};

    connect_raw((struct format){V210, .history_ms = 40});
    struct grain_file file = grain_file(FIRST);
    assert_true(write_raw(0, 0, &file, sizeof file, 0x00140000, &arrived));

    /* Grains 1 and 2 are written, and the start of 3 over 1, before the target reads again. */
    for (uint32_t i = 1; i <= 3; i++) {
        const struct channel_write write = {&target->info->regions[i % 2],
                                            CHANNEL_BUFFER,
                                            0,
                                            0,
                                            i < 3 ? sizeof file : 8300,
                                            i < 3,
                                            0x00140000 + i % 2};
        file = grain_file(FIRST + i);
        memcpy(channel->ops->buffer(channel), &file, sizeof file);
        assert_true(channel->ops->write(channel, &write));
    }
    UNTIL (!channel_busy(channel)) {
        channel->ops->step(channel, true);
        if (try_receive(target, &arrived))
            assert_true(arrived.index < FIRST + 3);
    }
    while (try_receive(target, &arrived))
        assert_true(arrived.index < FIRST + 3);
    close_raw();
}

static void test_a_grain_is_flagged_once_an_unannounced_write_begins_over_it(void **state)
{
    struct arrived arrived;

    connect_raw((struct format){V210});
    struct grain_file file = grain_file(FIRST);
    assert_true(write_raw(0, 0, &file, sizeof file, 0x00140000, &arrived));
    assert_whole(target, FIRST);

    /* The initiator skips a lap, and gets no further than the first slice. */
    file = grain_file(FIRST + 10);
    memcpy(channel->ops->buffer(channel), &file, sizeof file);
    assert_true(channel->ops->write(
        channel, &(struct channel_write){&target->info->regions[0], CHANNEL_BUFFER, .size = 8448}));
    UNTIL (look(target, FIRST).flags == INVALID) {
        channel->ops->step(channel, true);
        assert_false(try_receive(target, &arrived));
    }
    close_raw();
}

/* The grain FIRST arrives, and is overwritten before the target's program commits it. */
static void overwrite_before_commit(bool unannounced)
{
    mxlGrainInfo grain;
    uint8_t *payload;
    uint64_t index;

    connect_raw((struct format){V210, .history_ms = 40});
    struct grain_file file = grain_file(FIRST);
    struct channel_write write = {
        &target->info->regions[0], CHANNEL_BUFFER, 0, 0, sizeof file, true, 0x00140000};
    memcpy(channel->ops->buffer(channel), &file, sizeof file);
    assert_true(channel->ops->write(channel, &write));
    UNTIL (mxlFabricsTargetReadGrainNonBlocking(target->target, &index) == MXL_STATUS_OK)
        channel->ops->step(channel, true);

    /* Either the start of the next lap's grain, or a whole write that is refused. */
    file = grain_file(FIRST + 2);
    file.info.index = unannounced ? FIRST + 2 : FIRST;
    write.size = 8448;
    write.has_data = !unannounced;
    write.data = 0x00150000;
    memcpy(channel->ops->buffer(channel), &file, sizeof file);
    assert_true(channel->ops->write(channel, &write));
    assert_ok(mxlFlowWriterOpenGrain(target->writer, FIRST, &grain, &payload));
    UNTIL (memcmp(payload, file.payload, 256) == 0) {
        channel->ops->step(channel, true);
        assert_false(try_receive(target, &(struct arrived){0}));
    }
    UNTIL (unannounced || log_count("refused") > 0)
        assert_false(try_receive(target, &(struct arrived){0}));

    assert_ok(mxlFlowWriterCommitGrain(target->writer, &grain));
    assert_int_equal(look(target, FIRST).flags, INVALID);
    close_raw();
}

static void test_an_uncommitted_grain_is_flagged_when_the_next_lap_begins_over_it(void **state)
{
    overwrite_before_commit(true);
}

static void test_an_uncommitted_grain_is_flagged_when_a_refused_write_lands_on_it(void **state)
{
    overwrite_before_commit(false);
}

static void test_a_target_takes_samples_from_the_bounce_ring_once(void **state)
{
    struct {
        uint64_t index, count;
        float samples[2][3];
    } entry = {FIRST, 3, {{1, 2, 3}, {4, 5, 6}}};
    mxlWrappedMultiBufferSlice window;
    struct arrived arrived = {0};

    connect_raw((struct format){AUDIO});
    assert_true(write_raw(5, 0, &entry, sizeof entry, 5, &arrived));
    assert_int_equal(arrived.index, FIRST);
    assert_ok(mxlFlowReaderGetSamplesNonBlocking(target->reader, FIRST, arrived.count, &window));
    assert_memory_equal((const char *)window.base.fragments[0].pointer + window.stride,
                        entry.samples[1], 12);

    assert_false(write_raw(6, 16, &entry, 4, 5, &arrived)); /* announced again */
    assert_false(write_raw(5, 0, &entry, sizeof entry, 100000, &arrived));
    entry.count = target->info->entry_size / 8;
    assert_false(write_raw(5, 0, &entry, sizeof entry, 5, &arrived));
    close_raw();
}

/* ---- Our initiator and a raw target ---- */

static struct {
    struct ofi_passive passive;
    struct ofi_window window;
    uint8_t memory[2][8192 + 20 * 384];
    struct link_region regions[2];
    struct channel_key keys[2];
} raw;

static struct side *dial_raw(struct format format, size_t size)
{
    const struct ofi_channel_config config = raw_config();
    struct side *source = source_open(format, "tcp", "");
    struct mxlFabricsTargetInfo_t info = {.provider = "tcp",
                                          .regions = raw.keys,
                                          .region_count = 2,
                                          .entry_size = format.kind == AUDIO ? size : 0};

    for (size_t i = 0; i < 2; i++)
        raw.regions[i] = (struct link_region){raw.memory[i], size};
    assert_true(ofi_passive_open(&raw.passive, config.provider, 0, &poller));
    assert_true(ofi_window_open(&raw.window, &config, raw.regions, 2, raw.keys));
    info.address = raw.passive.address;
    assert_ok(mxlFabricsInitiatorAddTarget(source->initiator, &info));

    struct ofi_request request;
    UNTIL (progress(source) != MXL_ERR_NOT_READY) {
        if (ofi_passive_next(&raw.passive, &request)) {
            assert_int_equal(request.token, 0);
            assert_true(ofi_window_accept(&raw.window, &request, 0));
        }
        ofi_window_next(&raw.window, true, 0, &(uint32_t){0});
    }
    return source;
}

static uint32_t next_data(struct side *source)
{
    uint32_t data = 0;

    UNTIL (ofi_window_next(&raw.window, true, 0, &data))
        progress(source);
    return data;
}

static void close_raw_target(void)
{
    ofi_window_close(&raw.window);
    ofi_passive_close(&raw.passive);
    close_raw();
}

static void test_an_initiator_writes_grains_as_the_sdk_expects(void **state)
{
    struct side *source = dial_raw((struct format){V210A}, sizeof raw.memory[0]);
    const mxlGrainInfo wanted = {1, 4096, FIRST + 1, 0, 20 * 384, 20, 7};

    write_slices(source, FIRST + 1, 0, ALL);
    assert_ok(mxlFabricsInitiatorTransferGrain(source->initiator, FIRST + 1, 0, 7));
    assert_int_equal(next_data(source), 0x00070001);
    assert_memory_equal(raw.memory[1], &wanted, sizeof wanted);
    assert_true(content_matches(&source->config, 20, raw.memory[1] + 8192, FIRST + 1, 0, 7));

    /* The count stops at a gap, and an index never written is flagged. */
    assert_ok(mxlFabricsInitiatorTransferGrain(source->initiator, FIRST + 1, 9, 20));
    assert_int_equal(next_data(source), 0x00070001);
    assert_ok(mxlFabricsInitiatorTransferGrain(source->initiator, FIRST + 2, 0, 20));
    assert_int_equal(next_data(source), 0x00000000);
    assert_memory_equal(raw.memory[0],
                        (&(mxlGrainInfo){1, 4096, FIRST + 2, INVALID, 20 * 384, 20, 0}), 28);
    close_raw_target();
}

static void test_an_initiator_fills_the_bounce_ring_as_the_sdk_expects(void **state)
{
    struct side *source = dial_raw((struct format){AUDIO}, 16 + 8 * 100);

    for (uint64_t block = 0; block < 3; block++) {
        const uint8_t *entry = raw.memory[block % 2];
        const uint64_t header[] = {FIRST + block * 48, 48};
        const mxlWrappedMultiBufferSlice window = {{{{entry + 16, 192}}}, 192, 2};

        send_samples(source, header[0], 48);
        assert_int_equal(next_data(source), block % 2);
        assert_memory_equal(entry, header, sizeof header);
        assert_int_equal(content_tally(&window, header[0], 48).right, 96);
    }
    close_raw_target();
}

static void test_an_initiator_refuses_regions_of_another_size(void **state)
{
    log_capture(WEFT_LOG_OFF);
    struct side *source = dial_raw((struct format){V210}, 8192 + 4096);

    assert_status(progress(source), MXL_ERR_CONFLICT);
    assert_contains(weft_last_error(), "96x20p at 50/1, and the target takes grains of 4096 bytes");
    close_raw_target();
}

/* ---- Both ends ours ---- */

static void test_all_kinds_cross_and_initiators_may_follow_each_other(void **state)
{
    log_capture(WEFT_LOG_OFF);
    for (int i = 0; i < 8; i++) {
        const char *provider = i < 4 ? "tcp" : "shm";
        uint64_t next = FIRST;

        target = target_open((struct format){i % 4}, provider, "");
        edit_info(target, "weft", NULL);
        for (int turn = 0; turn < 2; turn++) {
            struct side *source = source_open(target->format, provider, "");
            join(source, target);
            next = stream(source, target, next);
            assert_int_equal(target_status(target).path, WEFT_PATH_SDK);
            side_stop(source);
        }
        assert_int_equal(target_status(target).lost, 0);
        side_stop(target);
    }
}

/* Root can still write them. */
static void make_grains_read_only(const struct side *side)
{
    char path[256];

    for (uint32_t slot = 0; slot < side->config.discrete.grainCount; slot++) {
        snprintf(path, sizeof path, "%s/" CONTENT_ID ".mxl-flow/grains/data.%u", side->domain,
                 slot);
        assert_int_equal(chmod(path, 0444), 0);
    }
}

static void test_slices_of_two_grains_may_be_interleaved(void **state)
{
    struct side *source = source_open((struct format){V210}, "tcp", "");

    target = target_open(source->format, "tcp", "");
    edit_info(target, "weft", NULL);
    join(source, target);
    write_slices(source, FIRST, 0, ALL);
    write_slices(source, FIRST + 1, 0, ALL);
    for (uint16_t i = 0; i < 4; i++) {
        assert_ok(mxlFabricsInitiatorTransferGrain(source->initiator, FIRST + i % 2, i / 2 * 10,
                                                   i / 2 * 10 + 10));
        assert_int_equal(receive(source, target).index, FIRST + i % 2);
    }
    assert_whole(target, FIRST);
    assert_whole(target, FIRST + 1);
}

/* On verbs each of these uses up a receive. */
static void test_bursts_of_slices_have_the_right_counts(void **state)
{
    const char *provider = getenv("WEFT_TEST_PROVIDER") ? getenv("WEFT_TEST_PROVIDER") : "tcp";
    const struct format format = {V210A, .height = 200, .rate = 1, .history_ms = 4000};
    struct side *source = source_open(format, provider, "");

    make_grains_read_only(source);
    target = target_open(format, provider, "");
    edit_info(target, "weft", NULL);
    join(source, target);
    for (uint64_t index = FIRST; index < FIRST + 3; index++) {
        write_slices(source, index, 0, ALL);
        for (uint16_t slice = 0; slice < 200; slice += 2)
            assert_ok(mxlFabricsInitiatorTransferGrain(source->initiator, index, slice, slice + 2));
        for (uint16_t slice = 0; slice < 200; slice += 2) {
            assert_int_equal(receive(source, target).index, index);
            assert_int_equal(look(target, index).validSlices, slice + 2);
        }
        assert_whole(target, index);
    }
    printf("%s\n", sender_status(source, target).choice);
}

TEST_MAIN(cmocka_unit_test(test_a_target_takes_grains_and_slices_as_the_sdk_writes_them),
          cmocka_unit_test(test_a_target_checks_each_grain_that_lands),
          cmocka_unit_test(test_a_lapped_target_does_not_take_a_later_header_for_an_earlier_grain),
          cmocka_unit_test(test_a_grain_is_flagged_once_an_unannounced_write_begins_over_it),
          cmocka_unit_test(test_an_uncommitted_grain_is_flagged_when_the_next_lap_begins_over_it),
          cmocka_unit_test(test_an_uncommitted_grain_is_flagged_when_a_refused_write_lands_on_it),
          cmocka_unit_test(test_a_target_takes_samples_from_the_bounce_ring_once),
          cmocka_unit_test(test_an_initiator_writes_grains_as_the_sdk_expects),
          cmocka_unit_test(test_an_initiator_fills_the_bounce_ring_as_the_sdk_expects),
          cmocka_unit_test(test_an_initiator_refuses_regions_of_another_size),
          cmocka_unit_test(test_all_kinds_cross_and_initiators_may_follow_each_other),
          cmocka_unit_test(test_slices_of_two_grains_may_be_interleaved),
          cmocka_unit_test(test_bursts_of_slices_have_the_right_counts))
