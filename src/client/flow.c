#include "client/flow.h"

#include <math.h>
#include <mxl/time.h>
#include <stdlib.h>
#include <weft/flow.h>

#include "base/clock.h"
#include "base/error.h"

mxlStatus flow_fail_taken(const char *id)
{
    return FAIL(MXL_ERR_CONFLICT, "flow %s has a live writer already; use another id or domain",
                id);
}

mxlStatus flow_create_from_text(struct written_flow *flow, mxlInstance domain,
                                const char *definition, const char *options)
{
    mxlFlowConfigInfo config;
    bool is_new;

    *flow = (struct written_flow){.domain = domain};
    mxlStatus status =
        mxlCreateFlowWriter(domain, definition, options, &flow->writer, &config, &is_new);
    if (status != MXL_STATUS_OK)
        return status;
    if (!flow_info_read(&flow->info, domain, &config))
        status = MXL_ERR_FLOW_INVALID;
    else if (!is_new && weft_flow_writer_check(flow->writer) == MXL_ERR_CONFLICT)
        status = flow_fail_taken(flow->info.id);
    if (status != MXL_STATUS_OK)
        flow_release(flow);
    return status;
}

bool flow_create(struct written_flow *flow, mxlInstance domain, const json_t *definition,
                 const char *options)
{
    *flow = (struct written_flow){.domain = domain};

    char *text = json_dumps(definition, JSON_INDENT(2));
    if (!text)
        return FAIL(false, "no memory for the flow's definition");
    const mxlStatus status = flow_create_from_text(flow, domain, text, options);
    free(text);
    return status == MXL_STATUS_OK;
}

/* `status` is that of making the reader. */
static mxlStatus finish_opening(struct read_flow *flow, const char *id, mxlStatus status)
{
    mxlInstance domain = flow->domain;
    mxlFlowConfigInfo config;

    if (status == MXL_STATUS_OK)
        status = mxlFlowReaderGetConfigInfo(flow->reader, &config);
    if (status == MXL_STATUS_OK && !flow_info_read(&flow->info, domain, &config)) {
        /* The flow may have been removed between opening it and reading its definition. */
        size_t size = 0;
        char cause[1024];
        snprintf(cause, sizeof cause, "%s", weft_last_error());
        const bool gone = mxlGetFlowDef(domain, id, NULL, &size) == MXL_ERR_FLOW_NOT_FOUND;
        status = FAIL(gone ? MXL_ERR_FLOW_NOT_FOUND : MXL_ERR_FLOW_INVALID, "%s", cause);
    }
    if (status != MXL_STATUS_OK)
        flow_close(flow);
    return status;
}

mxlStatus flow_open(struct read_flow *flow, mxlInstance domain, const char *id)
{
    *flow = (struct read_flow){.domain = domain};
    return finish_opening(flow, id, mxlCreateFlowReader(domain, id, NULL, &flow->reader));
}

mxlStatus flow_look(struct read_flow *flow, mxlInstance domain, const char *id, enum weft_look look)
{
    *flow = (struct read_flow){.domain = domain};
    return finish_opening(flow, id, weft_flow_look(domain, id, look, &flow->reader));
}

bool flow_share(struct read_flow *copy, const struct read_flow *flow)
{
    *copy = (struct read_flow){.domain = flow->domain, .info = flow->info};
    if (mxlCreateFlowReader(flow->domain, flow->info.id, NULL, &copy->reader) != MXL_STATUS_OK)
        return false;
    if (weft_flow_is_same(copy->reader, flow->reader))
        return true;
    flow_close(copy);
    return FAIL(false, "flow %s has been made again", flow->info.id);
}

void flow_release(struct written_flow *flow)
{
    if (flow->writer)
        mxlReleaseFlowWriter(flow->domain, flow->writer);
    flow->writer = NULL;
}

void flow_close(struct read_flow *flow)
{
    if (flow->reader)
        mxlReleaseFlowReader(flow->domain, flow->reader);
    flow->reader = NULL;
}

mxlStatus flow_runtime(const struct read_flow *flow, mxlFlowRuntimeInfo *runtime)
{
    const mxlStatus status = mxlFlowReaderGetRuntimeInfo(flow->reader, runtime);

    if (status == MXL_STATUS_OK && flow_has_events(&flow->info))
        runtime->headIndex++;
    return status;
}

uint64_t flow_head(const struct read_flow *flow)
{
    mxlFlowRuntimeInfo runtime = {0};

    flow_runtime(flow, &runtime);
    return runtime.headIndex;
}

double flow_lag_ms(const struct flow_info *info, uint64_t index)
{
    const uint64_t now = mxlGetTime(), then = mxlIndexToTimestamp(&info->format.rate, index);

    if (flow_has_events(info))
        return NAN;
    return (now >= then ? (double)(now - then) : -(double)(then - now)) / (double)NS_PER_MS;
}
