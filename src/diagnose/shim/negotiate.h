/* What the shim does to the answer of fi_getinfo. */
#ifndef WEFT_DIAGNOSE_SHIM_NEGOTIATE_H
#define WEFT_DIAGNOSE_SHIM_NEGOTIATE_H

#include "diagnose/hints/hints.h"

/*
 * Leaves out, or fits for emulation, the entries of providers that lack writes with remote data.
 * `version` is that of the ABI. Returns 0, or -FI_ENODATA if none is left.
 */
int negotiate(const char *version, const struct getinfo_call *call, struct fi_info **list);

#endif
