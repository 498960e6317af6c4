/*
 * Loads a libfabric, and lists the providers, domains and endpoint types that it offers on this
 * host. fi_getinfo is called only in child processes, so a provider that crashes is just an entry.
 */
#pragma once

#include "diagnose/probe/absence.h"

enum {
    DISCOVERY_LIMIT = 4096
};

/* What libfabric tells of a NIC. Any of it but the name may be unknown, and is then empty or 0. */
struct discovery_nic {
    char name[64]; /* empty for a domain that reaches only this host */
    char driver[32], pci[16], address[64], link[8];
    uint64_t speed; /* bits a second */
};

struct discovery_entry {
    struct trial_subject subject;
    bool stays_on_host, has_device;
    struct trial_outcome unavailable; /* why the provider offers nothing, or VERDICT_OK */
    enum absence absence;
    bool unlisted;      /* libfabric does not even know its name */
    char hidden_by[64]; /* the variable, for ABSENCE_HIDDEN */
    struct discovery_nic nic;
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
 * Lists the entries of one provider, or of all if `provider` is NULL. A provider that offers
 * nothing has one entry, which says why. This process must not have initialised libfabric. Returns
 * memory for the caller to free, or NULL with a last error.
 */
struct discovery *discovery_run(const struct ofi_library *ofi, const char *provider);

/* survey.c: the same with the variables in `unset` unset, and without looking for hidden ones. */
struct discovery *discovery_survey(const struct ofi_library *ofi, const char *provider,
                                   const char *const *unset);

/* Whether libfabric lists any of the providers. If not, the last error says why. */
bool discovery_has_provider(const struct ofi_library *ofi, const struct discovery *discovery,
                            const char *provider);

/* As in libfabric, a layered provider such as tcp;ofi_rxm also matches either layer's name. */
bool discovery_matches(const char *provider, const char *wanted);

/*
 * Initialises libfabric in this process, which saves each later child up to 200 ms. It does nothing
 * if any provider has a device, because a device's state does not survive a fork.
 */
void discovery_init_libfabric(const struct ofi_library *ofi, const struct discovery *discovery);

const char *discovery_type_name(uint32_t type);
