/* Tells apart the reasons for which a libfabric offers nothing of a provider. */
#pragma once

#include "diagnose/trial/trial.h"
#include "libfabric/library.h"

enum absence {
    ABSENCE_NONE,
    ABSENCE_NOT_BUILT_IN,
    ABSENCE_NO_DEVICE,
    ABSENCE_HIDDEN,
    ABSENCE_PLUGIN,
    ABSENCE_UNCONFIGURED,
    ABSENCE_BROKEN,
};

struct absent_provider {
    char name[64];
    enum absence absence;
    char detail[sizeof((struct trial_outcome){0}).detail];
};

/* The name that JSON has for it, or NULL for ABSENCE_NONE. */
const char *absence_name(enum absence absence);

/* For a provider that libfabric lists, and of which fi_getinfo returns nothing. */
struct absent_provider absence_of_listed(const char *name);

/*
 * The rest load plugins or start libfabric, so only a child process may call them.
 *
 * For a provider that libfabric does not list. That does not prove that it lacks the provider,
 * since some withdraw when they find no device.
 */
struct absent_provider absence_of_unlisted(const struct ofi_library *ofi, const char *name);

/* Calls `visit` with the provider's name for each plugin in the places where libfabric looks. */
void absence_visit_plugins(const struct ofi_library *ofi,
                           void (*visit)(const char *name, const char *file, void *context),
                           void *context);
