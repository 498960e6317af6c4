/*
 * Makes transfers on verbs between an initiator and a target in one process, for a tracer to count
 * what they cost. It runs on any library that has the MXL ABI.
 *
 *   transfers grain|slice|audio polling|blocking COUNT NODE FOLDER
 *
 * When polling, one thread serves both ends in turn, all within transfer_polling(). When blocking,
 * each end has a thread, and the link is idle between transfers. A call of getppid marks the start
 * and the end of the transfers that count. FOLDER needs the subfolders a and b.
 */
#include <dlfcn.h>
#include <err.h>
#include <limits.h>
#include <mxl/fabrics.h>
#include <mxl/flow.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

#define ID "6f766572-6865-4164-8000-000000000001"
#define DEFINITION(rest)                                                                           \
    "{\"id\": \"" ID "\", \"label\": \"overhead\", \"tags\": {\"urn:x-nmos:tag:grouphint/v1.0\": " \
    "[\"overhead:essence\"]}, \"format\": \"urn:x-nmos:format:" rest "}"

#define MUST(function, ...) require(function(__VA_ARGS__), #function)

enum {
    LINES = 100, /* few, because soft-RoCE is slow */
    BLOCK = 48,
    WARM_UP = 100,
    FIRST_INDEX = 1000,
    WAIT_MS = 200,
    PAUSE_US = 5000,
};

struct side {
    mxlInstance instance;
    mxlFabricsInstance fabrics;
    mxlFlowWriter writer;
};

static struct side source, mirror;
static mxlFabricsInitiator initiator;
static mxlFabricsTarget target;
static uint16_t parts;   /* transfers a grain, or 0 for audio */
static uint16_t wait_ms; /* 0 when polling */
static _Atomic uint64_t arrived;
static atomic_bool is_done;

/* Returns false if the call is to be made again. */
static bool require(mxlStatus status, const char *call)
{
    if (status != MXL_STATUS_OK && status != MXL_ERR_NOT_READY && status != MXL_ERR_TIMEOUT &&
        status != MXL_ERR_INTERRUPTED)
        errx(EXIT_FAILURE, "%s failed with status %d", call, status);
    return status == MXL_STATUS_OK;
}

static void open_side(struct side *side, const char *folder, const char *name)
{
    static const char video[] =
        DEFINITION("video\", \"media_type\": \"video/v210\", \"grain_rate\": {\"numerator\": 50}, "
                   "\"frame_width\": 96, \"frame_height\": 100");
    static const char audio[] =
        DEFINITION("audio\", \"media_type\": \"audio/float32\", \"bit_depth\": 32, "
                   "\"sample_rate\": {\"numerator\": 48000}, \"channel_count\": 16");
    static const char hints[] = "{\"maxCommitBatchSizeHint\": 48, \"maxSyncBatchSizeHint\": 48}";
    char domain[PATH_MAX];

    snprintf(domain, sizeof domain, "%s/%s", folder, name);
    side->instance = mxlCreateInstance(domain, "");
    if (!side->instance)
        errx(EXIT_FAILURE, "cannot open the domain %s", domain);
    MUST(mxlCreateFlowWriter, side->instance, parts ? video : audio, parts ? "" : hints,
         &side->writer, &(mxlFlowConfigInfo){0}, NULL);
    MUST(mxlFabricsCreateInstance, side->instance, NULL, &side->fabrics);
}

static void open_link(const char *node)
{
    const mxlFabricsInterfaceConfig interface = {
        .version = MXL_FABRICS_API_VERSION,
        .provider = MXL_FABRICS_PROVIDER_VERBS,
        .caps = {.version = MXL_FABRICS_API_VERSION,
                 .flags = MXL_FABRICS_IFACE_CAP_REMOTE_WRITE |
                          (wait_ms ? MXL_FABRICS_IFACE_CAP_BLOCKING_OPERATIONS : 0),
                 .maxMessageSize = 8u << 20},
        .address = {node, "0"},
    };
    mxlFabricsTargetInfo info;
    mxlFlowReader reader;

    MUST(mxlFabricsCreateTarget, mirror.fabrics, &target);
    MUST(mxlFabricsTargetSetup, target,
         &(mxlFabricsTargetConfig){MXL_FABRICS_API_VERSION, interface, mirror.writer}, NULL, &info);
    MUST(mxlCreateFlowReader, source.instance, ID, "", &reader);
    MUST(mxlFabricsCreateInitiator, source.fabrics, &initiator);
    MUST(mxlFabricsInitiatorSetup, initiator,
         &(mxlFabricsInitiatorConfig){MXL_FABRICS_API_VERSION, interface, reader}, NULL);
    MUST(mxlFabricsInitiatorAddTarget, initiator, info);
}

static uint64_t index_of(uint64_t number)
{
    return parts ? FIRST_INDEX + number / parts : (FIRST_INDEX + number) * BLOCK;
}

static uint16_t slices_before(uint64_t part)
{
    return (uint16_t)(part * LINES / parts);
}

static void commit_at_source(uint64_t number)
{
    mxlGrainInfo grain;

    if (!parts) {
        MUST(mxlFlowWriterOpenSamples, source.writer, index_of(number), BLOCK,
             &(mxlMutableWrappedMultiBufferSlice){0});
        MUST(mxlFlowWriterCommitSamples, source.writer);
        return;
    }
    MUST(mxlFlowWriterOpenGrain, source.writer, index_of(number), &grain, &(uint8_t *){NULL});
    grain.validSlices = slices_before(number % parts + 1);
    MUST(mxlFlowWriterCommitGrain, source.writer, &grain);
}

static bool start_transfer(uint64_t number)
{
    return parts ? MUST(mxlFabricsInitiatorTransferGrain, initiator, index_of(number),
                        slices_before(number % parts), slices_before(number % parts + 1))
                 : MUST(mxlFabricsInitiatorTransferSamples, initiator, index_of(number), BLOCK);
}

/* Returns whether nothing is pending. */
static bool make_progress(void)
{
    return wait_ms ? MUST(mxlFabricsInitiatorMakeProgressBlocking, initiator, wait_ms)
                   : MUST(mxlFabricsInitiatorMakeProgressNonBlocking, initiator);
}

/* Reads the target once, and commits what came, as a mirror does. */
static void receive(void)
{
    mxlGrainInfo grain;
    uint64_t index;
    size_t count = 0;

    if (!require(parts     ? wait_ms ? mxlFabricsTargetReadGrain(target, wait_ms, &index)
                                     : mxlFabricsTargetReadGrainNonBlocking(target, &index)
                     : wait_ms ? mxlFabricsTargetReadSamples(target, wait_ms, &index, &count)
                           : mxlFabricsTargetReadSamplesNonBlocking(target, &index, &count),
                 "the target's read"))
        return;
    if (index != index_of(arrived))
        errx(EXIT_FAILURE, "index %ju came out of turn", (uintmax_t)index);
    if (parts) {
        MUST(mxlFlowWriterOpenGrain, mirror.writer, index, &grain, &(uint8_t *){NULL});
        MUST(mxlFlowWriterCommitGrain, mirror.writer, &grain);
    } else {
        MUST(mxlFlowWriterOpenSamples, mirror.writer, index, count,
             &(mxlMutableWrappedMultiBufferSlice){0});
        MUST(mxlFlowWriterCommitSamples, mirror.writer);
    }
    arrived++;
}

__attribute__((noinline)) static void transfer_polling(uint64_t number)
{
    while (!start_transfer(number))
        make_progress();
    for (bool is_idle = false; !is_idle || arrived <= number;) {
        if (arrived <= number)
            receive();
        is_idle = is_idle || make_progress();
    }
}

static void transfer_blocking(uint64_t number)
{
    while (!start_transfer(number))
        make_progress();
    while (!make_progress())
        continue;
    do
        usleep(PAUSE_US);
    while (arrived <= number);
}

static void *receive_all(void *unused)
{
    while (!is_done)
        receive();
    return unused;
}

static void transfer_range(uint64_t first, uint64_t end)
{
    for (uint64_t number = first; number < end; number++) {
        commit_at_source(number);
        (wait_ms ? transfer_blocking : transfer_polling)(number);
    }
}

__attribute__((noinline)) static void transfer_counted(uint64_t count)
{
    const uint64_t *operations = dlsym(RTLD_DEFAULT, "null_operations");
    const uint64_t before = operations ? *operations : 0;

    getppid();
    transfer_range(WARM_UP, WARM_UP + count);
    getppid();
    if (operations)
        printf("%.2f\n", (double)(*operations - before) / (double)count);
}

int main(int argc, char **argv)
{
    uint64_t count;
    pthread_t thread = 0;

    if (argc != 6 || !text_to_u64(argv[3], 1, 1000000, &count))
        errx(2, "usage: transfers grain|slice|audio polling|blocking COUNT NODE FOLDER");
    parts = strcmp(argv[1], "grain") == 0 ? 1 : strcmp(argv[1], "slice") == 0 ? 10 : 0;
    wait_ms = strcmp(argv[2], "blocking") == 0 ? WAIT_MS : 0;
    alarm(120);
    open_side(&source, argv[5], "a");
    open_side(&mirror, argv[5], "b");
    open_link(argv[4]);
    if (wait_ms && pthread_create(&thread, NULL, receive_all, NULL) != 0)
        errx(EXIT_FAILURE, "cannot start a thread");
    while (!make_progress())
        if (!wait_ms)
            receive();

    transfer_range(0, WARM_UP);
    transfer_counted(count);
    is_done = true;
    if (wait_ms)
        pthread_join(thread, NULL);
    fflush(stdout);
    _exit(EXIT_SUCCESS); /* the stand-in cannot close what it has changed */
}
