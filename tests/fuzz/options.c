/* Fuzzes one text as a writer's options, a domain's options.json and a Setup call's options. */
#include "flow/options.h"
#include "fabrics/settings.h"
#include "flow/storage.h"
#include "fuzz/harness/fuzz.h"

static bool as_writer_options(const char *text)
{
    struct writer_options options;

    if (!options_parse_writer(text, &options))
        return fuzz_refused("the flow options");
    REQUIRE(options.commit_batch == 0 || options.sync_batch % options.commit_batch == 0);
    return true;
}

static bool as_domain_options(const char *data, size_t size)
{
    struct weft_ring_shape video = {.format = {MXL_DATA_FORMAT_VIDEO, {60000, 1001}}};
    struct weft_ring_shape audio = {
        .format = {MXL_DATA_FORMAT_AUDIO, {48000, 1}, .sample_size = 4, .channel_count = 64}};

    fuzz_file(LAYOUT_OPTIONS, data, size);
    if (!options_size_ring(fuzz_folder(), &audio))
        return fuzz_refused("");
    REQUIRE(audio.buffer_length >= 1024 && audio.buffer_length <= STORAGE_MAX_SAMPLES / 64);
    if (!options_size_ring(fuzz_folder(), &video))
        return fuzz_refused("the limit is");
    REQUIRE(video.grain_count >= 2 && video.grain_count <= STORAGE_MAX_GRAINS);
    /* Both hold the same time: 800.8 samples a grain, twice over, and each is rounded. */
    REQUIRE(audio.buffer_length < 1602 * (video.grain_count + 1) + 1024);
    REQUIRE(video.grain_count == 2 || audio.buffer_length >= 1601 * video.grain_count);
    return true;
}

static bool as_fabric_options(const char *text)
{
    const mxlFabricsInterfaceConfig interface = {.caps.flags = MXL_FABRICS_IFACE_CAP_REMOTE_WRITE};
    struct settings settings;

    if (settings_read(&interface, text, &settings) != MXL_STATUS_OK)
        return fuzz_refused("option");
    REQUIRE(memchr(settings.provider, 0, sizeof settings.provider));
    REQUIRE(memchr(settings.advertise, 0, sizeof settings.advertise));
    REQUIRE(settings.control_port <= UINT16_MAX && (settings.writes || !settings.sdk_protocol));
    return true;
}

bool fuzz_one(const char *data, size_t size)
{
    return as_writer_options(data) + as_domain_options(data, size) + as_fabric_options(data) == 3;
}

void fuzz_seeds(void)
{
    fuzz_seed_json("{'maxCommitBatchSizeHint': 4, 'maxSyncBatchSizeHint': 8, 'keepFiles': true}");
    fuzz_seed_json("{'urn:x-mxl:option:history_duration/v1.0': 500000000}");
    fuzz_seed_json("{'provider': 'tcp', 'advertise': 'studio', 'remoteWrite': false, "
                   "'direct': true, 'sdkProtocol': true, 'controlPort': 7461, 'cqDepth': 64}");
}
