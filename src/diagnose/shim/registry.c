#include "diagnose/shim/registry.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"

struct registry_entry {
    struct emulation_params params;
    bool provider_keys;
    struct registry_entry *next;
    char provider[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct registry_entry *entries;

bool info_has_provider_keys(const struct fi_info *info)
{
    return info->domain_attr->mr_mode & FI_MR_PROV_KEY;
}

/* If `info` is NULL, any entry of the provider matches. Entries are never changed or freed. */
static const struct registry_entry *find_entry(const char *provider, const struct fi_info *info)
{
    pthread_mutex_lock(&lock);
    const struct registry_entry *found = entries;
    pthread_mutex_unlock(&lock);

    while (found && (strcmp(found->provider, provider) != 0 ||
                     (info && found->provider_keys != info_has_provider_keys(info))))
        found = found->next;
    return found;
}

bool registry_add(const struct fi_info *info, struct emulation_params params)
{
    const char *provider = info->fabric_attr->prov_name;
    if (find_entry(provider, info))
        return true;

    struct registry_entry *entry = malloc(sizeof *entry + strlen(provider) + 1);
    if (!entry)
        return false;
    memcpy(entry->provider, provider, strlen(provider) + 1);
    entry->params = params;
    entry->provider_keys = info_has_provider_keys(info);
    pthread_mutex_lock(&lock);
    entry->next = entries;
    entries = entry;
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

void info_add_notice_caps(struct fi_info *info)
{
    add_caps(&info->caps, FI_SEND | FI_RECV);
    if (info->tx_attr)
        add_caps(&info->tx_attr->caps, FI_SEND);
    if (info->rx_attr)
        add_caps(&info->rx_attr->caps, FI_RECV);
}

bool registry_has_provider(const char *provider)
{
    return find_entry(provider, NULL) != NULL;
}

bool registry_find(const struct fi_info *info, struct emulation_params *params)
{
    if (!info || !info->fabric_attr || !info->fabric_attr->prov_name || !info->domain_attr ||
        !info->ep_attr || !info->tx_attr || !info->rx_attr)
        return false;
    const struct registry_entry *entry = find_entry(info->fabric_attr->prov_name, info);
    if (!entry || !info_offers_data_writes(info) || info->ep_attr->type != FI_EP_RDM)
        return false;

    /* An entry that could not be emulated was not adjusted, so it fails one of these tests. */
    *params = entry->params;
    return !(info->mode & FI_MSG_PREFIX) && info->domain_attr->data_progress != FI_PROGRESS_AUTO &&
           !info->tx_attr->comp_order && !info->rx_attr->comp_order &&
           !(info->caps & FI_TAGGED && info->ep_attr->mem_tag_format >= params->reserved_bit);
}
