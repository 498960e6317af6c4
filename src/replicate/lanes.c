#include "replicate/lanes.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/thread.h"
#include "client/flow.h"
#include "replicate/target_info.h"

#define STOP_TIMEOUT NS_PER_S

static bool step(struct task *task, struct step_result *outcome)
{
    struct lane *lane = CONTAINER_OF(task, struct lane, task);

    outcome->status = (weft_link_status){0};
    pthread_mutex_lock(&lane->lock);
    if (lane->in)
        weft_lane_in_serve(lane->in, &outcome->fd, &outcome->timeout_ms);
    else
        weft_lane_out_serve(lane->out, &outcome->fd, &outcome->timeout_ms);
    pthread_cond_signal(&lane->served);
    pthread_mutex_unlock(&lane->lock);
    return true;
}

void lane_lock(struct lane *lane)
{
    if (lane)
        pthread_mutex_lock(&lane->lock);
}

void lane_unlock(struct lane *lane)
{
    if (!lane)
        return;
    pthread_mutex_unlock(&lane->lock);
    task_kick(&lane->task);
}

/* ---- Opening and closing ---- */

static bool is_video(const struct flow_info *flow)
{
    return flow->format.kind == MXL_DATA_FORMAT_VIDEO;
}

static void close_lane(struct lane *lane)
{
    for (size_t i = 0; i < LIMIT_LANES; i++)
        if (lane->set->each[i] == lane)
            lane->set->each[i] = NULL;
    task_stop(&lane->task);
    weft_lane_in_close(lane->in);
    weft_lane_out_close(lane->out);
    pthread_cond_destroy(&lane->served);
    pthread_mutex_destroy(&lane->lock);
    free(lane->target);
    free(lane);
}

static struct lane *add_lane(struct lanes *lanes, const struct flow_info *flow,
                             const struct workers *workers)
{
    pthread_condattr_t monotonic;
    size_t place = 0;

    while (place < LIMIT_LANES && lanes->each[place])
        place++;
    if (place == LIMIT_LANES)
        return FAIL(NULL, "a puller may have at most %d lanes", LIMIT_LANES);
    if (!workers_have_room(workers, DESCRIPTORS_A_LINK + DESCRIPTORS_A_FLOW))
        return NULL;

    struct lane *lane = malloc(sizeof *lane);
    if (!lane)
        return FAIL(NULL, "no memory for a lane");
    *lane = (struct lane){.set = lanes, .is_for_video = is_video(flow)};
    thread_init_mutex(&lane->lock);
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&lane->served, &monotonic);
    pthread_condattr_destroy(&monotonic);
    lanes->each[place] = lane;
    return lane;
}

/* The library needs no more of the options after opening, but the caller must free them. */
static struct weft_lane_config configure(const struct lane *lane, const struct transport *transport,
                                         char **options)
{
    *options = transport_options(transport);
    return (struct weft_lane_config){transport_interface(transport), *options, lane->is_for_video};
}

static bool open_to_receive(struct lane *lane, const struct transport *transport)
{
    const struct lanes *lanes = lane->set;
    char *options;
    const struct weft_lane_config config = configure(lane, transport, &options);
    mxlFabricsTargetInfo info;

    lane->in = options ? weft_lane_in_open(&config, &info) : NULL;
    free(options);
    if (!lane->in)
        return false;
    lane->target = target_info_text(info);
    mxlFabricsFreeTargetInfo(info);
    return lane->target &&
           (lanes->port == 0 || weft_lane_in_call(lane->in, lanes->host, lanes->port));
}

/* A server that is to send from a given address must dial from it. */
static bool open_to_send(struct lane *lane, const struct transport *transport, const char *target)
{
    mxlFabricsTargetInfo info;
    char *options;

    lane->target = strdup(target);
    if (!lane->target)
        return FAIL(false, "no memory for a lane");
    if (mxlFabricsTargetInfoFromString(target, &info) != MXL_STATUS_OK)
        return false;

    const struct weft_lane_config config = configure(lane, transport, &options);
    if (options)
        lane->out = weft_lane_out_open(&config, info, lane->set->puller_calls && !transport->node,
                                       &lane->set->peer);
    free(options);
    mxlFabricsFreeTargetInfo(info);
    return lane->out != NULL;
}

static struct lane *join(struct lane *lane, const struct flow_info *flow)
{
    lane->flow_count++;
    lane->load += flow_byte_rate(flow);
    return lane;
}

static struct lane *start(struct lane *lane, bool is_open, const struct flow_info *flow,
                          const struct transport *transport, struct workers *workers)
{
    const cpu_set_t cpus = workers_cpus_near(workers, transport->node, lane->set->host);

    if (is_open && task_start_lane(&lane->task, workers, step, &cpus, !lane->is_for_video))
        return join(lane, flow);
    close_lane(lane);
    return NULL;
}

struct lane *lanes_join_to_receive(struct lanes *lanes, const struct flow_info *flow,
                                   const struct transport *transport, struct workers *workers)
{
    struct lane *lightest = NULL;
    size_t count = 0;

    for (size_t i = 0; i < LIMIT_LANES; i++) {
        struct lane *lane = lanes->each[i];
        if (!lane || lane->is_for_video != is_video(flow))
            continue;
        count++;
        if (!lightest || lane->load < lightest->load)
            lightest = lane;
    }
    if (lightest && count >= (is_video(flow) ? VIDEO_LANES : 1))
        return join(lightest, flow);

    struct lane *lane = add_lane(lanes, flow, workers);
    if (lane)
        lane = start(lane, open_to_receive(lane, transport), flow, transport, workers);
    /* Fewer lanes for video will do, where a device or the process has room for no more. */
    return lane || !lightest ? lane : join(lightest, flow);
}

struct lane *lanes_join_to_send(struct lanes *lanes, const struct flow_info *flow,
                                const struct transport *transport, struct workers *workers,
                                const char *target)
{
    for (size_t i = 0; i < LIMIT_LANES; i++)
        if (lanes->each[i] && strcmp(lanes->each[i]->target, target) == 0)
            return join(lanes->each[i], flow);

    struct lane *lane = add_lane(lanes, flow, workers);
    return lane ? start(lane, open_to_send(lane, transport, target), flow, transport, workers)
                : NULL;
}

void lane_leave(struct lane *lane, double load)
{
    if (!lane)
        return;
    lane->load -= load;
    if (--lane->flow_count == 0)
        close_lane(lane);
}

void lane_stop_target(struct lane *lane, mxlFabricsTarget target)
{
    const struct timespec deadline = clock_timespec(clock_deadline(STOP_TIMEOUT));

    if (lane->flow_count == 1 || lane->set->is_closing || weft_lane_in_stop(target))
        return;
    task_kick(&lane->task);
    while (!weft_lane_in_stop(target))
        if (pthread_cond_timedwait(&lane->served, &lane->lock, &deadline) != 0)
            return;
}

/* ---- Calls ---- */

void lanes_call(struct lanes *lanes, const char *host, uint16_t port)
{
    if (port == lanes->port && strcmp(host, lanes->host) == 0)
        return;
    text_copy(lanes->host, sizeof lanes->host, host);
    lanes->port = port;
    for (size_t i = 0; i < LIMIT_LANES; i++) {
        struct lane *lane = lanes->each[i];
        lane_lock(lane);
        if (lane)
            weft_lane_in_call(lane->in, host, port);
        lane_unlock(lane);
    }
}

bool lanes_take_call(struct lanes *lanes, uint64_t id, int fd)
{
    for (size_t i = 0; i < LIMIT_LANES; i++) {
        struct lane *lane = lanes->each[i];
        if (!lane || !weft_lane_out_awaits(lane->out, id))
            continue;
        lane_lock(lane);
        weft_lane_out_take_call(lane->out, fd);
        lane_unlock(lane);
        return true;
    }
    return false;
}
