/* The libraries that Weft has other programs load. They are found from the running program's file.
 */
#ifndef WEFT_INJECT_HELPERS_H
#define WEFT_INJECT_HELPERS_H

#define HELPER_AUDIT "weft/inject-audit.so"
#define HELPER_WITNESS "weft/inject-witness.so"
#define HELPER_SHIM "libweft-shim.so"

#define HELPERS_REMEDY "Run the `weft` of a whole build or installation, not a copy of it alone."

/* Returns the path, or NULL with a last error. */
const char *helpers_find(const char *name);

#endif
