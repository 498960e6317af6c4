/* Substitutes the shim's functions when a program looks up libfabric's with dlsym. */
#pragma once

/*
 * Returns the shim's replacement for the function `found`, or else `found`. `version` may be NULL.
 */
void *exports_replace(const char *name, const char *version, void *found);
