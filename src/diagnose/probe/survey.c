/* Asks libfabric for its providers and their entries, with a child process for each provider. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "diagnose/hints/hints.h"
#include "diagnose/hints/settings.h"
#include "diagnose/probe/discovery.h"
#include "diagnose/trial/sandbox.h"

enum {
    GETINFO_TIMEOUT_S = 30,
    MOST_PROVIDERS = 64
};

struct discovery_shared {
    _Atomic uint64_t deadline;
    const struct ofi_library *ofi;
    const char *wanted; /* a provider, or NULL for all */
    struct discovery discovery;
    size_t provider_count;
    struct absent_provider providers[MOST_PROVIDERS]; /* with ABSENCE_NONE if it has entries */
};

static const struct absent_provider *find_listed(const struct discovery_shared *shared,
                                                 const char *name)
{
    for (size_t i = 0; i < shared->provider_count; i++)
        if (strcasecmp(shared->providers[i].name, name) == 0)
            return &shared->providers[i];
    return NULL;
}

static void list_providers(struct discovery_shared *shared)
{
    struct fi_info *info = NULL;

    shared->ofi->getinfo(shared->ofi->api, NULL, NULL, FI_PROV_ATTR_ONLY, NULL, &info);
    for (; info && shared->provider_count < MOST_PROVIDERS; info = info->next) {
        const char *name = info->fabric_attr->prov_name;
        if (!strstr(name, "_hook_") && strncmp(name, "off_", 4) != 0 && !find_listed(shared, name))
            text_copy(shared->providers[shared->provider_count++].name,
                      sizeof shared->providers[0].name, name);
    }
}

static void add(struct discovery_shared *shared, const struct discovery_entry *entry)
{
    struct discovery *discovery = &shared->discovery;

    if (!discovery_matches(entry->subject.provider, shared->wanted))
        return;
    for (size_t i = 0; i < discovery->count; i++)
        if (memcmp(&discovery->entries[i].subject, &entry->subject, sizeof entry->subject) == 0)
            return;
    discovery->overflowed = discovery->count == DISCOVERY_LIMIT;
    if (!discovery->overflowed)
        discovery->entries[discovery->count++] = *entry;
}

static void take_text(char *out, size_t size, const char *text)
{
    if (text)
        text_printable(out, size, text);
}

/* shm, and tcp when it has no interface to use, give their domain the provider's own name. */
static bool has_nic(const struct fi_info *info)
{
    return info->nic || !discovery_matches(info->fabric_attr->prov_name, info->domain_attr->name);
}

/* One NIC may have several domains, as efa's has one for each endpoint type. */
static struct discovery_nic describe_nic(const struct fi_info *info)
{
    const struct fi_device_attr *device = info->nic ? info->nic->device_attr : NULL;
    const struct fi_bus_attr *bus = info->nic ? info->nic->bus_attr : NULL;
    const struct fi_link_attr *link = info->nic ? info->nic->link_attr : NULL;
    struct discovery_nic nic = {0};

    take_text(nic.name, sizeof nic.name,
              device && device->name ? device->name : info->domain_attr->name);
    take_text(nic.driver, sizeof nic.driver, device ? device->driver : NULL);
    if (bus && bus->bus_type == FI_BUS_PCI)
        snprintf(nic.pci, sizeof nic.pci, "%04x:%02x:%02x.%x", bus->attr.pci.domain_id,
                 bus->attr.pci.bus_id, bus->attr.pci.device_id, bus->attr.pci.function_id);
    if (!link)
        return nic;
    take_text(nic.address, sizeof nic.address, link->address);
    if (link->state != FI_LINK_UNKNOWN)
        take_text(nic.link, sizeof nic.link, link->state == FI_LINK_UP ? "up" : "down");
    nic.speed = link->speed;
    return nic;
}

static bool list_entries(const struct ofi_library *ofi, const char *provider,
                         struct discovery_shared *shared)
{
    struct fi_info *hints = ofi->dupinfo(NULL), *info = NULL;
    bool any = false;

    hints->mode = FI_CONTEXT | FI_CONTEXT2 | FI_RX_CQ_DATA | FI_MSG_PREFIX;
    hints->domain_attr->mr_mode = ~HINT_OLD_MR_MODES;
    hints->fabric_attr->prov_name = (char *)provider;
    if (ofi->getinfo(ofi->api, NULL, NULL, 0, hints, &info) != 0)
        return false;
    for (; info; info = info->next) {
        const char *name = info->fabric_attr->prov_name, *top = strrchr(name, ';');
        struct discovery_entry entry = {.subject.type = info->ep_attr->type,
                                        .has_device = info->nic != NULL};
        if (strcmp(top ? top + 1 : name, provider) != 0 || !info->domain_attr->name ||
            !*discovery_type_name(entry.subject.type))
            continue;
        text_printable(entry.subject.provider, sizeof entry.subject.provider, name);
        text_printable(entry.subject.domain, sizeof entry.subject.domain, info->domain_attr->name);
        entry.stays_on_host = strcmp(entry.subject.domain, "lo") == 0 ||
                              (info->caps & (FI_LOCAL_COMM | FI_REMOTE_COMM)) == FI_LOCAL_COMM;
        if (!entry.stays_on_host && has_nic(info))
            entry.nic = describe_nic(info);
        add(shared, &entry);
        any = true;
    }
    return any;
}

/* Returns the child's wait status: 0 if it found something. */
static int ask(const struct ofi_library *ofi, const char *provider, struct discovery_shared *shared)
{
    const _Atomic uint64_t deadline = clock_deadline(GETINFO_TIMEOUT_S * NS_PER_S);
    const pid_t child = sandbox_fork();

    if (child == 0)
        _exit(!list_entries(ofi, provider, shared));
    return child < 0 ? SANDBOX_TIMED_OUT : sandbox_wait(child, &deadline);
}

static void add_absent(struct discovery_shared *shared, const char *name,
                       const struct absent_provider *why, enum trial_verdict verdict)
{
    struct discovery_entry entry = {.unavailable.verdict = verdict,
                                    .absence = why->absence,
                                    .unlisted = !find_listed(shared, name)};

    text_printable(entry.subject.provider, sizeof entry.subject.provider, name);
    text_copy(entry.unavailable.detail, sizeof entry.unavailable.detail, why->detail);
    add(shared, &entry);
}

static void ask_listed(struct discovery_shared *shared, struct absent_provider *provider)
{
    const int status = ask(shared->ofi, provider->name, shared);
    enum trial_verdict verdict = VERDICT_UNTESTED;

    if (status == 0)
        return;
    *provider = absence_of_listed(provider->name);
    if (status == SANDBOX_TIMED_OUT || WIFSIGNALED(status)) {
        verdict = status == SANDBOX_TIMED_OUT ? VERDICT_HUNG : VERDICT_CRASHED;
        provider->absence = ABSENCE_BROKEN;
        text_copy(provider->detail, sizeof provider->detail,
                  verdict == VERDICT_HUNG ? "fi_getinfo does not return"
                                          : "the process dies in fi_getinfo");
    }
    add_absent(shared, provider->name, provider, verdict);
}

/* Gives a name that has no entry yet the reason of its first layer that is missing. */
static void add_named(struct discovery_shared *shared, const char *name)
{
    struct absent_provider why = {.absence = ABSENCE_NONE};
    char layers[sizeof shared->discovery.entries[0].subject.provider], *rest;

    for (size_t i = 0; i < shared->discovery.count; i++)
        if (discovery_matches(shared->discovery.entries[i].subject.provider, name))
            return;
    text_copy(layers, sizeof layers, name);
    for (char *layer = strtok_r(layers, ";", &rest); layer && !why.absence;
         layer = strtok_r(NULL, ";", &rest)) {
        const struct absent_provider *listed = find_listed(shared, layer);
        why = listed ? *listed : absence_of_unlisted(shared->ofi, layer);
    }
    if (!why.absence)
        why = (struct absent_provider){.absence = ABSENCE_NO_DEVICE,
                                       .detail = "its layers do not work together here"};
    add_absent(shared, name, &why, VERDICT_UNTESTED);
}

static void add_plugin(const char *name, const char *file, void *shared)
{
    (void)file;
    if (!find_listed(shared, name))
        add_named(shared, name);
}

/* A user who selects a provider wants to hear of it, even if libfabric has never done so. */
static void add_selected(struct discovery_shared *shared)
{
    const char *filter = NULL;
    char names[1024], *rest;

    for (const char *const *variable = settings_filters; *variable && !filter; variable++)
        filter = getenv(*variable);
    text_copy(names, sizeof names, filter && *filter != '^' ? filter : "");
    for (char *name = strtok_r(names, ",", &rest); name; name = strtok_r(NULL, ",", &rest))
        add_named(shared, name);
}

static _Noreturn void ask_all(struct discovery_shared *shared, const char *const *unset)
{
    const char *wanted = shared->wanted;

    for (; unset && *unset; unset++)
        unsetenv(*unset);
    list_providers(shared);
    for (size_t i = 0; i < shared->provider_count; i++) {
        const char *name = shared->providers[i].name;
        shared->deadline = clock_deadline(GETINFO_TIMEOUT_S * NS_PER_S * 2);
        if (!wanted || strcasestr(wanted, name) || strncmp(name, "ofi_", 4) == 0)
            ask_listed(shared, &shared->providers[i]);
    }
    if (wanted) {
        add_named(shared, wanted);
    } else {
        add_selected(shared);
        absence_visit_plugins(shared->ofi, add_plugin, shared);
    }
    _exit(0);
}

struct discovery *discovery_survey(const struct ofi_library *ofi, const char *provider,
                                   const char *const *unset)
{
    struct discovery_shared *shared = sandbox_share(sizeof *shared);
    if (!shared)
        return NULL;
    shared->deadline = clock_deadline(GETINFO_TIMEOUT_S * NS_PER_S);
    shared->ofi = ofi;
    shared->wanted = provider;
    const pid_t child = sandbox_fork();
    if (child == 0)
        ask_all(shared, unset);

    const bool finished = child > 0 && sandbox_wait(child, &shared->deadline) == 0;
    struct discovery *discovery = finished ? calloc(1, sizeof *discovery) : NULL;
    if (discovery)
        memcpy(discovery, &shared->discovery,
               offsetof(struct discovery, entries) +
                   shared->discovery.count * sizeof(struct discovery_entry));
    munmap(shared, sizeof *shared);

    if (!discovery)
        return FAIL(NULL, "%s crashes or hangs as it starts; FI_LOG_LEVEL=warn shows its messages",
                    ofi->path);
    return discovery;
}
