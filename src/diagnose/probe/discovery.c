#include "diagnose/probe/discovery.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "diagnose/hints/settings.h"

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

bool discovery_matches(const char *provider, const char *wanted)
{
    const char *first = strchr(provider, ';'), *last = strrchr(provider, ';');

    if (!wanted || strcasecmp(provider, wanted) == 0 || (last && strcasecmp(last + 1, wanted) == 0))
        return true;
    return first && first == last && strlen(wanted) == (size_t)(first - provider) &&
           strncasecmp(provider, wanted, strlen(wanted)) == 0;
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

static bool may_be_hidden(const struct discovery_entry *entry)
{
    return entry->absence == ABSENCE_NO_DEVICE || entry->absence == ABSENCE_NOT_BUILT_IN;
}

static void mark_hidden(struct discovery_entry *entry, const char *variable)
{
    char *detail = entry->unavailable.detail;
    char value[128];

    entry->unavailable.verdict = VERDICT_UNTESTED;
    entry->absence = ABSENCE_HIDDEN;
    text_copy(entry->hidden_by, sizeof entry->hidden_by, variable);
    snprintf(detail, sizeof entry->unavailable.detail, "%s=%s hides it", entry->hidden_by,
             text_printable(value, sizeof value, getenv(variable)));
}

/* `revealed` is an entry that fi_getinfo returns once the variable is unset. */
static void take_revealed(struct discovery *discovery, const char *revealed, const char *variable)
{
    bool known = strchr(revealed, ';') != NULL;

    for (size_t i = 0; i < discovery->count; i++) {
        struct discovery_entry *entry = &discovery->entries[i];
        known = known || strcasecmp(entry->subject.provider, revealed) == 0;
        if (may_be_hidden(entry) && discovery_matches(revealed, entry->subject.provider))
            mark_hidden(entry, variable);
    }
    if (known || discovery->count == DISCOVERY_LIMIT)
        return;
    struct discovery_entry *entry = &discovery->entries[discovery->count++];
    *entry = (struct discovery_entry){.unlisted = true};
    text_copy(entry->subject.provider, sizeof entry->subject.provider, revealed);
    mark_hidden(entry, variable);
}

/* Asks again without the variable, and without the filters, which may hide the same provider. */
static void try_without(const struct ofi_library *ofi, const char *provider,
                        struct discovery *discovery, const char *variable)
{
    const char *const unset[] = {variable, settings_filters[0], settings_filters[1], NULL};
    struct discovery *other = discovery_survey(ofi, provider, unset);

    for (size_t i = 0; other && i < other->count; i++)
        if (other->entries[i].absence == ABSENCE_NONE)
            take_revealed(discovery, other->entries[i].subject.provider, variable);
    free(other);
}

static bool is_suspect(const struct discovery *discovery, const char *variable)
{
    const bool general = settings_is_filter(variable) || strcmp(variable, "FI_ADDR_FORMAT") == 0;

    for (size_t i = 0; i < discovery->count; i++)
        if (may_be_hidden(&discovery->entries[i]) &&
            (general || settings_concerns(variable, discovery->entries[i].subject.provider)))
            return true;
    return strcmp(variable, "FI_PROVIDER_PATH") == 0;
}

struct discovery *discovery_run(const struct ofi_library *ofi, const char *provider)
{
    struct discovery *discovery = discovery_survey(ofi, provider, NULL);
    char name[sizeof discovery->entries[0].hidden_by];

    for (const char *const *filter = settings_filters; discovery && *filter; filter++)
        if (getenv(*filter) && is_suspect(discovery, *filter))
            try_without(ofi, provider, discovery, *filter);
    for (char **variable = environ; discovery && *variable; variable++) {
        text_copy(name, MIN(sizeof name, strcspn(*variable, "=") + 1), *variable);
        if (getenv(name) && !settings_is_filter(name) && is_suspect(discovery, name))
            try_without(ofi, provider, discovery, name);
    }
    return discovery;
}

bool discovery_has_provider(const struct ofi_library *ofi, const struct discovery *discovery,
                            const char *provider)
{
    const struct discovery_entry *first = discovery->entries;

    for (size_t i = 0; i < discovery->count; i++)
        if (!discovery->entries[i].unlisted)
            return true;
    if (discovery->count == 0)
        return FAIL(false, "%s has no provider at all", ofi->path);
    return FAIL(false, "%s has no provider %s: %s", ofi->path,
                provider ? provider : first->subject.provider, first->unavailable.detail);
}
