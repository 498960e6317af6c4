/* Watches a flow's head, and words what is known of the flow. */
#include "service/offer.h"

#include <mxl/time.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/members.h"
#include "client/definition.h"
#include "service/lineage.h"

/* For the caller to free, or NULL. */
static char *read_definition(const struct offer *offer)
{
    char *text = definition_stored_text(offer->flow.domain, offer->id);
    const size_t size = text ? strlen(text) : 0;

    if (size <= LIMIT_DEFINITION)
        return text;
    free(text);
    return FAIL(NULL, "its definition has %zu bytes; the limit is %d", size, LIMIT_DEFINITION);
}

static bool read_group(struct offer *offer)
{
    char *text = read_definition(offer);
    json_t *definition = text ? json_parse_string(text, "flow_def.json") : NULL;
    const char *hint = definition_group_hint(definition);
    const bool usable = definition != NULL;

    text_printable(offer->group, sizeof offer->group, hint ? hint : "");
    json_decref(definition);
    free(text);
    return usable;
}

/* Returns whether the lineage changed. A writer's coming or going may change it. */
static bool check_writer(struct offer *offer, const struct domain *domain, bool reads_lineage)
{
    const bool had_writer = offer->has_writer;

    mxlIsFlowActive(domain->instance, offer->id, &offer->has_writer);
    if (!reads_lineage && had_writer == offer->has_writer)
        return false;

    json_t *via = lineage_read(domain->path, offer->id, offer->has_writer);
    const bool changed = !json_equal(via, offer->via);
    json_decref(offer->via);
    offer->via = via;
    return changed;
}

static void judge(struct offer *offer, bool is_live)
{
    const bool is_mirror = json_array_size(offer->via) > 0;
    const char *reason =
        is_mirror ? "it is a mirror, and nothing reaches it" : "its writer commits nothing";

    if (!offer->has_writer)
        reason = is_mirror ? "it is a mirror, and its puller has gone" : "its writer has gone";
    condition_set(&offer->condition, is_live ? STATE_LIVE : STATE_IDLE, "%s",
                  is_live ? "" : reason);
}

/* The MXL SDK's audio writers leave lastWriteTime alone, so for them it is now. */
static double lag_of(const struct offer *offer, const mxlFlowRuntimeInfo *runtime, bool is_stamped)
{
    const uint64_t now = mxlGetTime(), written = MIN(runtime->lastWriteTime, now);

    return flow_lag_ms(&offer->flow.info, runtime->headIndex) -
           (is_stamped ? (double)(now - written) / NS_PER_MS : 0);
}

bool offer_open(struct offer *offer, const struct domain *domain, bool is_new)
{
    mxlFlowRuntimeInfo runtime = {0};

    offer_close(offer);
    const mxlStatus status = flow_open(&offer->flow, domain->instance, offer->id);
    offer->lag_ms = NAN;
    if (status != MXL_STATUS_OK || !read_group(offer)) {
        condition_set(&offer->condition, STATE_FAILED, "%s", weft_last_error());
        offer_close(offer);
        return status != MXL_ERR_FLOW_NOT_FOUND;
    }
    mxlFlowReaderGetRuntimeInfo(offer->flow.reader, &runtime);
    offer->head = runtime.headIndex;
    offer->written = runtime.lastWriteTime;
    offer->appeared_at = is_new ? clock_now_ns() : 0;

    const bool is_live = offer->head != 0 && mxlGetTime() - offer->written < SOURCE_LATELY_NS;
    offer->moved_at = is_live ? clock_now_ns() : 0;
    check_writer(offer, domain, true);
    judge(offer, is_live);
    return true;
}

void offer_close(struct offer *offer)
{
    flow_close(&offer->flow);
    offer->flow = (struct read_flow){0};
    json_decref(offer->via);
    offer->via = NULL;
}

/* Returns whether it is live. */
static bool watch_head(struct offer *offer, uint64_t now)
{
    const struct flow_info *format = &offer->flow.info;
    mxlFlowRuntimeInfo runtime = {0};

    mxlFlowReaderGetRuntimeInfo(offer->flow.reader, &runtime);
    const bool is_stamped = runtime.lastWriteTime != offer->written;
    if (is_stamped || runtime.headIndex != offer->head) {
        /* A flow that was idle has jumped, which is no media. */
        if (offer->condition.state == STATE_LIVE && runtime.headIndex > offer->head)
            offer->units += runtime.headIndex - offer->head;
        offer->lag_ms = lag_of(offer, &runtime, is_stamped);
        offer->moved_at = now;
        offer->head = runtime.headIndex;
        offer->written = runtime.lastWriteTime;
    }
    if (is_lately(offer->moved_at, now, SOURCE_LATELY_NS, format))
        return true;
    offer->moved_at = 0;
    offer->lag_ms = NAN;
    return false;
}

enum offer_change offer_tend(struct offer *offer, const struct domain *domain,
                             const struct loop *loop, bool checks_writer)
{
    if (!offer->flow.reader)
        return OFFER_SAME;

    const bool had_writer = offer->has_writer, is_live = watch_head(offer, loop->now);
    const bool has_turned = is_live != (offer->condition.state == STATE_LIVE);
    history_note(&offer->history, loop->now, offer->units, offer->lost, offer->lag_ms);

    const bool has_new_lineage =
        (has_turned || checks_writer) && check_writer(offer, domain, has_turned || is_live);
    if (!has_turned && !has_new_lineage && had_writer == offer->has_writer)
        return OFFER_SAME;
    judge(offer, is_live);
    return has_new_lineage ? OFFER_NEW_LINEAGE : OFFER_NEW_CONDITION;
}

json_t *offer_summary(const struct offer *offer)
{
    json_t *summary =
        json_pack("{ss so ss ss}", "id", offer->id, "generation", count_json(offer->generation),
                  "label", offer->flow.info.label, "group", offer->group);

    json_object_update_new(summary, condition_json(&offer->condition));
    return summary;
}

json_t *offer_description(const struct offer *offer, json_t *hop)
{
    char *text = offer->flow.reader ? read_definition(offer) : NULL;
    mxlFlowConfigInfo config = {0};

    if (!text)
        return NULL;
    mxlFlowReaderGetConfigInfo(offer->flow.reader, &config);
    json_t *via = json_copy(offer->via);
    json_array_append(via, hop);
    json_t *description = json_pack(
        "{ss so ss so so so}", "id", offer->id, "generation", count_json(offer->generation),
        "definition", text, "commit_batch", count_json(config.common.maxCommitBatchSizeHint),
        "sync_batch", count_json(config.common.maxSyncBatchSizeHint), "via", via);
    free(text);
    return description;
}

json_t *offer_report(const struct offer *offer, const char *domain)
{
    return report_flow(&(struct flow_report){
        .role = "source",
        .domain = domain,
        .id = offer->id,
        .label = offer->flow.info.label,
        .group = offer->group,
        .format = &offer->flow.info,
        .condition = &offer->condition,
        .history = &offer->history,
        .lag_ms = offer->lag_ms,
        .via = offer->via,
    });
}
