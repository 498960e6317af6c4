/* What the shim does to the answer of fi_getinfo, and what it remembers of that for later. */
#ifndef WEFT_SHIM_NEGOTIATE_H
#define WEFT_SHIM_NEGOTIATE_H

#include "shim/emulate/emulate.h"
#include "shim/hints.h"

/*
 * Leaves out, or fits for emulation, the entries of providers that lack writes with remote data.
 * `version` is that of the ABI. Returns 0, or -FI_ENODATA if none is left.
 */
int negotiate(const char *version, const struct getinfo_call *call, struct fi_info **list);

/* Whether any entry of this provider was fitted for emulation. */
bool negotiate_emulates(const char *provider);

/* Whether this entry, or the one that it was copied from, was; and on what terms. */
bool negotiate_terms(const struct fi_info *info, struct terms *terms);

#endif
