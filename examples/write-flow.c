/*
 * Writes a video flow, a grey that fades up each second, until it is interrupted.
 *
 *   cc write-flow.c -o write-flow $(pkg-config --cflags --libs libmxl)
 *   mkdir /dev/shm/studio && ./write-flow /dev/shm/studio
 */
#include <err.h>
#include <signal.h>
#include <stddef.h>

#include <mxl/flow.h>
#include <mxl/time.h>
#include <weft/diagnostics.h>

static const char definition[] =
    "{\"id\": \"5fbec3b1-1b0f-417d-9059-8b94a47197ed\", \"label\": \"Fade\","
    " \"tags\": {\"urn:x-nmos:tag:grouphint/v1.0\": [\"Example:Video\"]},"
    " \"format\": \"urn:x-nmos:format:video\", \"media_type\": \"video/v210\","
    " \"frame_width\": 480, \"frame_height\": 270, \"grain_rate\": {\"numerator\": 25}}";

static volatile sig_atomic_t stopping;

static void stop(int number)
{
    stopping = number;
}

static void check(mxlStatus status)
{
    if (status != MXL_STATUS_OK)
        errx(1, "%s", weft_last_error());
}

/* v210 packs three 10-bit values into a word, and they alternate between chroma and luma. */
static void fill_with_grey(uint32_t *words, size_t count, uint32_t luma)
{
    const uint32_t no_colour = 512;

    for (size_t i = 0; i < count; i += 2) {
        words[i] = no_colour | luma << 10 | no_colour << 20;
        words[i + 1] = luma | no_colour << 10 | luma << 20;
    }
}

int main(int argc, char **argv)
{
    mxlFlowWriter writer;
    mxlFlowConfigInfo config;

    if (argc != 2)
        errx(2, "usage: write-flow DOMAIN");
    signal(SIGINT, stop);
    signal(SIGTERM, stop);

    mxlInstance domain = mxlCreateInstance(argv[1], NULL);
    if (!domain)
        errx(1, "%s", weft_last_error());
    check(mxlCreateFlowWriter(domain, definition, NULL, &writer, &config, NULL));

    /* An index stands for a moment, so the clock says which grain is due. */
    const mxlRational *rate = &config.common.grainRate;
    for (uint64_t index = mxlGetCurrentIndex(rate); !stopping; index++) {
        mxlGrainInfo grain;
        uint8_t *payload;

        mxlSleepUntil(mxlIndexToTimestamp(rate, index));
        check(mxlFlowWriterOpenGrain(writer, index, &grain, &payload));
        fill_with_grey((uint32_t *)payload, grain.grainSize / 4, 64 + 35 * (uint32_t)(index % 25));
        grain.validSlices = grain.totalSlices;
        check(mxlFlowWriterCommitGrain(writer, &grain));
    }

    /* This releases the writer, and so removes the flow. */
    check(mxlDestroyInstance(domain));
    return 0;
}
