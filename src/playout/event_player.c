#include "playout/event_player.h"

#include <inttypes.h>
#include <mxl/time.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/json.h"
#include "client/event_json.h"

/* Sleeps overshoot, so entries that have come due within this time may go together. */
#define BURST_NS (10 * NS_PER_MS)

/* ---- Reading lines ---- */

struct line_reader {
    struct media_input *input;
    char *buffer;      /* of JSON_SIZE_LIMIT + 1 bytes, whose pages are touched only as needed */
    size_t start, end; /* what has been read and not yet returned */
    uint64_t number;   /* of the last line */
};

enum {
    READ_SIZE = 64 << 10
};

static bool lines_open(struct line_reader *reader, struct media_input *input)
{
    *reader = (struct line_reader){.input = input, .buffer = malloc(JSON_SIZE_LIMIT + 1)};
    return reader->buffer || FAIL(false, "no memory to read events");
}

static bool lines_rewind(struct line_reader *reader)
{
    reader->start = reader->end = reader->number = 0;
    return input_seek(reader->input, 0);
}

/* Finds the end of the next line, which at the end of the input need not have a newline. */
static bool find_line(struct line_reader *reader, size_t *size)
{
    struct media_input *input = reader->input;

    for (size_t searched = 0, got;; reader->end += got) {
        const char *line = reader->buffer + reader->start;
        const char *newline = memchr(line + searched, '\n', reader->end - reader->start - searched);

        searched = reader->end - reader->start;
        *size = newline ? (size_t)(newline - line) + 1 : input->ended ? searched : 0;
        if (newline || input->ended || input->stopping())
            return true;
        if (searched > JSON_SIZE_LIMIT)
            return FAIL(false, "it is longer than the limit of %d bytes", JSON_SIZE_LIMIT);
        memmove(reader->buffer, line, searched);
        reader->start = 0;
        reader->end = searched;
        if (!input_read_some(input, reader->buffer + searched,
                             MIN(READ_SIZE, JSON_SIZE_LIMIT + 1 - searched), &got))
            return false;
    }
}

static bool fail_in_line(const struct line_reader *reader)
{
    return FAIL_IN(false, "%s, line %" PRIu64, reader->input->name, reader->number);
}

/* At the end of the input, the event's timing is EVENT_NONE. The caller frees its payload. */
static bool lines_next(struct line_reader *reader, struct event_line *event)
{
    size_t size = 1;

    for (*event = (struct event_line){0}; size > 0 && event->timing == EVENT_NONE;
         reader->start += size) {
        reader->number++;
        if (!find_line(reader, &size) ||
            !event_parse_line(reader->buffer + reader->start, size, event))
            return fail_in_line(reader);
    }
    return true;
}

/* ---- The order of times ---- */

/* The times that the lines have given so far. Start it as zeros. */
struct line_times {
    enum event_timing timing; /* of the first line */
    uint64_t first, last;     /* as written */
};

static bool times_add(struct line_times *times, const struct event_line *event)
{
    const bool is_stamped = event->timing == EVENT_STAMPED;

    if (times->timing == EVENT_NONE)
        *times = (struct line_times){event->timing, is_stamped ? event->info.timestamp : 0, 0};
    if (is_stamped != (times->timing == EVENT_STAMPED))
        return FAIL(false, "either all events have a \"timestamp\", or none has");
    if (event->timing == EVENT_NOW)
        return true;
    if (event->info.timestamp < times->last)
        return FAIL(false, "its time is earlier than that of the event before it");
    times->last = event->info.timestamp;
    return true;
}

bool event_lines_check(struct media_input *input)
{
    struct line_times times = {0};
    struct event_line event = {.timing = EVENT_NOW};
    struct line_reader reader;
    bool usable = lines_open(&reader, input);

    while (usable && event.timing != EVENT_NONE) {
        usable = lines_next(&reader, &event) &&
                 (event.timing == EVENT_NONE || times_add(&times, &event) || fail_in_line(&reader));
        free(event.payload);
    }
    if (usable && times.timing == EVENT_NONE && !input->stopping())
        usable = FAIL(false, "%s has no events", input->name);
    usable = usable && lines_rewind(&reader);
    free(reader.buffer);
    return usable;
}

/* ---- Playing ---- */

struct event_player {
    const struct written_flow *flow;
    const struct play_options *options;
    struct play_totals *totals;
    uint64_t period_ns;
    uint64_t start;     /* TAI, of this pass through the input */
    uint64_t shift;     /* what earlier passes add to a "timestamp" */
    uint64_t next_free; /* when the rate allows another entry */
    uint64_t timestamp; /* of the last entry */
};

static bool is_done(const struct event_player *player)
{
    return player->totals->units >= player->options->count || player->options->stopping();
}

/* Returns the time at which it woke. */
static uint64_t sleep_until(const struct event_player *player, uint64_t time)
{
    uint64_t now = mxlGetTime();

    for (; now < time && !player->options->stopping(); now = mxlGetTime())
        mxlSleepUntil(MIN(time, now + STOP_CHECK_MS * NS_PER_MS));
    return now;
}

static bool commit(struct event_player *player, const mxlEventInfo *info, const uint8_t *bytes)
{
    mxlFlowWriter writer = player->flow->writer;
    uint8_t *payload;

    if (mxlFlowWriterOpenEvent(writer, &(mxlEventInfo){0}, &payload) != MXL_STATUS_OK)
        return false;
    if (bytes)
        memcpy(payload, bytes, info->eventSize);
    if (mxlFlowWriterCommitEvent(writer, info) != MXL_STATUS_OK)
        return false;
    player->totals->units++;
    return true;
}

/* Commits an event as one entry, or as fragments. */
static bool play_event(struct event_player *player, const struct event_line *event, uint64_t due)
{
    const uint32_t most = player->flow->info.format.grain_size;
    struct play_totals *totals = player->totals;
    mxlEventInfo entry = event->info;
    uint32_t done = 0;

    do {
        const uint64_t time = MAX(due, player->next_free), now = sleep_until(player, time);
        if (is_done(player))
            return true;
        if (done == 0 && event->timing == EVENT_STAMPED)
            player->timestamp = event->info.timestamp + player->shift;
        else if (done == 0)
            player->timestamp = MAX(player->timestamp, event->timing == EVENT_NOW ? now : due);
        if (event->timing != EVENT_NOW)
            totals->worst_lateness_ns = MAX(totals->worst_lateness_ns, now - due);
        totals->last_commit_ns = now;
        player->next_free = MAX(time, now - BURST_NS) + player->period_ns;

        entry.timestamp = player->timestamp;
        entry.eventSize = MIN(event->info.eventSize - done, most);
        entry.offset = event->info.offset + done;
        entry.complete = event->info.complete && done + entry.eventSize == event->info.eventSize;
        if (!commit(player, &entry, event->payload ? event->payload + done : NULL))
            return false;
        done += entry.eventSize;
    } while (done < event->info.eventSize);
    return true;
}

static bool play_count(struct event_player *player)
{
    char text[32];
    struct event_line event = {.timing = EVENT_NOW, .payload = (uint8_t *)text};

    event.info = (mxlEventInfo){
        .version = 1, .size = sizeof event.info, .dataItemType = "x-weft:count", .complete = 1};
    while (!is_done(player)) {
        event.info.eventSize =
            (uint32_t)snprintf(text, sizeof text, "%" PRIu64, player->totals->units);
        if (!play_event(player, &event, player->start))
            return false;
    }
    return true;
}

/* The next pass starts one period after the last entry of this one. */
static bool play_pass(struct event_player *player, struct line_reader *reader)
{
    struct line_times times = {0};
    struct event_line event;
    bool played = true;

    while (played && !is_done(player)) {
        played = lines_next(reader, &event);
        if (played && event.timing == EVENT_NONE)
            break;
        played =
            played && ((times_add(&times, &event) &&
                        play_event(player, &event,
                                   player->start + MIN(times.last - times.first, INT64_MAX / 2))) ||
                       fail_in_line(reader));
        free(event.payload);
    }
    player->shift += player->next_free - player->start;
    player->start = player->next_free;
    return played;
}

static bool play_lines(struct event_player *player, struct media_input *input, bool loop)
{
    struct line_reader reader;
    bool played = lines_open(&reader, input) && play_pass(player, &reader);

    while (played && loop && !is_done(player))
        played = lines_rewind(&reader) && play_pass(player, &reader);
    free(reader.buffer);
    return played;
}

bool play_events(const struct written_flow *flow, struct media_input *input, bool loop,
                 const struct play_options *options, struct play_totals *totals)
{
    const uint64_t earliest = mxlGetTime() + MAX(options->delay_ns, READER_GRACE_NS);
    struct event_player player = {
        .flow = flow,
        .options = options,
        .totals = totals,
        .period_ns = mxlIndexToTimestamp(&flow->info.format.rate, 1),
        .start = options->start_ns ? options->start_ns : earliest,
    };
    struct read_flow shown;

    *totals = (struct play_totals){0};
    /* A flow that was taken over from a dead writer has entries already. */
    if (flow_open(&shown, flow->domain, flow->info.id) == MXL_STATUS_OK)
        totals->first_index = flow_head(&shown);
    flow_close(&shown);

    const bool played = input ? play_lines(&player, input, loop) : play_count(&player);
    sleep_until(&player, totals->last_commit_ns + READER_GRACE_NS);
    return played;
}
