/* Sets up and writes the tests' flow. */
#include "client/fixture.h"
#include "client/layout.h"

void fixture_open(struct fixture *fixture, struct flow_params params)
{
    const char *folder = test_folder();
    json_t *definition = fixture->definition = definition_from_params(&params);

    json_object_set_new(definition, "id", json_string("7a1c0e52-3b4d-4f60-9a7b-0c1d2e3f4a5b"));
    definition_supply_group_hint(definition, "test");
    assert_true(domain_open(&fixture->domain, folder, false));
    assert_true(domain_open(&fixture->reader_domain, folder, false));
    assert_true(flow_create(&fixture->written, fixture->domain.instance, definition, NULL));
    assert_int_equal(
        flow_open(&fixture->read, fixture->reader_domain.instance, definition_id(definition)),
        MXL_STATUS_OK);
    follower_start(&fixture->follower, &fixture->read, false);
}

void fixture_close(struct fixture *fixture)
{
    domain_close(&fixture->domain, false);
    domain_close(&fixture->reader_domain, false);
    json_decref(fixture->definition);
}

void put_slices(const struct fixture *fixture, uint64_t index, uint16_t slices, uint32_t flags)
{
    mxlFlowWriter writer = fixture->written.writer;
    mxlGrainInfo grain;
    uint8_t *payload;

    assert_int_equal(mxlFlowWriterOpenGrain(writer, index, &grain, &payload), MXL_STATUS_OK);
    memset(payload, (uint8_t)index, grain.grainSize);
    grain.validSlices = slices;
    grain.flags = flags;
    assert_int_equal(mxlFlowWriterCommitGrain(writer, &grain), MXL_STATUS_OK);
}

void put_grain(const struct fixture *fixture, uint64_t index)
{
    put_slices(fixture, index, fixture->written.info.format.total_slices, 0);
}

void put_samples(const struct fixture *fixture, uint64_t first, size_t count, float value)
{
    mxlFlowWriter writer = fixture->written.writer;
    mxlMutableWrappedMultiBufferSlice window;
    float samples[4800];

    assert_true(count <= COUNT_OF(samples));
    for (size_t i = 0; i < count; i++)
        samples[i] = value;
    assert_int_equal(mxlFlowWriterOpenSamples(writer, first + count, count, &window),
                     MXL_STATUS_OK);
    layout_units_to_window(&fixture->written.info, samples, &window);
    assert_int_equal(mxlFlowWriterCommitSamples(writer), MXL_STATUS_OK);
}

void fixture_change_writer(struct fixture *fixture)
{
    char *text = json_dumps(fixture->definition, 0);
    struct domain next;
    mxlFlowWriter writer;

    assert_true(domain_open(&next, fixture->domain.path, false));
    assert_int_equal(mxlCreateFlowWriter(next.instance, text, NULL, &writer, NULL, NULL),
                     MXL_STATUS_OK);
    free(text);
    domain_close(&fixture->domain, false);
    fixture->domain = next;
    fixture->written.domain = next.instance;
    fixture->written.writer = writer;
}

bool never_stopping(void)
{
    return false;
}
