/* The test bed's initiators and targets, with the loops that users of the Fabrics API write. */
#include <stdio.h>
#include <stdlib.h>

#include "beds/bed/bed.h"
#include "fabrics/queues.h"

static mxlFabricsInterfaceConfig interface_at(const char *node, const char *service)
{
    return (mxlFabricsInterfaceConfig){.caps.flags = MXL_FABRICS_IFACE_CAP_REMOTE_WRITE,
                                       .address = {node, service}};
}

/* ---- Initiators ---- */

static mxlFabricsTargetInfo await_info(const struct lane *lane)
{
    mxlFabricsTargetInfo info;

    while (!lane->has_info)
        mxlSleepForNs(10 * NS_PER_MS);
    json_t *root = json_loads(lane->info, 0, NULL);
    if (bed->sdk_protocol)
        json_object_del(root, "weft");
    char *text = json_dumps(root, 0);
    MUST(mxlFabricsTargetInfoFromString(text, &info));
    free(text);
    json_decref(root);
    return info;
}

static mxlStatus transfer(mxlFabricsInitiator initiator, const struct place *source, enum flow flow,
                          uint64_t tick)
{
    const uint64_t patience = 100 * NS_PER_MS, end = tick * block_size();
    mxlWrappedMultiBufferSlice window;
    mxlGrainInfo grain;
    uint8_t *payload;
    mxlStatus status;

    if (flow == SOUND) {
        status = mxlFlowReaderGetSamples(source->reader, end, block_size(), patience, &window);
        return status ? status : mxlFabricsInitiatorTransferSamples(initiator, end, block_size());
    }
    status = mxlFlowReaderGetGrain(source->reader, tick, patience, &grain, &payload);
    if (status != MXL_STATUS_OK)
        return status;

    /* Every other grain goes in two ranges. */
    const uint16_t total = grain.totalSlices, split = tick % 2 ? total / 3 : total;
    status = mxlFabricsInitiatorTransferGrain(initiator, tick, 0, split);
    if (status == MXL_STATUS_OK && split < total)
        mxlFabricsInitiatorTransferGrain(initiator, tick, split, total);
    return status;
}

static void make_progress(mxlFabricsInitiator initiator, bool waits)
{
    while (mxlFabricsInitiatorMakeProgressBlocking(initiator, 1000 / bed->rate) ==
               MXL_ERR_NOT_READY &&
           waits && !bed->over)
        continue;
}

/*
 * Initiator 0 waits for its links before it picks its first grain, and for progress after each
 * transfer. The others send on through an outage.
 */
static void send_flow(mxlFabricsInitiator initiator, const struct place *source, enum flow flow,
                      bool waits)
{
    make_progress(initiator, waits);
    for (uint64_t tick = place_head(source, flow) + 1; !bed->over;) {
        const mxlStatus status = transfer(initiator, source, flow, tick);
        if (status == MXL_STATUS_OK)
            tick++;
        else if (status == MXL_ERR_OUT_OF_RANGE_TOO_LATE)
            tick = place_head(source, flow);
        else if (status != MXL_ERR_OUT_OF_RANGE_TOO_EARLY && status != MXL_ERR_NOT_READY &&
                 !bed->over)
            bed_fail("cannot send: %s", weft_last_error());
        make_progress(initiator, waits);
    }
}

void initiate(const struct process *process, enum flow flow)
{
    const struct place source = place_read(SOURCE, flow);
    const mxlFabricsInitiatorConfig config = {0, interface_at(bed->far ? NULL : bed->node, NULL),
                                              source.reader};
    mxlFabricsTargetInfo infos[ENDS_MAX] = {0};
    struct queues queues = {0};
    mxlFabricsInstance fabrics;
    mxlFabricsInitiator initiator;
    char options[128];

    snprintf(options, sizeof options, "{\"provider\":\"%s\"}", bed->provider);
    MUST(mxlFabricsCreateInstance(source.instance, NULL, &fabrics));
    if (bed->share)
        MUST(queues_start(&queues, fabrics));
    MUST(mxlFabricsCreateInitiator(fabrics, &initiator));
    MUST(mxlFabricsInitiatorSetup(initiator, &config, options));
    for (int t = process->number; t < bed->target_count; t += bed->initiator_count) {
        infos[t] = await_info(&bed->lanes[t][flow]);
        MUST(mxlFabricsInitiatorAddTarget(initiator, infos[t]));
        bed->lanes[t][flow].possible_at = mxlGetTime();
    }

    send_flow(initiator, &source, flow, process->number == 0);

    for (int t = process->number; t < bed->target_count; t += bed->initiator_count) {
        weft_link_status *status = &bed->lanes[t][flow].status;
        MUST(weft_initiator_status(initiator, infos[t], status, sizeof *status));
        MUST(mxlFabricsFreeTargetInfo(infos[t]));
    }
    queues_stop(&queues);
    MUST(mxlFabricsDestroyInstance(fabrics));
    MUST(mxlDestroyInstance(source.instance));
}

/* ---- Targets ---- */

/* `step` is how far the index should have moved, and `parts` how often it may arrive. */
static void note_arrival(struct lane *lane, uint64_t index, uint64_t step, uint64_t parts)
{
    const uint64_t last = lane->last_index;

    lane->last_index = index;
    lane->repeats = index == last ? lane->repeats + 1 : 0;
    lane->out_of_order += index < last || lane->repeats >= parts;
    if (index > last + step)
        lane->missed += (index - last - 1) / step;
}

static mxlStatus mirror_grain(mxlFabricsTarget target, mxlFlowWriter writer, struct lane *lane)
{
    mxlGrainInfo grain;
    uint8_t *payload;
    uint64_t index;
    const mxlStatus status = mxlFabricsTargetReadGrain(target, 200, &index);
    if (status != MXL_STATUS_OK)
        return status;

    note_arrival(lane, index, 1, 1 + index % 2);
    MUST(mxlFlowWriterOpenGrain(writer, index, &grain, &payload));
    lane->missed += (grain.flags & MXL_GRAIN_FLAG_INVALID) != 0;
    return mxlFlowWriterCommitGrain(writer, &grain);
}

static mxlStatus mirror_block(mxlFabricsTarget target, mxlFlowWriter writer, struct lane *lane)
{
    mxlMutableWrappedMultiBufferSlice window;
    uint64_t end;
    size_t count;
    const mxlStatus status = mxlFabricsTargetReadSamples(target, 200, &end, &count);
    if (status != MXL_STATUS_OK)
        return status;

    note_arrival(lane, end, block_size(), 1);
    MUST(mxlFlowWriterOpenSamples(writer, end, count, &window));
    return mxlFlowWriterCommitSamples(writer);
}

/* With a fixed service, a lane has that port and the next; and the following lane those after. */
static void listen_for(mxlFabricsTarget target, mxlFlowWriter writer, int number, enum flow flow)
{
    struct lane *lane = &bed->lanes[number][flow];
    const unsigned port = bed->port + 2 * (number * FLOWS + flow);
    char service[16], control[32], options[512];
    size_t size = sizeof lane->info;
    mxlFabricsTargetInfo info;

    snprintf(service, sizeof service, "%u", port);
    snprintf(control, sizeof control, ",\"controlPort\":%u", port + 1);
    snprintf(options, sizeof options, "{\"provider\":\"%s\",\"advertise\":\"%s\"%s}", bed->provider,
             bed->advertise, bed->port ? control : "");
    const mxlFabricsTargetConfig config = {0, interface_at(bed->node, bed->port ? service : NULL),
                                           writer};
    MUST(mxlFabricsTargetSetup(target, &config, options, &info));
    if (lane->has_info)
        lane->possible_at = mxlGetTime();
    else
        MUST(mxlFabricsTargetInfoToString(info, lane->info, &size));
    lane->has_info = true;
    MUST(mxlFabricsFreeTargetInfo(info));
}

void receive(const struct process *process, enum flow flow)
{
    const struct place mirror = place_write(process->number, flow);
    struct lane *lane = &bed->lanes[process->number][flow];
    struct queues queues = {0};
    mxlFabricsInstance fabrics;
    mxlFabricsTarget target;

    MUST(mxlFabricsCreateInstance(mirror.instance, NULL, &fabrics));
    if (bed->share)
        MUST(queues_start(&queues, fabrics));
    MUST(mxlFabricsCreateTarget(fabrics, &target));
    listen_for(target, mirror.writer, process->number, flow);
    while (!bed->initiators_gone) {
        const mxlStatus status =
            (flow == VIDEO ? mirror_grain : mirror_block)(target, mirror.writer, lane);
        if (status != MXL_ERR_NOT_READY)
            MUST(status);
    }
    queues_stop(&queues);
    MUST(mxlFabricsDestroyInstance(fabrics));
    MUST(mxlDestroyInstance(mirror.instance));
}
