/* Remembers what negotiation agreed, until the program opens a domain. */
#include "diagnose/shim/terms.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"

struct agreement {
    struct terms terms;
    bool provider_keys;
    struct agreement *next;
    char provider[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct agreement *agreements;

bool info_has_provider_keys(const struct fi_info *info)
{
    return info->domain_attr->mr_mode & FI_MR_PROV_KEY;
}

/* With no `info`, any agreement on the provider will do. Agreements never change or go. */
static const struct agreement *agreement_on(const char *provider, const struct fi_info *info)
{
    pthread_mutex_lock(&lock);
    const struct agreement *found = agreements;
    pthread_mutex_unlock(&lock);

    while (found && (strcmp(found->provider, provider) != 0 ||
                     (info && found->provider_keys != info_has_provider_keys(info))))
        found = found->next;
    return found;
}

bool terms_agree(const struct fi_info *info, struct terms terms)
{
    const char *provider = info->fabric_attr->prov_name;
    if (agreement_on(provider, info))
        return true;

    struct agreement *agreement = malloc(sizeof *agreement + strlen(provider) + 1);
    if (!agreement)
        return false;
    memcpy(agreement->provider, provider, strlen(provider) + 1);
    agreement->terms = terms;
    agreement->provider_keys = info_has_provider_keys(info);
    pthread_mutex_lock(&lock);
    agreement->next = agreements;
    agreements = agreement;
    pthread_mutex_unlock(&lock);
    weft_log(WEFT_LOG_INFO, "%s: writes with remote data are emulated", provider);
    return true;
}

bool info_offers_data_writes(const struct fi_info *info)
{
    const uint64_t directions =
        info->caps & (FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE);

    return info->caps & FI_RMA && (!directions || directions & (FI_WRITE | FI_REMOTE_WRITE)) &&
           info->domain_attr->cq_data_size > 0 && info->domain_attr->name;
}

static void add_caps(uint64_t *caps, uint64_t directions)
{
    const uint64_t modifiers =
        FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;

    /* No modifier means all of them, which naming two would undo. */
    if (*caps)
        *caps |= FI_TAGGED | (*caps & modifiers ? directions : 0);
}

void terms_add_caps(struct fi_info *info)
{
    add_caps(&info->caps, FI_SEND | FI_RECV);
    if (info->tx_attr)
        add_caps(&info->tx_attr->caps, FI_SEND);
    if (info->rx_attr)
        add_caps(&info->rx_attr->caps, FI_RECV);
}

bool terms_cover(const char *provider)
{
    return agreement_on(provider, NULL) != NULL;
}

bool terms_find(const struct fi_info *info, struct terms *terms)
{
    if (!info || !info->fabric_attr || !info->fabric_attr->prov_name || !info->domain_attr ||
        !info->ep_attr || !info->tx_attr || !info->rx_attr)
        return false;
    const struct agreement *agreement = agreement_on(info->fabric_attr->prov_name, info);
    if (!agreement || !info_offers_data_writes(info) || info->ep_attr->type != FI_EP_RDM)
        return false;

    /* An entry that met an obstacle was not fitted, and still shows it. */
    *terms = agreement->terms;
    return !(info->mode & FI_MSG_PREFIX) && info->domain_attr->data_progress != FI_PROGRESS_AUTO &&
           !info->tx_attr->comp_order && !info->rx_attr->comp_order &&
           !(info->caps & FI_TAGGED && info->ep_attr->mem_tag_format >= terms->reserved_bit);
}
