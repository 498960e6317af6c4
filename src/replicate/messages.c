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
    return bsearch(id, listing->items, listing->count, sizeof *listing->items, compare_ids);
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
}

void subscription_reply_free(struct subscription_reply *reply)
{
    for (size_t i = 0; i < reply->descriptions.count; i++)
        flow_description_free(&reply->descriptions.items[i]);
    free(reply->flows.items);
    free(reply->descriptions.items);
    free(reply->errors.items);
}
