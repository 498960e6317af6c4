/*
 * The protocol between two runs of `weft probe`. After each has sent a HELLO, the leader sends a
 * PLAN for each trial, the follower answers whether it has that provider, and both run the trial.
 * An empty PLAN ends the session. These structures are sent as they are, so their layout is fixed.
 */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/json_fields.h"
#include "base/text.h"
#include "diagnose/probe/probe.h"
#include "diagnose/trial/message.h"

#define ANSWER_WAIT_NS (120 * NS_PER_S)

enum {
    PROTOCOL = 0x57500001,
    LONGEST_TIMEOUT_S = 600
};

struct probe_hello {
    uint64_t protocol, secret;
    char host_id[96]; /* the same for two processes that share a loopback interface */
    char host[72], libfabric[16];
    uint32_t ops, unused; /* the operations that it knows; release 0.1.0 sends 0 */
};

struct probe_plan {
    struct trial_subject subject;
    uint32_t ops;     /* 0 from the leader: finished. 0 in the answer: no such provider */
    uint32_t ordinal; /* the index among the provider's domains that reach other hosts */
    uint64_t timeout_ns;
};

static bool greet(int oob, uint64_t secret, json_t *report, bool *same_host, uint32_t *peer_ops)
{
    struct probe_hello mine = {.protocol = PROTOCOL, .secret = secret, .ops = TRIAL_ALL}, theirs;
    char *boot = file_read("/proc/sys/kernel/random/boot_id", 64, NULL);
    struct stat network = {0};

    stat("/proc/self/ns/net", &network);
    text_copy(mine.host, sizeof mine.host, text_of(json_object_get(report, "host"), "name"));
    text_copy(mine.libfabric, sizeof mine.libfabric,
              text_of(json_object_get(report, "libfabric"), "version"));
    snprintf(mine.host_id, sizeof mine.host_id, "%ju %s", (uintmax_t)network.st_ino,
             boot ? boot : mine.host);
    free(boot);
    setsockopt(oob, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (!trial_message_send(oob, TRIAL_MESSAGE_HELLO, &mine, sizeof mine) ||
        !trial_message_receive(oob, TRIAL_MESSAGE_HELLO, &theirs, sizeof theirs, ANSWER_WAIT_NS))
        return false;
    if (theirs.protocol != PROTOCOL || theirs.secret != secret)
        return FAIL(false, "the peer is a probe of another version or another job");

    theirs.host[sizeof theirs.host - 1] = theirs.libfabric[sizeof theirs.libfabric - 1] = '\0';
    json_object_set_new(report, "peer",
                        json_pack("{s:o, s:o}", "name", text_json(theirs.host), "libfabric",
                                  text_json(theirs.libfabric)));
    *same_host = memcmp(mine.host_id, theirs.host_id, sizeof mine.host_id) == 0;
    *peer_ops = theirs.ops ? theirs.ops : TRIAL_BIT(TRIAL_FIRST_ADDED) - 1;
    return true;
}

static bool same_provider_and_type(const struct discovery_entry *entry,
                                   const struct trial_subject *subject)
{
    return strcmp(entry->subject.provider, subject->provider) == 0 &&
           entry->subject.type == subject->type;
}

static uint32_t ordinal_of(const struct discovery *discovery, const struct discovery_entry *entry)
{
    uint32_t ordinal = 0;

    for (const struct discovery_entry *earlier = discovery->entries; earlier < entry; earlier++)
        ordinal += same_provider_and_type(earlier, &entry->subject) && !earlier->stays_on_host;
    return entry->stays_on_host ? UINT32_MAX : ordinal;
}

/*
 * Chooses the follower's entry for a plan: the domain given with -d, or else the domain of the same
 * name, or else the one at the same index, since hosts may name their NICs differently.
 */
static const struct discovery_entry *counterpart(const struct probe *probe,
                                                 const struct probe_plan *plan)
{
    const struct discovery *discovery = probe->discovery;
    const struct discovery_entry *found = NULL;

    for (const struct discovery_entry *entry = discovery->entries;
         entry < discovery->entries + discovery->count; entry++) {
        if (!same_provider_and_type(entry, &plan->subject) ||
            entry->unavailable.verdict != VERDICT_OK || !probe_selects(probe, entry))
            continue;
        if (strcmp(entry->subject.domain, plan->subject.domain) == 0)
            return entry;
        if (!entry->stays_on_host && plan->ordinal != UINT32_MAX &&
            (probe->domain || ordinal_of(discovery, entry) == plan->ordinal))
            found = entry;
    }
    return found;
}

static bool lead(const struct probe *probe, int oob, bool local_too, json_t *report)
{
    static const struct trial_outcome local = {.verdict = VERDICT_UNTESTED,
                                               .detail = "it reaches only this host"},
                                      lacking = {.verdict = VERDICT_UNTESTED,
                                                 .detail = "the peer does not offer it"};
    const struct discovery *discovery = probe->discovery;

    for (const struct discovery_entry *entry = discovery->entries;
         entry < discovery->entries + discovery->count; entry++) {
        struct probe_plan plan = {entry->subject, probe->ops & ~probe->unknown_to_peer,
                                  ordinal_of(discovery, entry), probe->timeout_ns};
        if (!probe_selects(probe, entry))
            continue;
        if (entry->unavailable.verdict != VERDICT_OK || (entry->stays_on_host && !local_too)) {
            report_add_same(report, probe->ofi, &entry->subject, probe->ops,
                            entry->unavailable.verdict != VERDICT_OK ? &entry->unavailable
                                                                     : &local);
            continue;
        }
        const bool asks = plan.ops != 0; /* an empty plan would end the session */
        if (asks &&
            (!trial_message_send(oob, TRIAL_MESSAGE_PLAN, &plan, sizeof plan) ||
             !trial_message_receive(oob, TRIAL_MESSAGE_PLAN, &plan, sizeof plan, ANSWER_WAIT_NS)))
            return false;
        if (asks && !plan.ops)
            report_add_same(report, probe->ofi, &entry->subject, probe->ops, &lacking);
        else if (!probe_try(probe, oob, true, &entry->subject, report))
            return false;
    }
    return trial_message_send(oob, TRIAL_MESSAGE_PLAN, &(struct probe_plan){0},
                              sizeof(struct probe_plan));
}

static bool follow(struct probe probe, int oob, json_t *report)
{
    struct probe_plan plan;

    for (size_t count = 0; count <= DISCOVERY_LIMIT; count++) {
        if (!trial_message_receive(oob, TRIAL_MESSAGE_PLAN, &plan, sizeof plan, ANSWER_WAIT_NS))
            return false;
        if (!plan.ops)
            return true;
        if (plan.ops & ~TRIAL_ALL || plan.timeout_ns > LONGEST_TIMEOUT_S * NS_PER_S)
            break;
        plan.subject.provider[sizeof plan.subject.provider - 1] = '\0';
        plan.subject.domain[sizeof plan.subject.domain - 1] = '\0';
        const struct discovery_entry *entry = counterpart(&probe, &plan);
        probe.ops = plan.ops = entry ? plan.ops : 0;
        probe.timeout_ns = plan.timeout_ns;
        if (!trial_message_send(oob, TRIAL_MESSAGE_PLAN, &plan, sizeof plan) ||
            (plan.ops && !probe_try(&probe, oob, false, &entry->subject, report)))
            return false;
    }
    return FAIL(false, "the peer asks for trials beyond the limits");
}

json_t *probe_with_peer(const struct probe *probe, int oob, bool leads, uint64_t secret)
{
    json_t *report = report_new(probe->ofi);
    struct probe ours = *probe;
    bool same_host = false;
    uint32_t peer_ops = 0;

    const bool greeted = greet(oob, secret, report, &same_host, &peer_ops);
    ours.unknown_to_peer = ~peer_ops;
    if (greeted && (leads ? lead(&ours, oob, same_host && !probe->network_only, report)
                          : follow(ours, oob, report))) {
        nics_add(report, probe);
        return report;
    }
    json_decref(report);
    return NULL;
}
