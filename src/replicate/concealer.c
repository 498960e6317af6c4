#include "replicate/concealer.h"

#include <stdlib.h>
#include <weft/flow.h>

#include "base/error.h"
#include "base/util.h"
#include "client/layout.h"

/* Media must be late for this long before that is taken for the path's new delay. */
#define WINDOW_NS NS_PER_S

/* Silence is made in blocks of the source's size, but no shorter than this. */
#define SHORTEST_BLOCK_NS (2.0 * NS_PER_MS)

/* The delay may be measured anew at any time, so it never sleeps for longer. */
#define LONGEST_STEP_NS (250.0 * NS_PER_MS)

static double period_ns(const struct concealer *concealer)
{
    return NS_PER_S / flow_index_rate(&concealer->flow->info);
}

static bool has_grains(const struct concealer *concealer)
{
    return format_storage(&concealer->flow->info.format) == STORAGE_DISCRETE;
}

bool concealer_open(struct concealer *concealer, const struct written_flow *flow,
                    enum concealment concealment)
{
    struct flow_info one_field = flow->info;

    /* Ancillary data, such as a splice command, must not be repeated. */
    *concealer = (struct concealer){.flow = flow,
                                    .repeats = concealment == CONCEAL_REPEAT &&
                                               flow->info.format.kind == MXL_DATA_FORMAT_VIDEO,
                                    .step = 1};
    if (!has_grains(concealer))
        return true;
    concealer->slate = malloc(flow->info.format.grain_size);
    if (!concealer->slate)
        return FAIL(false, "no memory to conceal flow %s", flow->info.id);
    one_field.format.field_order = FIELDS_PROGRESSIVE;
    layout_blank_unit(&one_field, concealer->slate);
    return true;
}

void concealer_close(struct concealer *concealer)
{
    free(concealer->slate);
    *concealer = (struct concealer){0};
}

static void conceal(struct concealer *concealer, uint64_t index)
{
    uint64_t count = 0;

    weft_flow_writer_conceal(concealer->flow->writer, index, concealer->slate, concealer->repeats,
                             &count);
    concealer->count += count;
}

void concealer_fill_before(struct concealer *concealer, uint64_t index)
{
    if (concealer->delay_at != 0 && index > 0)
        conceal(concealer, index - 1);
}

static void measure(struct path_delay *path, double delay, uint64_t now)
{
    if (now - path->began_at > WINDOW_NS) {
        path->least[1] = path->began_at == 0 ? delay : path->least[0];
        path->least[0] = delay;
        path->began_at = now;
    }
    path->least[0] = MIN(path->least[0], delay);
}

void concealer_hear(struct concealer *concealer, struct path_delay *path, uint64_t index,
                    uint64_t timeline, uint64_t now)
{
    if (timeline != concealer->timeline)
        concealer->delay_at = 0;
    if (timeline != path->timeline)
        *path = (struct path_delay){.index = path->index};
    concealer->timeline = path->timeline = timeline;
    if (index == path->index)
        return;

    measure(path, (double)now - (double)index * period_ns(concealer), now);
    const double delay = MIN(path->least[0], path->least[1]);
    if (concealer->delay_at == 0 || delay >= concealer->delay ||
        now - concealer->delay_at > WINDOW_NS) {
        concealer->delay = delay;
        concealer->delay_at = now;
    }
    /* It at most doubles, so that a gap in the media is not taken for a long commit. */
    if (!has_grains(concealer) && path->index != 0 && index > path->index)
        concealer->step =
            (uint64_t)MAX(SHORTEST_BLOCK_NS / period_ns(concealer) + 1,
                          MIN((double)(index - path->index), 2.0 * (double)concealer->step));
    path->index = index;
}

uint64_t concealer_step(struct concealer *concealer, uint64_t now)
{
    if (concealer->delay_at == 0)
        return now + CONCEAL_MARGIN_NS;

    const double period = period_ns(concealer), commit = (double)concealer->step * period;
    const double due = ((double)now - concealer->delay - commit - CONCEAL_MARGIN_NS) / period;
    if (due >= 1)
        conceal(concealer, (uint64_t)due);
    const double wait =
        has_grains(concealer) ? (1 - (due - (double)(uint64_t)MAX(due, 0))) * period : commit;
    return now + (uint64_t)MIN(MAX(wait, 0), LONGEST_STEP_NS);
}
