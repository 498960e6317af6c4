/* The shim's functions, for a program that looks up libfabric's by name. */
#ifndef WEFT_DIAGNOSE_SHIM_EXPORTS_H
#define WEFT_DIAGNOSE_SHIM_EXPORTS_H

/* The shim's function in place of `found`, if it has one; else `found`. `version` may be NULL. */
void *exports_replace(const char *name, const char *version, void *found);

#endif
