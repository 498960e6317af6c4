/* Fails a request that the imitated provider would fail, or that its attributes rule out. */
#include "standin/standin.h"

size_t request_size(const struct request *request)
{
    size_t size = 0;

    for (size_t i = 0; i < request->count; i++)
        size += request->iov[i].iov_len;
    return size;
}

/* These failures are the provider's shortcomings, not the caller's, so no rule is logged. */
static int check_implemented(const struct settings *s, const struct request *request)
{
    if (!(request->kind & FI_WRITE))
        return 0;
    if (s->write == EFFECT_ENOSYS || (request->bare && !s->injects_writes))
        return -FI_ENOSYS;
    if (!(request->flags & FI_REMOTE_CQ_DATA))
        return 0;
    if (request->has_flags)
        return s->writemsg_data == EFFECT_ENOSYS ? -FI_EBADFLAGS : 0;
    return s->writedata == EFFECT_ENOSYS ? -FI_ENOSYS : 0;
}

static int check_limits(const struct settings *s, const struct request *request)
{
    if (request->count > s->iov || request->remote_count > s->rma_iov)
        return broken_rule(s, FI_EINVAL, "more ranges than iov_limit or rma_iov_limit");

    const size_t size = request_size(request);
    size_t remote_size = 0;
    for (size_t i = 0; i < request->remote_count; i++) {
        remote_size += request->remote[i].len;
        if (request->remote[i].key == FI_KEY_NOTAVAIL)
            return broken_rule(s, FI_EKEYREJECTED, "a key was taken before fi_mr_enable");
    }
    if (request->kind & FI_RMA && (request->remote_count == 0 || remote_size != size))
        return broken_rule(s, FI_EINVAL, "the local and remote ranges differ in length");
    if (request->kind & FI_RECV)
        return 0;
    if (size > s->max_msg || (request->kind & FI_SEND && s->max_send && size > s->max_send))
        return broken_rule(s, FI_EMSGSIZE, "%zu bytes exceed the largest message", size);
    if (request->flags & FI_INJECT && size > s->inject)
        return broken_rule(s, FI_EMSGSIZE, "%zu bytes exceed inject_size", size);
    return 0;
}

static bool is_in_use(const struct direction *direction, const void *context)
{
    const struct operation *operation;

    TAILQ_FOREACH (operation, &direction->operations, link)
        if (!operation->reported && operation->request.context == context)
            return true;
    return false;
}

static int check_context(const struct endpoint *endpoint, const struct request *request)
{
    const struct settings *s = &endpoint->domain->settings;

    if (!(s->mode & FI_CONTEXT2) || request->bare)
        return 0;
    if (!request->context)
        return broken_rule(s, FI_EINVAL, "FI_CONTEXT2, but an operation has no context");
    if (is_in_use(&endpoint->tx, request->context) || is_in_use(&endpoint->rx, request->context))
        return broken_rule(s, FI_EINVAL, "a context is used by two operations at once");
    return 0;
}

int rules_check(struct endpoint *endpoint, const struct request *request, struct iovec *reached)
{
    const struct settings *s = &endpoint->domain->settings;

    if (!endpoint->enabled)
        return broken_rule(s, FI_EOPBADSTATE, "a transfer before fi_enable");
    if ((request->kind | (request->flags & FI_FENCE)) & ~endpoint->caps)
        return broken_rule(s, FI_EOPNOTSUPP, "a transfer that the endpoint's caps do not cover");
    if (request->tag & ~s->tag_mask)
        return broken_rule(s, FI_EINVAL, "a tag wider than mem_tag_format");

    int status = check_implemented(s, request);
    if (status == 0)
        status = check_limits(s, request);
    if (status == 0)
        status = check_context(endpoint, request);
    for (size_t i = 0; status == 0 && i < request->count; i++) {
        reached[i] = request->iov[i];
        status =
            region_reach(endpoint, request, request->desc ? request->desc[i] : NULL, &reached[i]);
    }
    return status;
}
