/* Sets up a child's domain, flow and fabric. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bench.h"

#define FLOW_ID "6d786c62-656e-4368-8000-000000000001"
#define SHM_SERVICE "mxlbench%d"

/* The SDK wakes audio readers only every 10 ms unless told otherwise, and Weft at each commit. */
#define WAKE_EACH_BLOCK "{\"maxCommitBatchSizeHint\": 48, \"maxSyncBatchSizeHint\": 48}"

static void define_flow(char *out, size_t size, const struct bench_case *test)
{
    static const char *const media[] = {
        [VIDEO] = "video\", \"media_type\": \"video/v210\", \"frame_width\": 1920, "
                  "\"frame_height\": 1080, \"grain_rate\": {\"numerator\": 50}",
        [DATA] = "data\", \"media_type\": \"video/smpte291\", \"grain_rate\": {\"numerator\": 50}",
        [AUDIO] = "audio\", \"media_type\": \"audio/float32\", \"bit_depth\": 32, "
                  "\"sample_rate\": {\"numerator\": 48000}",
    };
    char channels[32] = "";

    if (test->media == AUDIO)
        snprintf(channels, sizeof channels, ", \"channel_count\": %u", test->channels);
    snprintf(out, size,
             "{\"id\": \"" FLOW_ID "\", \"label\": \"mxlbench\", "
             "\"tags\": {\"urn:x-nmos:tag:grouphint/v1.0\": [\"mxlbench:essence\"]}, "
             "\"format\": \"urn:x-nmos:format:%s%s}",
             media[test->media], channels);
}

static void open_fabric(struct side *side, const struct run *run)
{
    const struct settings *settings = run->settings;

    MUST(run, mxlFabricsCreateInstance, side->instance, NULL, &side->fabrics);
    /* tcp takes any free port; shm needs a name that is unique on the host. */
    if (settings->provider == MXL_FABRICS_PROVIDER_SHM)
        snprintf(side->service, sizeof side->service, SHM_SERVICE, getpid());
    side->interface = (mxlFabricsInterfaceConfig){
        .version = MXL_FABRICS_API_VERSION,
        .provider = settings->provider,
        .caps = {.version = MXL_FABRICS_API_VERSION,
                 .flags = MXL_FABRICS_IFACE_CAP_REMOTE_WRITE,
                 .maxMessageSize = 8u << 20},
        .address = {.node = NODE, .service = side->service},
    };
    if (!settings->poll)
        side->interface.caps.flags |= MXL_FABRICS_IFACE_CAP_BLOCKING_OPERATIONS;
}

void side_open(struct side *side, const struct run *run, enum role role)
{
    const struct bench_case *test = run->test;
    const bool local_audio = test->metric == LOCAL && test->media == AUDIO;
    char domain[64], definition[512];
    mxlFlowConfigInfo config;

    *side = (struct side){.service = "0"};
    snprintf(domain, sizeof domain, "%s/%s", run->folder, role == TARGET ? "target" : "initiator");
    side->instance = mkdir(domain, S_IRWXU) == 0 ? mxlCreateInstance(domain, "") : NULL;
    if (!side->instance)
        fail(run, "cannot make the domain %s", domain);

    define_flow(definition, sizeof definition, test);
    MUST(run, mxlCreateFlowWriter, side->instance, definition, local_audio ? WAKE_EACH_BLOCK : "",
         &side->writer, &config, NULL);
    if (test->media != AUDIO && config.discrete.grainCount != RING)
        fail(run, "the ring has %" PRIu32 " grains, not %d", config.discrete.grainCount, RING);
    MUST(run, mxlCreateFlowReader, side->instance, FLOW_ID, "", &side->reader);
    if (test->metric != LOCAL)
        open_fabric(side, run);
}

void side_close(struct side *side, const struct run *run)
{
    if (side->fabrics)
        MUST(run, mxlFabricsDestroyInstance, side->fabrics);
    MUST(run, mxlReleaseFlowReader, side->instance, side->reader);
    MUST(run, mxlReleaseFlowWriter, side->instance, side->writer);
    MUST(run, mxlDestroyInstance, side->instance);
}

void side_clean_up(pid_t child)
{
    char name[64];

    snprintf(name, sizeof name, "/" NODE ":" SHM_SERVICE, child);
    shm_unlink(name);
}
