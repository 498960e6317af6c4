/* A domain's folder, and the state of the flows in it. */
#include "media/domain.h"

#include <dirent.h>
#include <errno.h>
#include <mxl/time.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"

static const char flow_suffix[] = ".mxl-flow";

/* A flow is live if it was written within this time and two of its periods. */
#define LIVE_WITHIN_NS (500 * NS_PER_MS)
enum {
    WATCH_MS = 200
};

bool domain_open(struct domain *domain, const char *path, bool make)
{
    *domain = (struct domain){.path = path};
    if (make && access(path, F_OK) != 0) {
        domain->made = mkdir(path, 0777) == 0;
        if (!domain->made && errno != EEXIST)
            return FAIL(false, "cannot make the domain %s: %m", path);
    }
    domain->instance = mxlCreateInstance(path, NULL);
    return domain->instance != NULL;
}

void domain_close(struct domain *domain, bool failed)
{
    if (domain->instance)
        mxlDestroyInstance(domain->instance);
    if (domain->made && failed)
        rmdir(domain->path);
    *domain = (struct domain){0};
}

bool path_await(const char *path, uint64_t deadline_ns, stop_check stopping)
{
    while (access(path, F_OK) != 0 && errno == ENOENT) {
        if (stopping() || clock_now_ns() >= deadline_ns)
            return FAIL(false, "%s does not exist", path);
        poll(NULL, 0, APPEARANCE_CHECK_MS);
    }
    return true;
}

bool domain_await_flow(struct domain *domain, const char *path, const char *id,
                       uint64_t deadline_ns, stop_check stopping, struct read_flow *flow,
                       bool *waited)
{
    mxlStatus status;

    *waited = access(path, F_OK) != 0;
    if (!path_await(path, deadline_ns, stopping) || !domain_open(domain, path, false))
        return false;
    while ((status = flow_open(flow, domain->instance, id)) == MXL_ERR_FLOW_NOT_FOUND) {
        if (stopping() || clock_now_ns() >= deadline_ns)
            return FAIL(false, "there is no flow %s in %s", id, path);
        *waited = true;
        poll(NULL, 0, APPEARANCE_CHECK_MS);
    }
    return status == MXL_STATUS_OK;
}

const char *flow_state_name(enum flow_state state)
{
    static const char *const names[] = {"live", "idle", "abandoned", "unreadable"};
    return names[state];
}

static int names_a_flow(const struct dirent *entry)
{
    return strlen(entry->d_name) == FLOW_ID_SIZE - 1 + strlen(flow_suffix) &&
           strcmp(entry->d_name + FLOW_ID_SIZE - 1, flow_suffix) == 0;
}

static bool is_recent(uint64_t time, const mxlRational *rate)
{
    const uint64_t now = mxlGetTime();
    return MAX(now, time) - MIN(now, time) <= LIVE_WITHIN_NS + mxlIndexToTimestamp(rate, 2);
}

/* Returns false if the flow has gone. */
static bool survey_flow(mxlInstance domain, const char *id, struct flow_survey *survey)
{
    struct read_flow flow;
    mxlFlowRuntimeInfo runtime = {0};
    bool has_writer = false;

    const mxlStatus status = flow_open(&flow, domain, id);
    if (status != MXL_STATUS_OK) {
        *survey = (struct flow_survey){.state = FLOW_UNREADABLE};
        text_printable(survey->format.id, sizeof survey->format.id, id);
        text_printable(survey->error, sizeof survey->error, weft_last_error());
        return status != MXL_ERR_FLOW_NOT_FOUND;
    }
    mxlFlowReaderGetRuntimeInfo(flow.reader, &runtime);
    mxlIsFlowActive(domain, id, &has_writer);
    flow_close(&flow);

    *survey = (struct flow_survey){
        .format = flow.format,
        .state = has_writer ? FLOW_IDLE : FLOW_ABANDONED,
        .head = runtime.headIndex,
        .lag_ms = flow_lag_ms(&flow.format, runtime.headIndex),
    };
    if (has_writer && survey->head != 0 && is_recent(runtime.lastWriteTime, &flow.format.rate))
        survey->state = FLOW_LIVE;
    return true;
}

/* The MXL SDK's audio writers never set lastWriteTime, so only a moving head shows them live. */
static void watch_idle_audio(mxlInstance domain, struct flow_survey *flows, size_t count)
{
    bool waited = false;

    for (struct flow_survey *flow = flows; flow < flows + count; flow++) {
        struct flow_survey later;
        if (flow->state != FLOW_IDLE || !format_is_audio(&flow->format) || flow->head == 0)
            continue;
        if (!waited)
            poll(NULL, 0, WATCH_MS);
        waited = true;
        if (!survey_flow(domain, flow->format.id, &later))
            continue;
        if (later.state == FLOW_IDLE && later.head != flow->head)
            later.state = FLOW_LIVE;
        *flow = later;
    }
}

bool domain_survey(const struct domain *domain, struct flow_survey **flows, size_t *count)
{
    struct dirent **entries;
    const int found = scandir(domain->path, &entries, names_a_flow, alphasort);

    if (found < 0)
        return FAIL(false, "cannot list %s: %m", domain->path);
    *flows = calloc((size_t)found + 1, sizeof **flows);
    *count = 0;
    for (int i = 0; i < found; i++) {
        entries[i]->d_name[FLOW_ID_SIZE - 1] = '\0';
        if (*flows && survey_flow(domain->instance, entries[i]->d_name, *flows + *count))
            ++*count;
        free(entries[i]);
    }
    free(entries);
    if (!*flows)
        return FAIL(false, "no memory to list %s", domain->path);
    watch_idle_audio(domain->instance, *flows, *count);
    return true;
}
