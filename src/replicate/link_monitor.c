#include "replicate/link_monitor.h"

#include <math.h>

#include "client/flow.h"

#define MARK_EVERY_NS (TICK_NS * 9 / 10)

/* A monitor that has not been asked for this long, as on standby, has not watched its link. */
#define UNWATCHED_NS (2 * NS_PER_S)

/* A source that resumes has skipped the indices of its pause, and a link counts those as lost. */
#define RESUMING_NS (500 * NS_PER_MS)

double link_lag_ms(const struct link_sample *sample, enum oper_state state,
                   const struct flow_info *info)
{
    const uint64_t now = clock_now_ns();

    if (!state_has_media(state) || sample->status.transfers == 0 ||
        !link_is_crossed(sample, info, now))
        return NAN;
    return flow_lag_ms(info, sample->status.last_index) -
           (double)(now - MAX(sample->media_at, sample->flagged_at)) / NS_PER_MS;
}

static void count(struct link_monitor *monitor, const weft_link_status *link, uint64_t now)
{
    const struct link_counts latest = {.offered =
                                           link->transfers ? link->last_index + link->lag : 0,
                                       .good = link->units,
                                       .lost = link->lost,
                                       .flagged = link->flagged,
                                       .bytes = link->bytes};
    const bool is_new_task =
        latest.bytes < monitor->seen.bytes || latest.lost < monitor->seen.lost ||
        latest.flagged < monitor->seen.flagged || latest.good < monitor->seen.good;
    const struct link_counts before = is_new_task ? (struct link_counts){0} : monitor->seen;
    struct link_counts *totals = &monitor->totals;

    monitor->seen = latest;
    if (latest.good > before.good)
        monitor->good_at = now;
    totals->good += latest.good - before.good;
    totals->bytes += latest.bytes - before.bytes;
    if (now < monitor->excused_until)
        return;
    totals->lost += latest.lost - before.lost;
    totals->flagged += latest.flagged - before.flagged;
    if (before.offered != 0 && latest.offered > before.offered)
        totals->offered += latest.offered - before.offered;
}

static void mark(struct link_monitor *monitor, uint64_t now)
{
    const size_t next = monitor->mark_count % MONITOR_MARKS;

    if (monitor->mark_count > 0 &&
        now < monitor->marks[(monitor->mark_count - 1) % MONITOR_MARKS].at + MARK_EVERY_NS)
        return;
    monitor->marks[next].at = now;
    monitor->marks[next].totals = monitor->totals;
    monitor->mark_count++;
}

/* Each second begins at the latest mark that is old enough, or else at the oldest. */
static void fill_seconds(struct link_facts *facts, const struct link_monitor *monitor)
{
    const uint64_t oldest = monitor->mark_count - MIN(monitor->mark_count, MONITOR_MARKS);
    uint64_t n = monitor->mark_count - 1;
    struct link_counts end = monitor->totals;

    for (size_t i = 0; i < HEALTH_SECONDS; i++) {
        const uint64_t age = (i + 1) * NS_PER_S - TICK_NS / 2;
        while (n > oldest && monitor->marks[n % MONITOR_MARKS].at + age > facts->now)
            n--;
        const struct link_counts start = monitor->marks[n % MONITOR_MARKS].totals;
        facts->seconds[i] = (struct link_counts){end.offered - start.offered, end.good - start.good,
                                                 end.lost - start.lost, end.flagged - start.flagged,
                                                 end.bytes - start.bytes};
        end = start;
    }
    facts->covered_ns = facts->now - monitor->marks[n % MONITOR_MARKS].at;
}

/* Returns for how long something has been so. */
static uint64_t time_while(bool is_so, uint64_t *since, uint64_t now)
{
    if (!is_so || *since == 0)
        *since = is_so ? now : 0;
    return is_so ? now - *since : 0;
}

/* Decides whether what the link has missed since the last look, and just after this one, counts. */
static void excuse(struct link_monitor *monitor, const struct link_facts *facts, bool was_watched)
{
    const bool is_unawaited =
        monitor->is_sender && (!link_is_up(facts->sample) || monitor->seen.good == 0);

    if (facts->source->state != STATE_LIVE || is_unawaited)
        monitor->excused_until = CLOCK_NEVER;
    else if (monitor->excused_until == CLOCK_NEVER || !was_watched)
        monitor->excused_until = facts->now + RESUMING_NS;
}

/* A link that stands by has only heartbeats to show that it would work. */
static void assess_standby(struct link_monitor *monitor, struct oper_status *status,
                           const struct link_facts *facts, const struct oper_status *remote)
{
    const struct link_sample *sample = facts->sample;

    monitor->excused_until = CLOCK_NEVER;
    count(monitor, &sample->status, facts->now);
    monitor->expecting_since = monitor->lagging_since = 0;
    monitor->assessed_at = facts->now;
    if (sample->status.state == WEFT_LINK_CONNECTED &&
        is_recent(MAX(sample->heard_at, sample->media_at), facts->now, LINK_RECENT_NS, facts->info))
        oper_status_set(&monitor->finding, STATE_STANDBY, "another path carries the flow");
    else if (remote && remote->state != STATE_DEGRADED)
        monitor->finding = *remote;
    else if (facts->source->state != STATE_LIVE)
        monitor->finding = *facts->source;
    else
        oper_status_set(&monitor->finding, STATE_CONNECTING,
                        "it stands by, but nothing gets across");
    *status = monitor->finding;
}

void link_monitor_assess(struct link_monitor *monitor, struct oper_status *status,
                         const struct link_sample *sample, const struct flow_info *info,
                         const struct oper_status *source, const struct oper_status *remote,
                         uint64_t now)
{
    /* A request for the status reads the clock afresh, so the loop's time may then be earlier. */
    now = MAX(now, monitor->assessed_at);

    struct link_facts facts = {.info = info, .sample = sample, .source = source, .now = now};
    const bool was_watched = monitor->assessed_at == 0 || now < monitor->assessed_at + UNWATCHED_NS;
    const bool is_cut_off =
        remote && remote->state != STATE_DEGRADED && !link_is_crossed(sample, info, now);
    const bool expects =
        was_watched && link_is_up(sample) && source->state == STATE_LIVE && !is_cut_off;

    if (sample->status.standby && link_is_up(sample)) {
        assess_standby(monitor, status, &facts, remote);
        return;
    }
    if (monitor->mark_count == 0)
        mark(monitor, now);
    excuse(monitor, &facts, was_watched);
    count(monitor, &sample->status, now);
    mark(monitor, now);
    monitor->assessed_at = now;

    fill_seconds(&facts, monitor);
    facts.good_at = monitor->good_at;
    facts.expecting_ns = time_while(expects, &monitor->expecting_since, now);
    facts.lag_ms = monitor->is_sender ? NAN : link_lag_ms(sample, source->state, info);
    facts.lagging_ns =
        time_while(link_lag_is_past_ring(facts.lag_ms, info), &monitor->lagging_since, now);
    link_health_find(&monitor->finding, &facts);
    *status = *link_health_choose(&monitor->finding, remote, &facts);
}

const struct oper_status *link_monitor_complaint(const struct link_monitor *monitor, uint64_t now)
{
    return monitor->finding.state == STATE_DEGRADED && now < monitor->assessed_at + UNWATCHED_NS
               ? &monitor->finding
               : NULL;
}
