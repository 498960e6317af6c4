/* The simulation's hosts, each with a flow of the world's format. */
#include "support/test.h"

#include "fabrics/sim/world.h"

void host_open(struct host *host, size_t role, unsigned history_ms)
{
    static mxlInstance instances[WORLD_SOURCES + WORLD_HOPS_MAX][WORLD_GRAINS_MAX + 1];
    mxlInstance *instance = &instances[role][history_ms / 20];

    world.format.history_ms = history_ms;
    if (!*instance)
        *instance = content_instance(test_folder(), &world.format);
    host->instance = *instance;
    host->writer = content_writer(host->instance, &world.format, NULL);
    assert_non_null(host->writer);
    assert_int_equal(mxlCreateFlowReader(host->instance, CONTENT_ID, "", &host->reader), 0);
    assert_int_equal(weft_ring_of_writer(host->writer, &host->ring), 0);
    assert_int_equal(weft_ring_of_reader(host->reader, &host->read_ring), 0);
    host->shape = weft_ring_shape(host->ring);
    world.total = host->shape->format.total_slices;
}

void host_close(struct host *host)
{
    weft_ring_release(host->ring);
    weft_ring_release(host->read_ring);
    mxlReleaseFlowReader(host->instance, host->reader);
    mxlReleaseFlowWriter(host->instance, host->writer);
}
