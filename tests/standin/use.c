/* Sets the variables that put the stand-in under a test. */
#include "standin/use.h"

#include <stdlib.h>
#include <string.h>

void standin_use(const char *profile, const char *faults)
{
    const char *library = getenv("WEFT_LIBFABRIC");

    if (library && strcmp(library, STANDIN_PATH) != 0)
        setenv("WEFT_STANDIN_LIBFABRIC", library, 1);
    setenv("WEFT_LIBFABRIC", STANDIN_PATH, 1);
    setenv("WEFT_STANDIN", profile, 1);
    setenv("WEFT_STANDIN_FAULTS", faults ? faults : "", 1);
}
