/*
 * Loads a libfabric, and lists the providers, domains and endpoint types that it offers on this
 * host. fi_getinfo is called only in child processes, so a provider that crashes is just an entry.
 */
#pragma once

#include "diagnose/trial/trial.h"
#include "libfabric/library.h"

enum {
    DISCOVERY_LIMIT = 4096
};

struct discovery_entry {
    struct trial_subject subject;
    bool stays_on_host, has_device;
    struct trial_outcome unavailable; /* why the provider offers nothing, or VERDICT_OK */
};

struct discovery {
    size_t count;
    bool overflowed; /* there were more than DISCOVERY_LIMIT entries */
    struct discovery_entry entries[DISCOVERY_LIMIT];
};

/*
 * Loads the libfabric at `path`, which is a file or an installation prefix, or NULL for the default
 * library. Returns NULL with a last error on failure.
 */
const struct ofi_library *discovery_load_library(const char *path);

/*
 * Lists the entries of one provider, or of all if `provider` is NULL. Returns memory for the caller
 * to free, or NULL with a last error.
 */
struct discovery *discovery_run(const struct ofi_library *ofi, const char *provider);

/*
 * Initialises libfabric in this process, which saves each later child up to 200 ms. It does nothing
 * if any provider has a device, because a device's state does not survive a fork.
 */
void discovery_init_libfabric(const struct ofi_library *ofi, const struct discovery *discovery);

const char *discovery_type_name(uint32_t type);
