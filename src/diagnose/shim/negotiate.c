/*
 * Decides, for each entry that fi_getinfo found, whether to keep it, remove it or emulate.
 *
 * Emulation sends tagged messages, which the program may not have asked for. So the shim repeats
 * the call with FI_TAGGED added, and returns the matching entry of that answer in place of the
 * original.
 */
#include "diagnose/shim/negotiate.h"

#include <rdma/fi_errno.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "diagnose/shim/config.h"
#include "diagnose/shim/real.h"
#include "diagnose/shim/registry.h"
#include "diagnose/shim/trial_main.h"

struct getinfo_negotiation {
    const char *version;
    const struct getinfo_call *call;
    struct fi_info *tagged; /* the answer to the same call with tagged messages added */
    bool asked_again;
    char lacking_layer[64];
    const char *logged; /* the last reason logged, so that it is not repeated for each NIC */
};

static bool asks_for_data_writes(const struct fi_info *hints)
{
    return hints && hints->caps & FI_RMA && hints->domain_attr &&
           hints->domain_attr->cq_data_size > 0;
}

static uint64_t top_bit(uint64_t format)
{
    return UINT64_C(1) << 63 >> (format ? __builtin_clzll(format) : 0);
}

static bool is_same_entry(const struct fi_info *a, const struct fi_info *b)
{
    return strcmp(a->fabric_attr->prov_name, b->fabric_attr->prov_name) == 0 &&
           b->domain_attr->name && strcmp(a->domain_attr->name, b->domain_attr->name) == 0 &&
           a->ep_attr->type == b->ep_attr->type && a->addr_format == b->addr_format &&
           info_has_provider_keys(a) == info_has_provider_keys(b) &&
           a->src_addrlen == b->src_addrlen &&
           (!a->src_addr || !b->src_addr || memcmp(a->src_addr, b->src_addr, a->src_addrlen) == 0);
}

static void ask_again(struct getinfo_negotiation *n)
{
    const struct getinfo_call *call = n->call;
    struct fi_info *hints = REAL(fi_dupinfo, n->version)(call->hints);

    n->asked_again = true;
    if (!hints)
        return;
    if (hints->caps)
        info_add_notice_caps(hints);
    /* Notices must arrive in the order of their writes. */
    if (hints->tx_attr)
        hints->tx_attr->msg_order |= FI_ORDER_SAS;
    if (hints->rx_attr)
        hints->rx_attr->msg_order |= FI_ORDER_SAS;
    if (hints->ep_attr)
        hints->ep_attr->mem_tag_format = 0;
    if (REAL(fi_getinfo, n->version)(call->api, call->node, call->service, call->flags,
                                     call->hints ? hints : NULL, &n->tagged) != 0)
        n->tagged = NULL;
    REAL(fi_freeinfo, n->version)(hints);
}

/* Takes the same entry, with tagged messages, out of the second answer. */
static struct fi_info *take_tagged_entry(struct getinfo_negotiation *n, const struct fi_info *info)
{
    if (!n->asked_again)
        ask_again(n);
    for (struct fi_info **link = &n->tagged, *tagged; (tagged = *link); link = &tagged->next) {
        if (tagged->caps & FI_TAGGED && is_same_entry(info, tagged)) {
            *link = tagged->next;
            tagged->next = NULL;
            return tagged;
        }
    }
    return NULL;
}

/* Why emulation would break a promise made to this program, or NULL. */
static const char *why_not_emulated(const struct fi_info *hints, const struct fi_info *info,
                                    const struct fi_info *tagged)
{
    if (info->ep_attr->type != FI_EP_RDM)
        return "emulation needs FI_EP_RDM";
    if (!tagged)
        return "emulation needs tagged messages, which it does not offer with these hints";
    if (tagged->mode & FI_MSG_PREFIX)
        return "emulation does not speak FI_MSG_PREFIX";
    if (!hints)
        return NULL;
    if (hints->domain_attr && hints->domain_attr->data_progress == FI_PROGRESS_AUTO)
        return "emulation needs manual progress, and the program asks for FI_PROGRESS_AUTO";
    if ((hints->tx_attr && hints->tx_attr->comp_order) ||
        (hints->rx_attr && hints->rx_attr->comp_order))
        return "emulation reorders completions, and the program asks for a comp_order";
    if (hints->caps & FI_TAGGED && hints->ep_attr &&
        hints->ep_attr->mem_tag_format >= top_bit(tagged->ep_attr->mem_tag_format))
        return "emulation needs one tag bit, and the program's mem_tag_format takes them all";
    return NULL;
}

/* Gives the tagged entry the capabilities of `info`, less those that emulation cannot keep. */
static void adjust_for_emulation(struct fi_info *tagged, const struct fi_info *info,
                                 const struct fi_info *hints)
{
    const uint64_t wanted_format = hints && hints->ep_attr ? hints->ep_attr->mem_tag_format : 0;
    const uint64_t reserved = top_bit(tagged->ep_attr->mem_tag_format);

    tagged->caps = info->caps;
    tagged->tx_attr->caps = info->tx_attr->caps;
    tagged->rx_attr->caps = info->rx_attr->caps;
    tagged->tx_attr->comp_order = tagged->rx_attr->comp_order = 0;
    /* An emulated write takes none of the program's receives. */
    tagged->mode &= ~FI_RX_CQ_DATA;
    tagged->rx_attr->mode &= ~FI_RX_CQ_DATA;
    tagged->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    tagged->domain_attr->max_ep_tx_ctx = tagged->domain_attr->max_ep_rx_ctx = 1;
    tagged->domain_attr->max_ep_srx_ctx = 0;
    tagged->ep_attr->mem_tag_format = wanted_format && wanted_format < reserved
                                          ? wanted_format
                                          : tagged->ep_attr->mem_tag_format >> 1;
}

static struct fi_info *refuse(struct getinfo_negotiation *n, struct fi_info *info, bool leave_out,
                              const char *reason)
{
    if (n->logged != reason)
        weft_log(asks_for_data_writes(n->call->hints) ? WEFT_LOG_WARNING : WEFT_LOG_INFO,
                 "%s lacks writes with remote data, and %s: %s", info->fabric_attr->prov_name,
                 leave_out ? "is left out" : "they will fail", reason);
    n->logged = reason;
    return leave_out ? NULL : info;
}

/* A layer that lacks the writes lacks them over every provider, so one trial of it is enough. */
static uint32_t lacking_of(struct getinfo_negotiation *n, const struct fi_info *info)
{
    const char *layer = strrchr(info->fabric_attr->prov_name, ';');

    if (layer && strcmp(layer, n->lacking_layer) == 0)
        return TRIAL_DATA_WRITES;
    const uint32_t lacking = trial_cache_lacking(info);
    if (layer && lacking == TRIAL_DATA_WRITES && !config()->lacking)
        text_copy(n->lacking_layer, sizeof n->lacking_layer, layer);
    return lacking;
}

/* Returns the entry itself, another in its place, or NULL. */
static struct fi_info *decide(struct getinfo_negotiation *n, struct fi_info *info)
{
    const struct fi_info *hints = n->call->hints;
    const bool asked = asks_for_data_writes(hints);

    if (!info_offers_data_writes(info) || (config()->mode == SHIM_DECLINE && !asked))
        return info;
    const uint32_t lacking = lacking_of(n, info);
    if (!lacking)
        return info;
    if (config()->mode == SHIM_DECLINE)
        return refuse(n, info, true, "the program asks for them, and the shim is set to decline");

    struct fi_info *tagged = take_tagged_entry(n, info);
    const char *reason = why_not_emulated(hints, info, tagged);
    if (!reason && !registry_add(tagged, (struct emulation_params){
                                             lacking, top_bit(tagged->ep_attr->mem_tag_format)}))
        reason = "there is no memory";
    if (!reason) {
        adjust_for_emulation(tagged, info, hints);
        return tagged;
    }
    REAL(fi_freeinfo, n->version)(tagged);
    /* MPI libraries ask for RMA, and for remote data on tagged sends, and have no fallback. */
    return refuse(n, info, asked && !(hints->caps & FI_TAGGED), reason);
}

int negotiate(const char *version, const struct getinfo_call *call, struct fi_info **list)
{
    struct getinfo_negotiation negotiation = {.version = version, .call = call};
    struct fi_info *rest = *list, **end = list;

    *end = NULL;
    while (rest) {
        struct fi_info *info = rest;
        rest = info->next;
        info->next = NULL;
        *end = decide(&negotiation, info);
        if (*end != info)
            REAL(fi_freeinfo, version)(info);
        if (*end)
            end = &(*end)->next;
    }
    REAL(fi_freeinfo, version)(negotiation.tagged);
    return *list ? 0 : -FI_ENODATA;
}
