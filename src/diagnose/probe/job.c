/* The probe under a launcher: the ranks pair up, and rank 0 gathers their reports. */
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/json.h"
#include "base/json_fields.h"
#include "base/oob.h"
#include "base/random.h"
#include "diagnose/probe/probe.h"

#define ACCEPT_TIMEOUT_NS (30 * NS_PER_S)

struct job_rank {
    uint32_t rank;
    char *host;
};

struct probe_job {
    const struct launcher *launcher;
    char host[HOST_NAME_MAX + 1];
    uint32_t rank, size;

    /* The ranks that take part, sorted by host, so that the halves are on different hosts. */
    struct job_rank *ranks;
    uint32_t count, position; /* `position` is this rank's index, or `count` if it is not there */
};

static int by_host(const void *a, const void *b)
{
    const struct job_rank *first = a, *second = b;
    const int order = strcmp(first->host, second->host);

    return order ? order : (first->rank > second->rank) - (first->rank < second->rank);
}

static bool list_ranks(struct probe_job *job, bool takes_part)
{
    job->launcher->publish("weft.host", takes_part ? job->host : "");
    job->ranks = calloc(job->size, sizeof *job->ranks);
    if (!job->ranks)
        return FAIL(false, "there is no memory for %" PRIu32 " ranks", job->size);
    for (uint32_t rank = 0; rank < job->size; rank++) {
        char *host = job->launcher->fetch(rank, "weft.host");
        if (*host)
            job->ranks[job->count++] = (struct job_rank){rank, host};
        else
            free(host);
    }
    qsort(job->ranks, job->count, sizeof *job->ranks, by_host);
    while (job->position < job->count && job->ranks[job->position].rank != job->rank)
        job->position++;
    return true;
}

static json_t *failure(const struct probe_job *job)
{
    return json_pack("{s:{s:o}, s:o}", "host", "name", text_json(job->host), "failure",
                     text_json(weft_last_error()));
}

static json_t *lead(const struct probe_job *job, const struct probe *probe,
                    const struct job_rank *partner, const char *key)
{
    char *contact = job->launcher->fetch(partner->rank, key), *port, address[HOST_NAME_MAX + 16];
    const bool near = strcmp(partner->host, job->host) == 0;
    const uint64_t secret = strtoull(contact, &port, 16);

    snprintf(address, sizeof address, "%s%s", near ? "127.0.0.1" : partner->host, port);
    free(contact);
    const int oob = oob_connect(address, 0);
    json_t *report = oob < 0 ? NULL : probe_with_peer(probe, oob, true, secret);
    if (oob >= 0)
        close(oob);
    return report ? report : failure(job);
}

/*
 * In round 0 the first half leads the second, and in round 1 the second leads the first. Round 2
 * is for the rank that is left over. Returns the report if this rank led, and `report` if not.
 */
static json_t *run_round(const struct probe_job *job, const struct probe *probe, uint32_t round,
                         json_t *report)
{
    const uint32_t half = job->count / 2, position = job->position, last = job->count - 1;
    const bool leads = round == 2 ? position == last : position / half == round;
    const bool follows = round == 2 ? position == 0 : position / half == 1 - round;
    const struct job_rank *partner = &job->ranks[round < 2 ? (position + half) % (2 * half)
                                                 : leads   ? 0
                                                           : last];
    char key[32], contact[32];
    uint64_t secret = 0;
    uint16_t port = 0;
    int listener = -1;

    if (follows && random_fill(&secret, sizeof secret))
        listener = oob_listen(strcmp(partner->host, job->host) == 0 ? "127.0.0.1:0" : ":0", &port);
    snprintf(key, sizeof key, "weft.round%" PRIu32, round);
    snprintf(contact, sizeof contact, "%" PRIx64 ":%u", secret, port);
    job->launcher->publish(key, contact);

    if (leads)
        return lead(job, probe, partner, key);
    const int oob = listener < 0 ? -1 : oob_accept(listener, ACCEPT_TIMEOUT_NS);
    if (oob >= 0) {
        json_decref(probe_with_peer(probe, oob, false, secret));
        close(oob);
    }
    return report;
}

static json_t *gather(const struct probe_job *job)
{
    json_t *reports = json_array();

    for (uint32_t rank = 0; rank < job->size; rank++) {
        char *text = job->launcher->fetch(rank, "weft.report");
        json_t *report = json_parse_string(text, "its report");
        json_array_append_new(reports,
                              report ? report : json_pack("{s:s}", "failure", weft_last_error()));
        free(text);
    }
    json_t *summary = report_compare(reports);
    json_decref(reports);
    return summary;
}

/* Returns this rank's report, which is `report` unless it takes part. */
static json_t *try_all(const struct probe_job *job, struct probe probe, json_t *report)
{
    if (job->count == 1 && job->position == 0)
        return (report = probe_here(&probe)) ? report : failure(job);
    if (job->count < 2)
        return report;

    /* Otherwise a pair that shares a host would also try shm, and so differ from the others. */
    probe.network_only = strcmp(job->ranks[0].host, job->ranks[job->count - 1].host) != 0;
    for (uint32_t round = 0; round < 2 + job->count % 2; round++)
        report = run_round(job, &probe, round, report);
    return report;
}

json_t *probe_in_job(const struct probe *probe, const struct launcher *launcher)
{
    struct probe_job job = {.launcher = launcher};

    gethostname(job.host, sizeof job.host - 1);
    json_t *report = probe->discovery ? NULL : failure(&job);
    if (!launcher->join(&job.rank, &job.size) || !list_ranks(&job, probe->discovery != NULL)) {
        json_decref(report);
        return NULL;
    }
    report = try_all(&job, *probe, report);

    char *text = json_dumps(report, JSON_COMPACT);
    launcher->publish("weft.report", text ? text : "");
    free(text);
    json_decref(report);
    report = job.rank == 0 ? gather(&job) : json_null();

    launcher->leave();
    for (uint32_t i = 0; i < job.count; i++)
        free(job.ranks[i].host);
    free(job.ranks);
    return report;
}
