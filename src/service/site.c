/* Readies a domain for mirrors, and clears away those whose flows have gone. */
#include "service/site.h"

#include <sys/stat.h>
#include <unistd.h>
#include <weft/fabrics.h>
#include <weft/flow.h>

#include "base/members.h"
#include "service/lineage.h"
#include "service/settings.h"

static bool open_records(struct site *site)
{
    json_t *hop = lineage_hop(site->domain.path);
    const int claims = hop ? lineage_open(site->domain.path) : -1;

    if (claims < 0) {
        json_decref(hop);
        return false;
    }
    if (site->hop)
        close(site->claims);
    json_decref(site->hop);
    site->hop = hop;
    site->claims = claims;
    return true;
}

bool site_open(struct site *site, const struct source *source)
{
    site->transport = settings_transport(source->entry);
    snprintf(site->source, sizeof site->source, "%s%s", source->address.server,
             source->address.domain);
    snprintf(site->whence, sizeof site->whence, "from %s", site->source);
    condition_set(&site->contact, STATE_CONNECTING, "%s has not answered yet",
                  source->address.server);
    return domain_open(&site->domain, text_of(source->entry, "domain"), true) &&
           domain_name(&site->domain, site->name) && domain_open_fabrics(&site->domain) &&
           open_records(site);
}

void site_close(struct site *site)
{
    if (site->hop)
        close(site->claims);
    json_decref(site->hop);
    queues_stop(&site->queues);
    domain_close(&site->domain, true);
}

bool site_renew(struct site *site)
{
    if (lineage_is_in_place(site->claims, site->domain.path))
        return false;
    mkdir(site->domain.path, 0777);
    return open_records(site);
}

void site_remove(const struct site *site, const char *id)
{
    weft_flow_remove(site->domain.instance, id);
    weft_targets_forget(site->domain.path, id);
    lineage_erase(site->domain.path, id);
}

void site_remove_kept(const struct site *site, const char *id)
{
    if (!lineage_claim(site->claims, id))
        return;
    if (lineage_is_from(site->domain.path, id, site->source))
        site_remove(site, id);
    lineage_unclaim(site->claims, id);
}

void site_sweep(const struct site *site, const json_t *flows)
{
    json_t *kept = lineage_list(site->domain.path, site->source), *listed = json_object(), *each;
    size_t i;

    json_array_foreach (flows, i, each)
        json_object_set_new(listed, text_of(each, "id"), json_true());
    json_array_foreach (kept, i, each)
        if (!json_object_get(listed, json_string_value(each)))
            site_remove_kept(site, json_string_value(each));
    json_decref(listed);
    json_decref(kept);
}
