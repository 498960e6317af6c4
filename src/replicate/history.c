#include "replicate/history.h"

#include <math.h>

#include "replicate/limits.h"

static double growth(uint64_t before, uint64_t after)
{
    return (double)(after >= before ? after - before : after);
}

void history_record(struct history *history, uint64_t now, uint64_t units, uint64_t lost,
                    double lag_ms)
{
    const uint64_t elapsed = now - history->recorded_at;

    if (elapsed < NS_PER_S - TICK_NS / 2)
        return;
    if (history->recorded_at != 0)
        history->points[history->count++ % HISTORY_SECONDS] = (struct history_point){
            .rate = (float)(growth(history->units, units) * NS_PER_S / (double)elapsed),
            .lag_ms = (float)lag_ms,
            .lost = (float)growth(history->lost, lost),
        };
    history->recorded_at = now;
    history->units = units;
    history->lost = lost;
}

struct history_point history_latest(const struct history *history)
{
    return history->count ? history->points[(history->count - 1) % HISTORY_SECONDS]
                          : (struct history_point){.rate = NAN, .lag_ms = NAN};
}
