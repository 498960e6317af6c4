/* Answers fi_getinfo as the imitated provider would. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "standin/standin.h"

#define MODIFIERS (FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE)
#define RX_ONLY                                                                                    \
    (FI_RECV | FI_REMOTE_READ | FI_REMOTE_WRITE | FI_SOURCE | FI_DIRECTED_RECV | FI_MULTI_RECV)
#define TX_ONLY (FI_SEND | FI_READ | FI_WRITE)
#define COMM (FI_LOCAL_COMM | FI_REMOTE_COMM)

/* 1.17's tcp has reliable endpoints only through ofi_rxm; its net is what became tcp. */
const char *base_provider(void)
{
    return fi_version() < FI_VERSION(1, 18) ? "net" : "tcp";
}

static void set_text(char **field, const char *text)
{
    free(*field);
    *field = strdup(text);
}

static void *copy_of(const void *data, size_t size)
{
    return data ? memcpy(malloc(size), data, size) : NULL;
}

/* What tcp offers for the addresses given, or else on loopback. */
static struct fi_info *ask_base(uint32_t api, const char *node, const char *service, uint64_t flags,
                                const struct fi_info *like)
{
    struct fi_info *hints = real_dupinfo(NULL), *list = NULL, *found = NULL;

    hints->caps = FI_MSG | FI_TAGGED | FI_RMA | FI_SOURCE | FI_DIRECTED_RECV | FI_MULTI_RECV;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->threading = FI_THREAD_SAFE;
    hints->domain_attr->data_progress = hints->domain_attr->control_progress = FI_PROGRESS_MANUAL;
    hints->fabric_attr->prov_name = strdup(base_provider());
    if (like) {
        hints->addr_format = like->addr_format;
        hints->src_addr = copy_of(like->src_addr, hints->src_addrlen = like->src_addrlen);
        hints->dest_addr = copy_of(like->dest_addr, hints->dest_addrlen = like->dest_addrlen);
    }
    if (!node && !hints->src_addr && !hints->dest_addr) {
        const char *address = getenv("WEFT_STANDIN_ADDRESS");
        node = address ? address : "127.0.0.1";
        flags |= service ? 0 : FI_SOURCE;
    }
    if (real_getinfo(api, node, service, flags, hints, &list) == 0) {
        for (const struct fi_info *info = list; info && !found; info = info->next)
            if (strcmp(info->fabric_attr->prov_name, base_provider()) == 0)
                found = real_dupinfo(info);
        real_freeinfo(list);
    }
    real_freeinfo(hints);
    return found;
}

struct fi_info *base_info(uint32_t api, const struct fi_info *like)
{
    return ask_base(api, NULL, NULL, 0, like);
}

static bool name_fits(const char *wanted, const char *name)
{
    return !wanted || strcasecmp(wanted, name) == 0;
}

static uint64_t granted_caps(const struct settings *s, uint64_t wanted)
{
    if (!(wanted & ~COMM))
        return s->caps & ~(FI_SOURCE | FI_HMEM);
    if (wanted & (FI_MSG | FI_TAGGED) && !(wanted & (FI_SEND | FI_RECV)))
        wanted |= FI_SEND | FI_RECV;
    if (wanted & FI_RMA && !(wanted & MODIFIERS & ~(FI_SEND | FI_RECV)))
        wanted |= MODIFIERS & ~(FI_SEND | FI_RECV);
    return s->has_shm && (wanted & COMM) == FI_REMOTE_COMM ? wanted : wanted | COMM;
}

/* As in ofi_check_mr_mode, most bits bind only the target of remote access. */
static int required_mr_mode(const struct settings *s, uint64_t caps)
{
    const int mode = caps & FI_HMEM ? s->mr_mode : s->mr_mode & ~FI_MR_HMEM;

    if (caps & (FI_REMOTE_READ | FI_REMOTE_WRITE))
        return mode;
    return mode & (FI_MR_LOCAL | FI_MR_HMEM) ? mode & (FI_MR_LOCAL | FI_MR_HMEM | FI_MR_ALLOCATED)
                                             : 0;
}

static bool domain_fits(const struct settings *s, const struct fi_domain_attr *want, uint64_t caps)
{
    const int required = required_mr_mode(s, caps);

    return (want->mr_mode & required) == required && want->cq_data_size <= s->data_size &&
           want->mr_key_size <= s->key_size && want->data_progress != FI_PROGRESS_AUTO &&
           want->control_progress != FI_PROGRESS_AUTO && want->max_ep_tx_ctx <= 1 &&
           want->max_ep_rx_ctx <= 1 && !want->max_ep_stx_ctx && !want->max_ep_srx_ctx;
}

static bool hints_fit(const struct settings *s, const struct fi_info *hints, const char *domain)
{
    const struct fi_tx_attr *tx = hints->tx_attr;
    const struct fi_rx_attr *rx = hints->rx_attr;
    const struct fi_ep_attr *ep = hints->ep_attr;
    const struct fi_fabric_attr *fabric = hints->fabric_attr;

    if (hints->caps & ~s->caps || (hints->mode & s->mode) != s->mode)
        return false;
    if (fabric && !(name_fits(fabric->prov_name, s->name) && name_fits(fabric->name, s->fabric)))
        return false;
    if (hints->domain_attr && !(name_fits(hints->domain_attr->name, domain) &&
                                domain_fits(s, hints->domain_attr, granted_caps(s, hints->caps))))
        return false;
    if (ep && ((ep->type && ep->type != FI_EP_RDM) || ep->max_msg_size > s->max_msg))
        return false;
    if (tx && (tx->msg_order & ~s->order || tx->comp_order || tx->inject_size > s->inject ||
               tx->iov_limit > s->iov || tx->rma_iov_limit > s->rma_iov || tx->size > s->queue))
        return false;
    return !rx || !(rx->msg_order & ~s->order || rx->comp_order || rx->iov_limit > s->iov ||
                    rx->size > s->rx_queue);
}

static void apply_domain_profile(const struct settings *s, struct fi_info *info,
                                 const struct fi_domain_attr *want)
{
    struct fi_domain_attr *domain = info->domain_attr;

    domain->mr_mode = required_mr_mode(s, info->caps);
    domain->mr_mode |= s->mr_mode_wanted & (want ? want->mr_mode : ~FI_MR_LOCAL);
    domain->mr_key_size = domain->mr_mode & FI_MR_PROV_KEY || !s->mr_mode ? s->key_size : 4;
    domain->mr_iov_limit = 1;
    domain->cq_data_size = s->data_size;
    domain->max_ep_stx_ctx = domain->max_ep_srx_ctx = 0;
    domain->cntr_cnt = 16;
    if (s->max_endpoints)
        domain->ep_cnt = s->max_endpoints;
    if (want && want->threading)
        domain->threading = want->threading;
    if (want && want->av_type)
        domain->av_type = want->av_type;
}

static void apply_profile(const struct settings *s, struct fi_info *info,
                          const struct fi_info *hints)
{
    struct fi_tx_attr *tx = info->tx_attr;
    struct fi_rx_attr *rx = info->rx_attr;

    info->caps = granted_caps(s, hints ? hints->caps : 0);
    info->mode = tx->mode = rx->mode = s->mode;
    tx->caps = info->caps & ~(RX_ONLY | COMM);
    rx->caps = info->caps & ~(TX_ONLY | COMM);
    tx->op_flags = hints && hints->tx_attr ? hints->tx_attr->op_flags : 0;
    rx->op_flags = hints && hints->rx_attr ? hints->rx_attr->op_flags : 0;
    /* Order costs speed, so a caller gets only what it asks for. */
    tx->msg_order = hints && hints->tx_attr ? hints->tx_attr->msg_order : s->order;
    tx->msg_order |= s->order & FI_ORDER_SAW;
    rx->msg_order = tx->msg_order;
    tx->comp_order = rx->comp_order = 0;
    tx->inject_size = s->inject;
    tx->iov_limit = rx->iov_limit = s->iov;
    tx->rma_iov_limit = s->rma_iov;
    tx->size = hints && hints->tx_attr && hints->tx_attr->size ? hints->tx_attr->size : s->queue;
    rx->size = hints && hints->rx_attr && hints->rx_attr->size ? hints->rx_attr->size : s->rx_queue;
    info->ep_attr->max_msg_size = info->caps & FI_RMA || !s->max_send ? s->max_msg : s->max_send;
    info->ep_attr->mem_tag_format = UINT64_C(0xaaaaaaaaaaaaaaaa) & s->tag_mask;
    apply_domain_profile(s, info, hints ? hints->domain_attr : NULL);
    set_text(&info->fabric_attr->prov_name, s->name);
    info->fabric_attr->prov_version = FI_VERSION(203, 10); /* that of libfabric 2.3.1 */
    set_text(&info->fabric_attr->name, s->fabric);
}

struct fi_info *profile_infos(uint32_t api, const char *node, const char *service, uint64_t flags,
                              const struct fi_info *hints)
{
    const bool names_only = flags == FI_PROV_ATTR_ONLY;
    struct fi_info *list = NULL, **end = &list;
    struct settings s;
    char domain[32];

    for (unsigned i = 0; settings_read(&s, i) && i < (names_only ? 1 : s.domains); i++) {
        const int before = (int)strcspn(s.domain_format, "#");
        snprintf(domain, sizeof domain, "%.*s%u%s", before, s.domain_format, i,
                 s.domain_format + before + 1);
        if (hints && !names_only && !hints_fit(&s, hints, domain))
            continue;
        *end = ask_base(api, node, service, names_only ? 0 : flags, hints);
        if (!*end)
            break;
        apply_profile(&s, *end, hints);
        set_text(&(*end)->domain_attr->name, domain);
        end = &(*end)->next;
    }
    return list;
}
