/* Sets up and drives the two ends of a link. */
#include "fabrics/fixture.h"

#include <jansson.h>
#include <sched.h>
#include <stdio.h>

#include "base/text.h"

static struct side sides[80];
static size_t side_count;

void fixture_check_time(uint64_t since, const char *awaited)
{
    static unsigned turns;

    if (clock_now_ns() - since > 60 * NS_PER_S)
        fail_msg("still not true after a minute: %s (%s)", awaited, weft_last_error());
    /*
     * On a busy machine each yield waits for every other process, and a frame can take many steps.
     */
    if (++turns % 128 == 0)
        sched_yield();
}

static void close_sides(void)
{
    while (side_count > 0) {
        struct side *side = &sides[--side_count];
        mxlFabricsDestroyInstance(side->fabrics);
        mxlFabricsFreeTargetInfo(side->info);
        mxlDestroyInstance(side->instance);
    }
}

struct side *side_open(struct format format)
{
    const char *node = getenv("WEFT_TEST_NODE");

    assert_true(side_count < COUNT_OF(sides));
    struct side *side = &sides[side_count++];
    *side =
        (struct side){.format = format, .domain = test_folder(), .node = node ? node : "127.0.0.1"};
    side->instance = content_instance(side->domain, &format);
    side->writer = content_writer(side->instance, &format, &side->config);
    if (!side->writer)
        fail_msg("%s", weft_last_error());
    assert_ok(mxlCreateFlowReader(side->instance, content_id(&format), "", &side->reader));
    assert_ok(mxlFabricsCreateInstance(side->instance, NULL, &side->fabrics));
    test_at_end(close_sides);
    return side;
}

static mxlFabricsInterfaceConfig interface_of(const struct side *side, const char *provider,
                                              const char *options, char text[512])
{
    const bool plain = strncmp(provider, "ofi:", 4) == 0;

    snprintf(text, 512, "{\"provider\":\"%s\"%s%s%s}", provider + (plain ? 4 : 0),
             plain ? ",\"direct\":false" : "", *options ? "," : "", options);
    return (mxlFabricsInterfaceConfig){.caps.flags = MXL_FABRICS_IFACE_CAP_REMOTE_WRITE,
                                       .address = {side->node, side->service}};
}

mxlStatus side_try_listen(struct side *side, const char *provider, const char *options)
{
    char text[512];
    const mxlFabricsTargetConfig config = {0, interface_of(side, provider, options, text),
                                           side->writer};
    mxlFabricsTargetInfo info;

    if (!side->target)
        assert_ok(mxlFabricsCreateTarget(side->fabrics, &side->target));
    const mxlStatus status = mxlFabricsTargetSetup(side->target, &config, text, &info);
    if (status != MXL_STATUS_OK)
        return status;

    /* As it would between hosts, the info goes through text. */
    char *written = info_text(info);
    mxlFabricsFreeTargetInfo(info);
    mxlFabricsFreeTargetInfo(side->info);
    assert_ok(mxlFabricsTargetInfoFromString(written, &side->info));
    free(written);
    return status;
}

mxlStatus side_try_dial(struct side *side, const char *provider, const char *options)
{
    char text[512];
    const mxlFabricsInitiatorConfig config = {0, interface_of(side, provider, options, text),
                                              side->reader};

    if (!side->initiator)
        assert_ok(mxlFabricsCreateInitiator(side->fabrics, &side->initiator));
    return mxlFabricsInitiatorSetup(side->initiator, &config, text);
}

void side_stop(struct side *side)
{
    if (side->target)
        assert_ok(mxlFabricsDestroyTarget(side->fabrics, side->target));
    if (side->initiator)
        assert_ok(mxlFabricsDestroyInitiator(side->fabrics, side->initiator));
    side->target = NULL;
    side->initiator = NULL;
}

struct side *target_open(struct format format, const char *provider, const char *options)
{
    struct side *side = side_open(format);

    assert_ok(side_try_listen(side, provider, options));
    return side;
}

struct side *source_open(struct format format, const char *provider, const char *options)
{
    struct side *side = side_open(format);

    assert_ok(side_try_dial(side, provider, options));
    return side;
}

char *info_text(mxlFabricsTargetInfo info)
{
    size_t size;

    assert_ok(mxlFabricsTargetInfoToString(info, NULL, &size));
    char *text = malloc(size);
    assert_ok(mxlFabricsTargetInfoToString(info, text, &size));
    return text;
}

void edit_info(struct side *target, const char *path, const char *value)
{
    char *text = info_text(target->info);
    json_t *root = json_loads(text, 0, NULL);
    const char *dot = strchr(path, '.');
    json_t *object = dot ? json_object_getn(root, path, dot - path) : root;

    if (value)
        assert_int_equal(json_object_set_new(object, dot ? dot + 1 : path,
                                             json_loads(value, JSON_DECODE_ANY, NULL)),
                         0);
    else
        assert_int_equal(json_object_del(object, dot ? dot + 1 : path), 0);
    free(text);
    text = json_dumps(root, 0);
    mxlFabricsFreeTargetInfo(target->info);
    assert_ok(mxlFabricsTargetInfoFromString(text, &target->info));
    json_decref(root);
    free(text);
}

mxlStatus progress(struct side *source)
{
    return mxlFabricsInitiatorMakeProgressNonBlocking(source->initiator);
}

weft_link_status sender_status(struct side *source, struct side *target)
{
    weft_link_status status;

    assert_ok(weft_initiator_status(source->initiator, target->info, &status, sizeof status));
    return status;
}

weft_link_status target_status(struct side *target)
{
    weft_link_status status;

    assert_ok(weft_target_status(target->target, &status, sizeof status));
    return status;
}

void reconnect(struct side *source, struct side *target)
{
    UNTIL (sender_status(source, target).state == WEFT_LINK_CONNECTED) {
        progress(source);
        try_receive(target, &(struct arrived){0});
    }
}

void join(struct side *source, struct side *target)
{
    assert_ok(mxlFabricsInitiatorAddTarget(source->initiator, target->info));
    UNTIL (sender_status(source, target).state == WEFT_LINK_CONNECTED) {
        const mxlStatus status = progress(source);
        if (status != MXL_STATUS_OK && status != MXL_ERR_NOT_READY)
            fail_msg("%s", weft_last_error());
        assert_false(try_receive(target, &(struct arrived){0}));
    }
}

mxlStatus await_refusal(struct side *source, struct side *target)
{
    mxlStatus status;

    assert_ok(mxlFabricsInitiatorAddTarget(source->initiator, target->info));
    UNTIL ((status = progress(source)) != MXL_ERR_NOT_READY)
        try_receive(target, &(struct arrived){0});
    return status;
}

void write_slices(struct side *side, uint64_t index, uint16_t start, uint16_t end)
{
    mxlGrainInfo grain;
    uint8_t *payload;

    assert_ok(mxlFlowWriterOpenGrain(side->writer, index, &grain, &payload));
    grain.validSlices = MIN(end, grain.totalSlices);
    content_fill(&side->config, grain.totalSlices, payload, index, start, grain.validSlices);
    assert_ok(mxlFlowWriterCommitGrain(side->writer, &grain));
}

void send_grain(struct side *source, uint64_t index)
{
    write_slices(source, index, 0, ALL);
    assert_ok(mxlFabricsInitiatorTransferGrain(source->initiator, index, 0, ALL));
}

void send_samples(struct side *source, uint64_t end, size_t count)
{
    assert_ok(content_write_samples(source->writer, end, count));
    assert_ok(mxlFabricsInitiatorTransferSamples(source->initiator, end, count));
}

bool try_receive(struct side *target, struct arrived *arrived)
{
    const bool audio = target->format.kind == AUDIO;
    const mxlStatus status =
        audio ? mxlFabricsTargetReadSamplesNonBlocking(target->target, &arrived->index,
                                                       &arrived->count)
              : mxlFabricsTargetReadGrainNonBlocking(target->target, &arrived->index);
    mxlMutableWrappedMultiBufferSlice window;
    mxlGrainInfo grain;
    uint8_t *payload;

    if (status == MXL_ERR_NOT_READY)
        return false;
    assert_ok(status);
    if (audio) {
        assert_ok(
            mxlFlowWriterOpenSamples(target->writer, arrived->index, arrived->count, &window));
        assert_ok(mxlFlowWriterCommitSamples(target->writer));
    } else {
        assert_ok(mxlFlowWriterOpenGrain(target->writer, arrived->index, &grain, &payload));
        assert_ok(mxlFlowWriterCommitGrain(target->writer, &grain));
    }
    return true;
}

struct arrived receive(struct side *source, struct side *target)
{
    struct arrived arrived = {0};

    UNTIL (try_receive(target, &arrived))
        progress(source);
    return arrived;
}

mxlGrainInfo look(struct side *side, uint64_t index)
{
    mxlGrainInfo grain;
    uint8_t *payload;

    assert_ok(mxlFlowReaderGetGrainSliceNonBlocking(side->reader, index, 0, &grain, &payload));
    assert_int_equal(grain.index, index);
    if (!(grain.flags & INVALID))
        assert_true(content_matches(&side->config, grain.totalSlices, payload, index, 0,
                                    grain.validSlices));
    return grain;
}

void assert_whole(struct side *side, uint64_t index)
{
    const mxlGrainInfo grain = look(side, index);

    assert_int_equal(grain.flags, 0);
    assert_int_equal(grain.validSlices, grain.totalSlices);
}

struct tally listen_to(struct side *side, uint64_t end, size_t count)
{
    mxlWrappedMultiBufferSlice window;

    assert_ok(mxlFlowReaderGetSamplesNonBlocking(side->reader, end, count, &window));
    const struct tally tally = content_tally(&window, end, count);
    assert_int_equal(tally.wrong, 0);
    return tally;
}

uint64_t stream(struct side *source, struct side *target, uint64_t first)
{
    const size_t block = 470; /* so that some block wraps around the buffer */
    uint64_t index = first;

    if (source->format.kind != AUDIO) {
        for (; index < first + 2 * (uint64_t)source->config.discrete.grainCount; index++) {
            send_grain(source, index);
            assert_int_equal(receive(source, target).index, index);
            assert_whole(target, index);
        }
        return index;
    }

    while (index < first + 2 * (uint64_t)source->config.continuous.bufferLength) {
        index += block;
        send_samples(source, index, block);
        /* On the SDK's protocol a block may arrive in parts. */
        while (receive(source, target).index != index)
            assert_int_equal(target_status(target).path, WEFT_PATH_SDK);
        assert_int_equal(listen_to(target, index, block).silent, 0);
    }
    return index;
}

static char log_lines[256][512];
static size_t log_length;
static uint64_t log_began;

static void keep_line(void *context, weft_log_level level, const char *line)
{
    if (log_length < COUNT_OF(log_lines))
        text_copy(log_lines[log_length++], sizeof log_lines[0], line);
}

void log_capture(weft_log_level level)
{
    log_length = 0;
    log_began = clock_now_ns();
    weft_set_log(level, keep_line, NULL);
}

unsigned log_count(const char *part)
{
    unsigned count = 0;

    for (size_t i = 0; i < log_length; i++)
        count += strstr(log_lines[i], part) != NULL;
    return count;
}

void assert_refusals_are_logged_sparingly(void)
{
    assert_in_range(log_count("refused"), 1, 1 + (clock_now_ns() - log_began) / NS_PER_S);
}
