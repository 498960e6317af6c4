/* Substitutes the shim's functions when a program looks up libfabric's with dlsym. */
#ifndef WEFT_DIAGNOSE_SHIM_EXPORTS_H
#define WEFT_DIAGNOSE_SHIM_EXPORTS_H

/*
 * Returns the shim's replacement for the function `found`, or else `found`. `version` may be NULL.
 */
void *exports_replace(const char *name, const char *version, void *found);

#endif
