#include "diagnose/probe/discovery.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "diagnose/trial/sandbox.h"

enum {
    GETINFO_TIMEOUT_S = 30,
    MOST_PROVIDERS = 64
};

struct discovery_shared {
    _Atomic uint64_t deadline;
    const char *wanted; /* a provider, or NULL for all */
    struct discovery discovery;
    size_t provider_count;
    char providers[MOST_PROVIDERS][64];
};

static bool find_in_prefix(const char *prefix, char *file)
{
    static const char *const folders[] = {"lib", "lib64", "lib/x86_64-linux-gnu",
                                          "lib/aarch64-linux-gnu", "."};

    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (snprintf(file, PATH_MAX, "%s/%s/libfabric.so.1", prefix, folders[i]) < PATH_MAX &&
            access(file, F_OK) == 0)
            return true;
    return FAIL(false,
                "%s holds no libfabric: there is no libfabric.so.1 in it, or in its lib or lib64",
                prefix);
}

const struct ofi_library *discovery_load_library(const char *path)
{
    char file[PATH_MAX];
    struct stat status;

    if (!path)
        return ofi_library();
    if (stat(path, &status) != 0 || (!S_ISDIR(status.st_mode) && !realpath(path, file)))
        return FAIL(NULL, "cannot use %s: %m", path);
    if (S_ISDIR(status.st_mode) && !find_in_prefix(path, file))
        return NULL;
    setenv("WEFT_LIBFABRIC", file, 1);
    return ofi_library();
}

const char *discovery_type_name(uint32_t type)
{
    return type == FI_EP_RDM     ? "FI_EP_RDM"
           : type == FI_EP_MSG   ? "FI_EP_MSG"
           : type == FI_EP_DGRAM ? "FI_EP_DGRAM"
                                 : "";
}

/* As in libfabric, a layered provider such as tcp;ofi_rxm also matches either layer's name. */
static bool matches_name(const char *name, const char *wanted)
{
    const char *first = strchr(name, ';'), *last = strrchr(name, ';');

    if (!wanted || strcasecmp(name, wanted) == 0 || (last && strcasecmp(last + 1, wanted) == 0))
        return true;
    return first && first == last && strlen(wanted) == (size_t)(first - name) &&
           strncasecmp(name, wanted, strlen(wanted)) == 0;
}

static void list_providers(const struct ofi_library *ofi, struct discovery_shared *shared)
{
    struct fi_info *info = NULL;

    ofi->getinfo(ofi->api, NULL, NULL, FI_PROV_ATTR_ONLY, NULL, &info);
    for (; info && shared->provider_count < MOST_PROVIDERS; info = info->next) {
        const char *name = info->fabric_attr->prov_name;
        bool wanted = !strstr(name, "_hook_") && strncmp(name, "off_", 4) != 0;
        for (size_t i = 0; i < shared->provider_count; i++)
            wanted = wanted && strcmp(shared->providers[i], name) != 0;
        if (wanted)
            text_copy(shared->providers[shared->provider_count++], sizeof shared->providers[0],
                      name);
    }
}

static void add(struct discovery_shared *shared, const struct discovery_entry *entry)
{
    struct discovery *discovery = &shared->discovery;

    if (!matches_name(entry->subject.provider, shared->wanted))
        return;
    for (size_t i = 0; i < discovery->count; i++)
        if (memcmp(&discovery->entries[i].subject, &entry->subject, sizeof entry->subject) == 0)
            return;
    discovery->overflowed = discovery->count == DISCOVERY_LIMIT;
    if (!discovery->overflowed)
        discovery->entries[discovery->count++] = *entry;
}

static bool list_entries(const struct ofi_library *ofi, const char *provider,
                         struct discovery_shared *shared)
{
    struct fi_info *hints = ofi->dupinfo(NULL), *info = NULL;
    bool any = false;

    hints->mode = FI_CONTEXT | FI_CONTEXT2 | FI_RX_CQ_DATA | FI_MSG_PREFIX;
    hints->domain_attr->mr_mode = ~3; /* all but the two modes from before 1.5 */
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

static void add_unavailable(struct discovery_shared *shared, const char *provider, int status)
{
    struct discovery_entry entry = {.unavailable.verdict = VERDICT_UNTESTED};
    const char *why = "it finds no device on this host";

    if (strcmp(provider, "ofi_mrail") == 0)
        why = "it needs FI_OFI_MRAIL_ADDR, the addresses of its rails";
    else if (strcmp(provider, "lnx") == 0)
        why = "it needs FI_LNX_PROV_LINKS, the providers to link";
    if (status == SANDBOX_TIMED_OUT || WIFSIGNALED(status)) {
        entry.unavailable.verdict = status == SANDBOX_TIMED_OUT ? VERDICT_HUNG : VERDICT_CRASHED;
        why = status == SANDBOX_TIMED_OUT ? "fi_getinfo does not return"
                                          : "the process dies in fi_getinfo";
    }
    text_printable(entry.subject.provider, sizeof entry.subject.provider, provider);
    text_copy(entry.unavailable.detail, sizeof entry.unavailable.detail, why);
    add(shared, &entry);
}

static _Noreturn void ask_all(const struct ofi_library *ofi, struct discovery_shared *shared)
{
    const char *wanted = shared->wanted;

    list_providers(ofi, shared);
    for (size_t i = 0; i < shared->provider_count; i++) {
        const char *name = shared->providers[i];
        if (wanted && !strcasestr(wanted, name) && strncmp(name, "ofi_", 4) != 0)
            continue;
        shared->deadline = clock_deadline(GETINFO_TIMEOUT_S * NS_PER_S * 2);
        const int status = ask(ofi, name, shared);
        if (status != 0)
            add_unavailable(shared, name, status);
    }
    _exit(0);
}

void discovery_init_libfabric(const struct ofi_library *ofi, const struct discovery *discovery)
{
    struct fi_info *names;

    for (size_t i = 0; i < discovery->count; i++)
        if (discovery->entries[i].has_device)
            return;
    if (ofi->getinfo(ofi->api, NULL, NULL, FI_PROV_ATTR_ONLY, NULL, &names) == 0)
        ofi->freeinfo(names);
}

struct discovery *discovery_run(const struct ofi_library *ofi, const char *provider)
{
    struct discovery_shared *shared = sandbox_share(sizeof *shared);
    if (!shared)
        return NULL;
    shared->deadline = clock_deadline(GETINFO_TIMEOUT_S * NS_PER_S);
    shared->wanted = provider;
    const pid_t child = sandbox_fork();
    if (child == 0)
        ask_all(ofi, shared);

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
    if (discovery->count > 0)
        return discovery;
    free(discovery);
    return FAIL(NULL, "%s has no provider %s%s", ofi->path, provider ? provider : "at all",
                getenv("FI_PROVIDER") ? " that FI_PROVIDER lets through" : "");
}
