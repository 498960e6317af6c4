#include "replicate/link_health.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "fabrics/link_status.h"

/* A shortfall is loss at first, and is blamed on the link's speed once it has lasted this long. */
#define SLOW_AFTER_NS (2200 * NS_PER_MS)

/* A writer that was held up for a moment has this long to catch up. */
#define LAGGING_AFTER_NS NS_PER_S

/* A link keeps up if it delivers this share of what is offered, less one commit in flight. */
#define KEEPING_UP 0.98

enum {
    TAI_OFFSET_S = 37,
    /* With this many round trips in the history, length alone does not explain loss. */
    TRIPS_A_HISTORY = 4,
};

bool link_is_up(const struct link_sample *sample)
{
    return link_state_is_up(sample->status.state);
}

bool link_is_crossed(const struct link_sample *sample, const struct flow_info *info, uint64_t now)
{
    return link_is_up(sample) &&
           is_recent(MAX(sample->media_at, sample->flagged_at), now, LINK_RECENT_NS, info);
}

bool link_lag_is_past_ring(double lag_ms, const struct flow_info *info)
{
    return info->span != 0 &&
           fabs(lag_ms) * NS_PER_MS > (double)(flow_history_ns(info) + flow_two_commits_ns(info));
}

static struct link_counts total_of(const struct link_facts *facts)
{
    struct link_counts total = {0};

    for (size_t i = 0; i < HEALTH_SECONDS; i++) {
        total.good += facts->seconds[i].good;
        total.lost += facts->seconds[i].lost;
        total.flagged += facts->seconds[i].flagged;
        total.bytes += facts->seconds[i].bytes;
    }
    return total;
}

/* ---- The causes. Each function that sets the status returns whether it did. ---- */

static bool is_starved(const struct link_facts *facts)
{
    const uint64_t long_enough = SLOW_AFTER_NS + flow_two_commits_ns(facts->info);

    return !flow_has_events(facts->info) && facts->expecting_ns >= long_enough &&
           !is_recent(facts->good_at, facts->now, SLOW_AFTER_NS, facts->info);
}

/* It goes by what was offered, so a writer that is slower than its nominal rate is no fault. */
static bool falls_short(const struct link_facts *facts)
{
    const bool commits_often =
        !flow_has_events(facts->info) && flow_two_commits_ns(facts->info) <= NS_PER_S;

    for (size_t i = 0; i < HEALTH_SECONDS; i++) {
        const struct link_counts *second = &facts->seconds[i];
        const double delivered = (double)(second->good + facts->info->batch_units);
        if (delivered >= KEEPING_UP * (double)second->offered && (second->good || !commits_often))
            return false;
    }
    return facts->expecting_ns >= SLOW_AFTER_NS;
}

/*
 * A connected link has a reason only when the library finds its history short: "WHY; WHAT TO DO".
 * Returns the second part, or NULL.
 */
static const char *advice_on_history(const weft_link_status *link)
{
    const char *end = link->state == WEFT_LINK_CONNECTED ? strstr(link->reason, "; ") : NULL;

    return end ? end + 2 : NULL;
}

static bool is_too_long(struct oper_status *status, const struct link_facts *facts)
{
    const weft_link_status *link = &facts->sample->status;
    const char *advice = advice_on_history(link);

    if (!advice || flow_history_ns(facts->info) >= TRIPS_A_HISTORY * link->round_trip_ns)
        return false;
    oper_status_degrade(status, CAUSE_LONG_LINK, "%.*s", (int)(advice - 2 - link->reason),
                        link->reason);
    oper_status_advise(status, "%s", advice);
    return true;
}

/* A server of release 0.1.0 calls such a source live. Its grains come in time, and empty. */
static bool is_all_invalid(struct oper_status *status, const struct link_counts *total)
{
    if (total->flagged == 0 || total->good + total->lost + total->bytes > 0)
        return false;
    oper_status_degrade(status, CAUSE_INVALID_SOURCE, "all that comes is flagged invalid");
    return true;
}

static bool is_too_slow(struct oper_status *status, const struct link_facts *facts,
                        const struct link_counts *total)
{
    const weft_link_status *link = &facts->sample->status;
    const double needed = flow_byte_rate(facts->info) * 8 / 1e6;
    const double carried = (double)total->bytes * 8e3 / (double)MAX(facts->covered_ns, 1);
    const int decimals = needed < 1 ? 3 : needed < 10 ? 2 : needed < 100;
    /* Flows that share a congested path take turns to lose frames, so each may seldom fall short.
     */
    const bool gives_way =
        link->congested && total->lost + total->flagged > 0 && facts->expecting_ns >= SLOW_AFTER_NS;
    char verdict[64] = "the link is too slow", path[64] = "";

    if (is_starved(facts))
        snprintf(verdict, sizeof verdict, "no whole %s gets across", flow_index_name(facts->info));
    else if (!gives_way && !falls_short(facts))
        return false;
    if (link->congested)
        snprintf(path, sizeof path, ", and the whole path carries %.1f",
                 (double)link->path_bits_per_second / 1e6);
    oper_status_degrade(status, CAUSE_SLOW_LINK, "%s: the flow needs %.*f Mbit/s and gets %.*f%s",
                        verdict, decimals, needed, decimals, carried, path);
    return true;
}

static bool is_lagging(struct oper_status *status, const struct link_facts *facts)
{
    const double seconds = fabs(facts->lag_ms) / 1000;

    if (facts->lagging_ns < LAGGING_AFTER_NS)
        return false;
    oper_status_degrade(status, CAUSE_LAG,
                        "media arrives %.1f s %s by the puller's clock, and the mirror's history "
                        "is %" PRIu64 " ms, so readers miss it",
                        seconds, facts->lag_ms > 0 ? "late" : "early",
                        flow_history_ns(facts->info) / NS_PER_MS);
    if (fabs(seconds - TAI_OFFSET_S) < 1)
        oper_status_advise(status, "set the TAI offset of %d s on the host that lacks it",
                           TAI_OFFSET_S);
    return true;
}

static void find_loss(struct oper_status *status, const struct link_facts *facts, uint64_t count)
{
    const char *advice = advice_on_history(&facts->sample->status);

    oper_status_degrade(status, CAUSE_LOSS, "%" PRIu64 " %s%s lost in the last %d s", count,
                        flow_index_name(facts->info), count == 1 ? " was" : "s were",
                        HEALTH_SECONDS);
    if (advice)
        oper_status_advise(status, "if it goes on, check the network, or %s", advice);
}

/* For a link that is up, and has a live source. One cause often brings on those after it. */
static bool is_degraded(struct oper_status *status, const struct link_facts *facts)
{
    const struct link_counts total = total_of(facts);
    const uint64_t damaged = total.lost + total.flagged;

    if (((damaged > 0 || is_starved(facts)) && is_too_long(status, facts)) ||
        is_all_invalid(status, &total) || is_too_slow(status, facts, &total) ||
        is_lagging(status, facts))
        return true;
    if (damaged > 0)
        find_loss(status, facts, damaged);
    return damaged > 0;
}

/* ---- The status ---- */

void link_health_find(struct oper_status *finding, const struct link_facts *facts)
{
    const struct link_sample *sample = facts->sample;
    const weft_link_status *link = &sample->status;
    const bool is_up = link_is_up(sample), source_is_live = facts->source->state == STATE_LIVE;
    /* A sound link of events may carry none for hours. */
    const bool awaits_events =
        flow_has_events(facts->info) && source_is_live && link->state == WEFT_LINK_CONNECTED;
    const bool has_media =
        is_up && is_recent(sample->media_at, facts->now,
                           source_is_live ? LINK_RECENT_NS : SOURCE_RECENT_NS, facts->info);

    if (facts->source->state == STATE_ENDED || (is_up && facts->source->state == STATE_DEGRADED)) {
        *finding = *facts->source;
        return;
    }
    if (link->state == WEFT_LINK_REFUSED)
        oper_status_set(finding, STATE_REFUSED, "%s", link->reason);
    else if (!is_up)
        oper_status_set(finding, STATE_CONNECTING, "%s",
                        *link->reason ? link->reason : "the link is not up yet");
    else if (source_is_live && is_degraded(finding, facts))
        return;
    else if (has_media || awaits_events)
        oper_status_set(finding, STATE_LIVE, "%s", link->reason);
    else if (source_is_live)
        oper_status_set(finding, STATE_CONNECTING, "the source is live, but no media gets across");
    else
        *finding = *facts->source;
}

/* The ends see a fault differently. Both show the cause that explains the most. */
static int rank_of(enum oper_cause cause)
{
    static const int ranks[CAUSE_COUNT] = {[CAUSE_LOSS] = 1,
                                           [CAUSE_LAG] = 2,
                                           [CAUSE_SLOW_LINK] = 3,
                                           [CAUSE_LONG_LINK] = 4,
                                           [CAUSE_INVALID_SOURCE] = 5};

    return ranks[cause];
}

const struct oper_status *link_health_choose(const struct oper_status *finding,
                                             const struct oper_status *remote,
                                             const struct link_facts *facts)
{
    const bool carries = state_has_media(finding->state);

    if (!remote || finding->state == STATE_REFUSED || finding->state == STATE_ENDED)
        return finding;
    if (remote->state == STATE_DEGRADED) {
        const bool is_expected = link_is_up(facts->sample) && facts->source->state == STATE_LIVE;
        return is_expected && rank_of(remote->cause) > rank_of(finding->cause) ? remote : finding;
    }
    /* Media that still crosses counts for more than a peer that is hard to hear. */
    return carries && link_is_crossed(facts->sample, facts->info, facts->now) ? finding : remote;
}
