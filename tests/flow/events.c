/* Event flows in one domain: the five calls, the bytes on disk, and writers that die. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <weft/flow.h>

#include "checks.h"

enum {
    SLOTS = 4,
    STRIDE = 640 + 4096,
    HEAD_AT = 200, /* in `data` */
};

static mxlEventInfo event;
static uint8_t *payload;

static mxlStatus try_event(mxlFlowReader reader)
{
    return mxlFlowReaderGetEventNonBlocking(reader, &event, &payload);
}

static off_t slot_at(unsigned slot)
{
    return 4096 + (off_t)slot * STRIDE;
}

static uint64_t stored(const char *domain, off_t offset, size_t size)
{
    const int fd = open(flow_path(domain, "events"), O_RDONLY);
    uint64_t value = 0;

    assert_int_equal(pread(fd, &value, size, offset), size);
    close(fd);
    return value;
}

static void patch_word(const char *domain, const char *name, off_t offset, uint64_t value)
{
    patch_file(domain, name, offset, &value, sizeof value);
}

static void test_the_structures_have_the_layout_of_the_sdk(void **state)
{
    assert_int_equal(MXL_DATA_FORMAT_EVENT, 4);
    assert_int_equal(sizeof(mxlEventFlowConfigInfo), 64);
    assert_int_equal(sizeof event, 512);
    assert_int_equal(offsetof(mxlEventInfo, timestamp), 8);
    assert_int_equal(offsetof(mxlEventInfo, registryType), 20);
    assert_int_equal(offsetof(mxlEventInfo, dataItemType), 24);
    assert_int_equal(offsetof(mxlEventInfo, eventSize), 280);
    assert_int_equal(offsetof(mxlEventInfo, offset), 284);
    assert_int_equal(offsetof(mxlEventInfo, complete), 288);
    assert_int_equal(offsetof(mxlEventInfo, index), 504);
}

static void test_the_file_has_the_layout_of_the_sdk(void **state)
{
    struct test_flow flow = test_flow_open(NULL, test_event_def(SLOTS));
    const uint32_t header[] = {1, 4096, SLOTS, 4096};
    struct stat file;

    assert_int_equal(test_flow_head(&flow), MXL_UNDEFINED_INDEX);
    test_write_events(flow.writer, 8, 10);
    assert_int_equal(test_flow_head(&flow), 1);
    assert_int_equal(stat(flow_path(flow.domain, "access"), &file), 0);
    assert_int_equal(stat(flow_path(flow.domain, "events"), &file), 0);
    assert_int_equal(file.st_size, slot_at(SLOTS));
    for (unsigned i = 0; i < COUNT_OF(header); i++)
        assert_int_equal(stored(flow.domain, 4 * (off_t)i, 4), header[i]);
    for (unsigned slot = 0; slot < SLOTS; slot++) {
        assert_int_equal(stored(flow.domain, slot_at(slot), 4), 1);
        assert_int_equal(stored(flow.domain, slot_at(slot) + 4, 4), 640);
        assert_int_equal(stored(flow.domain, slot_at(slot) + 64, 8),
                         slot < 2 ? 2 * slot + 1 : UINT64_MAX);
    }
    assert_int_equal(stored(flow.domain, slot_at(1) + 128 + 8, 8), 9);
    assert_int_equal(stored(flow.domain, slot_at(1) + 640, 1), 9 * 31 % 256);
    test_flow_close(&flow);
}

static void test_the_rate_sizes_the_ring(void **state)
{
    const char *domain = test_folder(), *definition = test_event_def(SLOTS);
    struct test_flow flow = test_flow_open(
        domain,
        test_def_with(test_def_with(definition, "format", "\"urn:x-nmos:format:data.event\""),
                      "grain_rate", "{\"numerator\": 55, \"denominator\": 2}"));

    assert_int_equal(flow.config.common.format, MXL_DATA_FORMAT_EVENT);
    assert_int_equal(flow.config.event.eventCount, 5);
    assert_int_equal(flow.config.event.eventPayloadSize, 4096);
    test_flow_close(&flow);
    assert_ok(try_writer(domain, test_event_def(2), NULL));
    assert_refused(try_writer(domain, test_event_def(1), NULL), MXL_ERR_INVALID_ARG, "2 to 65536");
    assert_refused(try_writer(domain, test_event_def(65537), NULL), MXL_ERR_INVALID_ARG, "65537");
    assert_refused(try_writer(domain, test_def_with(definition, "grain_rate", NULL), NULL),
                   MXL_ERR_INVALID_ARG, "grain_rate");
}

static void test_a_refused_commit_leaves_the_event_open(void **state)
{
    struct test_flow flow = test_flow_open(NULL, test_event_def(SLOTS));
    mxlEventInfo opened;

    assert_refused(mxlFlowWriterCancelEvent(flow.writer), MXL_ERR_INVALID_ARG, "no event");
    test_write_events(flow.writer, 8, 9);
    assert_ok(mxlFlowWriterOpenEvent(flow.writer, &opened, &payload));
    const mxlEventInfo fresh = {.version = 1, .size = 512, .complete = 1, .index = UINT64_MAX};
    assert_memory_equal(&opened, &fresh, sizeof fresh);
    assert_refused(mxlFlowWriterOpenEvent(flow.writer, &event, &payload), MXL_ERR_INVALID_ARG,
                   "open already");
    assert_refused(mxlFlowWriterCommitEvent(flow.writer, &opened), MXL_ERR_INVALID_ARG, "earlier");

    test_make_event(8, &opened, payload);
    uint32_t *const fields[] = {&event.version, &event.size, &event.flags, &event.eventSize};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        event = opened;
        *fields[i] = 4097;
        assert_status(mxlFlowWriterCommitEvent(flow.writer, &event), MXL_ERR_INVALID_ARG);
    }
    assert_int_equal(test_flow_head(&flow), 0);
    assert_ok(mxlFlowWriterCommitEvent(flow.writer, &opened));
    assert_refused(mxlFlowWriterCommitEvent(flow.writer, &opened), MXL_ERR_INVALID_ARG, "no event");
    assert_ok(mxlFlowWriterOpenEvent(flow.writer, &opened, &payload));
    assert_ok(mxlFlowWriterCancelEvent(flow.writer));

    test_expect_events(flow.reader, 8, 9);
    test_expect_events(flow.reader, 8, 9);
    assert_status(try_event(flow.reader), TOO_EARLY);
    test_flow_close(&flow);
}

static void test_calls_for_another_kind_of_flow_are_refused(void **state)
{
    struct test_flow flow = test_flow_open(NULL, test_event_def(SLOTS));
    struct test_flow data = test_flow_open(NULL, test_data_def());
    mxlFlowSynchronizationGroup group;

    assert_status(try_grain(flow.reader, 0), MXL_ERR_INVALID_FLOW_READER);
    assert_status(try_event(data.reader), MXL_ERR_INVALID_FLOW_READER);
    assert_status(try_event(NULL), MXL_ERR_INVALID_FLOW_READER);
    assert_status(mxlFlowReaderGetEvent(flow.reader, 0, &event, NULL), MXL_ERR_INVALID_ARG);
    assert_status(mxlFlowWriterOpenEvent(flow.writer, NULL, &payload), MXL_ERR_INVALID_ARG);
    assert_status(mxlFlowWriterOpenEvent(data.writer, &event, &payload),
                  MXL_ERR_INVALID_FLOW_WRITER);
    assert_status(mxlFlowWriterCommitEvent(NULL, &event), MXL_ERR_INVALID_FLOW_WRITER);
    assert_status(mxlFlowWriterCancelEvent(data.writer), MXL_ERR_INVALID_FLOW_WRITER);
    assert_status(weft_flow_read_validate(flow.reader, &(weft_flow_view){0}), TOO_LATE);
    assert_ok(mxlCreateFlowSynchronizationGroup(flow.instance, &group));
    assert_status(mxlFlowSynchronizationGroupAddReader(group, flow.reader),
                  MXL_ERR_INVALID_FLOW_READER);
    test_flow_close(&flow);
    test_flow_close(&data);
}

static void test_a_lapped_reader_is_told_once_and_goes_on(void **state)
{
    struct test_flow flow = test_flow_open(NULL, test_event_def(SLOTS));

    test_write_events(flow.writer, 0, 2);
    assert_ok(try_event(flow.reader));
    test_write_events(flow.writer, 2, 11);
    assert_true(test_event_is_right(&event, payload));
    assert_refused(try_event(flow.reader), TOO_LATE, "overwritten");
    assert_int_equal(event.index, 0);
    assert_ok(weft_flow_read_event(flow.reader, 9, 0, &event, NULL));
    assert_int_equal(event.timestamp, 9);
    test_expect_events(flow.reader, 7, 11);
    test_flow_close(&flow);
}

static mxlStatus wait_for_event(void *reader)
{
    return mxlFlowReaderGetEvent(reader, UINT64_MAX, &event, &payload);
}

static void test_a_new_reader_starts_at_the_oldest_and_reads_to_the_end(void **state)
{
    struct test_flow flow = test_flow_open(NULL, test_event_def(SLOTS));
    mxlInstance other = mxlCreateInstance(flow.domain, NULL);
    mxlFlowReader reader;
    struct waiter waiter;

    test_write_events(flow.writer, 0, 6);
    assert_ok(mxlCreateFlowReader(other, flow.id, NULL, &reader));
    test_expect_events(reader, 2, 6);
    waiter_start(&waiter, wait_for_event, reader);
    test_write_events(flow.writer, 6, 7);
    assert_ok(waiter_finish(&waiter));
    assert_int_equal(event.index, 6);

    test_write_events(flow.writer, 7, 20);
    test_flow_close(&flow);
    assert_status(try_event(reader), TOO_LATE);
    test_expect_events(reader, 16, 20);
    assert_refused(wait_for_event(reader), MXL_ERR_FLOW_INVALID, "removed");
    assert_ok(mxlDestroyInstance(other));
}

/* Leaves the events 0 to 5 in a flow with no writer. */
static const char *abandon_flow(void)
{
    const char *domain = test_folder();
    mxlInstance instance = mxlCreateInstance(domain, NULL);
    mxlFlowWriter writer;

    assert_ok(mxlCreateFlowWriter(instance, test_event_def(SLOTS), "{\"keepFiles\": true}", &writer,
                                  NULL, NULL));
    test_write_events(writer, 0, 6);
    assert_ok(mxlReleaseFlowWriter(instance, writer));
    assert_ok(mxlDestroyInstance(instance));
    return domain;
}

static void test_a_writer_adopts_an_event_that_the_head_never_reached(void **state)
{
    const char *domain = abandon_flow();

    patch_word(domain, "data", HEAD_AT, 4);
    struct test_flow flow = test_flow_open(domain, test_event_def(SLOTS));
    assert_int_equal(test_flow_head(&flow), 5);
    assert_ok(mxlFlowWriterOpenEvent(flow.writer, &event, &payload));
    event.timestamp = 4;
    assert_status(mxlFlowWriterCommitEvent(flow.writer, &event), MXL_ERR_INVALID_ARG);
    test_expect_events(flow.reader, 2, 6);
    test_flow_close(&flow);
}

static void test_a_writer_reuses_a_slot_that_was_left_half_written(void **state)
{
    const char *domain = abandon_flow();

    patch_word(domain, "events", slot_at(6 % SLOTS) + 64, 12);
    struct test_flow flow = test_flow_open(domain, test_event_def(SLOTS));
    test_write_events(flow.writer, 6, 7);
    test_expect_events(flow.reader, 3, 7);

    /* With this writer alive, the same tag means that there is a second one. */
    patch_word(domain, "events", slot_at(7 % SLOTS) + 64, 14);
    assert_ok(mxlFlowWriterOpenEvent(flow.writer, &event, &payload));
    event.timestamp = 7;
    assert_refused(mxlFlowWriterCommitEvent(flow.writer, &event), MXL_ERR_FLOW_INVALID,
                   "another writer");
    test_flow_close(&flow);
}

static void test_damage_is_refused(void **state)
{
    const char *domain = abandon_flow();

    patch_word(domain, "events", slot_at(SLOTS - 1), 0);
    assert_refused(try_reader(domain), MXL_ERR_FLOW_INVALID, "slot 3");
    patch_word(domain, "events", 8, 5);
    assert_refused(try_reader(domain), MXL_ERR_FLOW_INVALID, "header");
    assert_int_equal(truncate(flow_path(domain, "events"), slot_at(SLOTS) - 1), 0);
    assert_status(try_reader(domain), MXL_ERR_FLOW_INVALID);

    struct test_flow flow = test_flow_open(NULL, test_event_def(SLOTS));
    test_write_events(flow.writer, 0, 1);
    patch_word(flow.domain, "events", slot_at(0) + 128 + 280, 4097);
    assert_refused(try_event(flow.reader), MXL_ERR_FLOW_INVALID, "damaged");
    test_flow_close(&flow);
}

enum {
    RACED = 200000
};

static void *write_all(void *writer)
{
    test_write_events(writer, 0, RACED);
    return NULL;
}

static void test_a_reader_that_races_the_writer_gets_no_torn_event(void **state)
{
    struct test_flow flow = test_flow_open(NULL, test_event_def(2));
    bool was_told = false;
    pthread_t thread;

    assert_int_equal(pthread_create(&thread, NULL, write_all, flow.writer), 0);
    for (uint64_t next = 0; next < RACED;) {
        const mxlStatus status = mxlFlowReaderGetEvent(flow.reader, PATIENCE_NS, &event, &payload);
        if (status == TOO_LATE) {
            was_told = true;
            continue;
        }
        assert_ok(status);
        assert_true(event.index == event.timestamp && test_event_is_right(&event, payload));
        assert_true(was_told ? event.index > next : event.index == next);
        next = event.index + 1;
        was_told = false;
    }
    pthread_join(thread, NULL);
    test_flow_close(&flow);
}

TEST_MAIN(cmocka_unit_test(test_the_structures_have_the_layout_of_the_sdk),
          cmocka_unit_test(test_the_file_has_the_layout_of_the_sdk),
          cmocka_unit_test(test_the_rate_sizes_the_ring),
          cmocka_unit_test(test_a_refused_commit_leaves_the_event_open),
          cmocka_unit_test(test_calls_for_another_kind_of_flow_are_refused),
          cmocka_unit_test(test_a_lapped_reader_is_told_once_and_goes_on),
          cmocka_unit_test(test_a_new_reader_starts_at_the_oldest_and_reads_to_the_end),
          cmocka_unit_test(test_a_writer_adopts_an_event_that_the_head_never_reached),
          cmocka_unit_test(test_a_writer_reuses_a_slot_that_was_left_half_written),
          cmocka_unit_test(test_damage_is_refused),
          cmocka_unit_test(test_a_reader_that_races_the_writer_gets_no_torn_event))
