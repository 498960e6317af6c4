/* Edits the list that fi_getinfo returns, before the program sees it. */
#pragma once

#include "diagnose/hints/hints.h"

/*
 * For each provider that lacks writes with remote data, adjusts its entries for emulation or
 * removes them. `version` is the caller's ABI version. Returns 0, or -FI_ENODATA if no entry is
 * left.
 */
int negotiate(const char *version, const struct getinfo_call *call, struct fi_info **list);
