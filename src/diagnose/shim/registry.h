/*
 * Records which providers are emulated, and how. negotiate.c adds to it during fi_getinfo, and the
 * emulation looks it up when the program opens a fabric or a domain. All of this is thread-safe.
 */
#pragma once

#include <rdma/fabric.h>
#include <stdbool.h>

struct emulation_params {
    uint32_t lacking;      /* the TRIAL_BITs of the operations to emulate */
    uint64_t reserved_bit; /* the provider's highest tag bit, which the program does not get */
};

/* Records that this entry was adjusted for emulation. Fails only if memory runs out. */
bool registry_add(const struct fi_info *info, struct emulation_params params);

/* Whether any entry of this provider was recorded. */
bool registry_has_provider(const char *provider);

/* Whether this entry, or the one that it was copied from, was recorded. If so, fills `params`. */
bool registry_find(const struct fi_info *info, struct emulation_params *params);

/* Adds the capabilities that notices need, to hints or to an entry. */
void info_add_notice_caps(struct fi_info *info);

bool info_offers_data_writes(const struct fi_info *info);
bool info_has_provider_keys(const struct fi_info *info);
