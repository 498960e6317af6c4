/* Lists this host's interfaces, for the four providers that MXL has names for. */
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "fabrics/settings.h"
#include "link/ofi/provider.h"

/* One item of the list, with the storage for its strings. */
struct interface_entry {
    mxlFabricsInterfaceList item;
    char node[NET_TEXT_MAX];
    char *attributes;
};

static void add_text(json_t *object, const char *key, const char *text)
{
    if (text && *text)
        json_object_set_new(object, key, json_string(text));
}

static void add_number(json_t *object, const char *key, uint64_t number)
{
    json_object_set_new(object, key, json_integer((json_int_t)MIN(number, INT64_MAX)));
}

static void describe_nic(json_t *object, const struct fid_nic *nic)
{
    const struct fi_device_attr *device = nic->device_attr;
    const struct fi_link_attr *link = nic->link_attr;

    if (device) {
        add_text(object, "device_name", device->name);
        add_text(object, "device_id", device->device_id);
        add_text(object, "device_vendor_id", device->vendor_id);
        add_text(object, "device_version", device->device_version);
        add_text(object, "device_driver", device->driver);
        add_text(object, "device_firmware", device->firmware);
    }
    if (link) {
        add_text(object, "link_state",
                 link->state == FI_LINK_UP     ? "up"
                 : link->state == FI_LINK_DOWN ? "down"
                                               : "unknown");
        add_text(object, "link_address", link->address);
        add_text(object, "link_type", link->network_type);
        if (link->speed)
            add_number(object, "link_speed", link->speed);
    }
    if (nic->bus_attr && nic->bus_attr->bus_type == FI_BUS_PCI) {
        const struct fi_pci_attr *pci = &nic->bus_attr->attr.pci;
        add_number(object, "pci_domain_id", pci->domain_id);
        add_number(object, "pci_bus_id", pci->bus_id);
        add_number(object, "pci_device_id", pci->device_id);
        add_number(object, "pci_function_id", pci->function_id);
    }
}

/* The keys are those of the MXL SDK. */
static char *describe(const struct ofi_library *library, const struct fi_info *info,
                      mxlFabricsProvider provider)
{
    json_t *object = json_object();
    char name[64];

    add_text(object, "ep_addr_format",
             library->tostr_r(name, sizeof name, &info->addr_format, FI_TYPE_ADDR_FORMAT));
    add_text(object, "ep_protocol",
             library->tostr_r(name, sizeof name, &info->ep_attr->protocol, FI_TYPE_PROTOCOL));
    add_text(object, "ep_type",
             library->tostr_r(name, sizeof name, &info->ep_attr->type, FI_TYPE_EP_TYPE));
    add_text(object, "fi_domain_name", info->domain_attr->name);
    add_number(object, "fi_domain_cq_cnt", info->domain_attr->cq_cnt);
    add_number(object, "fi_domain_ep_cnt", info->domain_attr->ep_cnt);
    add_number(object, "fi_domain_mr_cnt", info->domain_attr->mr_cnt);
    if (info->nic)
        describe_nic(object, info->nic);
    if (provider == MXL_FABRICS_PROVIDER_TCP)
        add_text(object, "device_name", info->domain_attr->name);

    char *text = json_dumps(object, JSON_COMPACT | JSON_SORT_KEYS);
    json_decref(object);
    return text;
}

static bool is_listed(const mxlFabricsInterfaceList *list, mxlFabricsProvider provider,
                      const char *node)
{
    for (; list; list = list->next)
        if (list->interface.provider == provider && strcmp(list->interface.address.node, node) == 0)
            return true;
    return false;
}

static bool append(mxlFabricsInterfaceList **list, const struct ofi_library *library,
                   const struct fi_info *info, mxlFabricsProvider provider)
{
    struct interface_entry *entry = calloc(1, sizeof *entry);
    if (!entry)
        return FAIL(false, "out of memory");

    entry->attributes = describe(library, info, provider);
    entry->item.interface = (mxlFabricsInterfaceConfig){
        .provider = provider,
        .caps = {.flags = MXL_FABRICS_IFACE_CAP_BLOCKING_OPERATIONS |
                          MXL_FABRICS_IFACE_CAP_SEND_RECEIVE |
                          (info->caps & FI_RMA ? MXL_FABRICS_IFACE_CAP_REMOTE_WRITE : 0),
                 .maxMessageSize = info->ep_attr->max_msg_size},
        .address = {.node = ofi_provider_node(info, entry->node), .service = ""},
        .attr = entry->attributes,
    };
    while (*list)
        list = &(*list)->next;
    *list = &entry->item;
    return true;
}

static bool list_provider(mxlFabricsInterfaceList **list, const struct ofi_library *library,
                          mxlFabricsProvider provider, const char *wanted_node)
{
    struct fi_info *all = ofi_provider_query(library, provider_name(provider), NULL);
    bool listed = true;

    for (const struct fi_info *info = all; info && listed; info = info->next) {
        char node[NET_TEXT_MAX];
        ofi_provider_node(info, node);
        if ((!*wanted_node || strcmp(node, wanted_node) == 0) && !is_listed(*list, provider, node))
            listed = append(list, library, info, provider);
    }
    if (all)
        library->freeinfo(all);
    return listed;
}

mxlStatus mxlFabricsGetInterfaces(mxlFabricsInstance fabrics,
                                  const mxlFabricsInterfaceConfig *query,
                                  mxlFabricsInterfaceList **list)
{
    static const mxlFabricsProvider fastest_first[] = {
        MXL_FABRICS_PROVIDER_EFA, MXL_FABRICS_PROVIDER_VERBS, MXL_FABRICS_PROVIDER_TCP,
        MXL_FABRICS_PROVIDER_SHM};
    const mxlFabricsProvider wanted = query ? query->provider : MXL_FABRICS_PROVIDER_ANY;
    char node[NET_TEXT_MAX];
    struct net_address address;

    if (!fabrics || !list)
        return FAIL(MXL_ERR_INVALID_ARG, "the instance or the place for the list is NULL");
    if (!provider_name(wanted))
        return FAIL(MXL_ERR_INVALID_ARG, "there is no provider %d", (int)wanted);
    const struct ofi_library *library = ofi_library_for_media();
    if (!library)
        return MXL_ERR_NO_FABRIC;

    /* An IPv6 address has many spellings. */
    text_copy(node, sizeof node, query && query->address.node ? query->address.node : "");
    if (*node && net_resolve(node, 0, false, &address))
        net_host_text(&address, node);

    *list = NULL;
    for (size_t i = 0; i < COUNT_OF(fastest_first); i++) {
        if ((wanted == MXL_FABRICS_PROVIDER_ANY || wanted == fastest_first[i]) &&
            !list_provider(list, library, fastest_first[i], node)) {
            mxlFabricsFreeInterfaceList(*list);
            *list = NULL;
            return MXL_ERR_INTERNAL;
        }
    }
    return MXL_STATUS_OK;
}

mxlStatus mxlFabricsFreeInterfaceList(mxlFabricsInterfaceList *list)
{
    while (list) {
        struct interface_entry *entry = CONTAINER_OF(list, struct interface_entry, item);
        list = list->next;
        free(entry->attributes);
        free(entry);
    }
    return MXL_STATUS_OK;
}
