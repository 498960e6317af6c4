#include "replicate/messages.h"

#include <string.h>

/* A summary starts with its id. */
static int compare_ids(const void *a, const void *b)
{
    return strcmp(a, b);
}

void summary_list_sort(struct summary_list *listing)
{
    qsort(listing->items, listing->count, sizeof *listing->items, compare_ids);
}

const struct flow_summary *summary_list_find(const struct summary_list *listing, const char *id)
{
    if (listing->count == 0)
        return NULL;
    return bsearch(id, listing->items, listing->count, sizeof *listing->items, compare_ids);
}

bool summary_list_offers(const struct summary_list *listing, const char *id)
{
    const struct flow_summary *summary = summary_list_find(listing, id);

    return summary && summary->state != STATE_ENDED;
}

void remote_errors_add(struct remote_errors *errors, const char *id,
                       const struct oper_status *status)
{
    if (status)
        errors->items[errors->count++] =
            (struct remote_error){id, status->state, status->reason, status->cause, status->remedy};
}

static void take_status(struct oper_status *status, enum oper_state state, enum oper_cause cause,
                        const char *reason)
{
    if (state == STATE_DEGRADED)
        oper_status_degrade(status, cause, "%s", reason);
    else
        oper_status_set(status, state, "%s", reason);
}

void flow_summary_status(const struct flow_summary *summary, struct oper_status *status)
{
    take_status(status, summary->state, summary->cause, summary->reason);
    status->ended_at = summary->ended_at;
}

void remote_error_status(const struct remote_error *error, struct oper_status *status)
{
    take_status(status, error->state, error->cause, error->reason);
    oper_status_advise(status, "%s", error->remedy ? error->remedy : "");
}

void flow_description_free(struct flow_description *description)
{
    free(description->definition);
    path_vector_free(&description->via);
    *description = (struct flow_description){0};
}

void subscription_request_free(struct subscription_request *request)
{
    free(request->describe.items);
    free(request->links.items);
    free(request->errors.items);
}

void subscription_reply_free(struct subscription_reply *reply)
{
    for (size_t i = 0; i < reply->descriptions.count; i++)
        flow_description_free(&reply->descriptions.items[i]);
    free(reply->flows.items);
    free(reply->descriptions.items);
    free(reply->errors.items);
}
