/* Opens and closes a child process's domain, flows and fabrics instance. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "measure/bench/run.h"

#define FLOW_ID "6d786c62-656e-4368-8000-%012zx"
#define SHM_SERVICE "mxlbench%d.%zu"

/* The SDK wakes audio readers only every 10 ms unless told otherwise, and Weft at each commit. */
#define WAKE_EACH_BLOCK "{\"maxCommitBatchSizeHint\": 48, \"maxSyncBatchSizeHint\": 48}"

static void define_flow(char *out, size_t size, const struct bench_run *run, const char *id)
{
    static const char *const media[] = {
        [BENCH_VIDEO] =
            "video\", \"media_type\": \"video/v210\", \"grain_rate\": {\"numerator\": 50}",
        [BENCH_DATA] =
            "data\", \"media_type\": \"video/smpte291\", \"grain_rate\": {\"numerator\": 50}",
        [BENCH_AUDIO] = ("audio\", \"media_type\": \"audio/float32\", \"bit_depth\": 32, "
                         "\"sample_rate\": {\"numerator\": 48000}"),
    };
    const struct bench_case *test = run->test;
    char members[64] = "";

    if (test->media == BENCH_AUDIO)
        snprintf(members, sizeof members, ", \"channel_count\": %u", test->channels);
    if (test->media == BENCH_VIDEO)
        snprintf(members, sizeof members,
                 ", \"frame_width\": %" PRIu32 ", \"frame_height\": %" PRIu32, run->settings->width,
                 run->settings->height);
    snprintf(out, size,
             "{\"id\": \"%s\", \"label\": \"mxlbench\", "
             "\"tags\": {\"urn:x-nmos:tag:grouphint/v1.0\": [\"mxlbench:essence\"]}, "
             "\"format\": \"urn:x-nmos:format:%s%s}",
             id, media[test->media], members);
}

static void choose_interface(struct flow_handles *flow, const struct bench_run *run, size_t number)
{
    const struct bench_settings *settings = run->settings;

    /* The SDK needs a service: on tcp any free port, and on shm a name unique on the host. */
    if (settings->provider == MXL_FABRICS_PROVIDER_SHM)
        snprintf(flow->service, sizeof flow->service, SHM_SERVICE, getpid(), number);
    else
        flow->service[0] = '0';
    flow->interface = (mxlFabricsInterfaceConfig){
        .version = MXL_FABRICS_API_VERSION,
        .provider = settings->provider,
        .caps = {.version = MXL_FABRICS_API_VERSION,
                 .flags = MXL_FABRICS_IFACE_CAP_REMOTE_WRITE,
                 .maxMessageSize = 8u << 20},
        .address = {settings->node,
                    settings->provider == MXL_FABRICS_PROVIDER_ANY ? NULL : flow->service},
    };
    if (!settings->poll)
        flow->interface.caps.flags |= MXL_FABRICS_IFACE_CAP_BLOCKING_OPERATIONS;
}

static void open_flow(struct mxl_handles *handles, const struct bench_run *run, size_t number)
{
    const struct bench_case *test = run->test;
    const bool local_audio = test->metric == BENCH_LOCAL && test->media == BENCH_AUDIO;
    struct flow_handles *flow = &handles->flows[number];
    char id[48], definition[512];
    mxlFlowConfigInfo config;

    snprintf(id, sizeof id, FLOW_ID, number + 1);
    define_flow(definition, sizeof definition, run, id);
    MUST(run, mxlCreateFlowWriter, handles->instance, definition,
         local_audio ? WAKE_EACH_BLOCK : "", &flow->writer, &config, NULL);
    if (test->media != BENCH_AUDIO && config.discrete.grainCount != RING)
        run_fail(run, "the ring has %" PRIu32 " grains, not %d", config.discrete.grainCount, RING);
    MUST(run, mxlCreateFlowReader, handles->instance, id, "", &flow->reader);
    choose_interface(flow, run, number);
}

void handles_open(struct mxl_handles *handles, const struct bench_run *run)
{
    char domain[PATH_MAX + 16];

    *handles = (struct mxl_handles){0};
    snprintf(domain, sizeof domain, "%s/%d", run->folder, getpid());
    handles->instance = mkdir(domain, S_IRWXU) == 0 ? mxlCreateInstance(domain, "") : NULL;
    if (!handles->instance)
        run_fail(run, "cannot make the domain %s", domain);
    for (size_t i = 0; i < run->settings->flows; i++)
        open_flow(handles, run, i);
    if (run->test->metric != BENCH_LOCAL)
        MUST(run, mxlFabricsCreateInstance, handles->instance, NULL, &handles->fabrics);
}

void handles_close(struct mxl_handles *handles, const struct bench_run *run)
{
    for (const struct flow_handles *flow = handles->flows;
         flow < handles->flows + run->settings->flows; flow++) {
        if (flow->initiator)
            MUST(run, mxlFabricsDestroyInitiator, handles->fabrics, flow->initiator);
        if (flow->target)
            MUST(run, mxlFabricsDestroyTarget, handles->fabrics, flow->target);
        MUST(run, mxlReleaseFlowReader, handles->instance, flow->reader);
        MUST(run, mxlReleaseFlowWriter, handles->instance, flow->writer);
    }
    if (handles->fabrics)
        MUST(run, mxlFabricsDestroyInstance, handles->fabrics);
    MUST(run, mxlDestroyInstance, handles->instance);
}

void handles_clean_up(const struct bench_run *run, pid_t child)
{
    const struct bench_settings *settings = run->settings;
    char name[NAME_MAX];

    for (size_t i = 0; settings->provider == MXL_FABRICS_PROVIDER_SHM && i < settings->flows; i++) {
        snprintf(name, sizeof name, "/%s:" SHM_SERVICE, settings->node, child, i);
        shm_unlink(name);
    }
}
