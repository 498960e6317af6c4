#include "replicate/served_flow.h"

#include <math.h>
#include <mxl/time.h>
#include <stdlib.h>
#include <string.h>
#include <weft/flow.h>

#include "base/error.h"
#include "base/json.h"
#include "base/json_fields.h"
#include "base/text.h"
#include "client/definition.h"
#include "replicate/mirror_domain.h"

/* Returns text for the caller to free, or NULL. */
static char *read_definition(const struct served_flow *served)
{
    char *text = definition_stored_text(served->flow.domain, served->id);
    const size_t size = text ? strlen(text) : 0;

    if (size <= LIMIT_DEFINITION)
        return text;
    free(text);
    return FAIL(NULL, "its definition has %zu bytes; the limit is %d", size, LIMIT_DEFINITION);
}

static void take_names(struct served_flow *served, const json_t *definition)
{
    const char *hint = definition_group_hint(definition);

    text_printable(served->group, sizeof served->group, hint ? hint : "");
    text_printable(served->label, sizeof served->label, text_of(definition, "label"));
}

/* A flow that cannot be opened may still have a definition that says which it is. */
static void look_for_names(struct served_flow *served, const struct domain *domain)
{
    json_t *definition = *served->label ? NULL : definition_stored(domain->instance, served->id);

    if (definition)
        take_names(served, definition);
    json_decref(definition);
}

/* Takes over `text`, which may be NULL. If it is not usable, nothing changes. */
static bool take_definition(struct served_flow *served, char *text)
{
    json_t *definition = text ? json_parse_string(text, "flow_def.json") : NULL;

    if (!definition) {
        free(text);
        return false;
    }
    take_names(served, definition);
    json_decref(definition);
    free(served->definition);
    served->definition = text;
    return true;
}

bool served_flow_reread(struct served_flow *served)
{
    char *text = served->flow.reader ? read_definition(served) : NULL;

    if (!text || strcmp(text, served->definition) == 0 ||
        !definition_same_format(text, served->definition)) {
        free(text);
        return false;
    }
    served->rewrites++;
    return take_definition(served, text);
}

/* Returns whether the path vector changed, as it may when a writer comes or goes. */
static bool check_writer(struct served_flow *served, const struct domain *domain, bool reads_path)
{
    const bool had_writer = served->has_writer;

    mxlIsFlowActive(domain->instance, served->id, &served->has_writer);
    if (!reads_path && had_writer == served->has_writer)
        return false;

    const struct path_vector via = mirror_path_vector(domain->path, served->id, served->has_writer);
    const bool changed = !path_vector_equal(&via, &served->via);
    path_vector_free(&served->via);
    served->via = via;
    return changed;
}

/* An event flow may have nothing to say for hours. A mirror's writer vouches for nothing. */
static bool is_quietly_live(const struct served_flow *served)
{
    return flow_has_events(&served->flow.info) && served->has_writer && served->via.count == 0;
}

static void assess(struct served_flow *served, bool is_live)
{
    const bool is_mirror = served->via.count > 0;
    const char *reason =
        is_mirror ? "it is a mirror, and nothing reaches it" : "its writer commits nothing";

    if (!served->has_writer)
        reason = is_mirror ? "it is a mirror, and its puller has gone" : "its writer has gone";
    if (is_live) {
        source_monitor_status(&served->monitor, &served->flow.info, &served->status);
        return;
    }
    if (served->has_writer && served->demand == WEFT_DEMAND_NONE)
        oper_status_set(&served->status, STATE_AVAILABLE, "%s", "");
    else
        oper_status_set(&served->status, STATE_IDLE, "%s", reason);
    served->monitor = (struct source_monitor){0};
}

/* The MXL SDK's audio writers do not set lastWriteTime, so their lag is measured now. */
static double lag_of(const struct served_flow *served, const mxlFlowRuntimeInfo *runtime,
                     bool is_stamped)
{
    const uint64_t now = mxlGetTime(), written = MIN(runtime->lastWriteTime, now);

    return flow_lag_ms(&served->flow.info, runtime->headIndex) -
           (is_stamped ? (double)(now - written) / NS_PER_MS : 0);
}

/* The last error is the reason. */
static void give_up(struct served_flow *served)
{
    oper_status_set(&served->status, STATE_FAILED, "%s", weft_last_error());
    served->lag_ms = NAN;
    served_flow_close(served);
}

bool served_flow_open(struct served_flow *served, const struct domain *domain, bool is_new)
{
    mxlFlowRuntimeInfo runtime = {0};

    served_flow_close(served);
    const mxlStatus status =
        flow_look(&served->flow, domain->instance, served->id, WEFT_LOOK_AT_HEADER);
    served->lag_ms = NAN;
    if (status != MXL_STATUS_OK || !take_definition(served, read_definition(served))) {
        give_up(served);
        look_for_names(served, domain);
        return status != MXL_ERR_FLOW_NOT_FOUND;
    }
    flow_runtime(&served->flow, &runtime);
    served->demand = weft_flow_demand(served->flow.reader);
    served->head = runtime.headIndex;
    served->written = runtime.lastWriteTime;
    served->appeared_at = is_new ? clock_now_ns() : 0;

    const bool is_live = served->head != 0 && mxlGetTime() - served->written < SOURCE_RECENT_NS;
    served->moved_at = is_live ? clock_now_ns() : 0;
    check_writer(served, domain, true);
    assess(served, is_live || is_quietly_live(served));
    return true;
}

void served_flow_close(struct served_flow *served)
{
    flow_close(&served->flow);
    served->flow = (struct read_flow){0};
    served->monitor = (struct source_monitor){0};
    free(served->definition);
    served->definition = NULL;
    path_vector_free(&served->via);
}

/* Returns whether the flow is live. */
static bool watch_head(struct served_flow *served, mxlFlowRuntimeInfo runtime, uint64_t now)
{
    const struct flow_info *info = &served->flow.info;
    const bool is_stamped = runtime.lastWriteTime != served->written;
    if (is_stamped || runtime.headIndex != served->head) {
        /* When an idle flow resumes, its head jumps over indices that had no media. */
        if (state_has_media(served->status.state) && runtime.headIndex > served->head)
            served->units += runtime.headIndex - served->head;
        served->lag_ms = lag_of(served, &runtime, is_stamped);
        served->moved_at = now;
        served->head = runtime.headIndex;
        served->written = runtime.lastWriteTime;
    }
    if (served->demand != WEFT_DEMAND_NONE &&
        is_recent(served->moved_at, now, SOURCE_RECENT_NS, info))
        return true;
    served->moved_at = 0;
    served->lag_ms = NAN;
    return is_quietly_live(served);
}

enum served_flow_change served_flow_update(struct served_flow *served, const struct domain *domain,
                                           const struct control_loop *loop, bool checks_writer)
{
    mxlFlowRuntimeInfo runtime;

    if (!served->flow.reader)
        return SERVED_FLOW_SAME;
    if ((checks_writer && weft_flow_reader_check(served->flow.reader) != MXL_STATUS_OK) ||
        flow_runtime(&served->flow, &runtime) != MXL_STATUS_OK) {
        give_up(served);
        return SERVED_FLOW_DAMAGED;
    }

    /* A reader that was opened before the flow became a placeholder would be demand for it. */
    const enum weft_demand had = served->demand, has = weft_flow_demand(served->flow.reader);
    if ((had == WEFT_DEMAND_IGNORED) != (has == WEFT_DEMAND_IGNORED)) {
        served_flow_open(served, domain, false);
        return served->flow.reader ? SERVED_FLOW_NEW_PATH : SERVED_FLOW_DAMAGED;
    }
    served->demand = has;

    const bool had_writer = served->has_writer, is_live = watch_head(served, runtime, loop->now);
    const bool has_new_quality =
        is_live && source_monitor_look(&served->monitor, &served->flow, served->head, loop->now);
    const bool has_new_state = has_new_quality ||
                               (had == WEFT_DEMAND_NONE) != (has == WEFT_DEMAND_NONE) ||
                               is_live != state_has_media(served->status.state);
    history_record(&served->history, loop->now, served->units, served->lost, served->lag_ms);

    const bool has_new_path =
        (has_new_state || checks_writer) && check_writer(served, domain, has_new_state || is_live);
    if (!has_new_state && !has_new_path && had_writer == served->has_writer)
        return SERVED_FLOW_SAME;
    assess(served, is_live);
    return has_new_path ? SERVED_FLOW_NEW_PATH : SERVED_FLOW_NEW_STATUS;
}

bool served_flow_describe(const struct served_flow *served, const struct hop *hop,
                          struct flow_description *description)
{
    mxlFlowConfigInfo config = {0};

    if (!served->flow.reader)
        return false;
    mxlFlowReaderGetConfigInfo(served->flow.reader, &config);
    *description = (struct flow_description){
        .generation = served->generation,
        .definition = strdup(served->definition),
        .is_on_demand = served->demand != WEFT_DEMAND_IGNORED,
        .commit_batch = config.common.maxCommitBatchSizeHint,
        .sync_batch = config.common.maxSyncBatchSizeHint,
    };
    memcpy(description->id, served->id, FLOW_ID_SIZE);

    bool is_whole = description->definition != NULL;
    for (size_t i = 0; is_whole && i < served->via.count; i++)
        is_whole = path_vector_append(&description->via, &served->via.hops[i]);
    if (is_whole && path_vector_append(&description->via, hop))
        return true;
    flow_description_free(description);
    return false;
}
