#include "support/test.h"

#include <stdio.h>
#include <string.h>
#include <weft/diagnostics.h>

#include "fabrics/sim/paths.h"
#include "flow/mapped.h"

#define COMMIT_NS (10 * NS_PER_MS)

struct plant plant;

static struct host *const mirror = &world.hops[0].to;

/* ---- The writers. A grain comes in two halves. ---- */

static void follow_epoch(struct source *source)
{
    if (source->epoch != source->host.ring->own_epoch)
        source->take = ++world.takes;
    source->epoch = source->host.ring->own_epoch;
}

void writer_restart(size_t source)
{
    world.sources[source].host.ring->own_epoch = weft_ring_new_epoch();
    world.sources[source].payload = NULL;
    plant.writers[source].state = WRITER_LIVE;
}

void writer_step_clock(size_t source)
{
    const uint64_t step = indices_in((1 + below(one_in(2) ? 20 : 2000)) * 20 * NS_PER_MS);
    uint64_t *origin = &plant.writers[source].origin;

    *origin = one_in(2) ? *origin + step : *origin - step;
    world.sources[source].payload = NULL;
}

static struct transfer write_samples(struct source *source, uint64_t end)
{
    const uint32_t count = (uint32_t)indices_in(COMMIT_NS);
    mxlMutableWrappedMultiBufferSlice window;

    assert_int_equal(mxlFlowWriterOpenSamples(source->host.writer, end, count, &window), 0);
    follow_epoch(source);
    media_fill_samples(&source->host, end - count, end, source->take);
    assert_int_equal(mxlFlowWriterCommitSamples(source->host.writer), 0);
    return (struct transfer){.index = source->index = end, .count = count};
}

static struct transfer write_slices(struct source *source, uint64_t index, bool is_flagged)
{
    const uint16_t start = source->payload && source->index == index ? source->committed : 0;
    const bool is_invalid = is_flagged && start == 0;

    if (start == 0)
        assert_int_equal(
            mxlFlowWriterOpenGrain(source->host.writer, index, &source->grain, &source->payload),
            0);
    follow_epoch(source);
    source->committed = source->grain.validSlices =
        start > 0 || is_invalid ? world.total : world.total / 2;
    source->grain.flags = is_invalid ? MXL_GRAIN_FLAG_INVALID : 0;
    media_fill_slices(source->payload, index, source->take, start, source->committed);
    assert_int_equal(mxlFlowWriterCommitGrain(source->host.writer, &source->grain), 0);
    if (source->committed == world.total)
        source->payload = NULL;
    return (struct transfer){
        .index = source->index = index, .start = start, .end = source->committed};
}

static void commit(size_t number)
{
    struct sim_writer *writer = &plant.writers[number];
    struct source *source = &world.sources[number];
    const uint64_t time = world.now - writer->phase;
    const uint64_t rings = 3 * (uint64_t)source->host.shape->span;
    const uint64_t index = writer->origin + indices_in(time);
    const bool is_second_half = !is_audio() && time % (2 * COMMIT_NS) != 0;

    if (writer->state == WRITER_DEAD || time % COMMIT_NS != 0 ||
        (is_second_half && !(source->payload && source->index == index)))
        return;
    /* To write again what is still in the ring is a documented limit. */
    if (!is_second_half && index < source->index + MAX(indices_in(COMMIT_NS), 1) &&
        index + rings > source->index) {
        writer->origin -= rings;
        return;
    }

    const struct transfer transfer =
        is_audio() ? write_samples(source, index)
                   : write_slices(source, index, writer->state == WRITER_INVALID);
    for (struct sim_path *path = plant.paths; path < plant.paths + PLANT_PATHS; path++)
        if (path->hop.from == &source->host)
            route_push(path->hop.route, &transfer);
}

/* ---- The network ---- */

static void drop_at_target(struct sim_path *path)
{
    path->hop.link.to = NULL;
    path->hop.receiver.now = world.now;
    receiver_detach(&path->hop.receiver);
}

static void drop_at_initiator(struct sim_path *path)
{
    if (path->hop.dialer.is_up)
        dialer_drop(&path->hop.dialer);
}

void path_strike(struct sim_path *path)
{
    path->is_cut = true;
    if (one_in(4))
        drop_at_target(path);
    if (one_in(4))
        drop_at_initiator(path);
}

static void connect_path(struct sim_path *path)
{
    struct hop *hop = &path->hop;
    const bool is_far = path->delay > 10 * NS_PER_MS; /* a real link then uses messages */
    const struct link_params params = {.writes = world.format.kind <= V210A &&
                                                 !hop->receiver.merger && !is_far && !one_in(4)};

    drop_at_initiator(path);
    drop_at_target(path);
    script_open(&hop->link, hop->from->read_ring, mirror->ring, SCRIPT_MESSAGE_MAX - below(300),
                params.writes ? 1000 + below(2000) : 0, 3 * SCRIPT_DEPTH);
    hop->link.out.writes_in_order = one_in(2);
    path->messages.count = path->replies.count = path->writes.count = 0;
    hop->ping_sent = hop->pong_sent = false;
    hop->dialer.is_up = true;
    hop->dialer.liveness = LIVENESS_START;
    hop->dialer.config.hooks->up(hop->dialer.config.context, &hop->link.out,
                                 params.writes ? mirror->shape->grain_count : 0, &params);
    receiver_attach(&hop->receiver, &hop->link.in, params.writes, 2 * path->delay + TICK_NS);
}

/* Whether the item `next`, of the `sent` so far, has crossed. */
static bool has_crossed(const struct sim_path *path, struct stamps *stamps, uint64_t sent,
                        uint64_t next)
{
    while (stamps->count < sent)
        stamps->at[stamps->count++ % COUNT_OF(stamps->at)] = world.now;
    return !path->is_cut && next < sent &&
           stamps->at[next % COUNT_OF(stamps->at)] + path->delay <= world.now;
}

static void carry(struct sim_path *path)
{
    struct script *link = &path->hop.link;

    while (has_crossed(path, &path->writes, link->written, link->landed) &&
           script_copy(link, 0, SIZE_MAX))
        oracle_check_media(mirror);
    while (has_crossed(path, &path->messages, link->messages.sent, link->messages.ready))
        script_advance(&link->messages);
    while (has_crossed(path, &path->replies, link->replies.sent, link->replies.ready))
        script_advance(&link->replies);
}

/* ---- The mirror ---- */

static void commit_arrival(struct arrival arrival)
{
    mxlMutableWrappedMultiBufferSlice window;
    mxlGrainInfo grain;
    uint8_t *payload;
    mxlStatus status =
        is_audio() ? mxlFlowWriterOpenSamples(mirror->writer, arrival.index, arrival.count, &window)
                   : mxlFlowWriterOpenGrain(mirror->writer, arrival.index, &grain, &payload);

    if (status == MXL_STATUS_OK)
        status = is_audio() ? mxlFlowWriterCommitSamples(mirror->writer)
                            : mxlFlowWriterCommitGrain(mirror->writer, &grain);
    if (status != MXL_STATUS_OK && status != MXL_ERR_OUT_OF_RANGE_TOO_LATE)
        oracle_breach(weft_last_error());
}

static void receive(struct sim_path *path)
{
    struct hop *hop = &path->hop;
    const uint64_t taken = hop->link.messages.taken;
    enum receiver_result result;
    struct arrival arrival;

    hop->pong_sent |= hop->ping_sent && hop->receiver.link;
    hop->ping_sent = false;
    hop->receiver.now = world.now;
    while ((result = receiver_next(&hop->receiver, &arrival)) == RECEIVER_ARRIVAL)
        commit_arrival(arrival);
    if (result == RECEIVER_FAULT)
        oracle_breach(weft_last_error());
    if (result == RECEIVER_EXPELLED)
        drop_at_target(path);
    if (taken != hop->link.messages.taken)
        oracle_check_media(mirror);
}

static void step_path(struct sim_path *path)
{
    struct hop *hop = &path->hop;

    if (path->is_cut || (hop->dialer.is_up && hop->receiver.link))
        path->connects_at = world.now + below(100) * NS_PER_MS;
    else if (world.now >= path->connects_at)
        connect_path(path);
    route_step(hop->route, world.now, false);
    carry(path);
    receive(path);
}

/* ---- The viewer ---- */

static int take_of(const weft_flow_view *view)
{
    uint32_t block[WORLD_WORDS_MAX];

    if (!is_audio())
        return media_take_of_slices(
            weft_ring_slot(mirror->ring, view->index % mirror->shape->span) +
                WEFT_GRAIN_PAYLOAD_OFFSET,
            view->index, world.total);
    samples_gather(mirror->ring, view->index, 1, (uint8_t *)block);
    return media_take_of_samples(block, view->index - 1, 1);
}

static void view_all(struct viewer *viewer)
{
    const uint64_t head = weft_ring_head(mirror->ring), end = head + !is_audio();
    weft_flow_view view;

    if (viewer->next > end || viewer->next + mirror->shape->span < end) {
        viewer->next = end - 1;
        viewer->missed++;
    }
    while (head != 0 && viewer->next < end &&
           weft_flow_read_begin(mirror->reader, is_audio() ? end : viewer->next,
                                is_audio() ? end - viewer->next : 0, &view) == MXL_STATUS_OK) {
        const bool is_good = !view.lost && view.flags == 0 && view.validSlices == world.total;

        if (!is_audio() && !is_good && view.index == head && view.flags == 0)
            break;
        viewer->next = view.index + !is_audio();
        viewer->missed += !is_good;
        if (!is_good)
            continue;
        viewer->take = take_of(&view);
        viewer->longest_wait = MAX(viewer->longest_wait, world.now - viewer->shown_at);
        viewer->shown_at = world.now;
    }
}

/* ---- The plant ---- */

/* With WEFT_TRACE set, this prints a line for each tick at which anything has changed. */
static void trace(void)
{
    static char last[256];
    char line[sizeof last] = "", *at = line;

    at += sprintf(at, "sources %d %d, viewer %d (take %d, missed %d);",
                  (int)(world.sources[0].index - FIRST), (int)(world.sources[1].index - FIRST),
                  (int)(plant.viewer.next - FIRST), plant.viewer.take, (int)plant.viewer.missed);
    for (struct sim_path *path = plant.paths; path < plant.paths + PLANT_PATHS; path++)
        at += sprintf(at, " %d ms %c%c%c %d [%d,%d) |", (int)(path->delay / NS_PER_MS),
                      "DSARX"[path->path.role], path -> path.writes ? 'w' : ' ',
                      path->is_cut ? '!' : ' ', (int)(path->path.newest.index - FIRST),
                      path->path.share.start, path->path.share.end);
    if (strcmp(line, last) != 0)
        printf("%d: %s\n", (int)world.step, (char *)memcpy(last, line, sizeof last));
}

void plant_tick(void)
{
    const size_t first = below(PLANT_PATHS);

    world.now += TICK_NS;
    world.step++;
    for (size_t i = 0; i < WORLD_SOURCES; i++)
        commit(i);
    for (size_t i = 0; i < PLANT_PATHS; i++)
        step_path(&plant.paths[(first + i) % PLANT_PATHS]);
    view_all(&plant.viewer);
    if (plant.is_traced)
        trace();
}

static void open_path(struct sim_path *path, uint32_t number, uint64_t longest_ms)
{
    static const struct mxlFabricsTargetInfo_t info = {.has_weft = true, .host = "/scripted"};
    struct hop *hop = &path->hop;
    const struct dialer_config config = {.provider = "",
                                         .description = (const uint8_t *)&hop->dialer};

    path->delay = (one_in(2) ? 0 : one_in(2) ? longest_ms : below(longest_ms + 1)) * NS_PER_MS;
    path->connects_at = world.now + below(200) * NS_PER_MS;
    path->path.priority = number;
    selector_add(&plant.selector, &path->path);
    hop->from = &world.sources[number / 2].host;
    hop->channel = one_in(2) ? LIVENESS_STREAM : LIVENESS_FABRIC;
    assert_int_equal(
        route_open(&config, &(struct route_lane){0}, hop->from->read_ring, &info, &hop->route), 0);
    hop->route->outbox.sends_all = world.seed % 2; /* as weft serve does, and weft send does not */
    assert_true(inbox_init(&hop->inbox, mirror->ring, &hop->status));
    hop->receiver =
        (struct receiver){.inbox = &hop->inbox,
                          .selector = &plant.selector,
                          .merger = path_mode_merges(plant.selector.mode) ? &plant.merger : NULL,
                          .path = &path->path};
}

void plant_open(uint64_t seed, enum path_mode mode)
{
    static const enum kind kinds[] = {V210, V210A, AUDIO, V210, DATA, AUDIO, V210};

    world = (struct world){.seed = seed, .random = seed << 32, .now = NS_PER_S};
    world.format = (struct format){kinds[seed % COUNT_OF(kinds)], 48, 8, .channels = 2};
    world.format.rate = is_audio() ? 2000 : 50;
    for (size_t i = 0; i < WORLD_SOURCES; i++)
        host_open(&world.sources[i].host, i, 20 * WORLD_GRAINS_MAX);
    host_open(mirror, WORLD_SOURCES, 20 * WORLD_GRAINS_MAX);

    const uint64_t longest_ms = one_in(3) ? 0 : 50;
    plant = (struct plant){.selector = {.shape = mirror->shape, .mode = mode},
                           .is_traced = getenv("WEFT_TRACE") != NULL};
    plant.merger =
        (struct merger){.ring = mirror->ring, .selector = &plant.selector, .status = &plant.totals};
    for (size_t i = 0; i < WORLD_SOURCES; i++)
        plant.writers[i] = (struct sim_writer){.origin = FIRST, .phase = below(15) * TICK_NS};
    for (uint32_t i = 0; i < PLANT_PATHS; i++)
        open_path(&plant.paths[i], i, longest_ms);
}

void plant_close(void)
{
    for (struct sim_path *path = plant.paths; path < plant.paths + PLANT_PATHS; path++)
        route_close(path->hop.route);
    host_close(mirror);
    for (size_t i = 0; i < WORLD_SOURCES; i++)
        host_close(&world.sources[i].host);
}
