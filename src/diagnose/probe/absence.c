#include "diagnose/probe/absence.h"

#include <dlfcn.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/util.h"
#include "diagnose/hints/settings.h"

struct plugin_visit {
    void (*visit)(const char *name, const char *file, void *context);
    void *context;
};

const char *absence_name(enum absence absence)
{
    static const char *const names[] = {NULL,     "not_built_in", "no_device", "hidden",
                                        "plugin", "unconfigured", "broken"};
    return names[absence];
}

static struct absent_provider absent(const char *name, enum absence absence, const char *detail)
{
    struct absent_provider provider = {.absence = absence};

    text_printable(provider.name, sizeof provider.name, name);
    text_printable(provider.detail, sizeof provider.detail, detail);
    return provider;
}

struct absent_provider absence_of_listed(const char *name)
{
    if (strcmp(name, "ofi_mrail") == 0 && !getenv("FI_OFI_MRAIL_ADDR"))
        return absent(name, ABSENCE_UNCONFIGURED,
                      "it needs FI_OFI_MRAIL_ADDR, the addresses of its rails");
    if (strcmp(name, "lnx") == 0 && !getenv("FI_LNX_PROV_LINKS"))
        return absent(name, ABSENCE_UNCONFIGURED,
                      "it needs FI_LNX_PROV_LINKS, the providers to link");
    if (strncmp(name, "ofi_", 4) == 0 || strcmp(name, "lnx") == 0)
        return absent(name, ABSENCE_NO_DEVICE, "it finds no provider to run over");
    return absent(name, ABSENCE_NO_DEVICE, "it finds no device on this host");
}

/* A plugin is libNAME-fi.so, or libNAME-VERSION-fi.so among Intel's. */
static void visit_file(const struct plugin_visit *visit, const char *file)
{
    static const char *const aliases[][2] = {{"rxm", "ofi_rxm"},     {"rxd", "ofi_rxd"},
                                             {"mrail", "ofi_mrail"}, {"psmx", "psm"},
                                             {"psmx2", "psm2"},      {"psmx3", "psm3"}};
    const char *slash = strrchr(file, '/'), *start = slash ? slash + 1 : file;
    char name[64];

    start += strncmp(start, "lib", 3) == 0 ? 3 : 0;
    text_copy(name, MIN(sizeof name, strcspn(start, "-") + 1), start);
    for (size_t i = 0; i < COUNT_OF(aliases); i++)
        if (strcmp(name, aliases[i][0]) == 0)
            text_copy(name, sizeof name, aliases[i][1]);
    if (strncmp(name, "hook", 4) != 0)
        visit->visit(name, file, visit->context);
}

/* `path` has the syntax of FI_PROVIDER_PATH: an optional @, and then folders or +FILE. */
static void visit_path(const struct plugin_visit *visit, const char *path)
{
    char *copy = strdup(path + (*path == '@')), *rest, pattern[PATH_MAX];

    for (char *item = copy ? strtok_r(copy, ":", &rest) : NULL; item;
         item = strtok_r(NULL, ":", &rest)) {
        glob_t found = {0};
        snprintf(pattern, sizeof pattern, "%s/*-fi.so", item);
        if (*item == '+')
            visit_file(visit, item + 1);
        else if (glob(pattern, 0, NULL, &found) == 0)
            for (size_t i = 0; i < found.gl_pathc; i++)
                visit_file(visit, found.gl_pathv[i]);
        globfree(&found);
    }
    free(copy);
}

void absence_visit_plugins(const struct ofi_library *ofi,
                           void (*visit)(const char *name, const char *file, void *context),
                           void *context)
{
    const char *path = getenv("FI_PROVIDER_PATH"), *loader_path = getenv("LD_LIBRARY_PATH");
    char library[PATH_MAX], usual[3 * PATH_MAX];

    text_copy(library, sizeof library, ofi->path);
    const char *folder = dirname(library);
    snprintf(usual, sizeof usual, "%s/libfabric:%s:%s", folder, folder,
             loader_path ? loader_path : "");
    visit_path(&(struct plugin_visit){visit, context}, path && *path ? path : usual);
}

/* Of a provider's several plugins, one that loads counts for more than one that does not. */
static void try_plugin(const char *name, const char *file, void *context)
{
    struct absent_provider *provider = context;
    char detail[2 * PATH_MAX];

    if (strcasecmp(name, provider->name) != 0 || provider->absence == ABSENCE_NO_DEVICE)
        return;
    void *plugin = dlopen(file, RTLD_NOW);
    if (plugin && dlsym(plugin, "fi_prov_ini")) {
        *provider = absence_of_listed(name);
        return;
    }
    /* The loader's reason comes last, so a long path must not crowd it out. */
    const char *error = dlerror(), *slash = strrchr(file, '/');
    if (error && strncmp(error, file, strlen(file)) == 0)
        error += strlen(file) + strspn(error + strlen(file), ": ");
    snprintf(detail, sizeof detail, "its plugin %s did not load: %s", slash ? slash + 1 : file,
             error ? error : "it has no fi_prov_ini");
    *provider = absent(name, ABSENCE_PLUGIN, detail);
}

/* A provider that has withdrawn leaves its variables defined, or its driver's library linked. */
static bool has_left_traces(const char *name)
{
    static const char *const drivers[][2] = {{"efa", "efadv_query_device"},
                                             {"cxi", "cxil_get_device_list"}};
    __typeof__(fi_getparams) *getparams = dlsym(RTLD_DEFAULT, "fi_getparams");
    struct fi_param *params = NULL;
    int count = 0;

    for (size_t i = 0; i < COUNT_OF(drivers); i++)
        if (strcasecmp(name, drivers[i][0]) == 0 && dlsym(RTLD_DEFAULT, drivers[i][1]))
            return true;
    if (!getparams || getparams(&params, &count) != 0)
        return false;
    for (int i = 0; i < count; i++)
        if (settings_concerns(params[i].name, name))
            return true;
    return false;
}

struct absent_provider absence_of_unlisted(const struct ofi_library *ofi, const char *name)
{
    struct absent_provider provider = absent(
        name, ABSENCE_NOT_BUILT_IN, "it is not built into this libfabric, and has no plugin");

    absence_visit_plugins(ofi, try_plugin, &provider);
    return provider.absence == ABSENCE_NOT_BUILT_IN && has_left_traces(name)
               ? absence_of_listed(name)
               : provider;
}
