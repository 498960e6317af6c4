/* A ring of moments. */
#include "service/history.h"

#include "base/members.h"
#include "service/limits.h"

static double growth(uint64_t before, uint64_t after)
{
    return (double)(after >= before ? after - before : after);
}

void history_note(struct history *history, uint64_t now, uint64_t units, uint64_t lost,
                  double lag_ms)
{
    const uint64_t elapsed = now - history->noted_at;

    if (elapsed < NS_PER_S - TICK_NS / 2)
        return;
    if (history->noted_at != 0)
        history->moments[history->count++ % HISTORY_SECONDS] = (struct moment){
            .rate = (float)(growth(history->units, units) * NS_PER_S / (double)elapsed),
            .lag_ms = (float)lag_ms,
            .lost = (float)growth(history->lost, lost),
        };
    history->noted_at = now;
    history->units = units;
    history->lost = lost;
}

struct moment history_latest(const struct history *history)
{
    return history->count ? history->moments[(history->count - 1) % HISTORY_SECONDS]
                          : (struct moment){.rate = NAN, .lag_ms = NAN};
}

json_t *history_json(const struct history *history)
{
    json_t *rate = json_array(), *lag = json_array(), *lost = json_array();

    for (uint64_t i = history->count - MIN(history->count, HISTORY_SECONDS); i < history->count;
         i++) {
        const struct moment *moment = &history->moments[i % HISTORY_SECONDS];
        json_array_append_new(rate, measure_json(moment->rate));
        json_array_append_new(lag, measure_json(moment->lag_ms));
        json_array_append_new(lost, count_json((uint64_t)moment->lost));
    }
    return json_pack("{so so so}", "rate", rate, "lag_ms", lag, "lost", lost);
}
