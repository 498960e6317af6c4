#include "replicate/mirror.h"

#include <stdlib.h>

#include "fabrics/link_status.h"
#include "replicate/target_info.h"

enum {
    ARRIVALS_A_STEP = 64
};

static mxlFabricsTargetConfig configure(const struct written_flow *flow,
                                        const struct transport *transport)
{
    return (mxlFabricsTargetConfig){
        .version = MXL_FABRICS_API_VERSION,
        .interface = transport_interface(transport),
        .writer = flow->writer,
    };
}

bool mirror_open(struct mirror *mirror, const struct written_flow *flow, mxlFabricsInstance fabrics,
                 const struct transport *transport)
{
    const mxlFabricsTargetConfig config = configure(flow, transport);
    char *options = transport_options(transport);
    mxlFabricsTargetInfo info;

    *mirror = (struct mirror){.flow = flow, .fabrics = fabrics};
    if (options && mxlFabricsCreateTarget(fabrics, &mirror->target) == MXL_STATUS_OK &&
        mxlFabricsTargetSetup(mirror->target, &config, options, &info) == MXL_STATUS_OK) {
        mirror->info = target_info_text(info);
        mxlFabricsFreeTargetInfo(info);
    }
    free(options);
    return mirror->info != NULL;
}

bool mirror_open_on_lane(struct mirror *mirror, const struct written_flow *flow,
                         mxlFabricsInstance fabrics, const struct transport *transport,
                         struct weft_lane_in *lane, struct weft_lane_waker waker)
{
    const mxlFabricsTargetConfig config = configure(flow, transport);
    char *options = transport_options(transport);

    *mirror = (struct mirror){.flow = flow, .fabrics = fabrics};
    const bool is_open =
        options && mxlFabricsCreateTarget(fabrics, &mirror->target) == MXL_STATUS_OK &&
        weft_lane_in_add(lane, mirror->target, &config, options, waker) == MXL_STATUS_OK;
    free(options);
    return is_open;
}

void mirror_close(struct mirror *mirror)
{
    if (mirror->target)
        mxlFabricsDestroyTarget(mirror->fabrics, mirror->target);
    free(mirror->info);
    *mirror = (struct mirror){0};
}

static struct concealer *concealer_of(const struct mirror *mirror)
{
    return mirror->shared && mirror->shared->concealer.flow ? &mirror->shared->concealer : NULL;
}

static mxlStatus take_grain(const struct mirror *mirror, uint16_t timeout_ms)
{
    mxlFlowWriter writer = mirror->flow->writer;
    mxlGrainInfo grain;
    uint8_t *payload;
    uint64_t index;

    mxlStatus status = mxlFabricsTargetReadGrain(mirror->target, timeout_ms, &index);
    if (status == MXL_STATUS_OK && concealer_of(mirror))
        concealer_fill_before(concealer_of(mirror), index);
    if (status == MXL_STATUS_OK)
        status = mxlFlowWriterOpenGrain(writer, index, &grain, &payload);
    return status == MXL_STATUS_OK ? mxlFlowWriterCommitGrain(writer, &grain) : status;
}

static mxlStatus take_samples(const struct mirror *mirror, uint16_t timeout_ms)
{
    mxlFlowWriter writer = mirror->flow->writer;
    mxlMutableWrappedMultiBufferSlice window;
    uint64_t head;
    size_t count;

    mxlStatus status = mxlFabricsTargetReadSamples(mirror->target, timeout_ms, &head, &count);
    if (status == MXL_STATUS_OK)
        status = mxlFlowWriterOpenSamples(writer, head, count, &window);
    return status == MXL_STATUS_OK ? mxlFlowWriterCommitSamples(writer) : status;
}

static mxlStatus take_events(const struct mirror *mirror, uint16_t timeout_ms)
{
    return weft_target_read_events(mirror->target, timeout_ms, &(uint64_t){0}, &(size_t){0});
}

static mxlStatus (*const take[STORAGE_COUNT])(const struct mirror *, uint16_t) = {
    [STORAGE_DISCRETE] = take_grain,
    [STORAGE_CONTINUOUS] = take_samples,
    [STORAGE_EVENTS] = take_events,
};

static int take_arrivals(const struct mirror *mirror, uint16_t timeout_ms)
{
    const enum flow_storage storage = format_storage(&mirror->flow->info.format);
    int taken = 0;

    for (; taken < ARRIVALS_A_STEP; taken++, timeout_ms = 0) {
        const mxlStatus status = take[storage](mirror, timeout_ms);
        if (status == MXL_ERR_NOT_READY || status == MXL_ERR_INTERRUPTED)
            break;
        /* It is no error if later arrivals have already pushed this one out of the ring. */
        if (status != MXL_STATUS_OK && status != MXL_ERR_OUT_OF_RANGE_TOO_LATE)
            return -1;
    }
    return taken;
}

int mirror_step(struct mirror *mirror, uint16_t timeout_ms)
{
    struct mirror_writer *shared = mirror->shared;

    if (!shared)
        return take_arrivals(mirror, timeout_ms);

    pthread_mutex_lock(&shared->lock);
    const int taken = take_arrivals(mirror, timeout_ms);
    weft_link_status flow;
    if (weft_target_flow_status(mirror->target, &flow, sizeof flow) == MXL_STATUS_OK)
        link_status_copy_totals(&shared->totals, &flow);
    if (concealer_of(mirror)) {
        const weft_link_status own = mirror_status(mirror);
        concealer_hear(&shared->concealer, &mirror->delay, own.last_index, shared->totals.new_runs,
                       clock_now_ns());
    }
    pthread_mutex_unlock(&shared->lock);
    return taken;
}

weft_link_status mirror_status(const struct mirror *mirror)
{
    weft_link_status status = {0};

    weft_target_status(mirror->target, &status, sizeof status);
    return status;
}
