/* What a libfabric offers on this host, found without starting it in this process. */
#ifndef WEFT_DIAGNOSE_PROBE_DISCOVERY_H
#define WEFT_DIAGNOSE_PROBE_DISCOVERY_H

#include "diagnose/trial/trial.h"
#include "libfabric/library.h"

enum {
    DISCOVERY_LIMIT = 4096
};

struct discovery_entry {
    struct trial_subject subject;
    bool stays_on_host, has_device;
    struct trial_outcome unavailable; /* for a provider that offers nothing: why; else VERDICT_OK */
};

struct discovery {
    size_t count;
    bool overflowed; /* there are more offers than these */
    struct discovery_entry entries[DISCOVERY_LIMIT];
};

/* Loads the libfabric at `path`, a file or a prefix, or with NULL the usual one. Sets the error. */
const struct ofi_library *discovery_load_library(const char *path);

/*
 * Lists each provider, domain and endpoint type; of one provider, unless that is NULL. Returns
 * memory to free, or NULL with a last error.
 */
struct discovery *discovery_run(const struct ofi_library *ofi, const char *provider);

/*
 * Starts libfabric in this process, which spares each later child up to 200 ms; but not if a
 * provider has a device, whose state does not survive a fork.
 */
void discovery_init_libfabric(const struct ofi_library *ofi, const struct discovery *discovery);

const char *discovery_type_name(uint32_t type);

#endif
