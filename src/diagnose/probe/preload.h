/* Makes the programs that this process starts load libweft-shim. */
#pragma once

#include <stdbool.h>

/* Sets LD_PRELOAD, with the shim ahead of what it had. Sets the last error on failure. */
bool preload_shim(void);
