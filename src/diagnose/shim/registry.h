/* What negotiate.c settles, and emulation keeps to. All of this is thread-safe. */
#ifndef WEFT_DIAGNOSE_SHIM_REGISTRY_H
#define WEFT_DIAGNOSE_SHIM_REGISTRY_H

#include <rdma/fabric.h>
#include <stdbool.h>

struct emulation_params {
    uint32_t lacking;      /* the TRIAL_BITs of the operations to emulate */
    uint64_t reserved_bit; /* the provider's highest tag bit, which the program does not get */
};

/* Records that this entry was fitted for emulation. Fails only for want of memory. */
bool registry_add(const struct fi_info *info, struct emulation_params params);

/* Whether any entry of this provider was. */
bool registry_has_provider(const char *provider);

/* Whether this entry, or the one that it was copied from, was; and on what terms. */
bool registry_find(const struct fi_info *info, struct emulation_params *params);

/* Adds the capabilities that notices need, to hints or to an entry. */
void info_add_notice_caps(struct fi_info *info);

bool info_offers_data_writes(const struct fi_info *info);
bool info_has_provider_keys(const struct fi_info *info);

#endif
