#include "service/meters.h"

#include <math.h>
#include <mxl/time.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/json_fields.h"
#include "client/flow.h"
#include "client/layout.h"

enum {
    MOST_CHANNELS = 256, /* of one flow */

    /* These bound the work, which the main loop does. Past MOST_LOAD, a flow's peaks are not held.
     */
    MOST_LOAD = 4096,
    LEAST_LOAD = 16,        /* what a flow of fewer channels counts as */
    MOST_SAMPLES = 1 << 16, /* of one channel in one update */

    RECENT_PERIODS = 4, /* the newest of them is still filling */
    HELD_PERIODS = 31,
};

#define PERIOD_NS (100 * NS_PER_MS)
#define LEASE_NS (5 * NS_PER_S)
#define QUIETEST 1e-6 /* -120 dBFS */

struct meter {
    struct meter *next;
    struct read_flow flow;
    size_t channels;
    uint64_t asked_at;
    uint64_t head;   /* up to which it has measured */
    uint64_t period; /* of the last update: its time divided by PERIOD_NS */
    float peaks[HELD_PERIODS][MOST_CHANNELS]; /* a ring of periods */
};

static size_t load_of(const struct meter *meter)
{
    return MAX(meter->channels, LEAST_LOAD);
}

/* A sample that is not a number is passed over. */
static float peak_of(const struct flow_info *info, const mxlWrappedMultiBufferSlice *window,
                     size_t channel)
{
    double peak = 0;

    for (size_t part = 0; part < 2; part++) {
        const mxlBufferSlice fragment = window->base.fragments[part];
        for (size_t i = 0; i < fragment.size / info->format.sample_size; i++) {
            const void *samples = (const uint8_t *)fragment.pointer + channel * window->stride;
            const double level = fabs(layout_sample(info, samples, i));
            peak = level > peak ? level : peak;
        }
    }
    return (float)fmin(peak, 1 / QUIETEST);
}

static void forget_old_periods(struct meter *meter, uint64_t now)
{
    const uint64_t period = now / PERIOD_NS;

    for (uint64_t i = 1; i <= HELD_PERIODS && meter->period + i <= period; i++)
        memset(meter->peaks[(meter->period + i) % HELD_PERIODS], 0, sizeof meter->peaks[0]);
    meter->period = MAX(meter->period, period);
}

/* Returns false if the flow has gone, or has been made again. */
static bool measure_open(struct meter *meter, uint64_t now)
{
    const struct read_flow *flow = &meter->flow;
    const uint64_t head = flow_head(flow);
    const uint64_t wanted = meter->head != 0 && meter->head <= head
                                ? head - meter->head
                                : mxlTimestampToIndex(&flow->info.format.rate, PERIOD_NS);
    mxlWrappedMultiBufferSlice window;
    size_t reach = 0;

    forget_old_periods(meter, now);
    mxlFlowReaderGetMaxReadLengthSamples(flow->reader, &reach);
    const size_t count = MIN(MIN(wanted, head), MIN(reach, MOST_SAMPLES));
    /* With nothing new, asking for the next sample tells whether the flow is still there. */
    const mxlStatus status = mxlFlowReaderGetSamplesNonBlocking(
        flow->reader, count ? head : head + 1, MAX(count, 1), &window);
    if (status != MXL_STATUS_OK)
        return status != MXL_ERR_FLOW_INVALID;

    float *peaks = meter->peaks[meter->period % HELD_PERIODS];
    for (size_t channel = 0; channel < MIN(meter->channels, window.count); channel++)
        peaks[channel] = fmaxf(peaks[channel], peak_of(&flow->info, &window, channel));
    meter->head = head;
    return true;
}

/* A glance at a placeholder hides its readers, so that is open only while it is measured. */
static bool measure(struct meter *meter, uint64_t now)
{
    struct read_flow *flow = &meter->flow;
    const struct flow_info known = flow->info;

    if (!flow->reader &&
        (flow_look(flow, flow->domain, known.id, WEFT_LOOK_GLANCE) != MXL_STATUS_OK ||
         !format_equal(&known.format, &flow->info.format))) {
        flow_close(flow);
        flow->info = known;
        return false;
    }

    const bool is_there = measure_open(meter, now);
    if (weft_flow_demand(flow->reader) != WEFT_DEMAND_IGNORED)
        flow_close(flow);
    return is_there;
}

static void close_meter(struct meter *meter)
{
    if (meter)
        flow_close(&meter->flow);
    free(meter);
}

static struct meter *open_meter(mxlInstance domain, const char *id)
{
    struct meter *meter = calloc(1, sizeof *meter);

    if (!meter || flow_look(&meter->flow, domain, id, WEFT_LOOK_GLANCE) != MXL_STATUS_OK ||
        meter->flow.info.format.kind != MXL_DATA_FORMAT_AUDIO) {
        close_meter(meter);
        return NULL;
    }
    meter->channels = MIN(meter->flow.info.format.channel_count, MOST_CHANNELS);
    return meter;
}

/* Removes the meter that `place` points to from the list, and returns it. */
static struct meter *take(struct meters *meters, struct meter **place)
{
    struct meter *meter = *place;

    *place = meter->next;
    meters->load -= load_of(meter);
    return meter;
}

static struct meter *take_or_open(struct meters *meters, mxlInstance domain, const char *id)
{
    for (struct meter **place = &meters->first; *place; place = &(*place)->next)
        if ((*place)->flow.domain == domain && strcmp((*place)->flow.info.id, id) == 0)
            return take(meters, place);
    return open_meter(domain, id);
}

static void keep_or_close(struct meters *meters, struct meter *meter)
{
    if (meters->load + load_of(meter) > MOST_LOAD) {
        close_meter(meter);
        return;
    }
    meters->load += load_of(meter);
    meter->next = meters->first;
    meters->first = meter;
}

static json_t *levels_json(const struct meter *meter, uint64_t periods)
{
    json_t *levels = json_array();

    for (size_t channel = 0; channel < meter->channels; channel++) {
        double peak = QUIETEST;
        for (uint64_t age = 0; age < periods; age++)
            peak = fmax(peak,
                        meter->peaks[(meter->period + HELD_PERIODS - age) % HELD_PERIODS][channel]);
        json_array_append_new(levels, measure_json(20 * log10(peak)));
    }
    return levels;
}

json_t *meters_read(struct meters *meters, mxlInstance domain, const char *id, uint64_t now)
{
    struct meter *meter = domain ? take_or_open(meters, domain, id) : NULL;

    if (!meter)
        return json_pack("{sn sn sn}", "peaks_dbfs", "held_dbfs", "channel_count");
    meter->asked_at = now;
    measure(meter, now);
    json_t *levels = json_pack("{so so so}", "peaks_dbfs", levels_json(meter, RECENT_PERIODS),
                               "held_dbfs", levels_json(meter, HELD_PERIODS), "channel_count",
                               count_json(meter->flow.info.format.channel_count));
    keep_or_close(meters, meter);
    return levels;
}

void meters_update(struct meters *meters, uint64_t now)
{
    for (struct meter **place = &meters->first; *place;) {
        if (now < (*place)->asked_at + LEASE_NS && measure(*place, now))
            place = &(*place)->next;
        else
            close_meter(take(meters, place));
    }
}

void meters_clear(struct meters *meters)
{
    while (meters->first)
        close_meter(take(meters, &meters->first));
}
