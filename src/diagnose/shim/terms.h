/* What negotiate.c settles, and emulation keeps to. All of this is thread-safe. */
#ifndef WEFT_DIAGNOSE_SHIM_TERMS_H
#define WEFT_DIAGNOSE_SHIM_TERMS_H

#include <rdma/fabric.h>
#include <stdbool.h>

struct terms {
    uint32_t lacking;      /* the TRIAL_BITs of the operations to emulate */
    uint64_t reserved_bit; /* the provider's highest tag bit, which the program does not get */
};

/* Records that this entry was fitted for emulation. Fails only for want of memory. */
bool terms_agree(const struct fi_info *info, struct terms terms);

/* Whether any entry of this provider was. */
bool terms_cover(const char *provider);

/* Whether this entry, or the one that it was copied from, was; and on what terms. */
bool terms_find(const struct fi_info *info, struct terms *terms);

/* Adds the capabilities that notices need, to hints or to an entry. */
void terms_add_caps(struct fi_info *info);

bool info_offers_data_writes(const struct fi_info *info);
bool info_has_provider_keys(const struct fi_info *info);

#endif
