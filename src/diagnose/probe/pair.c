/* Two probes on one stream: one leads, and the other follows its plans. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/members.h"
#include "base/text.h"
#include "diagnose/probe/probe.h"
#include "diagnose/trial/channel.h"

#define ANSWER_WAIT_NS (120 * NS_PER_S)

enum {
    PROTOCOL = 0x57500001,
    LONGEST_PATIENCE_S = 600
};

struct hello {
    uint64_t protocol, secret;
    char place[96]; /* the same for two processes that share a loopback interface */
    char host[72], libfabric[16];
};

struct plan {
    struct trial_subject subject;
    uint32_t ops;     /* none: that was all; or, in the answer, the follower lacks the subject */
    uint32_t ordinal; /* among its provider's domains that leave the host */
    uint64_t patience_ns;
};

static bool greet(int channel, uint64_t secret, json_t *report, bool *same_host)
{
    struct hello mine = {.protocol = PROTOCOL, .secret = secret}, theirs;
    char *boot = file_read("/proc/sys/kernel/random/boot_id", 64, NULL);
    struct stat network = {0};

    stat("/proc/self/ns/net", &network);
    text_copy(mine.host, sizeof mine.host, text_of(json_object_get(report, "host"), "name"));
    text_copy(mine.libfabric, sizeof mine.libfabric,
              text_of(json_object_get(report, "libfabric"), "version"));
    snprintf(mine.place, sizeof mine.place, "%ju %s", (uintmax_t)network.st_ino,
             boot ? boot : mine.host);
    free(boot);
    setsockopt(channel, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (!channel_send(channel, FRAME_HELLO, &mine, sizeof mine) ||
        !channel_receive(channel, FRAME_HELLO, &theirs, sizeof theirs, ANSWER_WAIT_NS))
        return false;
    if (theirs.protocol != PROTOCOL || theirs.secret != secret)
        return FAIL(false, "the peer is a probe of another version or another job");

    theirs.host[sizeof theirs.host - 1] = theirs.libfabric[sizeof theirs.libfabric - 1] = '\0';
    json_object_set_new(
        report, "peer",
        json_pack("{s:s, s:s}", "name",
                  text_printable(theirs.host, sizeof theirs.host, theirs.host), "libfabric",
                  text_printable(theirs.libfabric, sizeof theirs.libfabric, theirs.libfabric)));
    *same_host = memcmp(mine.place, theirs.place, sizeof mine.place) == 0;
    return true;
}

static bool are_siblings(const struct offer *offer, const struct trial_subject *subject)
{
    return strcmp(offer->subject.provider, subject->provider) == 0 &&
           offer->subject.type == subject->type;
}

static uint32_t ordinal_of(const struct survey *survey, const struct offer *offer)
{
    uint32_t ordinal = 0;

    for (const struct offer *earlier = survey->offers; earlier < offer; earlier++)
        ordinal += are_siblings(earlier, &offer->subject) && !earlier->stays_on_host;
    return offer->stays_on_host ? UINT32_MAX : ordinal;
}

/*
 * The domain that this end was given; else that of the same name; else, as hosts name their NICs
 * differently, that of the same rank.
 */
static const struct offer *counterpart(const struct probe *probe, const struct plan *plan)
{
    const struct survey *survey = probe->survey;
    const struct offer *found = NULL;

    for (const struct offer *offer = survey->offers; offer < survey->offers + survey->count;
         offer++) {
        if (!are_siblings(offer, &plan->subject) || offer->absence.verdict != VERDICT_OK ||
            !probe_selects(probe, offer))
            continue;
        if (strcmp(offer->subject.domain, plan->subject.domain) == 0)
            return offer;
        if (!offer->stays_on_host && plan->ordinal != UINT32_MAX &&
            (probe->domain || ordinal_of(survey, offer) == plan->ordinal))
            found = offer;
    }
    return found;
}

static bool carry_out(const struct probe *probe, int channel, bool leads,
                      const struct trial_subject *subject, json_t *report)
{
    const struct trial_setup setup = probe_setup(probe);
    struct trial_outcome outcomes[TRIAL_OP_COUNT];

    if (probe->progress)
        probe->progress(subject);
    if (!trial_run(&setup, channel, leads, subject, probe->ops, outcomes))
        return false;
    report_add(report, probe->ofi, subject, probe->ops, outcomes);
    return true;
}

static bool lead(const struct probe *probe, int channel, bool local_too, json_t *report)
{
    static const struct trial_outcome local = {.verdict = VERDICT_UNTESTED,
                                               .detail = "it reaches only this host"},
                                      lacking = {.verdict = VERDICT_UNTESTED,
                                                 .detail = "the peer does not offer it"};
    const struct survey *survey = probe->survey;

    for (const struct offer *offer = survey->offers; offer < survey->offers + survey->count;
         offer++) {
        struct plan plan = {offer->subject, probe->ops, ordinal_of(survey, offer),
                            probe->patience_ns};
        if (!probe_selects(probe, offer))
            continue;
        if (offer->absence.verdict != VERDICT_OK || (offer->stays_on_host && !local_too)) {
            report_add_same(report, probe->ofi, &offer->subject, probe->ops,
                            offer->absence.verdict != VERDICT_OK ? &offer->absence : &local);
            continue;
        }
        if (!channel_send(channel, FRAME_PLAN, &plan, sizeof plan) ||
            !channel_receive(channel, FRAME_PLAN, &plan, sizeof plan, ANSWER_WAIT_NS))
            return false;
        if (!plan.ops)
            report_add_same(report, probe->ofi, &offer->subject, probe->ops, &lacking);
        else if (!carry_out(probe, channel, true, &offer->subject, report))
            return false;
    }
    return channel_send(channel, FRAME_PLAN, &(struct plan){0}, sizeof(struct plan));
}

static bool follow(struct probe probe, int channel, json_t *report)
{
    struct plan plan;

    for (size_t count = 0; count <= SURVEY_LIMIT; count++) {
        if (!channel_receive(channel, FRAME_PLAN, &plan, sizeof plan, ANSWER_WAIT_NS))
            return false;
        if (!plan.ops)
            return true;
        if (plan.ops & ~TRIAL_ALL || plan.patience_ns > LONGEST_PATIENCE_S * NS_PER_S)
            break;
        plan.subject.provider[sizeof plan.subject.provider - 1] = '\0';
        plan.subject.domain[sizeof plan.subject.domain - 1] = '\0';
        const struct offer *offer = counterpart(&probe, &plan);
        probe.ops = plan.ops = offer ? plan.ops : 0;
        probe.patience_ns = plan.patience_ns;
        if (!channel_send(channel, FRAME_PLAN, &plan, sizeof plan) ||
            (plan.ops && !carry_out(&probe, channel, false, &offer->subject, report)))
            return false;
    }
    return FAIL(false, "the peer asks for trials beyond the limits");
}

json_t *probe_with_peer(const struct probe *probe, int channel, bool leads, uint64_t secret)
{
    json_t *report = report_new(probe->ofi);
    bool same_host = false;

    if (greet(channel, secret, report, &same_host) &&
        (leads ? lead(probe, channel, same_host && !probe->network_only, report)
               : follow(*probe, channel, report)))
        return report;
    json_decref(report);
    return NULL;
}
