/*
 * The MXL SDK's protocol, at a target: a peer writes what it likes into the regions, and names any
 * remote data. This file stands in for the landing, and so for libfabric.
 */
#include "fabrics/sdk/layout.h"
#include "fabrics/sdk/receiver.h"
#include "flow/layout.h"
#include "fuzz/harness/flows.h"
#include "link/ofi/window.h"

enum step {
    STEP_WRITE,  /* a region, and a header for its start */
    STEP_NOTIFY, /* remote data */
    STEP_READ,
    STEP_NEW_PEER,
    STEP_COUNT
};

static struct channel channel;
static uint32_t pending[16];
static size_t posted, taken;

bool ofi_window_open(struct ofi_window *window, const struct ofi_channel_config *config,
                     const struct link_region *regions, uint32_t count, struct channel_key *keys)
{
    *window = (struct ofi_window){*config, regions, keys, count, .exposure.count = count};
    for (uint32_t i = 0; i < count; i++)
        keys[i] = (struct channel_key){(uintptr_t)regions[i].base, regions[i].size};
    return true;
}

bool ofi_window_accept(struct ofi_window *window, struct ofi_request *request, uint64_t now)
{
    window->channel = &channel;
    return true;
}

void ofi_window_hang_up(struct ofi_window *window)
{
    window->channel = NULL;
    posted = taken = 0;
}

bool ofi_window_has_more(struct ofi_window *window)
{
    return taken < posted;
}

bool ofi_window_next(struct ofi_window *window, bool sweep, uint64_t now, uint32_t *data)
{
    if (taken == posted)
        return false;
    *data = pending[taken++ % COUNT_OF(pending)];
    return true;
}

#define LIKE_HANGING_UP __attribute__((alias("ofi_window_hang_up")))
void ofi_window_close(struct ofi_window *window) LIKE_HANGING_UP;
void ofi_window_revoke(struct ofi_window *window) LIKE_HANGING_UP;
void ofi_window_recover(struct ofi_window *window) LIKE_HANGING_UP;

bool ofi_window_reopen(struct ofi_window *window)
{
    return true;
}

uint64_t ofi_window_deadline(struct ofi_window *window, uint64_t now)
{
    return now;
}

static void write_header(struct fuzz_script *script, const struct mxlFabricsTargetInfo_t *info)
{
    const struct channel_key *key = &info->regions[fuzz_take(script, 1) % info->region_count];
    size_t size = info->entry_size ? sizeof(struct sdk_samples_header) : SDK_GRAIN_HEADER_SIZE;
    const char *header = fuzz_take_bytes(script, &size);

    memcpy((void *)key->address, header, size);
}

/* Readers on the SDK believe these. */
static void check_headers(const struct fuzz_flow *flow)
{
    for (uint32_t slot = 0; slot < flow->shape->grain_count; slot++) {
        const mxlGrainInfo *header = (const mxlGrainInfo *)weft_ring_slot(flow->ring, slot);

        REQUIRE(header->version == 1 &&
                header->grainSize == format_grain_size(&flow->shape->format, header->grainSize));
        REQUIRE(header->totalSlices == flow->shape->format.total_slices &&
                header->validSlices <= header->totalSlices);
        REQUIRE(header->validSlices == 0 || (header->index % flow->shape->grain_count == slot &&
                                             header->index <= weft_ring_head(flow->ring)));
    }
}

/* This protocol names no epochs, so the target must give one to all that it shows as good. */
static void check_epochs(const struct fuzz_flow *flow)
{
    const uint64_t head = weft_ring_head(flow->ring);
    weft_flow_view view;

    for (uint64_t age = 0; age < MIN(head, flow->shape->grain_count); age++) {
        const struct layout_grain *grain = (const struct layout_grain *)weft_ring_slot(
            flow->ring, (head - age) % flow->shape->grain_count);

        if (grain->info.validSlices == 0)
            continue;
        REQUIRE(weft_flow_read_begin(flow->reader, head - age, 0, &view) == MXL_STATUS_OK);
        REQUIRE(view.validSlices == grain->info.validSlices && view.epoch == grain->weft.epoch);
    }
    for (uint64_t first = head - MIN(head, flow->shape->buffer_length / 2); first < head;
         first = view.index) {
        REQUIRE(weft_flow_read_begin(flow->reader, head, head - first, &view) == MXL_STATUS_OK);
        REQUIRE(view.index > first && (view.lost || view.epoch != 0));
    }
}

static void run(struct fuzz_script *script, const struct fuzz_flow *flow,
                struct sdk_receiver *receiver, const struct mxlFabricsTargetInfo_t *info)
{
    struct arrival arrival;
    uint64_t now = NS_PER_S;

    sdk_receiver_take_request(receiver, NULL, now);
    while (script->left > 0) {
        const enum step step = fuzz_take(script, 1) % STEP_COUNT;

        if (step == STEP_WRITE)
            write_header(script, info);
        else if (step == STEP_NOTIFY && posted - taken < COUNT_OF(pending))
            pending[posted++ % COUNT_OF(pending)] = fuzz_take(script, 4);
        else if (step == STEP_NEW_PEER)
            sdk_receiver_take_request(receiver, NULL, now += NS_PER_S);
        else if (sdk_receiver_next(receiver, true, now, &arrival))
            fuzz_flow_commit(flow, arrival);
        check_headers(flow);
        check_epochs(flow);
    }
}

bool fuzz_one(const char *data, size_t size)
{
    static struct ofi_provider provider = {.name = "stand-in", .locks_memory = true};
    struct fuzz_script script = {data, size};
    const struct fuzz_flow *flow = fuzz_flow(fuzz_take(&script, 1) % (AUDIO + 1));
    struct mxlFabricsTargetInfo_t info = {0};
    struct report report;
    struct inbox inbox;

    report_init(&report, "target", flow->shape, WEFT_LINK_LISTENING, 0);
    inbox_init(&inbox, flow->ring, &report.status);
    struct sdk_receiver *receiver =
        sdk_receiver_open(&(struct ofi_channel_config){&provider}, &inbox, &report, &info);
    REQUIRE(receiver);
    run(&script, flow, receiver, &info);
    REQUIRE(text_is_printable(report.status.reason));
    sdk_receiver_close(receiver);
    free(info.regions);
    return report.status.transfers > 0;
}

static void put(struct fuzz_draft *draft, uint8_t region, const void *header, size_t size,
                uint32_t data)
{
    fuzz_put_bytes(draft, (uint8_t[]){STEP_WRITE, region}, 2);
    fuzz_put_bytes(draft, header, size);
    fuzz_put(draft, STEP_NOTIFY, 1);
    fuzz_put(draft, data, 4);
    fuzz_put(draft, STEP_READ, 1);
}

void fuzz_seeds(void)
{
    static const uint64_t indices[] = {20, 20, 21, 35, 3};
    struct fuzz_draft video = {{V210}, 1}, audio = {{AUDIO}, 1};

    for (size_t i = 0; i < COUNT_OF(indices); i++) {
        const uint8_t slot = indices[i] % 10;
        put(&video, slot, &(struct sdk_grain_header){1, 4096, indices[i], 0, 512, 4},
            SDK_GRAIN_HEADER_SIZE, sdk_grain_data(slot, i == 0 ? 2 : 4));
        put(&audio, i, &(struct sdk_samples_header){100 * indices[i], 100},
            sizeof(struct sdk_samples_header), i);
    }
    fuzz_seed(video.data, video.size);
    fuzz_seed(audio.data, audio.size);
}
