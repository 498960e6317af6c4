/* Copies each unit out of the ring, and queues it only if it was not overwritten meanwhile. */
#include "playout/capture.h"

#include <stdlib.h>
#include <string.h>

#include "base/stop.h"
#include "base/text.h"
#include "base/thread.h"
#include "client/layout.h"
#include "playout/timebase.h"

static struct capture_block *make_block(const struct flow_info *info, uint64_t index, size_t count)
{
    struct capture_block *block = malloc(sizeof *block + count * flow_unit_size(info));

    if (!block)
        return FAIL(NULL, "no memory for a %s", flow_unit_name(info));
    *block = (struct capture_block){.position = (int64_t)(index / format_fields(&info->format)),
                                    .count = count};
    return block;
}

static void enqueue(struct capture *capture, struct capture_block *block)
{
    struct capture_set *set = capture->set;

    pthread_mutex_lock(&set->lock);
    while (capture->queued >= capture->limit && !set->stopping)
        pthread_cond_wait(&set->has_room, &set->lock);
    block->queued_ns = clock_now_ns();
    STAILQ_INSERT_TAIL(&capture->queue, block, link);
    capture->queued += MAX(block->count, 1);
    pthread_mutex_unlock(&set->lock);
    pthread_cond_signal(&set->has_block);
}

struct capture_block *capture_take(struct capture *capture)
{
    struct capture_block *block = STAILQ_FIRST(&capture->queue);

    STAILQ_REMOVE_HEAD(&capture->queue, link);
    capture->queued -= MAX(block->count, 1);
    pthread_cond_broadcast(&capture->set->has_room);
    return block;
}

/* Says that no more media will come before `index`. What precedes the first media is no gap. */
static bool pass(struct capture *capture, uint64_t index)
{
    if (!capture->has_media)
        return true;
    struct capture_block *block = make_block(&capture->follower->flow->info, index, 0);
    if (block)
        enqueue(capture, block);
    return block != NULL;
}

/* A frame that lacks one field is missing as a whole. */
static bool pass_whole_frames(struct capture *capture, uint64_t index)
{
    return pass(capture, index + format_fields(&capture->follower->flow->info.format) - 1);
}

static bool copy_grain(const struct flow_info *info, const struct flow_range *range, uint8_t *units)
{
    const uint32_t field = (uint32_t)(range->index % format_fields(&info->format));

    if (!flow_check_grain(info, range->grain_size, range->total_slices))
        return false;
    layout_grain_to_unit(info, range->payload, field, units);
    /* What follows the payload of a short data grain is left from an earlier grain. */
    if (range->grain_size < flow_plane_size(info, 0))
        memset(units + range->grain_size, 0, flow_plane_size(info, 0) - range->grain_size);
    return true;
}

static bool copy_samples(const struct flow_info *info, const struct flow_range *range,
                         uint8_t *units)
{
    layout_window_to_units(info, &range->window, units);
    return true;
}

/* For each storage, the function that copies a range out of the ring, in the layout of a file. */
static bool (*const copy_range[])(const struct flow_info *, const struct flow_range *,
                                  uint8_t *) = {
    [STORAGE_DISCRETE] = copy_grain,
    [STORAGE_CONTINUOUS] = copy_samples,
};
_Static_assert(COUNT_OF(copy_range) + 1 == STORAGE_COUNT, "all but events can be recorded");

static void drop_frame(struct capture *capture)
{
    free(capture->frame);
    capture->frame = NULL;
}

/* Media that was overwritten during the copy is dropped here, and so becomes part of a gap. */
static bool take_media(struct capture *capture, const struct flow_range *range)
{
    const struct follower *follower = capture->follower;
    const struct flow_info *info = &follower->flow->info;
    const uint32_t fields = format_fields(&info->format);

    if (range->to_slice < range->total_slices)
        return true;
    if (range->index % fields == 0) {
        drop_frame(capture);
        capture->frame = make_block(info, range->index, range->count);
        if (!capture->frame)
            return false;
    }
    struct capture_block *block = capture->frame;
    if (!block || (uint64_t)block->position != range->index / fields)
        return true;
    if (!copy_range[format_storage(&info->format)](info, range, block->units))
        return false;
    if (!follower_still_holds(follower, range)) {
        capture->lost_start |=
            follower->wants_start && !capture->has_media && !capture->stepped_back;
        drop_frame(capture);
    } else if (range->index % fields == fields - 1) {
        block->steps_back = capture->stepped_back;
        capture->stepped_back = false;
        capture->has_media = true;
        capture->frame = NULL;
        enqueue(capture, block);
    }
    return true;
}

static enum capture_state capture_all(struct capture *capture)
{
    struct follower *follower = capture->follower;
    const uint64_t timeout_ns = capture->set->timeout_ns;
    uint64_t deadline = clock_deadline(timeout_ns);
    struct flow_range range;

    while (!capture->set->stopping) {
        switch (follower_next(follower, STOP_CHECK_MS * NS_PER_MS, &range)) {
        case FOLLOW_MEDIA:
            if (!take_media(capture, &range))
                return CAPTURE_FAILED;
            deadline = clock_deadline(timeout_ns);
            break;
        case FOLLOW_INVALID:
        case FOLLOW_GAP:
            if (!pass_whole_frames(capture, range.index + range.count))
                return CAPTURE_FAILED;
            break;
        case FOLLOW_DISCONTINUITY:
            drop_frame(capture);
            capture->stepped_back |= capture->has_media;
            capture->has_media = false;
            break;
        case FOLLOW_NOTHING:
            break;
        case FOLLOW_ENDED:
            return pass_whole_frames(capture, follower->next) ? CAPTURE_FLOW_ENDED : CAPTURE_FAILED;
        case FOLLOW_FAILED:
            return CAPTURE_FAILED;
        }
        if (clock_now_ns() >= deadline)
            return FAIL(CAPTURE_FAILED, "flow %s had no media for %g s", follower->flow->info.id,
                        (double)timeout_ns / (double)NS_PER_S);
    }
    return pass(capture, follower->next) ? CAPTURE_STOPPED : CAPTURE_FAILED;
}

static void *run_capture(void *argument)
{
    struct capture *capture = argument;
    const enum capture_state state = capture_all(capture);

    drop_frame(capture);
    capture->lost_start |= capture->follower->lost_start;
    text_copy(capture->error, sizeof capture->error, weft_last_error());
    pthread_mutex_lock(&capture->set->lock);
    capture->state = state;
    pthread_mutex_unlock(&capture->set->lock);
    pthread_cond_signal(&capture->set->has_block);
    return NULL;
}

bool capture_start(struct capture *capture, struct capture_set *set, struct follower *follower)
{
    const struct flow_info *info = &follower->flow->info;
    const uint64_t wanted =
        (uint64_t)timebase_convert((int64_t)set->buffer_ns, TIMEBASE_NS, timebase_of(info));

    *capture = (struct capture){
        .set = set,
        .follower = follower,
        .limit = MAX(MIN(wanted, CAPTURE_BUFFER_LIMIT / flow_unit_size(info)), 1),
    };
    STAILQ_INIT(&capture->queue);
    return thread_start(&capture->thread, "weft-capture", run_capture, capture);
}

void capture_stop_all(struct capture_set *set)
{
    pthread_mutex_lock(&set->lock);
    set->stopping = true;
    pthread_cond_broadcast(&set->has_room);
    pthread_mutex_unlock(&set->lock);
}

void capture_finish(struct capture *capture)
{
    pthread_join(capture->thread, NULL);
    while (!STAILQ_EMPTY(&capture->queue))
        free(capture_take(capture));
}
